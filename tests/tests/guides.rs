//! The commands of the guides print what the pages show.

use std::fs;
use std::process::Command;

use mpi_tests::{checkout, output_of};

use crate::packages::{UNPACK, run, with_packages};

/// Runs the commands under a heading, or on a whole page, with Keel in `~/keel`.
fn follow(page: &str, heading: &str, preparation: &str) {
    let text = fs::read_to_string(checkout(format!("docs/{page}.md"))).unwrap();
    let part = match heading {
        "" => &text,
        _ => text.split("\n## ").find(|part| part.starts_with(heading)).unwrap(),
    };
    let blocks = part.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    let (commands, shown): (Vec<_>, Vec<_>) = blocks.flat_map(str::lines).partition(|line| line.starts_with("$ "));
    let commands: String = commands.iter().map(|line| format!("{}\n", &line[2..])).collect();
    let work = with_packages(&format!("{page}{}", heading.replace([' ', '\''], "")));
    let script = format!("{UNPACK}\nmkdir dist; mv keel?mpi* dist\n{preparation}\nHOME=/mnt\nexec 1>&3\n{commands}");
    let printed: Vec<_> = run(&work, &script).iter().map(|line| line.replace("/mnt", "/home/you")).collect();
    assert!(!shown.is_empty() && printed == shown, "{printed:#?}");
}

/// Its settings and caches lie in the home folder, which the guides take for another.
const KEEP_HOME: &str = r#"pip() { HOME=$REAL command pip "$@"; }; REAL=$HOME"#;

#[test]
fn getting_started() {
    follow("getting-started", "", "");
}

#[test]
fn python_with_pip() {
    follow("recipes", "Python with pip", KEEP_HOME);
}

#[test]
fn conda() {
    let keep_home = r#"mkdir shims; printf '#!/bin/sh\nHOME=%s exec %s "$@"\n' "$HOME" "$(command -v micromamba)" >shims/micromamba
        chmod +x shims/micromamba; PATH=$PWD/shims:$PATH"#;
    follow("recipes", "conda", keep_home);
}

#[test]
fn a_distributions_library() {
    follow("recipes", "A distribution's", "");
}

#[test]
fn openmp() {
    follow("recipes", "MPI with OpenMP", "");
}

/// The image has a program that was built for Open MPI, a shell, and what the loader needs for those.
#[test]
fn containers() {
    let apptainer = output_of(Command::new(checkout(".ci/conda-env")).args(["apptainer", "apptainer"]));
    let image = r#"mkdir -p image/opt image/bin image/etc image/tmp image/var/tmp image/proc image/sys image/dev image/mnt/keel
        mpicc.openmpi examples/hello.c -o image/opt/hello && cp /bin/sh image/bin && touch image/etc/passwd image/etc/group
        ldd image/opt/hello keel/lib/keel/libmpi.so.40 | grep -o '[[:space:]]/[^ ]*' | sort -u | xargs cp --parents -t image"#;
    follow("recipes", "Containers", &format!("{image}\nPATH=$PATH:{}/bin", apptainer.trim_end()));
}
