//! Jobs that outlive their ranks.

use mpi_tests::{Compiler, Job, Outcome, checkout, installed, program, rust_example};

const FLAG: &str = "--with-ft ulfm";
/// With it ranks use boards, and read a record while it is being written.
const A_CPU_EACH: &str = "package:1 l3:2 core:8 pu:1";

fn calls() -> Compiler {
    program("recovery/calls.c").option("-pthread")
}

/// A job of four ranks, of which each of two hosts has two.
fn on_two_hosts(program: &Compiler, options: &str) -> Job {
    Job::on_hosts(program.build(), &[2, 2]).mpiexec(&format!("{FLAG} -H hostA:2,hostB:2 {options}"))
}

fn case(name: &str, ranks: usize) -> Job {
    Job::new(calls().build(), ranks).mpiexec(FLAG).arg(name).sleepy()
}

/// Asserts that a program has passed, and that so many deaths were reported, each once, and nothing else.
#[track_caller]
fn survives(outcome: &Outcome, reports: usize) {
    let count = |words| outcome.stderr.matches(words).count();
    assert!(outcome.status == 0 && outcome.stdout == "passed\n", "{outcome}");
    assert!(count("keel: ") == reports && count(" on without rank") == reports, "{outcome}");
}

/// Declares a test for each case, with the number of its deaths.
macro_rules! cases {
    ($($name:ident: $reports:literal;)+) => {$(
        #[test]
        fn $name() {
            let name = stringify!($name);
            survives(&case(name, 4).run(), $reports);
            survives(&case(name, 4).mpiexec(&format!("{FLAG} --check")).run(), $reports);
            survives(&on_two_hosts(&calls(), "").arg(name).run(), $reports);
        }
    )+};
}

cases! {
    messages: 1;
    any_source: 1;
    several_requests: 1;
    repeated_calls: 1;
    agreement: 2;
    shrinking: 1;
    two_groups: 1;
    mapped_window: 1;
    revocation: 0;
    groups_that_meet: 1;
    ports: 1;
    held_lock: 1;
    early_exit: 1;
    threads: 1;
}

#[test]
fn a_rank_may_crash_in_the_middle_of_a_copy() {
    for name in ["torn_message", "torn_and_overtaken", "torn_collective", "torn_update"] {
        survives(&case(name, 4).run(), 1);
        survives(&case(name, 4).env("KEEL_TOPOLOGY", A_CPU_EACH).run(), 1);
        survives(&on_two_hosts(&calls(), "").arg(name).run(), 1);
    }
}

#[test]
fn spawned_processes_replace_the_dead() {
    survives(&case("replacement", 4).run(), 2);
    survives(&on_two_hosts(&calls(), "").arg("replacement").run(), 2);
}

#[test]
fn parents_and_children_outlive_each_other() {
    survives(&case("family", 3).arg("child").run(), 1);
    let outcome = case("family", 1).arg("parent").run();
    assert!(outcome.status == 0 && outcome.stdout == "passed\n", "{outcome}");
}

#[test]
fn a_process_may_die_while_it_is_called() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("child");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let job = Job::on_hosts(program("recovery/reset.c").build(), &[1, 1]).mpiexec(&format!("{FLAG} -H hostA,hostB"));
    let outcome = job.arg(fifo.to_str().unwrap()).run();
    assert!(outcome.status == 0 && outcome.stdout == "passed\n" && !outcome.stderr.contains("reach"), "{outcome}");
}

#[test]
fn sessions_end_as_without_the_flag() {
    let job = || Job::new(program("recovery/sessions.c").build(), 3).mpiexec(FLAG);
    job().arg("late").run().passes();
    job().run().fails(3, &["rank 1", "exited with status 3 after"]);
}

#[test]
fn a_job_on_one_host_may_use_a_network() {
    for network in ["own", "tcp", "udp;ofi_rxd", "portals"] {
        survives(&case("messages", 4).over(network).run(), 1);
    }
}

