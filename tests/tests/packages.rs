//! Installing from each kind of package, and building with each build system, with the checkout out of reach.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use mpi_tests::{checkout, installed, output_of};

/// Hides the checkout and the installation under test, and runs a script in `$WORK`.
const HIDE: &str = r#"set -e
    mount --bind "$WORK" /mnt && cd /mnt
    for folder in "$PREFIX" "$CHECKOUT"; do mount -t tmpfs hidden "$folder"; done
    exec sh -ec "$0""#;

/// An empty folder, apart from the example project, the examples and the packages.
fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("packages-{name}"));
    _ = fs::remove_dir_all(&folder);
    for part in ["tests/programs/project", "examples"] {
        output_of(Command::new("cp").arg("-r").arg(checkout(part)).arg(&folder));
    }
    folder
}

pub fn with_packages(name: &str) -> PathBuf {
    static PACKAGES: OnceLock<String> = OnceLock::new();
    let packages = PACKAGES.get_or_init(|| {
        let dist = folder("dist");
        let pack = |script| output_of(Command::new(checkout("packaging").join(script)).arg(installed("")).arg(&dist));
        ["keel_dist.py", "conda/pack", "debian/pack"].map(pack).concat()
    });
    let work = folder(name);
    output_of(Command::new("cp").arg("-l").args(packages.lines()).arg(&work));
    work
}

/// Gives the lines in which the script's jobs report.
pub fn run(work: &Path, script: &str) -> Vec<String> {
    run_in(&["--map-root-user"], work, script)
}

/// The same, with other options for `unshare`.
pub fn run_in(namespaces: &[&str], work: &Path, script: &str) -> Vec<String> {
    let mut command = Command::new("unshare");
    command.args(namespaces).args(["--mount", "sh", "-c", HIDE, &format!("exec 3>&1 1>&2\n{script}")]);
    command.env("WORK", work).env("PREFIX", installed("")).env("CHECKOUT", checkout(""));
    output_of(command.env_remove("LD_LIBRARY_PATH").env("MPIEXEC_TIMEOUT", "100")).lines().map(String::from).collect()
}

/// What a job of two ranks prints, if each loads Keel from under this folder.
fn report(folder: &str) -> String {
    format!("2 ranks on /mnt/{folder}/lib/libmpi_abi.so.1")
}

pub const UNPACK: &str = "mkdir keel; tar xf *.tar.gz --strip-components=1 -C keel";

#[test]
fn the_tarball_works_wherever_it_is_moved() {
    let script = r#"mv keel "new place"
        "new place/bin/mpicc" where.c -ldl && "new place/bin/mpiexec" -n 2 ./a.out >&3
        grep -q '^\.B \\-\\-no\\-drop\\-in' "new place/share/man/man1/mpirun.1"
        grep -q 'abi=openmpi' "new place/share/man/man1/mpicxx.1"
        mv "new place" newer
        eval "$(MODULEPATH=$PWD/newer/share/modulefiles tclsh /usr/lib/*/modulecmd.tcl sh load keel)"
        cc where.c $(pkg-config --cflags --libs mpi) -ldl && mpirun -n 2 --no-drop-in ./a.out >&3"#;
    assert_eq!(run(&with_packages("tarball"), &format!("{UNPACK}\n{script}")), [report("new place"), report("newer")]);
}

#[test]
fn build_systems_find_it_by_the_path_alone() {
    let script = r#"PATH=$PWD/keel/bin:$PATH
        check() { readelf -d "$1" | grep -q libmpi_abi; mpiexec -n 2 "$1" >&3; }
        cmake -G Ninja -B by-cmake && ninja -C by-cmake && check by-cmake/where
        aclocal && autoconf && ./configure && sh compile-it && check ./where
        python3 -m venv tools && tools/bin/pip -q install 'meson==1.*'
        tools/bin/meson setup by-meson && ninja -C by-meson && check by-meson/where"#;
    assert_eq!(run(&with_packages("systems"), &format!("{UNPACK}\n{script}")), ["keel"; 3].map(report));
}

#[test]
fn the_wheel_serves_c_and_mpi4py() {
    let script = r#"python3 -m venv venv && venv/bin/pip -q install *.whl 'mpi4py==4.1.*'
        PATH=$PWD/venv/bin:$PATH
        mpicc where.c -ldl && mpiexec -n 2 ./a.out >&3
        mpicc --abi=mpich where.c -ldl && mpiexec -n 2 ./a.out >&3
        program='from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1), MPI.Get_library_version()[:8])'
        mpiexec -n 2 python -c "$program" >&3
        python -c "$program" >&3"#;
    let other = "2 ranks on /mnt/venv/lib/keel/libmpi.so.12";
    assert_eq!(
        run(&with_packages("wheel"), script),
        [&report("venv"), other, "2 Keel MPI", "2 Keel MPI", "1 Keel MPI"]
    );
}

pub const DEMO: &str =
    "mpicc -O2 examples/heat.c -o heat -lm && mpiexec -n 4 ./heat heat.png | grep -o 'answer: correct' >&3";

#[test]
fn the_conda_package_serves_while_its_environment_is_active() {
    let script = format!(
        r#"micromamba create -qy -p ./env ./keel-mpi-*.tar.bz2
        eval "$(micromamba shell hook -s posix)"; micromamba activate ./env
        command -v mpiexec >&3; {DEMO}
        micromamba deactivate; command -v keel-info mpicc.keel || echo gone >&3"#
    );
    assert_eq!(run(&with_packages("conda"), &script), ["/mnt/env/lib/keel-mpi/bin/mpiexec", "answer: correct", "gone"]);
}

#[test]
fn mpi4py_gets_whole_messages_and_its_own_lines() {
    let script = r#"python3 -m venv venv && venv/bin/pip -q install *.whl 'mpi4py==4.1.*'
        PATH=$PWD/venv/bin:$PATH
        printf 'from mpi4py import MPI\ndef halo(source):\n    MPI.COMM_WORLD.recv(source=source)\n' >script.py
        ! mpiexec -n 1 python -c 'import script; script.halo(77)' 2>error && grep -o 'source is 77' error >&3
        ! mpiexec -n 1 python -c 'import script; script.halo(0)' 2>error && grep -o 'called from.*' error >&3"#;
    assert_eq!(run(&with_packages("python"), script), ["source is 77", "called from halo (script.py:3)"]);
}

/// It installs the last commit, with no Fortran compiler. To compile the Rust again takes minutes even unoptimised, so
/// `make test` names the folder where it has just done that.
#[test]
fn a_git_url_can_be_installed() {
    let work = folder("git");
    output_of(Command::new("git").args(["clone", "-q", "--bare"]).arg(checkout("")).arg(work.join("keel.git")));
    let mut cargo = "cargo";
    if let Some(built) = std::env::var_os("KEEL_TEST_BUILT") {
        let copy = r#"mkdir -p "$1" && find "$0" -maxdepth 1 -type f -executable -exec cp -t "$1" {} +"#;
        output_of(Command::new("sh").args(["-c", copy]).arg(checkout(built)).arg(work.join("target/debug")));
        cargo = "true";
    }
    let script = r#"python3 -m venv venv
        CARGO_TARGET_DIR=$PWD/target CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0 PROFILE=dev FC=none MAKEFLAGS= \
            CFLAGS=-O0 venv/bin/pip -q install "git+file://$PWD/keel.git"
        rm -rf target keel.git
        venv/bin/mpicc where.c -ldl && venv/bin/mpiexec -n 2 ./a.out >&3"#;
    assert_eq!(run(&work, &format!("export CARGO={cargo}\n{script}")), [report("venv")]);
}
