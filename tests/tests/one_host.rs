//! What holds only when all ranks share this host and its memory.

use mpi_tests::{Job, program};
use std::path::Path;

mpi_tests::programs! { "one_host":
    absent_sender: on_2 on_3;
    delayed_answer: on_2;
    shared_window: on_2 on_5 large_on_3;
    unsent_requests: on_2;
}

mpi_tests::programs! { "progress":
    beside_collectives: on_2;
    bsend_threads: on_2;
    exclusive_lock: on_4;
    only_bsend: on_2;
    other_communicators: on_2;
    sleeping_thread: on_2;
}

#[test]
fn the_start_of_a_long_message_arrives_once() {
    let built = program("one_host/long_start.c").build();
    for topology in ["core:8 pu:1", "core:1 pu:1"] {
        Job::new(&built, 2).env("KEEL_TOPOLOGY", topology).run().passes();
    }
}

#[test]
fn a_long_message_goes_unasked_on_a_crowded_host_too() {
    let built = program("one_host/lead_in_trays.c").build();
    Job::new(built, 2).env("KEEL_TOPOLOGY", "core:1 pu:1").env("KEEL_SINGLE_COPY", "0").run().passes();
}

#[test]
fn the_start_of_an_older_message_does_not_pass_for_that_of_a_newer_one() {
    Job::new(program("one_host/empty_lead.c").build(), 2).env("KEEL_TOPOLOGY", "core:8 pu:1").run().passes();
}

#[test]
fn waits_and_tests_cause_no_needless_copies_or_page_faults() {
    let built = program("one_host/copied_once.c").build();
    Job::new(built, 2).env("KEEL_TOPOLOGY", "core:8 pu:1").env("KEEL_SINGLE_COPY", "0").run().passes();
}

#[test]
fn several_long_messages_keep_their_bytes_apart_whoever_is_away() {
    let built = program("one_host/several_long.c").build();
    for (topology, single_copy) in [("core:8 pu:1", ""), ("core:8 pu:1", "1"), ("core:1 pu:1", "")] {
        Job::new(&built, 2).env("KEEL_TOPOLOGY", topology).env("KEEL_SINGLE_COPY", single_copy).run().passes();
    }
}

#[test]
fn the_kernel_copies_long_messages_where_it_is_faster_or_is_asked_to() {
    let built = program("one_host/single_copy.c").build();
    let job = |setting, percents: [&str; 3]| {
        let job = Job::new(&built, 2).env("KEEL_TOPOLOGY", "core:8 pu:1").env("KEEL_SINGLE_COPY", setting);
        percents.into_iter().fold(job, Job::arg).run()
    };
    job("", ["0", "75", "100"]).passes();
    job("", ["1000", "0", "50"]).passes();
    job("1", ["1000", "100", "100"]).passes();
    job("0", ["0", "0", "0"]).passes();
    job("maybe", ["0", "0", "0"]).fails(16, &["KEEL_SINGLE_COPY", "0 or 1"]);
}

#[test]
fn long_messages_do_not_fill_the_inbox_of_a_rank_that_is_away() {
    Job::new(program("one_host/absent_receiver.c").build(), 12).env("KEEL_TOPOLOGY", "core:16 pu:1").run().passes();
}

#[test]
fn messages_that_are_traded_one_for_one_come_in_order() {
    let built = program("one_host/rallies.c").build();
    for ranks in [2, 4] {
        Job::new(&built, ranks).env("KEEL_TOPOLOGY", "core:8 pu:1").run().passes();
    }
}

#[test]
fn long_messages_do_not_fill_the_private_ring_of_a_rank_that_is_away() {
    Job::new(program("one_host/full_ring.c").build(), 2).env("KEEL_TOPOLOGY", "core:8 pu:1").run().passes();
}