#[test]
fn an_abort_ends_only_its_communicator() {
    for (name, cause) in [("partial_abort", "MPI_Abort was called"), ("aborting_handler", "MPI_Send failed")] {
        for job in [
            case(name, 4),
            Job::on_hosts(calls().build(), &[3, 1]).mpiexec("--with-ft ulfm -H hostA:3,hostB:1").arg(name),
        ] {
            job.run().fails(0, &[cause, "The job goes on without ranks 2-3."]);
        }
    }
}

#[test]
fn the_job_fails_if_the_survivors_do() {
    let class = mpi_table::constants().into_iter().find(|it| it.name == "MPIX_ERR_PROC_FAILED").unwrap();
    for (name, status, words) in [
        ("whole_abort", 5, "MPI_Abort was called on rank 0"),
        ("fatal_handler", class.value.parse::<i32>().unwrap() % 256, "rank 3 has died (MPIX_ERR_PROC_FAILED)"),
        ("no_survivor", 137, "No rank of the job is left."),
        ("deadlock", 1, "rank 3: has died\n      The cycle: rank 0 -> rank 1 -> rank 2 -> rank 0"),
    ] {
        let outcome = case(name, 4).run();
        assert!(outcome.status == status && outcome.stderr.contains(words), "{outcome}");
    }
}

#[test]
fn without_the_flag_a_death_ends_the_job_and_revoking_works() {
    let plain = |name, ranks| case(name, ranks).mpiexec("").env("INTOLERANT", "1");
    plain("shrinking", 4).run().fails(137, &["rank 3", "signal 9"]);
    plain("torn_message", 4).over("own").run().fails(1, &["rank 3", "a buffer that reaches outside its memory"]);
    plain("partial_abort", 4).run().fails(5, &["MPI_Abort was called on rank 3"]);
    for name in ["revocation", "leftovers", "late_answer", "interrupted_windows"] {
        plain(name, 4).run().passes();
    }
    plain("revocation", 70).run().passes();
    plain("revocation", 4).over("tcp").run().passes();
}

#[test]
fn the_other_libraries_have_their_own_flags_and_classes() {
    for (abi, flag) in [("mpich", "-disable-auto-cleanup"), ("openmpi", "--with-ft mpi")] {
        let job = Job::new(calls().option(format!("--abi={abi}")).build(), 4).mpiexec(flag);
        survives(&job.arg("any_source").run(), 1);
    }
}

