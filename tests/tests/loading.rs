//! Which MPI a process loads, what is said of that, and building for the ABI of a library that it links.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mpi_tests::{Compiler, Job, installed, output_of, program};

use crate::drop_in::{Peer, RPATH};

fn library(source: &str) -> Compiler {
    program(source).option("-w").option("-DLIBRARY").option("-shared").option("-fPIC")
}

fn folder() -> PathBuf {
    installed("lib/keel").canonicalize().unwrap()
}

#[test]
fn neither_an_rpath_nor_a_script_lets_another_mpi_in() {
    for peer in [Peer::mpich(), Peer::open_mpi_5()] {
        let script = format!("unset LD_LIBRARY_PATH; exec {:?}", peer.build("abi/foreign.c", RPATH));
        Job::new("sh", 2).arg("-c").arg(&script).isolated().run().passes();
    }
}

#[test]
fn a_library_is_ours_by_whatever_name_it_is_opened() {
    let theirs = Peer::mpich().prefix.join("lib");
    let opener = program("abi/opener.c").by("cc").option(format!("-Wl,{RPATH},-rpath,{}", theirs.display())).build();
    let opened = |names: &[&str]| {
        let outcome = names.iter().fold(Job::new(&opener, 1), Job::arg).run();
        outcome.succeeds().replace(&format!("{}/", folder().display()), "").replace('\n', " ")
    };
    assert_eq!(opened(&["libmpifort.so.12", "libmpi.so.12.5.1"]), "libmpifort.so.12 libmpi.so.12 ");
    assert_eq!(opened(&["/wheel.libs/libmpi-0a1b2c3d.so.40.30.5"]), "libmpi.so.40 ");
    // A name with no version stands for the ABI that the process has, or else for that of the file which it would get.
    assert_eq!(opened(&["libmpi.so.40", "libmpi.so"]), "libmpi.so.40 libmpi.so.40 ");
    assert_eq!(opened(&["libmpi.so"]), "libmpi.so.12 ");
    assert_eq!(opened(&[theirs.join("libmpi.so").to_str().unwrap()]), "libmpi.so.12 ");
}

#[test]
fn libraries_with_much_storage_for_each_thread_load() {
    let large = program("abi/storage.c").option("-w").linking(&library("abi/storage.c").build()).build();
    Job::new(&large, 1).arg("two words").run().passes();
    Job::new(&large, 1).arg("two words").env("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=0x800").run().passes();
}

#[test]
fn a_sanitised_program_with_an_rpath_starts() {
    let theirs = Peer::mpich().prefix;
    for sanitizer in ["address", "leak"] {
        let link = format!("-Wl,{RPATH},--allow-shlib-undefined,-rpath,{0}/lib,{0}/lib/libmpi.so", theirs.display());
        let options = [format!("-fsanitize={sanitizer}"), format!("-I{}/include", theirs.display()), link];
        let compiler = Compiler::new(mpi_tests::checkout("examples/hello.c")).by("cc");
        let outcome = Job::new(options.into_iter().fold(compiler, Compiler::option).build(), 3).run();
        assert_eq!(outcome.succeeds(), "the numbers of 3 ranks add up to 3\n");
    }
}

/// As where the C library is too old for one.
#[test]
fn without_the_auditor_an_rpath_is_overcome_or_reported() {
    let prefix = tempfile::tempdir().unwrap();
    let copy = "mkdir -p bin lib/keel && cp \"$0\"/bin/mpiexec bin && ln -s \"$0\"/lib/keel/libmpi* lib/keel";
    output_of(Command::new("sh").args(["-c", copy]).arg(installed("")).current_dir(&prefix));
    let mpiexec = prefix.path().join("bin/mpiexec").display().to_string();
    for peer in [Peer::mpich(), Peer::open_mpi_5()] {
        let program = peer.build("abi/foreign.c", &format!("{RPATH},-O1"));
        Job::new(&program, 2).env("THROUGH", "a wrapper").launched_by(&mpiexec).run().passes();

        // mpiexec cannot see what a script runs, and the other MPI must not go on as two jobs.
        let hidden = || Job::new("sh", 2).arg("-c").arg(format!("exec {program:?}")).isolated();
        let outcome = hidden().launched_by(&mpiexec).run();
        assert!(outcome.status != 0 && !outcome.stderr.contains("foreign.c"), "{outcome}");
        assert!(["Init", "See OTHER MPIS"].iter().any(|words| outcome.stderr.contains(words)), "{outcome}");
        hidden().launched_by(&format!("{mpiexec} -x LD_PRELOAD={}", peer.ours().display())).run().passes();
    }
}

