//! Spawned and connected jobs.

use mpi_tests::{Job, program};

mpi_tests::programs! { "process":
    spawn: on_1 on_3;
    strangers: on_2;
    ports: on_2 on_5;
}

#[test]
fn a_singleton_spawns() {
    Job::singleton(program("process/spawn.c").build()).run().passes();
}

#[test]
fn singletons_meet_by_a_socket_and_by_a_name() {
    Job::singleton(program("process/apart.c").build()).run().passes();
}

fn ending(how: &str) -> Job {
    Job::new(program("process/endings.c").build(), 2).arg(how)
}

#[test]
fn a_spawn_that_fails_is_an_error_of_the_call() {
    for command in ["./no-such-program", "true", "false"] {
        ending("never").arg(command).run().passes();
    }
}

#[test]
fn mpiexec_waits_for_children_that_outlive_their_parents() {
    assert_eq!(ending("well").run().succeeds(), "late\n");
    ending("unsuccessful").run().fails(5, &["status 5"]);
}

#[test]
fn the_death_of_a_connected_child_ends_its_parents() {
    let outcome = ending("killed").run();
    assert!(outcome.status == 128 + 9 && outcome.stderr.contains("signal 9"), "{outcome}");
    let outcome = Job::singleton(program("process/endings.c").build()).arg("killed").run();
    assert!(outcome.status != 0 && outcome.stderr.contains("connected job"), "{outcome}");
}

fn parting(how: &str) -> Job {
    Job::new(program("process/partings.c").build(), 3).arg(how)
}

#[test]
fn children_that_die_once_they_have_disconnected_leave_their_parents_alone() {
    for _ in 0..10 {
        let outcome = parting("disconnect").run();
        assert!(outcome.stdout == "passed\n" && !outcome.stderr.contains("connected job"), "{outcome}");
    }
}

#[test]
fn a_message_to_another_job_outlasts_its_request_and_its_communicator() {
    std::thread::scope(|scope| {
        for job in ["late_sender", "late_receiver"].map(parting) {
            scope.spawn(|| job.run().passes());
        }
    });
}
