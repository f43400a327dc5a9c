//! Running a program with its buffers on the double of a GPU.

use crate::{Compiler, Job, checkout, installed, output_of};
use mpi_table::{Errors, Function, Kind};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

/// The folder of the doubles of both drivers.
pub fn gpu_doubles() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| output_of(&mut Command::new(checkout("gpu-safe/double/build"))));
    PATH.trim_end()
}

/// A function that passes each buffer on as its twin, unless it has none.
fn wrapper(function: &Function, header: &str) -> Option<String> {
    let is_twinned = |kind| kind == Kind::Buffer || (kind == Kind::Memory && function.generic_name == "Win_create");
    // The buffers of the tool interface hold its own values.
    function.parameters.iter().find(|each| is_twinned(each.kind) && function.errors != Errors::Returned)?;
    let name = function.c_name();
    let head = header.lines().find(|line| line.starts_with(&format!("int {name}(")))?.trim_end_matches(';');
    let passed = function.parameters.iter().map(|each| match is_twinned(each.kind) {
        true => format!("twin({})", each.name),
        false => each.name.into(),
    });
    Some(format!("{head} {{ return P{name}({}); }}\n", passed.collect::<Vec<_>>().join(", ")))
}

/// Has each buffer that a job passes to MPI seem to be on a GPU: that of `CUDA`, or of `HIP`.
pub fn with_twins(job: Job, vendor: &str) -> Job {
    static SOURCE: LazyLock<PathBuf> = LazyLock::new(|| {
        let header = fs::read_to_string(installed("include/mpi.h")).unwrap();
        let wrappers: String = mpi_table::functions().iter().filter_map(|each| wrapper(each, &header)).collect();
        assert!(wrappers.lines().count() > 200);
        let folder = env::current_exe().unwrap().with_file_name("twins");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("twins.c"), format!("#include \"gpu/twins.h\"\n{wrappers}")).unwrap();
        folder.join("twins.c")
    });
    let options = ["-shared".into(), "-fPIC".into(), format!("-D{vendor}")];
    let library = options.into_iter().fold(Compiler::new(SOURCE.clone()), Compiler::option).build();
    job.env("LD_PRELOAD", &library.to_string_lossy()).env("LD_LIBRARY_PATH", gpu_doubles())
}
