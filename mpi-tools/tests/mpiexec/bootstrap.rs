//! The roster, as ranks see it.

use crate::run;

#[test]
fn ranks_know_their_places_and_read_all_cards() {
    let outcome = run("mpiexec -n 2 rank enter meet who leave : rank enter meet who leave");
    assert_eq!(outcome.lines(), ["0 of 3 in program 0", "1 of 3 in program 0", "2 of 3 in program 1"]);
}

#[test]
fn a_large_job_starts_under_a_low_soft_limit() {
    assert_eq!(run("ulimit -Sn 64; mpiexec -n 300 rank enter meet who leave").lines().len(), 300);
}

#[test]
fn without_mpiexec_there_is_no_seat() {
    assert_eq!(run("rank abort-unseated=1 enter").stdout, "false\nerror: no mpiexec\n");
}

#[test]
fn programs_run_one_after_another_with_fresh_cards() {
    let outcome =
        run("mpiexec -n 4 sh -c 'for round in $(seq 20); do rank enter meet=$round- leave || exit; done; echo ok'");
    assert_eq!(outcome.lines(), ["ok"; 4]);
}

#[test]
fn a_card_outlasts_its_program_until_all_have_left() {
    let outcome = run("mpiexec sh -c 'rank enter publish=3 leave; touch left; rank enter publish=5 leave' : \
         sh -c 'until [ -e left ]; do sleep .01; done; sleep .1; rank enter card=0 leave; rank enter card=0 leave'");
    assert_eq!(outcome.lines(), ["3 bytes", "5 bytes"]);
}

#[test]
fn a_wrapper_may_close_or_reuse_the_descriptors() {
    for redirection in ["<&-", "</dev/null", ">>mine"] {
        let outcome = run(&format!(
            r#"mpiexec -n 2 bash -c 'for n in {{3..40}}; do eval "exec $n{redirection}"; done
               rank enter meet who leave; test ! -s mine'"#
        ));
        assert_eq!(outcome.lines().len(), 2);
    }
}

#[test]
fn a_seat_holds_one_process() {
    let outcome = run("mpiexec -n 1 rank enter 'sh=rank enter' leave");
    assert!(outcome.lines()[0].contains("is already rank 0"), "{outcome:?}");
}

#[test]
fn misuse_of_cards_is_an_error() {
    assert_eq!(run("mpiexec -n 1 rank enter publish=128 card=0 leave").lines(), ["128 bytes"]);
    for (actions, error) in [
        ("publish=129", "129 bytes is longer"),
        ("publish=1 publish=1", "already published"),
        ("card=1", "no rank 1 in a job of 1"),
        ("leave leave card=0", "rank 0 has left"),
        ("leave publish=1", "rank 0 has left"),
    ] {
        let outcome = run(&format!("mpiexec -n 1 rank enter {actions}"));
        assert!(outcome.stdout.contains(error), "{outcome:?}");
    }
}

#[test]
fn a_wrong_environment_is_an_error() {
    for (command, error) in [
        ("KEEL_ROSTER=nonsense rank enter", "KEEL_ROSTER does not hold"),
        ("mpiexec -n 1 env KEEL_RANK=1 rank enter", "KEEL_RANK does not hold"),
        ("mpiexec -n 1 sh -c 'KEEL_ROSTER=${KEEL_ROSTER%:*}:1 rank enter'", "runs another job"),
        ("KEEL_ROSTER=$(mpiexec -n 1 printenv KEEL_ROSTER) KEEL_RANK=0 rank enter", "cannot reach the mpiexec"),
    ] {
        let outcome = run(command);
        assert!(outcome.stdout.contains(error), "{outcome:?}");
    }
}

#[test]
fn a_rank_may_start_a_job_of_its_own() {
    let outcome = run("mpiexec -n 1 rank enter 'sh=mpiexec -n 2 rank enter meet who leave' leave");
    assert_eq!(outcome.lines(), ["0 of 2 in program 0", "1 of 2 in program 0"]);
}
