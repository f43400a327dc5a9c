//! The libraries for MPICH's and Open MPI's ABIs, against the headers and libraries of those two.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mpi_table::Abi;
use mpi_tests::{Job, checkout, installed, output_of};

/// An installation of another MPI.
pub struct Peer {
    name: &'static str,
    abi: Abi,
    pub prefix: PathBuf,
}

impl Peer {
    fn from_conda(name: &'static str, abi: Abi) -> Self {
        let prefix = output_of(Command::new(checkout(".ci/conda-env")).args([name, &format!("{name}=5")]));
        Self { name, abi, prefix: prefix.trim_end().into() }
    }

    pub fn mpich() -> Self {
        Self::from_conda("mpich", Abi::Mpich)
    }

    pub fn open_mpi_5() -> Self {
        Self::from_conda("openmpi", Abi::OpenMpi)
    }

    fn open_mpi_4() -> Self {
        let folder = Command::new("mpicc.openmpi").arg("-showme:libdirs").output();
        let folder = String::from_utf8(folder.expect("install the package libopenmpi-dev").stdout).unwrap();
        Self { name: "openmpi4", abi: Abi::OpenMpi, prefix: Path::new(folder.trim_end()).with_file_name("") }
    }

    fn all() -> [Self; 3] {
        [Self::mpich(), Self::open_mpi_4(), Self::open_mpi_5()]
    }

    pub fn ours(&self) -> PathBuf {
        installed(&format!("lib/keel/{}", self.abi.soname()))
    }

    fn scratch(&self, name: &str) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{}", self.name, name.replace('/', "-")))
    }

    fn written(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.scratch(name), text).unwrap();
        self.scratch(name)
    }

    /// The system's compiler, with the peer's header.
    fn compiler(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.args(["-w", "-DBRIEF", "-DOMPI_OMIT_MPI1_COMPAT_DECLS=0", "-I"]).arg(self.prefix.join("include"));
        command.arg("-I").arg(checkout("tests/programs"));
        command
    }

    /// Builds a program that knows nothing of Keel. `tags` says whether it has a RUNPATH or an RPATH.
    pub fn build(&self, source: &str, tags: &str) -> PathBuf {
        let (program, lib) = (self.scratch(&format!("{source}{tags}")), self.prefix.join("lib"));
        let is_cpp = source.ends_with(".cpp");
        let mut command = self.compiler(if is_cpp { "c++" } else { "cc" });
        command.arg(checkout("tests/programs").join(source)).arg("-o").arg(&program).arg("-L").arg(&lib);
        command
            .args(is_cpp.then_some(if self.abi == Abi::Mpich { "-lmpicxx" } else { "-lmpi_cxx" }))
            .args(["-lmpi", "-lm", "-pthread"]);
        command.arg(format!("-Wl,--allow-shlib-undefined,{tags},-rpath,{}", lib.display()));
        output_of(&mut command);
        program
    }

    /// The text of its `mpi.h`, with the definitions of the macros.
    fn header(&self) -> String {
        output_of(self.compiler("cc").args(["-E", "-P", "-dD"]).arg(self.prefix.join("include/mpi.h")))
    }
}

const RUNPATH: &str = "--enable-new-dtags";
pub const RPATH: &str = "--disable-new-dtags";

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

/// The size of each exported variable, and 0 for each function.
fn exports(library: &Path) -> BTreeMap<String, u64> {
    let symbols = output_of(Command::new("nm").args(["--dynamic", "--defined-only", "--format=posix"]).arg(library));
    let symbol = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, "T" | "W", ..] => Some((name.into(), 0)),
        [name, _, _, size] => Some((name.into(), u64::from_str_radix(size, 16).ok()?)),
        _ => None,
    };
    symbols.lines().filter_map(symbol).collect()
}

#[test]
fn constants_and_layouts_are_the_peers() {
    for peer in Peer::all() {
        let (header, constants) = (peer.header(), peer.abi.constants());
        let theirs: BTreeSet<_> = words(&header).collect();
        let ours: BTreeSet<_> = constants.iter().map(|constant| constant.name).collect();

        // Their other macros are names of types, variables, formats and guards.
        let macros = header.lines().filter_map(|line| words(line.strip_prefix("#define ")?).next());
        let others = ["_INCLUDED", "_DEFINED", "_FMT_", "_API", "MPI_CXX_COMPLEX", "MPI_INFO_KEY_SESSION", "MPI_FT"];
        let is_constant = |name: &&str| name.starts_with("MPI_") && *name == name.to_uppercase();
        let missing = macros.filter(is_constant).filter(|name| !ours.contains(name));
        let missing: Vec<_> = missing.filter(|name| !others.iter().any(|part| name.contains(part))).collect();
        assert!(missing.is_empty(), "{} has {missing:?}", peer.name);

        let shared: Vec<_> = ours.intersection(&theirs).map(|name| format!("CONSTANT({name})\n")).collect();
        assert!(shared.len() > 300, "{}", peer.name);
        let list = peer.written("constants.list", &shared.concat());
        let [ours, theirs] =
            [peer.written("mpi.h", &peer.abi.c_header()), peer.prefix.join("include/mpi.h")].map(|header| {
                let mut command = peer.compiler("cc");
                command.args([format!("-DHEADER={header:?}"), format!("-DCONSTANTS={list:?}")]);
                command.arg(checkout("tests/programs/abi/values.c")).arg(peer.ours()).args(["-ldl", "-o"]);
                output_of(command.arg(peer.scratch("values")));
                output_of(Command::new(peer.scratch("values")).env("LD_LIBRARY_PATH", installed("lib/keel")))
            });
        assert_eq!(ours.lines().count(), theirs.lines().count());
        ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{}", peer.name));
    }
}

