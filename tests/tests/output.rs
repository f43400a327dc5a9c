//! Every whole line that a rank has printed comes out, however the job ends.

use std::path::PathBuf;

use mpi_tests::{Job, checkout, installed, program};

const RANKS: usize = 3;

fn cpp() -> PathBuf {
    program("output/last_words.cpp").build()
}

/// The program of each language, which ends badly, as `start` runs it.
fn languages(start: impl Fn(PathBuf) -> Job) -> [Job; 3] {
    let python = start(checkout("tests/programs/output/last_words.py")).arg(installed("lib/libmpi_abi.so.1"));
    [start(cpp()).arg("crash"), start(program("output/last_words.f90").build()), python]
}

#[track_caller]
fn has_all_lines(job: Job, ranks: usize) {
    let outcome = job.run();
    // Hydra adds lines of its own.
    let mut lines: Vec<_> =
        outcome.stdout.split('\n').filter(|line| line.contains("t of ") || line.contains("d of ")).collect();
    lines.sort_unstable();
    let wanted = ["first", "second"].map(|word| (0..ranks).map(move |rank| format!("{word} of {rank}")));
    assert!(outcome.status != 0 && lines.into_iter().eq(wanted.into_iter().flatten()), "{outcome}");
}

#[test]
fn after_each_kind_of_ending() {
    for ending in ["abort", "deadlock", "interrupt"] {
        has_all_lines(Job::new(cpp(), RANKS).arg(ending), RANKS);
    }
}

#[test]
fn in_each_language() {
    languages(|program| Job::new(program, RANKS)).into_iter().for_each(|job| has_all_lines(job, RANKS));
}

#[test]
fn an_abort_flushes_a_cout_that_has_its_own_buffer() {
    has_all_lines(Job::new(cpp(), 1).arg("abort_unsynced"), 1);
}

#[test]
fn on_a_host_with_too_few_terminals() {
    let mount =
        "mount -t devpts -o newinstance,max=1,ptmxmode=666 few /dev/pts && mount --bind /dev/pts/ptmx /dev/ptmx";
    for job in languages(|program| Job::new(program, RANKS)) {
        has_all_lines(job.after("--map-root-user --mount", mount), RANKS);
    }
}
