//! Jobs on several hosts. These need root.

use mpi_tests::{Case, Job, Outcome, program};
use std::time::{SystemTime, UNIX_EPOCH};

/// The ranks must be on the hosts that `letters` spells.
fn placed(letters: &str) -> Job {
    Job::on_hosts(program("network/placed.c").build(), &[2, 2]).arg(letters)
}

/// The last rank, which is on `hostB`, runs `command`.
fn interrupted(command: &str) -> Job {
    Job::on_hosts(program("network/interrupted.c").build(), &[2, 2]).arg(command)
}

/// Asserts that an interrupted job failed in good time, and named `hostB`.
#[track_caller]
fn ended_within(seconds: u64, outcome: &Outcome) {
    let began = outcome.stdout.lines().find_map(|line| line.parse::<u64>().ok());
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    assert!(began.is_some_and(|began| now - began <= seconds), "expected an end within {seconds} s: {outcome}");
    assert!(outcome.status != 0 && format!("{}{}", outcome.stdout, outcome.stderr).contains("hostB"), "{outcome}");
}

fn runs_one_job(launch: fn(Job) -> Job) {
    launch(placed("AABB")).run().passes();
}

fn a_killed_rank_ends_the_job(launch: fn(Job) -> Job) {
    ended_within(10, &launch(interrupted("kill -KILL $PPID")).run());
}

/// Either side may be the first to say so, where the launcher still reaches both.
fn is_cut_off(outcome: &Outcome) -> bool {
    ["has not heard from rank 2 (hostB)", "rank 2 (hostB) has not heard from"]
        .iter()
        .any(|it| outcome.stderr.contains(it))
}

fn a_cut_link_ends_the_job(launch: fn(Job) -> Job) {
    let outcome = launch(interrupted("ip link set eth0 down")).env("KEEL_NETWORK_TIMEOUT", "2").run();
    ended_within(30, &outcome);
    assert!(is_cut_off(&outcome), "{outcome}");
}

/// Neither needs the launcher's help, which would wait for all ranks in one case and has been sent away in the other.
fn sessions_come_early_and_late(launch: fn(Job) -> Job) {
    let folder = tempfile::tempdir().unwrap();
    let job = |name: &str| launch(Job::on_hosts(program(name).build(), &[2, 2]));
    job("session/first_is_local.c").arg(folder.path()).run().passes();
    job("session/after_finalize.c").run().passes();
}

fn tools_see_all_hosts(launch: fn(Job) -> Job) {
    let job = |file, name| launch(Job::on_hosts(Case { file, name }.program(), &[2, 1]).arg(name));
    let outcome = job("near_misses.c", "all").env("KEEL_CHECK", "1").env("KEEL_PROFILE", "1").run();
    outcome.fails(0, &["keel: profile of", "on 3 ranks"]);
    for (file, name) in
        [("mistakes.c", "message_types"), ("mistakes.c", "ready_behind_another"), ("failures.c", "corrupt_heap")]
    {
        let outcome = job(file, name).env("KEEL_CHECK", "1").run();
        assert!(outcome.status != 0 && outcome.stderr.contains(&format!("{name} (")), "{outcome}");
    }
}

fn a_deadlock_is_proved(launch: fn(Job) -> Job) {
    let outcome = launch(Job::on_hosts(program("deadlock/stuck.c").build(), &[2, 2]).arg("ring")).run();
    let cycle = "The cycle: rank 0 -> rank 3 -> rank 2 -> rank 1 -> rank 0";
    assert!(outcome.status != 0 && outcome.stderr.matches(cycle).count() == 1, "{outcome}");
}

