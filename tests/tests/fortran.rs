//! The three Fortran bindings, and the Fortran libraries that stand in for those of MPICH and Open MPI.

use mpi_tests::{Compiler, Job, checkout, installed, output_of, program};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

const BINDINGS: [&str; 3] = ["HEADER", "MODULE", "F08"];

pub fn source(name: &str, binding: &str) -> Compiler {
    let compiler =
        program(&format!("fortran/{name}.F90")).option(format!("-D{binding}")).option("-ffree-line-length-0");
    // With no interfaces, gfortran warns of each call whose buffer has another type than an earlier one's.
    if binding == "HEADER" { compiler.option("-fallow-argument-mismatch").option("-w") } else { compiler }
}

/// Runs a program on three ranks. Its argument is the name for a file.
fn passes(compiler: Compiler) {
    let folder = tempfile::tempdir().unwrap();
    Job::new(compiler.build(), 3).arg(folder.path().join("data")).run().passes();
}

#[test]
fn arguments_are_converted() {
    BINDINGS.into_iter().for_each(|binding| passes(source("arguments", binding)));
}

#[test]
fn callbacks_are_called_as_fortran() {
    BINDINGS.into_iter().for_each(|binding| passes(source("callbacks", binding)));
}

#[test]
fn jobs_sessions_and_partitions() {
    BINDINGS.into_iter().for_each(|binding| passes(source("jobs", binding)));
}

#[test]
fn modules_have_what_the_header_cannot() {
    ["MODULE", "F08"].into_iter().for_each(|binding| passes(source("modules", binding)));
}

#[test]
fn sections_with_gaps_are_buffers() {
    passes(source("sections", "F08"));
}

#[test]
fn components_of_arrays_are_buffers() {
    passes(source("components", "F08"));
}

/// Runs a C program that opens a library for each binding, as these wrappers build them, in two orders.
fn libraries_share_constants(c_wrapper: impl Into<PathBuf>, fortran_wrapper: impl Into<PathBuf> + Clone) {
    let library =
        |binding| source("plugin", binding).by(fortran_wrapper.clone()).option("-w").option("-shared").option("-fPIC");
    let [header, module, f08] = BINDINGS.map(|binding| library(binding).build());
    let host = program("fortran/plugin_host.c").by(c_wrapper).option("-w").option("-ldl").build();
    for order in [[&header, &module, &f08], [&f08, &module, &header]] {
        order.into_iter().fold(Job::new(&host, 3), Job::arg).run().passes();
    }
}

#[test]
fn libraries_that_are_opened_apart_know_the_same_constants() {
    libraries_share_constants(installed("bin/mpicc"), installed("bin/mpifort"));
    libraries_share_constants("/usr/bin/mpicc.mpich", "/usr/bin/mpifort.mpich");
    libraries_share_constants("/usr/bin/mpicc.openmpi", "/usr/bin/mpifort.openmpi");
}

#[test]
fn a_program_of_mpi_1_in_fixed_form() {
    passes(program("fortran/legacy.f"));
}

#[test]
fn c_and_fortran_share_objects() {
    passes(source("mixed", "F08").linking(&program("fortran/mixed_part.c").option("-c").build()));
}

#[test]
fn conversions_are_clean_under_valgrind() {
    Job::new(source("arguments", "F08").build(), 1).under_valgrind().run().passes();
}

#[test]
fn a_wavefront_sweeps_256_ranks() {
    Job::new(source("sweep", "MODULE").build(), 256).run().passes();
}

#[test]
fn the_example_is_correct_on_any_number_of_ranks() {
    let wave = Compiler::new(checkout("examples/wave.f90")).build();
    for ranks in [1, 6] {
        let outcome = Job::new(&wave, ranks).run();
        assert!(outcome.succeeds().ends_with(": correct\n"), "{outcome}");
    }
}

/// Runs the programs as one of Debian's MPI libraries builds them.
fn built_by(wrapper: &str, options: &[&str], programs: &[(&str, &str)]) {
    for (name, binding) in programs {
        let compiler = source(name, binding).by(wrapper).option("-DPEER").option("-w");
        passes(options.iter().fold(compiler, |compiler, option| compiler.option(*option)));
    }
    passes(program("fortran/legacy.f").by(wrapper).option("-w"));
}

