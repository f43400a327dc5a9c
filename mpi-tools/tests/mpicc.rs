//! Runs the real `mpicc` and a real compiler, in a prefix that holds a stand-in header and library.

use std::process::Command;

/// Installs the wrappers under `prefix`, then runs a script with links to them on its `PATH`. `P` stands for the
/// prefix in what it gives back.
fn run(prefix: &str, script: &str) -> String {
    const INSTALL: &str = r#"set -e
        mkdir -p "$P/bin" "$P/include" "$P/lib" links
        cp "$MPICC" "$P/bin/mpicc"
        for name in mpicc mpicxx mpic++ mpif90; do ln -s "$P/bin/mpicc" links/$name; done
        PATH=$PWD/links:$PATH
        echo 'int answer(void) __asm__("answer");' >"$P/include/mpi.h"
        echo 'int answer(void) { return 42; }' | cc -shared -fPIC -xc - -o "$P/lib/libmpi_abi.so"
        printf '#include <mpi.h>\nint main(void) { return answer() != 42; }\n' >main.c
        exec 2>&1
    "#;
    let directory = tempfile::tempdir().unwrap();
    let prefix = directory.path().canonicalize().unwrap().join(prefix);
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("{INSTALL}{script}")])
        .current_dir(&directory)
        .env_clear() // Cargo puts the real library on the library path, and the user may have chosen a compiler.
        .env("PATH", std::env::var_os("PATH").unwrap());
    let output = shell.env("P", &prefix).env("MPICC", env!("CARGO_BIN_EXE_mpicc")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().replace(prefix.to_str().unwrap(), "P")
}

#[test]
fn programs_build_and_find_the_library_in_any_prefix() {
    for prefix in ["plain", "with space", "with,comma$"] {
        let script = r#"mpicc main.c && ./a.out
            mpicc -c main.c && mpicc main.o -o two && ./two
            mpicxx -x c++ main.c -o three && ./three
            eval "$(mpicc -show main.c -o four)" && ./four
            echo built"#;
        assert_eq!(run(prefix, script), "built\n");
    }
}

#[test]
fn questions_are_answered() {
    let link = "-LP/lib -Wl,-rpath,P/lib -lmpi_abi";
    let version = concat!("MPI 5.0.0: Keel MPI ", env!("CARGO_PKG_VERSION"), " (Language: C++)");
    let cases = [
        ("mpicc -show", &*format!("cc -IP/include {link}")),
        ("mpic++ --showme a.cc -lm", &format!("c++ -IP/include a.cc -lm {link}")),
        ("KEEL_CC='ccache gcc' mpicc -c -show a.c", "ccache gcc -IP/include -c a.c"),
        ("KEEL_CXX=clang++ mpicxx -compile_info", "clang++ -IP/include"),
        ("OMPI_CC=icx mpicc -showme:command", "icx"),
        ("KEEL_CXX=a MPICH_CXX=b mpicxx -showme:command", "a"),
        ("KEEL_CC=a mpicc -cc=clang -compile_info", "clang -IP/include"),
        ("mpif90 -showme:libs", "mpifort_abi mpi_abi"),
        (
            "mkdir -p $P/share/keel; printf 'f95\\n-lax\\n' >$P/share/keel/fortran-compiler; mpif90 -show -c",
            "f95 -IP/include -lax -c",
        ),
        ("I_MPI_F90=flang mpif90 -show -c", "flang -IP/include -c"),
        ("mpicc -link-info", &format!("cc -IP/include {link}")),
        ("mpicc -showme:compile", "-IP/include"),
        ("mpicc --showme:link", link),
        ("mpicc -showme:incdirs", "P/include"),
        ("mpicc -showme:libdirs", "P/lib"),
        ("mpicc -showme:libs", "mpi_abi"),
        ("mpicc --abi=mpich -show", "cc -IP/include/keel/mpich -LP/lib/keel/mpich -Wl,-rpath,P/lib/keel -lmpi"),
        ("KEEL_ABI=openmpi mpicxx -showme:compile", "-IP/include/keel/openmpi"),
        ("KEEL_ABI=openmpi mpicxx --abi=standard -showme:libs", "mpi_abi"),
        ("mpicxx --showme:version", version),
    ];
    let answers = run("prefix", &cases.map(|(question, _)| question).join("\n"));
    assert_eq!(answers.lines().collect::<Vec<_>>(), cases.map(|(_, answer)| answer));
}

#[test]
fn without_a_link_it_acts_as_the_compiler_does() {
    let script = r#"for options in '' -dumpversion '-o out' '-E -P -I. -xc /dev/null' '-S main.c'; do
            [ "$(mpicc $options 2>&1; echo $?)" = "$(cc -I"$P/include" $options 2>&1; echo $?)" ]
        done
        mpicc -v 2>/dev/null
        KEEL_CC=echo mpicc -E -; KEEL_CC=echo mpicc -MD -xc -"#;
    assert_eq!(run("prefix", script), "-IP/include -E -\n-IP/include -MD -xc - -LP/lib -Wl,-rpath,P/lib -lmpi_abi\n");
}

#[test]
fn help_and_version_describe_the_wrapper_and_the_compiler() {
    let version = run("prefix", "KEEL_CC=echo mpicc --version");
    assert_eq!(version, concat!("-IP/include --version\nKeel MPI ", env!("CARGO_PKG_VERSION"), " (Language: C)\n"));
    let help = run("prefix", "KEEL_CXX=echo mpicxx --help");
    assert!(help.contains("-cxx=COMPILER") && help.ends_with("-IP/include --help\n"), "{help}");
}

#[test]
fn mistakes_name_their_remedy() {
    for (command, remedy) in [
        ("KEEL_CC=no-such-cc mpicc main.c", "name another in KEEL_CC"),
        ("KEEL_CXX=mpicxx mpicxx main.c", "set KEEL_CXX to a real compiler"),
        ("mpicc --abi=intel main.c", "mpich (also for Intel MPI)"),
        ("mpif90 --abi=mpich main.f90", "FC=gfortran"),
        ("mpicc -showme:nothing", "incdirs"),
    ] {
        assert!(run("prefix", &format!("! {command}")).contains(remedy), "{command}");
    }
}