/// A program that loads its own MPICH learns its place by PMI.
///
/// Across hosts it ends by an abort. Under any launcher, MPICH 4.0's `MPI_Finalize` may hang there: a rank waits for UCX
/// to flush its TCP connections, while its peers are in PMI's barrier and no longer answer.
fn mpich_is_served(launch: fn(Job) -> Job) {
    let mpichs = program("network/placed.c").by("/usr/bin/mpicc.mpich").option("-w").build();
    let job = |hosts: &str, places: &str| {
        let job = Job::on_hosts(&mpichs, &[2, 2]).arg(places).mpiexec(&format!("--no-drop-in -H {hosts}"));
        launch(job.env("UCX_LOG_LEVEL", "error"))
    };
    job("hostB:4", "BBBB").run().passes();
    let outcome = job("hostA:2,hostB:2", "AABB").arg("7").run();
    assert_eq!(outcome.status, 7, "{outcome}");
}

fn through(job: Job, launcher: &str) -> Job {
    job.mpiexec(&format!("-launcher {launcher} -H hostA:2,hostB:2"))
}

/// Declares the tests of each launcher.
macro_rules! launchers {
    ($($name:ident: $launch:expr => $($test:ident)+;)+) => {$(
        mod $name {$(
            #[test]
            fn $test() {
                super::$test($launch);
            }
        )+}
    )+};
}

launchers! {
    mpiexec: |job| job
        => runs_one_job sessions_come_early_and_late a_killed_rank_ends_the_job a_cut_link_ends_the_job
           tools_see_all_hosts a_deadlock_is_proved mpich_is_served;
    mpiexec_on_libfabric: |job| job.env("KEEL_NETWORK", "ofi")
        => runs_one_job a_killed_rank_ends_the_job a_deadlock_is_proved;
    mpiexec_by_sshd: |job| job.with_sshd() => runs_one_job a_killed_rank_ends_the_job a_cut_link_ends_the_job;
    mpiexec_by_prterun: |job| super::through(job, "prterun") => runs_one_job a_cut_link_ends_the_job;
    mpiexec_by_hydra: |job| super::through(job, "hydra") => runs_one_job;
    mpiexec_in_slurm: |job| job.launched_by(&format!("salloc -Q -N 2 -n 4 {}", mpi_tests::installed("bin/mpiexec").display()))
        => runs_one_job a_killed_rank_ends_the_job;
    // By itself, prterun waits for ever for a daemon beyond a cut link.
    prterun: |job| job.launched_by("prterun -H hostA:2,hostB:2")
        => runs_one_job sessions_come_early_and_late a_killed_rank_ends_the_job;
    hydra: |job| job.launched_by("mpiexec.hydra -hosts hostA,hostB -ppn 2")
        => runs_one_job sessions_come_early_and_late a_killed_rank_ends_the_job a_cut_link_ends_the_job;
    srun_pmix: |job| job.launched_by("srun --mpi=pmix -N 2")
        => runs_one_job a_killed_rank_ends_the_job a_cut_link_ends_the_job tools_see_all_hosts a_deadlock_is_proved;
    srun_pmi2: |job| job.launched_by("srun --mpi=pmi2 -N 2")
        => runs_one_job sessions_come_early_and_late a_killed_rank_ends_the_job a_cut_link_ends_the_job a_deadlock_is_proved;
}

#[test]
fn lines_that_are_not_flushed_outlast_a_crash() {
    let script = mpi_tests::checkout("tests/programs/output/last_words.py");
    let library = mpi_tests::installed("lib/libmpi_abi.so.1");
    let python = |launcher: &str| {
        let line = format!(
            "env KEEL_LAUNCHER={launcher} {} -H hostA:2,hostB:1",
            mpi_tests::installed("bin/mpiexec").display()
        );
        Job::on_hosts(&script, &[2, 1]).arg(&library).arg("late").launched_by(&line)
    };
    let cpp = Job::on_hosts(program("output/last_words.cpp").build(), &[2, 1]).arg("late_crash");
    for job in [python("hydra"), python("srun").with_slurm(), cpp.launched_by("mpiexec.hydra -hosts hostA,hostB")] {
        let outcome = job.run();
        let mut lines = (0..3).flat_map(|rank| [format!("first of {rank}"), format!("second of {rank}")]);
        assert!(outcome.status != 0 && lines.all(|line| outcome.stdout.lines().any(|it| it == line)), "{outcome}");
    }
}

