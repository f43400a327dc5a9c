//! `mpiexec --check` names each mistake once, with its lines, and says nothing of a correct program.

use mpi_tests::{Case, Job, program};

fn mistake(name: &'static str) -> Case {
    Case { file: "mistakes.c", name }
}

macro_rules! mistakes {
    ($($name:ident: $($words:literal),+;)+) => {$(
        #[test]
        fn $name() {
            let case = mistake(stringify!($name));
            case.is_reported(&case.job(3).mpiexec("--check").run(), 1, &[$($words),+]);
        }
    )+};
}

mistakes! {
    message_types: "rank 2: MPI_Ssend in message_types", "sends 3 MPI_UNSIGNED to rank 0", "receives 5 MPI_INT";
    record_types: "sends 2 x (2 MPI_INT, 1 MPI_DOUBLE)", "receives 2 x (4 MPI_INT, 1 MPI_DOUBLE)";
    second_of_two_receives: "sends 1 MPI_FLOAT";
    probed_types: "MPI_Bsend", "MPI_Mrecv", "MPI_INT64_T";
    truncated: "sends 9 MPI_INT", "receives 8 MPI_INT";
    unreceived: "never received", "to rank 2 with tag 41";
    unreceived_on_freed_communicator: "never received", "to rank 0 with tag 41";
    ready_too_soon: "a ready send";
    ready_behind_another: "a ready send";
    ring_of_sends: "only because sends are buffered", "The cycle";
    tags_out_of_order: "only because sends are buffered", "only the tag differs";
    broadcast_returns_early: "a collective returns early";
    true_deadlock: "keel: deadlock";
    other_call: "different calls", "ranks 0, 2: MPI_Ibarrier", "rank 1: MPI_Bcast";
    other_root: "different roots", "ranks 0-1: MPI_Gather";
    other_operation: "has MPI_SUM", "has MPI_PROD";
    other_count: "sends 1 MPI_INT to rank 2", "expects 2 MPI_INT from rank 0";
    other_type: "reduces 2 MPI_INT", "reduces 2 MPI_FLOAT";
    other_type_across_groups: "expects 2 MPI_FLOAT from rank 0";
    other_count_of_a_neighbour: "rank 1: MPI_Neighbor_alltoall", "expects 2 MPI_INT";
    never_joined: "some ranks never make this call", "MPI_Bcast";
    never_completed: "never completed", "MPI_Irecv";
    leaked_communicator: "never freed", "MPI_Comm_split", "makes 4 of them";
    leaked_plan: "never freed", "MPI_Request";
    columns_overlap: "two buffers overlap";
    reduction_overlaps: "two buffers overlap";
    source_changed: "changed while MPI was reading";
    source_freed: "changed while MPI was reading";
    destination_changed: "changed while MPI was writing";
    put_source_changed: "changed while MPI was reading";
    put_types: "4 MPI_INT at the origin, and 2 MPI_DOUBLE at the target";
    get_after_put: "writes bytes 0 to 15 in the window of rank 1", "reads bytes 12 to 15";
    barrier_without_flush: "rank 0: MPI_Put", "rank 2: MPI_Get";
    accumulates_differ: "applies MPI_SUM to bytes 4 to 11", "applies MPI_MAX to bytes 8 to 15";
    exposed_to_two: "rank 1: MPI_Put", "rank 2: MPI_Put";
    false_assertion: "MPI_MODE_NOPRECEDE";
}

fn near_misses() -> Job {
    Case { file: "near_misses.c", name: "all" }.job(3).env("KEEL_CHECK", "1")
}

#[test]
fn correct_programs_pass() {
    near_misses().run().passes();
    near_misses().env("KEEL_TOPOLOGY", "core:8 pu:1").env("KEEL_PROGRESS_THREAD", "1").run().passes();
    near_misses().isolated().env("KEEL_TRANSPORT", "ofi").env("FI_PROVIDER", "tcp").run().passes();
}

#[test]
fn a_job_goes_on_after_a_mistake_that_it_can_survive() {
    assert_eq!(mistake("ring_of_sends").job(3).mpiexec("--check").run().stdout, "passed\n");
}

#[test]
fn a_slow_start_hides_no_race() {
    Job::new(program("debugging/slow_start.c").build(), 2).mpiexec("--check").run().fails(1, &["a ready send"]);
}

#[test]
fn leaks_can_be_warnings() {
    let case = mistake("leaked_plan");
    case.is_reported(&case.job(3).mpiexec("--check=warn-leaks").run(), 0, &["keel: warning"]);
    case.job(3).env("KEEL_CHECK", "yes please").run().fails(16, &["KEEL_CHECK", "warn-leaks"]);
}

#[test]
fn a_process_with_no_launcher_fails_by_its_own_status() {
    let alone = Job::singleton(program("debugging/session.c").build()).env("KEEL_CHECK", "1");
    alone.run().fails(1, &["never freed", "MPI_Group_from_session_pset in main", "session.c:10"]);
}

#[test]
fn sends_that_no_proof_of_a_deadlock_can_release_are_released_in_time() {
    let unprovable = mistake("ring_of_sends").job(3).mpiexec("--check").env("KEEL_DEADLOCK_DETECTION", "0");
    unprovable.run().passes();
}

#[test]
fn a_root_that_has_ended_its_session_does_not_blame_a_late_rank() {
    Job::new(program("debugging/session.c").build(), 2).mpiexec("--check").arg("late").sleepy().run().succeeds();
}