#[test]
fn fortran_handles_are_open_mpis() {
    for peer in [Peer::open_mpi_4(), Peer::open_mpi_5()] {
        let text = fs::read_to_string(peer.prefix.join("include/mpif-handles.h")).unwrap();
        let pairs =
            text.lines().filter_map(|line| line.split_once("parameter (")?.1.trim_end_matches(')').split_once('='));
        let theirs: BTreeMap<_, _> = pairs.collect();
        let handles = peer.abi.constants().into_iter().filter(|each| each.symbols.is_some());
        let compared =
            handles.filter_map(|it| theirs.get(it.name).map(|value| assert_eq!(it.value, *value, "{}", it.name)));
        assert!(compared.count() > 90);
    }
}

/// C allows a function to be declared again only with the same type.
#[test]
fn prototypes_are_the_peers() {
    for peer in Peer::all() {
        let (ours, header) = (peer.abi.c_header(), peer.header());
        let theirs: BTreeSet<_> = words(&header).collect();
        let name = |line: &str| line.strip_prefix("int ")?.split_once('(').map(|(name, _)| name.to_owned());
        let shared =
            ours.lines().filter(|line| name(line).is_some_and(|it| it.starts_with("MPI_") && theirs.contains(&*it)));
        // Parentheses keep a macro of the same name out of it.
        let shared = shared.map(|line| line.replacen('(', ")(", 1).replacen("int ", "int (", 1));
        // The libraries disagree on which arguments are constant, and that is no part of an ABI.
        let text = format!("#define const\n#include <mpi.h>\n{}\n", shared.collect::<Vec<_>>().join("\n"));
        output_of(peer.compiler("cc").arg("-fsyntax-only").arg(peer.written("prototypes.c", &text)));
    }
}

#[test]
fn every_export_that_a_program_can_name_is_there() {
    for peer in Peer::all() {
        let (ours, header) = (exports(&peer.ours()), peer.header());
        let declared: BTreeSet<_> = words(&header).collect();
        let is_public = |name: &str| {
            let is_internal = ["ompi_", "OMPI_", "MPIR_Dup"].iter().any(|start| name.starts_with(start));
            let is_extension = name.trim_start_matches('P').starts_with("MPIX_");
            name.trim_start_matches('P').starts_with("MPI_") || (is_internal || is_extension) && declared.contains(name)
        };
        let mut theirs = exports(&peer.prefix.join("lib/libmpi.so"));
        theirs.retain(|name, _| is_public(name));
        assert!(theirs.len() > 900, "{}", peer.name);
        theirs.retain(|name, size| ours.get(name) != Some(size));
        assert!(theirs.is_empty(), "{} has {theirs:?}", peer.name);
    }
}

fn runs_the_portable_programs(peer: &Peer) {
    let programs = "abi/foreign point_to_point/partitioned point_to_point/probes point_to_point/cancel \
        point_to_point/persistent point_to_point/error_fields collective/user_operation collective/movement communicator/attributes \
        communicator/inter datatype/constructors topology/shapes window/epochs file/representations";
    for name in programs.split(' ') {
        let ranks = if name == "topology/shapes" { 7 } else { 3 };
        Job::new(peer.build(&format!("{name}.c"), RUNPATH), ranks).run().passes();
    }
}

#[test]
fn mpichs_programs_run() {
    runs_the_portable_programs(&Peer::mpich());
}

#[test]
fn open_mpis_programs_run() {
    runs_the_portable_programs(&Peer::open_mpi_5());
}

#[test]
fn the_cpp_bindings_of_open_mpi_4_work() {
    Job::new(Peer::open_mpi_4().build("abi/bindings.cpp", RUNPATH), 3).run().succeeds();
}

#[test]
fn the_cpp_callbacks_of_open_mpi_4_work_on_types_windows_and_files() {
    let peer = Peer::open_mpi_4();
    Job::new(peer.build("abi/callbacks.cpp", RUNPATH), 1).arg(peer.scratch("callbacks.data")).run().passes();
}

#[test]
fn the_cpp_callbacks_and_exceptions_of_mpich_work() {
    let debians = mpi_tests::program("abi/mpich_callbacks.cpp").by("/usr/bin/mpicxx.mpich").option("-w").build();
    for program in [debians, Peer::mpich().build("abi/mpich_callbacks.cpp", RUNPATH)] {
        Job::new(program, 3).run().passes();
    }
}

#[test]
fn the_extensions_of_mpich_work_or_are_errors() {
    Job::new(Peer::mpich().build("abi/mpich_extensions.c", RUNPATH), 1).run().passes();
}

#[test]
fn programs_that_look_for_a_symbol_guess_the_abi() {
    let has = |abi: Abi, name| exports(&installed(&format!("lib/keel/{}", abi.soname()))).contains_key(name);
    assert!(has(Abi::OpenMpi, "ompi_mpi_init") && has(Abi::OpenMpi, "OMPI_Affinity_str"));
    assert!(!has(Abi::Mpich, "ompi_mpi_init") && !has(Abi::Standard, "ompi_mpi_init"));
}