/// This launcher lets the job go on, and no neighbour is left to notice.
#[test]
fn the_death_of_the_only_rank_of_a_host_ends_the_job() {
    let job = Job::on_hosts(program("network/interrupted.c").build(), &[1, 1]).arg("kill -KILL $PPID");
    let outcome = job.launched_by("srun --mpi=pmi2 -N 2").sleepy().run();
    assert!(outcome.status != 0 && outcome.stderr.contains("has lost rank 1 (hostB)"), "{outcome}");
}

#[test]
fn an_srun_step_without_pmi_is_refused() {
    let outcome = placed("AABB").launched_by("srun --mpi=none -N 2").run();
    assert!(outcome.stdout.is_empty(), "{outcome}");
    outcome.fails(16, &["--mpi=pmix"]);
}

#[test]
fn shared_memory_cannot_be_forced_between_hosts() {
    placed("AABB").env("KEEL_TRANSPORT", "shm").run().fails(16, &["KEEL_TRANSPORT=shm", "allow tcp, ofi or portals"]);
}

#[test]
fn portals_joins_hosts() {
    let job = placed("AABB").env("PORTALS4_LIBRARY", mpi_tests::portals_double()).env("PTL_IFACE_NAME", "eth0");
    job.env("KEEL_NETWORK", "portals").run().passes();
}

#[test]
fn psm3_joins_hosts() {
    // No variable that mpiexec sets may hide it.
    let survey = Job::on_hosts(mpi_tests::installed("bin/keel-info"), &[1]).with_intels_libfabric().run();
    assert!(survey.succeeds().contains("between hosts  ofi, provider psm3"), "{survey}");
    for name in ["lengths", "rendezvous"] {
        let job = Job::on_hosts(program(&format!("network/{name}.c")).build(), &[1, 1]);
        job.with_intels_libfabric().env("FI_PROVIDER", "psm3").run().passes();
    }
}

#[test]
fn a_host_with_a_context_for_each_rank_and_no_more_is_still_watched() {
    let log = mpi_tests::ShimLog::default();
    let job = interrupted("ip link set eth0 down").on_hardware("opx", &log).env("OFI_SHIM_CONTEXTS", "2");
    let outcome = job.env("KEEL_NETWORK_TIMEOUT", "1").run();
    assert!(is_cut_off(&outcome), "{outcome}");
    assert_eq!(log.count("open fi_endpoint"), 4);
}

fn collectives(slots: &[usize], letters: &str, place: fn(Job) -> Job) {
    place(Job::on_hosts(program("network/placed.c").build(), slots)).arg(letters).run().passes();
    for name in ["barrier", "movement", "reductions", "user_operation"] {
        place(Job::on_hosts(program(&format!("collective/{name}.c")).build(), slots)).run().passes();
    }
}

#[test]
fn collectives_on_hosts_in_order() {
    collectives(&[2, 2], "AABB", |job| job);
}

#[test]
fn collectives_on_hosts_in_turn() {
    collectives(&[3, 2], "ABABA", |job| job.mpiexec("-H hostA:3,hostB:2 --map-by node"));
}

#[test]
fn collectives_on_uneven_hosts() {
    collectives(&[1, 3, 2], "ABBBCC", |job| job);
}

#[test]
fn a_job_spawns_on_another_host() {
    let job = || Job::on_hosts(program("process/spawn.c").build(), &[1, 1]).arg("hostB");
    job().run().passes();
    job().launched_by("prterun -H hostA:2,hostB:2").run().passes();
}