#[test]
fn a_rank_that_dies_before_mpi_has_started_ends_the_job() {
    let job = case("messages", 4).under(&["sh", "-c", r#"[ $KEEL_RANK != 2 ] || kill -KILL $$; exec "$@""#, "sh"]);
    job.run().fails(137, &["rank 2", "signal 9"]);
}

#[test]
fn the_profile_leaves_the_dead_out() {
    let outcome = case("shrinking", 4).mpiexec(&format!("{FLAG} --profile")).run();
    assert!(outcome.status == 0 && outcome.stderr.contains("1 of the ranks died"), "{outcome}");
}

#[test]
fn the_initial_error_handler_can_be_chosen() {
    let job = |handler| case("initial_handler", 4).mpiexec(&format!("{FLAG} -initial-errhandler {handler}")).run();
    job("mpi_errors_return").passes();
    job("mpi_errors_abort").fails(5, &["MPI_Comm_size failed"]);
    assert!(job("mpi_errors_ignore").stderr.contains("mpi_errors_return"));
}

/// The agent is the parent of its ranks.
const KILL_AGENT: &str = "kill -KILL $(ps -o ppid= $PPID)";
const CUT_LINK: &str = "ip link set eth0 down";

/// The launcher still reaches the host, as over a second network.
#[test]
fn a_host_that_is_cut_off_ends_itself() {
    for (slots, hosts, lost) in
        [(&[2, 2][..], "hostA:2,hostB:2", "hostB"), (&[1, 1, 2], "hostA,hostB,hostC:2", "hostC")]
    {
        let job = Job::on_hosts(calls().build(), slots).mpiexec(&format!("{FLAG} -H {hosts}")).sleepy();
        let outcome = job.env("KEEL_NETWORK_TIMEOUT", "1").arg("lost_host").arg(CUT_LINK).run();
        outcome.fails(0, &[&format!("rank 2 ({lost}) has not heard from"), "goes on without ranks 2-3"]);
    }
}

#[test]
fn a_host_may_be_lost() {
    let loses_host = |job: Job, command| {
        job.arg("lost_host").arg(command).run().fails(0, &["has lost its agent on hostB", "goes on without ranks 2-3"]);
    };
    let mpiexec = installed("bin/mpiexec").display().to_string();
    loses_host(on_two_hosts(&calls(), ""), KILL_AGENT);
    loses_host(on_two_hosts(&calls(), "").env("KEEL_NETWORK", "ofi"), KILL_AGENT);
    let impatient = format!("env KEEL_NETWORK_TIMEOUT=2 {mpiexec} {FLAG} -H hostA:2,hostB:2");
    loses_host(on_two_hosts(&calls(), "").with_sshd().launched_by(&impatient).sleepy(), CUT_LINK);
    loses_host(on_two_hosts(&calls(), "").launched_by(&format!("salloc -Q -N 2 -n 4 {mpiexec} {FLAG}")), KILL_AGENT);
    for launcher in ["prterun", "hydra"] {
        loses_host(on_two_hosts(&calls(), &format!("-launcher {launcher}")), KILL_AGENT);
    }
}

/// Declares a test for each kind of work, in which ranks die at any moment.
macro_rules! at_random {
    ($($name:ident)+) => {
        mod at_random {$(
            #[test]
            fn $name() {
                super::dies_at_random(stringify!($name));
            }
        )+}
    };
}

at_random!(messages rarer_messages collectives communicators windows files spawning);

fn dies_at_random(work: &str) {
    let (random, folder) = (program("recovery/random.c").option("-O2"), tempfile::tempdir().unwrap());
    let on_one_host = |ranks, options| (Job::new(random.build(), ranks).mpiexec(&format!("{FLAG} {options}")), ranks);
    let jobs = [3, 4, 6, 6, 9].map(|ranks| on_one_host(ranks, "")).into_iter().chain([
        on_one_host(4, "--check"),
        (on_one_host(3, "").0.env("KEEL_TOPOLOGY", A_CPU_EACH), 3),
        (on_one_host(5, "").0.env("KEEL_TOPOLOGY", A_CPU_EACH), 5),
        (on_two_hosts(&random, ""), 4),
        (on_two_hosts(&random, ""), 4),
        (on_two_hosts(&random, "").env("KEEL_NETWORK", "ofi"), 4),
    ]);
    for (seed, (job, ranks)) in jobs.enumerate() {
        let path = folder.path().join(seed.to_string());
        let mut outcome = job.env("SCRATCH", path.to_str().unwrap()).arg(work).arg(seed.to_string()).run();
        // A child whose parents have lost a rank says why it cannot start.
        outcome.stderr = outcome.stderr.replace("keel: MPI_Init_thread failed", "");
        survives(&outcome, ranks - 2);
    }
}

#[test]
fn fortran_has_the_calls() {
    for (binding, abi) in
        [("HEADER", "standard"), ("MODULE", "standard"), ("F08", "standard"), ("F08", "mpich"), ("MODULE", "openmpi")]
    {
        let compiler = crate::fortran::source("recovery", binding).option(format!("--abi={abi}"));
        survives(&Job::new(compiler.build(), 3).mpiexec(FLAG).run(), 1);
    }
}

#[test]
fn rust_has_the_calls() {
    survives(&Job::new(rust_example("recovery-test"), 4).mpiexec(FLAG).run(), 2);
}

#[test]
fn the_example_restores_the_plate_and_gets_the_right_answer() {
    let heat = Compiler::new(checkout("examples/heat_recovery.c")).option("-O2").build();
    let manual = std::fs::read_to_string(checkout("docs/recovery.md")).unwrap();
    let one = Job::new(&heat, 4).mpiexec(FLAG).arg("2").run();
    assert!(one.status == 0 && one.stdout.lines().count() == 2 && manual.contains(&one.stdout), "{one}");
    let three = Job::new(&heat, 4).mpiexec(FLAG).arg("0").arg("1").arg("3").run();
    assert!(three.status == 0 && three.stdout.lines().nth(3) == one.stdout.lines().last(), "{three}");
}