#[test]
fn threads_that_have_cpus_to_spare_get_engines_of_their_own() {
    let sources = [
        "progress/other_communicators.c",
        "progress/bsend_threads.c",
        "progress/sleeping_thread.c",
        "environment/multiple.c",
        "one_host/bsend_room.c",
    ];
    for source in sources {
        Job::new(program(source).build(), 2)
            .env("KEEL_TOPOLOGY", "core:8 pu:1")
            .mpiexec("--bind-to none")
            .run()
            .passes();
    }
}

#[test]
fn the_tags_of_one_communicator_get_engines_of_their_own_if_no_rank_takes_any_tag() {
    let built = program("one_host/tracks.c").build();
    let job = |ranks| Job::new(&built, ranks).env("KEEL_TOPOLOGY", "core:8 pu:1").mpiexec("--bind-to none");
    job(2).run().passes();
    job(3).run().passes();
    job(2).env("KEEL_CHECK", "1").run().passes();
}

#[test]
fn a_thread_makes_progress_while_the_program_computes() {
    let built = program("progress/in_the_background.c").option("-DBRIEF").build();
    let job = |ranks| Job::new(&built, ranks).env("KEEL_PROGRESS_THREAD", "1");
    job(2).run().passes();
    job(5).env("KEEL_TOPOLOGY", "core:8 pu:1").run().passes();
    job(5).env("KEEL_TOPOLOGY", "core:2 pu:1").run().passes();
    job(3).over("tcp").run().passes();
    Job::new(&built, 2).env("KEEL_PROGRESS_THREAD", "maybe").run().fails(16, &["KEEL_PROGRESS_THREAD", "0 or 1"]);
}

fn run_without(denied: &str) {
    for ranks in [2, 5] {
        Job::new(program("one_host/confined.c").build(), ranks).arg(denied).run().passes();
    }
}

#[test]
fn process_vm_readv_may_be_denied() {
    run_without("process_vm_readv");
}

#[test]
fn proc_may_be_denied() {
    run_without("proc");
}

#[test]
fn a_job_that_dies_leaves_no_process_and_no_file() {
    let outcome = Job::new(program("one_host/leftovers.c").build(), 4).run();
    outcome.fails(128 + 9, &["rank 3"]);
    let listed = |kind| outcome.stdout.lines().filter_map(|line| line.strip_prefix(kind)).collect::<Vec<_>>();
    let (processes, files) = (listed("process "), listed("file "));
    assert!(processes.len() == 4 && !files.is_empty(), "{outcome}");
    assert!(!processes.iter().any(|id| Path::new("/proc").join(id).exists()), "{outcome}");
    assert!(!files.iter().any(|file| Path::new(file).exists()), "{outcome}");
}

#[test]
fn a_program_without_mpiexec_is_a_job_of_one() {
    for source in ["environment/lifetime.c", "communicator/creation.c", "window/epochs.c"] {
        Job::singleton(program(source).build()).run().passes();
    }
}

#[test]
fn a_program_without_mpiexec_reports_its_own_errors() {
    let fatal = program("errors/fatal.c").build();
    Job::singleton(&fatal).arg("abort").run().fails(42, &["rank 0", "MPI_Abort"]);
    Job::singleton(&fatal).arg("rank").run().fails(6, &["rank 0", "MPI_Send", "dest"]);
}

#[test]
fn valgrind_finds_nothing() {
    for source in ["datatype/records.c", "communicator/creation.c"] {
        Job::new(program(source).build(), 2).under_valgrind().run().passes();
    }
}

#[test]
fn communicators_split_by_the_hardware_that_ranks_are_bound_to() {
    Job::new(program("one_host/hardware.c").build(), 2).mpiexec("--bind-to none").run().passes();
}

#[test]
fn a_host_can_seem_to_have_any_hardware() {
    let job = |topology| Job::new(program("one_host/synthetic.c").build(), 8).env("KEEL_TOPOLOGY", topology);
    job("package:2 numa:2 l3:1 core:2 pu:2").arg("large").run().passes();
    job("core:1 pu:1").arg("small").run().passes();
    job("a big one").run().fails(16, &["KEEL_TOPOLOGY", "a big one"]);
}