#[test]
fn names_and_ports_reach_across_hosts() {
    Job::on_hosts(program("process/ports.c").build(), &[1, 1]).run().passes();
    for launcher in ["prterun -H hostA:1,hostB:1", "mpiexec.hydra -hosts hostA,hostB -ppn 1"] {
        Job::on_hosts(program("process/ports.c").build(), &[1, 1]).launched_by(launcher).run().passes();
    }
}

#[test]
fn every_host_gets_the_libraries_for_other_abis() {
    let outcome = Job::on_hosts("printenv", &[1, 1]).arg("LD_LIBRARY_PATH").run();
    assert_eq!(outcome.succeeds().lines().filter(|path| path.ends_with("/lib/keel")).count(), 2, "{outcome}");
}

#[test]
fn a_rank_on_another_host_reports_its_own_long_wait() {
    let job = Job::on_hosts(program("deadlock/near_miss.c").build(), &[1, 1]).arg("slow_rank").sleepy();
    let outcome = job.env_on("hostB", "KEEL_REPORT_WAITS", "0.3").run();
    let said = "has waited for 300ms in MPI_Recv, receiving from rank 0 with tag 0";
    assert!(outcome.status == 0 && outcome.stdout == "passed\n" && outcome.stderr.contains(said), "{outcome}");
}

#[test]
fn a_buffer_is_free_once_its_message_has_reached_another_host() {
    Job::on_hosts(program("point_to_point/buffer_reuse.c").build(), &[2, 2]).run().passes();
}

#[test]
fn an_all_gather_across_hosts_needs_no_second_copy() {
    Job::on_hosts(program("collective/in_place_result.c").build(), &[2, 2]).run().passes();
}

#[test]
fn jobs_that_can_go_on_are_not_taken_for_deadlocked() {
    std::thread::scope(|scope| {
        for case in ["slow_rank", "polling_rank", "late_thread", "general_request", "held_lock", "slow_operation"] {
            let job = Job::on_hosts(program("deadlock/near_miss.c").build(), &[1, 1]).arg(case).sleepy();
            scope.spawn(|| job.run().passes());
        }
    });
}

#[test]
fn a_message_on_a_slow_link_is_no_deadlock() {
    let slow = "tc qdisc add dev eth0 root tbf rate 200kbit burst 2k latency 60s && exec \"$@\"";
    let job = Job::on_hosts(program("network/one_way.c").build(), &[1, 1]).under(&["sh", "-c", slow, "sh"]);
    job.sleepy().run().passes();
}

#[test]
fn the_checker_speaks_once_for_all_hosts_and_finds_reliance_on_buffering() {
    let job = Job::on_hosts(program("deadlock/stuck.c").build(), &[2, 2]).arg("short_sends").env("KEEL_CHECK", "1");
    job.run().fails(1, &["works only because sends are buffered", "rank 3: in MPI_Send"]);
}

#[test]
fn a_timeout_lists_the_waits_of_all_hosts() {
    let job = Job::on_hosts(program("deadlock/stuck.c").build(), &[2, 1]).arg("one_computes").sleepy();
    let outcome = job.mpiexec("--timeout 3 -H hostA:2,hostB").run();
    outcome.fails(124, &["rank 0: not waiting in MPI", "rank 2: in MPI_Recv"]);
}

#[test]
fn an_interface_is_chosen_or_named_as_missing() {
    placed("AABB").mpiexec("-H hostA:2,hostB:2 --mca btl_tcp_if_include 10.77.0.0/16").run().passes();
    for network in ["tcp", "ofi"] {
        let outcome = placed("AABB").mpiexec("-H hostA:2,hostB:2 -iface ib0").env("KEEL_NETWORK", network).run();
        outcome.fails(16, &["KEEL_INTERFACE is \"ib0\"", "eth0 10.77.0.1"]);
    }
}

#[test]
fn a_spawn_takes_the_slots_that_its_parents_have_left() {
    let job = Job::on_hosts(program("process/spread.c").build(), &[1, 0]).mpiexec("-H hostA:2,hostB:3");
    job.run().passes();
}
