//! Bad input, and how a job that fails ends.

use mpi_tests::{Job, Outcome, program};

mpi_tests::programs! { "errors":
    arguments: on_2 on_3;
    stale: on_2;
    truncation: on_1 on_2 on_3;
    handlers: on_2;
    callbacks: on_2;
    messages: on_2;
    older: on_1;
    mismatch: on_2 on_5;
}

#[test]
fn an_exception_passes_from_a_handler_to_the_caller() {
    Job::new(program("errors/exception.cpp").build(), 2).run().passes();
}

/// Rank 2 of three makes a mistake.
fn commit(mistake: &str) -> Outcome {
    let outcome = Job::new(program("errors/fatal.c").build(), 3).arg(mistake).run();
    assert_eq!(outcome.stdout, "", "{outcome}");
    outcome
}

/// The exit status for an error class.
fn status(class: &str) -> i32 {
    mpi_table::constants().iter().find(|constant| constant.name == class).unwrap().value.parse().unwrap()
}

#[test]
fn the_default_handler_names_rank_call_and_argument() {
    commit("rank").fails(status("MPI_ERR_RANK"), &["rank 2", "MPI_Send", "dest", "77"]);
    commit("count").fails(status("MPI_ERR_COUNT"), &["rank 2", "MPI_Allreduce", "count", "-3"]);
    commit("datatype").fails(status("MPI_ERR_TYPE"), &["rank 2", "MPI_Recv", "datatype", "MPI_DATATYPE_NULL"]);
    commit("truncate").fails(status("MPI_ERR_TRUNCATE"), &["rank 2", "MPI_Recv", "8 bytes"]);
}

#[test]
fn errors_abort_ends_the_job() {
    commit("errors_abort").fails(status("MPI_ERR_TAG"), &["rank 2", "MPI_Send", "tag", "-8"]);
}

#[test]
fn a_mistake_of_every_rank_is_reported_once() {
    commit("everybody").fails(status("MPI_ERR_ROOT"), &["MPI_Bcast", "root", "-9"]);
}

#[test]
fn a_call_before_init_is_fatal() {
    commit("before_init").fails(status("MPI_ERR_OTHER"), &["MPI_Comm_rank", "MPI_Init"]);
}

#[test]
fn a_call_after_finalize_is_fatal() {
    commit("after_finalize").fails(status("MPI_ERR_OTHER"), &["rank 2", "MPI_Barrier", "MPI_Finalize"]);
}

#[test]
fn a_rank_that_exits_after_a_failed_finalize_says_why() {
    let job =
        Job::new(program("errors/fatal.c").build(), 2).arg("extra_collective").env("KEEL_TOPOLOGY", "core:8 pu:1");
    job.run().fails(42, &["rank 0", "MPI_Finalize has failed", "mismatched collectives"]);
}

#[test]
fn a_second_init_is_fatal() {
    commit("init_twice").fails(status("MPI_ERR_OTHER"), &["rank 2", "MPI_Init"]);
}

#[test]
fn abort_gives_its_code() {
    commit("abort").fails(42, &["rank 2", "MPI_Abort"]);
}

#[test]
fn an_exit_handler_does_not_finalize_after_an_abort() {
    let mut alone = std::process::Command::new(program("errors/fatal.c").build());
    assert_eq!(alone.arg("abort_before_init").output().unwrap().status.code(), Some(7));
}

#[test]
fn a_rank_that_dies_ends_the_job() {
    commit("killed").fails(128 + 9, &["rank 2", "signal 9"]);
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    commit("crash").fails(128 + 11, &["rank 2", host.trim(), "signal 11"]);
    commit("exit").fails(7, &["rank 2"]);
    commit("no_finalize").fails(1, &["rank 2", "MPI_Finalize"]);
}