#[test]
fn the_loaders_variables_are_extended_unless_that_is_refused() {
    let shown = |options| {
        let job = Job::new("sh", 1).arg("-c").arg("echo $LD_LIBRARY_PATH $LD_AUDIT").mpiexec(options);
        job.run().succeeds().replace(folder().to_str().unwrap(), "F")
    };
    assert_eq!(shown("-x LD_LIBRARY_PATH=/mine -x LD_AUDIT=/old/libkeel_audit.so"), "F:/mine F/libkeel_audit.so\n");
    assert_eq!(shown("-x LD_LIBRARY_PATH=/mine --no-drop-in"), "/mine\n");

    let script = r#"LD_LIBRARY_PATH=/mine; eval "$("$0" --export)"; printenv LD_LIBRARY_PATH LD_AUDIT"#;
    let outcome = Job::singleton("sh").arg("-c").arg(script).arg(installed("bin/keel-info")).run();
    assert_eq!(outcome.succeeds().replace(folder().to_str().unwrap(), "F"), "F:/mine\nF/libkeel_audit.so\n");
}

fn checked(file: &Path) -> mpi_tests::Outcome {
    Job::singleton(installed("bin/keel-info")).arg("--check").arg(file).run()
}

#[test]
fn two_abis_are_named_with_the_remedy_which_works() {
    for abi in ["mpich", "openmpi"] {
        let theirs = library("abi/other_half.c").by(format!("/usr/bin/mpicc.{abi}")).build();
        let compiler = || program("abi/other_half.c").option("-w").linking(&theirs);
        let (name, remedy) = (theirs.file_name().unwrap().to_str().unwrap(), format!("mpicc --abi={abi}"));
        let mixed = compiler().build();
        Job::new(&mixed, 1).run().fails(5, &["mixes two ABIs", name, &remedy]);
        let outcome = checked(&mixed);
        outcome.fails(1, &["mixes ABIs", &remedy]);
        assert!(outcome.stdout.contains(&format!("ABI ({name})")), "{outcome}");

        let mended = compiler().option(format!("--abi={abi}")).build();
        Job::new(&mended, 3).run().passes();
        Job::singleton(&mended).run().passes();
        assert!(checked(&mended).succeeds().ends_with("lacks      nothing\n"));
    }
}

#[test]
fn cpp_libraries_of_the_peers_link() {
    for abi in ["mpich", "openmpi"] {
        let theirs = library("abi/mangled.cpp").by(format!("/usr/bin/mpicxx.{abi}")).build();
        let ours = program("abi/mangled.cpp").option("-w").option(format!("--abi={abi}")).linking(&theirs);
        Job::new(ours.build(), 3).run().passes();
    }
}

#[test]
fn a_check_names_what_stands_in_the_way() {
    let scratch = tempfile::tempdir().unwrap();
    let file = |name: &str| scratch.path().join(name);
    let build = |name: &str, source: &str, options: &[&str]| {
        fs::write(file("source.c"), source).unwrap();
        output_of(Command::new("cc").arg(file("source.c")).args(options).arg("-o").arg(file(name)));
        checked(&file(name))
    };
    let theirs = ["-shared", "-fPIC", "-Wl,--no-as-needed", "-lmpich"];
    let source = "int MPIX_Novel(void), PyErr_Clear(void); int f(void) { return MPIX_Novel() + PyErr_Clear(); }";
    build("module.so", source, &theirs).fails(1, &["module.so needs MPIX_Novel, which Keel lacks"]);
    build("static", "int ompi_mpi_init; int main(void) {}", &[]).fails(1, &["linked in statically"]);
    assert!(build("serial", "int main(void) {}", &[]).succeeds().contains("needs no library of MPI"));
    checked(&file("source.c")).fails(1, &["is no compiled program"]);
    checked(&file("absent")).fails(1, &["cannot read", "absent"]);
}