const PORTABLE: [(&str, &str); 8] = [
    ("arguments", "MODULE"),
    ("arguments", "F08"),
    ("callbacks", "HEADER"),
    ("callbacks", "F08"),
    ("jobs", "HEADER"),
    ("jobs", "F08"),
    ("modules", "MODULE"),
    ("modules", "F08"),
];

#[test]
fn programs_built_for_mpich_run() {
    built_by("/usr/bin/mpifort.mpich", &[], &[&PORTABLE[..], &[("sections", "F08")]].concat());
}

#[test]
fn programs_built_for_open_mpi_run() {
    built_by("/usr/bin/mpifort.openmpi", &["-DBEFORE_MPI_4"], &PORTABLE);
}

#[test]
fn the_wrapper_builds_for_the_other_abis() {
    let programs = BINDINGS.map(|binding| ("arguments", binding));
    let others = [("callbacks", "F08"), ("modules", "F08"), ("sections", "F08"), ("components", "F08")];
    for (abi, version) in [("--abi=mpich", "-DPEER"), ("--abi=openmpi", "-DBEFORE_MPI_4")] {
        for (name, binding) in programs.into_iter().chain(others) {
            passes(source(name, binding).option(abi).option("-DPEER").option(version).option("-w"));
        }
    }
}

fn exports(library: &Path) -> BTreeSet<String> {
    let listing = output_of(Command::new("nm").args(["-D", "--defined-only", "-j"]).arg(library));
    listing.lines().map(String::from).collect()
}

/// Whether a program can refer to a symbol through a peer's `mpif.h` or modules, extensions aside.
fn is_public(symbol: &str) -> bool {
    let lower = symbol.to_lowercase();
    let is_internal = [
        "mpix",
        "iso_c",
        "stream",
        "_mp_",
        "._",
        "_proxy",
        "c_interface",
        "_assign_",
        "_c2f",
        "_f2c",
        "mpi_f_argv",
        "mpi_f_errc",
    ];
    let is_procedure = ["mpi_", "pmpi_", "pmpir_", "__mpi_"].iter().any(|start| lower.starts_with(start));
    // MPICH 4.0 keeps a function of C here, which we have in the C library.
    is_procedure && !symbol.ends_with("MPI_Status_f082c") && !is_internal.iter().any(|part| lower.contains(part))
}

#[test]
fn each_library_exports_what_the_peers_do() {
    let conda = |name, specification| {
        PathBuf::from(output_of(Command::new(checkout(".ci/conda-env")).args([name, specification])).trim()).join("lib")
    };
    let debian = PathBuf::from(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH));
    let mut peers = vec![debian.join("libmpichfort.so.12"), conda("mpich", "mpich=5").join("libmpifort.so.12")];
    for folder in [debian, conda("openmpi", "openmpi=5")] {
        peers.extend(
            ["mpifh", "usempi_ignore_tkr", "usempif08"].map(|name| folder.join(format!("libmpi_{name}.so.40"))),
        );
    }
    for peer in peers {
        let ours = exports(&installed("lib/keel").join(peer.file_name().unwrap()));
        let theirs: Vec<_> = exports(&peer).into_iter().filter(|symbol| is_public(symbol)).collect();
        let missing: Vec<_> = theirs.iter().filter(|symbol| !ours.contains(*symbol)).collect();
        assert!(theirs.len() > 300 && missing.is_empty(), "of the symbols of {}, we lack {missing:?}", peer.display());
    }
}

#[test]
fn only_the_persistent_collectives_are_also_extensions_of_open_mpi() {
    let ours = exports(&installed("lib/keel/libmpi_mpifh.so.40"));
    assert!(ours.contains("mpix_bcast_init_") && ours.contains("mpi_psend_init_"));
    assert!(!ours.contains("mpix_psend_init_") && !ours.contains("mpix_precv_init_"));
}
