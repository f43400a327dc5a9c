//! Every way that a job can end.

use rustix::process::{Pid, Signal, kill_process};

use crate::{Outcome, assert_ends, run, start};

#[test]
fn a_killed_rank_is_named_with_its_host() {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    run("mpiexec -n 4 rank enter meet 2@die hang").fails(137, &[&format!("rank 2 on {host} was killed by signal 9")]);
}

#[test]
fn an_exit_inside_mpi_ends_the_job() {
    run("mpiexec -n 3 rank enter meet 1@exit=5 hang").fails(5, &["rank 1", "status 5", "MPI_Finalize"]);
    run("mpiexec -n 3 rank enter meet 1@exit=0 hang").fails(1, &["rank 1", "status 0", "MPI_Finalize"]);
}

#[test]
fn a_plain_program_that_fails_ends_the_job() {
    run("mpiexec -n 3 rank 2@exit=3 hang").fails(3, &["rank 2", "status 3"]);
    run("mpiexec -n 1 rank exit=4 : -n 200 rank hang").fails(4, &["rank 0"]);
}

#[test]
fn a_rank_that_skips_mpi_fails_whether_it_is_first_or_last() {
    run("mpiexec -n 2 rank 'sh=sleep .2' enter meet : true").fails(1, &["rank 2", "MPI_Init"]);
    run("mpiexec -n 2 rank enter meet : sleep .2").fails(1, &["rank 2", "MPI_Init"]);
    run("mpiexec -n 2 sh -c 'rank enter meet leave; rank 0@enter 0@meet'").fails(1, &["rank 1", "MPI_Init again"]);
}

#[test]
fn a_failure_after_leaving_lets_the_others_finish() {
    let outcome = run("mpiexec -n 2 rank enter meet leave 0@exit=6 'sh=sleep .3; echo late'");
    outcome.fails(6, &["rank 0", "status 6"]);
    assert_eq!(outcome.stdout, "late\n");
}

#[test]
fn abort_prints_one_message_after_the_ranks_output() {
    let outcome = run("mpiexec -n 4 rank enter meet 1@abort=7 hang 2>&1");
    assert_eq!((outcome.status, &*outcome.stdout), (7, "last words\nkeel: rank 1 gives up\n"));
    run("mpiexec -n 8 rank enter meet abort=3").fails(3, &["gives up"]);
}

#[test]
fn abort_codes_become_statuses() {
    for (code, status) in [(0, 0), (256, 1), (258, 2), (-1, 255)] {
        run(&format!("mpiexec -n 2 rank enter meet 0@abort={code} hang")).fails(status, &["rank 0 gives up"]);
    }
}

#[test]
fn abort_needs_neither_a_seat_nor_an_exit() {
    run("mpiexec -n 2 rank 1@abort-unseated=9 hang").fails(9, &["keel: too early"]);
    assert_eq!(run("mpiexec -n 1 rank enter abort-at-length=20000").stderr, "x".repeat(16384) + "\n");
}

#[test]
fn a_death_under_a_wrapper_ends_the_job() {
    run("mpiexec -n 2 sh -c 'rank enter meet 1@exit=3 hang; sleep 600'").fails(1, &["rank 1", "MPI_Finalize"]);
}

#[test]
fn no_mpi_process_survives_a_signal_to_mpiexec() {
    let direct = "rank enter meet pid hang";
    let wrapped = format!(r#"sh -c 'sh -c "{direct}; true"; true'"#);
    let deaf = format!(r#"sh -c 'trap "" INT TERM HUP; exec {direct}'"#);
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let (child, lines) = start(&format!("exec env --default-signal mpiexec {direct} : {wrapped} : {deaf}"));
        let pids: Vec<_> = lines.take(3).map(Result::unwrap).collect();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!((Outcome::of(child).status, pids.len()), (128 + signal.as_raw(), 3));
        pids.iter().for_each(|pid| assert_ends(pid));
    }
}

#[test]
fn ranks_receive_the_signals_of_mpiexec() {
    let (child, mut lines) = start(
        r#"exec nohup mpiexec -n 1 sh -c 'trap "echo one" USR1; trap "echo term; exit" TERM
           echo ready; while :; do sleep 600 & wait; done' 2>/dev/null"#,
    );
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    for (signal, answer) in [(Signal::USR1, "one"), (Signal::TERM, "term")] {
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), answer);
    }
    assert_eq!(Outcome::of(child).status, 143);
}

#[test]
fn a_rank_that_catches_sigterm_has_its_grace_and_no_more() {
    let job = |options, seconds| {
        let rank = format!(
            r#"sh -c 'trap "echo told; sleep {seconds}; echo saved; exit" TERM; echo ready; sleep 600 & wait'"#
        );
        let (child, mut lines) = start(&format!("exec mpiexec {options} -n 1 {rank}"));
        assert_eq!(lines.next().unwrap().unwrap(), "ready");
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), "told");
        (child, lines)
    };
    for (options, seconds, is_repeated, lines_left) in
        [("", 2, false, 1), ("--grace .1", 600, false, 0), ("--grace 900", 600, true, 0)]
    {
        let (child, lines) = job(options, seconds);
        if is_repeated {
            kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        }
        assert_eq!((lines.count(), Outcome::of(child).status), (lines_left, 143), "{options}");
    }
}

#[test]
fn a_failed_job_takes_its_descendants_along_but_no_stranger() {
    let outcome = run("mpiexec -n 1 sh -c '(setsid sleep 600 & echo $!); exit 3'");
    outcome.fails(3, &["rank 0"]);
    assert_ends(outcome.stdout.trim());
    // Here `sed` is a child of `mpiexec` from the start.
    assert_eq!(run("exec mpiexec -n 1 sh -c 'echo a; exit 3' > >(sleep .3; sed s/a/b/)").stdout, "b\n");
}

#[test]
fn a_stray_process_does_not_hold_up_the_end() {
    let outcome = run("mpiexec -n 1 sh -c 'sleep 600 & echo $!'");
    kill_process(Pid::from_raw(outcome.lines()[0].parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    assert_eq!(run("mpiexec -n 1 sh -c 'yes &' >/dev/null").status, 0);
}

#[test]
fn a_timeout_ends_the_job() {
    run("mpiexec --timeout .1 -n 2 rank hang").fails(124, &["timeout of 0.1 s"]);
    run("MPIEXEC_TIMEOUT=.1 mpiexec -n 2 rank hang").fails(124, &["MPIEXEC_TIMEOUT"]);
    assert_eq!(run("MPIEXEC_TIMEOUT=.01 mpiexec --timeout=0 -n 1 sleep .1").status, 0);
}

#[test]
fn a_timeout_ends_the_job_while_nobody_reads() {
    assert_eq!(run("mkfifo full; mpiexec --timeout .2 -n 1 yes 1<>full 2>&1").status, 124);
}

#[test]
fn an_inherited_ignoring_of_sigchld_loses_no_status() {
    run("env --ignore-signal=CHLD mpiexec -n 1 rank exit=3").fails(3, &["rank 0"]);
}
