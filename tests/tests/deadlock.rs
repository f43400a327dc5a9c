//! Jobs that can never go on are ended with a report, and no others are.

use mpi_tests::{Job, program};

fn stuck(case: &str, ranks: usize) -> Job {
    Job::new(program("deadlock/stuck.c").build(), ranks).arg(case).sleepy()
}

macro_rules! deadlocks {
    ($($case:ident on $ranks:literal: $($words:literal),+;)+) => {$(
        #[test]
        fn $case() {
            stuck(stringify!($case), $ranks).run().fails(1, &["keel: deadlock", $($words),+]);
        }
    )+};
}

deadlocks! {
    ring on 3: "rank 0: in MPI_Recv, receiving from rank 2 with tag 0 on MPI_COMM_WORLD",
        "The cycle: rank 0 -> rank 2 -> rank 1 -> rank 0";
    long_sends on 2: "rank 1: in MPI_Send, sending to rank 0 with tag 3 on MPI_COMM_WORLD", "The cycle";
    wrong_tag on 2: "rank 1: in MPI_Finalize", "a message from rank 1 with tag 8 on MPI_COMM_WORLD; only the tag differs";
    probe on 40: "ranks 0-39: in MPI_Probe, receiving from any rank with any tag";
    absent_from_barrier on 5: "rank 0: in MPI_Recv", "ranks 1-4: in MPI_Barrier on MPI_COMM_WORLD";
    other_root on 2: "rank 0: in MPI_Bcast with root 1", "Mismatched collectives";
    other_call on 2: "MPI_Reduce with root 0", "for a gather with root 0", "Mismatched collectives";
    extra_barrier on 3: "rank 0: in MPI_Finalize", "ranks 1-2: has called MPI_Finalize";
    wrong_communicator on 2: "from rank 0 (world rank 1) with tag 0 on backwards", "only the communicator differs";
    requests on 2: "in MPI_Waitany, sending to rank 1 with tag 2", "in MPI_Waitall, sending to rank 0 with tag 2";
    locks on 2: "ranks 0-1: in MPI_Win_lock";
    no_post on 2: "in MPI_Win_start, waiting for rank 0";
    threads on 2: "with tag 5", "and another thread in MPI_Recv", "with tag 6";
    joined_thread on 2: "rank 0: in MPI_Recv, receiving from rank 1 with tag 5";
    funneled on 2: "The cycle";
}

#[test]
fn a_singleton_and_a_job_on_a_network_are_found_out_too() {
    Job::singleton(program("deadlock/stuck.c").build()).arg("ring").run().fails(1, &["deadlock", "MPI_Recv"]);
    let job = stuck("wrong_tag", 2).isolated().env("KEEL_TRANSPORT", "ofi").env("FI_PROVIDER", "tcp");
    job.run().fails(1, &["deadlock", "only the tag differs"]);
}

#[test]
fn collectives_that_do_not_hang_are_named_as_mismatched() {
    let class = mpi_table::constants().into_iter().find(|constant| constant.name == "MPI_ERR_NOT_SAME").unwrap();
    for ranks in [2, 5] {
        stuck("other_size", ranks)
            .run()
            .fails(class.value.parse().unwrap(), &["MPI_Allreduce", "mismatched collectives"]);
    }
    let outcome = stuck("both_roots", 2).run();
    assert!(
        outcome.stderr.contains("mismatched collectives: rank 1") && outcome.stderr.contains("a broadcast with root 0"),
        "{outcome}"
    );
}

#[test]
fn ranks_with_a_cpu_each_are_found_out_too() {
    let roomy = |case, ranks| stuck(case, ranks).env("KEEL_TOPOLOGY", "core:16 pu:1");
    let deadlocks = |job: Job, words: &str| job.run().fails(1, &["keel: deadlock", words]);
    deadlocks(roomy("absent_from_barrier", 5), "ranks 1-4: in MPI_Barrier on MPI_COMM_WORLD");
    deadlocks(roomy("next_root", 3), "rank 0: in MPI_Bcast with root 1");
    deadlocks(roomy("next_root_later", 3), "rank 0: in MPI_Bcast with root 1");
    deadlocks(roomy("absent_from_nonblocking", 3), "ranks 1-2: in MPI_Wait on MPI_COMM_WORLD");
    deadlocks(roomy("threaded_communicators", 2), "only the communicator differs");
    deadlocks(roomy("threaded_tags", 2), "only the tag differs");
    deadlocks(roomy("ring", 2).env("KEEL_PROGRESS_THREAD", "1"), "The cycle");
    roomy("other_size", 5).run().fails(40, &["MPI_Allreduce", "mismatched collectives"]);
    let outcome = roomy("both_roots", 3).run();
    assert!(
        outcome.stderr.contains("mismatched collectives: rank 1") && outcome.stderr.contains("another root"),
        "{outcome}"
    );
}

#[test]
fn a_function_with_too_little_room_gets_an_error() {
    for (ranks, status) in [(2, 15), (4, 40)] {
        let job = stuck("far_less_for_a_function", ranks).env("KEEL_TOPOLOGY", "core:16 pu:1");
        job.run().fails(status, &["rank 0", "MPI_Allreduce", "mismatched collectives"]);
    }
}

#[test]
fn a_broadcast_that_only_its_root_calls_is_named() {
    let job = |topology| stuck("lone_root", 3).env("KEEL_TOPOLOGY", topology);
    job("core:16 pu:1").run().fails(40, &["MPI_Finalize", "mismatched collectives"]);
    let outcome = job("core:2 pu:1").run();
    assert!(outcome.stderr.contains("only one of them has made such a call"), "{outcome}");
}

#[test]
fn a_wait_for_a_task_is_traced_to_what_that_waits_for() {
    let roomy = |case, ranks| stuck(case, ranks).env("KEEL_TOPOLOGY", "core:16 pu:1");
    roomy("absent_from_two", 3).run().fails(1, &["ranks 1-2: in MPI_Wait on MPI_COMM_WORLD"]);
    roomy("threaded_long_sends", 2).run().fails(1, &["rank 0: in MPI_Wait, sending to rank 1 with tag 0", "The cycle"]);
    roomy("threaded_short_sends", 2).mpiexec("--check").run().fails(1, &["only because sends are buffered"]);
}

#[test]
fn a_timeout_tells_what_each_rank_waits_for() {
    let timed = |case, ranks| stuck(case, ranks).mpiexec("--timeout 1.5");
    timed("one_computes", 3).run().fails(124, &["rank 0: not waiting in MPI", "rank 2: in MPI_Recv"]);
    timed("polling", 1).run().fails(124, &["rank 0: polling with MPI_Iprobe, receiving from rank 0 with tag 9"]);
    timed("flushing", 1).run().fails(124, &["rank 0: polling with MPI_Win_flush"]);
    timed("ring", 2).env("KEEL_DEADLOCK_DETECTION", "0").run().fails(124, &["timeout", "The cycle"]);
}

#[test]
fn a_signal_asks_and_lets_the_job_run_on() {
    let ask = r#"[ "$KEEL_RANK" = 1 ] || (sleep 0.4; kill -URG $PPID) & exec "$@""#;
    near_miss("slow_rank").under(&["sh", "-c", ask, "sh"]).run().fails(0, &["what the ranks wait for", "rank 1: "]);
}

#[test]
fn a_long_wait_is_reported_on_request() {
    let outcome = near_miss("slow_rank").env("KEEL_REPORT_WAITS", "0.3").run();
    outcome.warns(&["rank 1", "has waited for 300ms in MPI_Recv, receiving from rank 0 with tag 0"]);
}

fn near_miss(case: &str) -> Job {
    Job::new(program("deadlock/near_miss.c").build(), 2).arg(case).sleepy()
}

#[test]
fn jobs_that_can_go_on_run_to_their_end() {
    let cases = "slow_rank polling_rank stopped_rank late_thread late_thread_unannounced thread_on_alarm general_request \
        general_request_on_alarm held_lock slow_operation slow_child late_caller locked_file session_after_finalize";
    std::thread::scope(|scope| {
        for job in cases.split(' ').map(near_miss).collect::<Vec<_>>() {
            scope.spawn(|| job.run().passes());
        }
    });
}
