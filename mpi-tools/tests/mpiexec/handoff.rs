//! Jobs for other hosts, with `launcher.sh` in place of the launchers.

use crate::{Outcome, assert_ends, run};

pub const ALL: &str = "srun prterun mpiexec.hydra";
pub const ALLOCATION: &str = "export SLURM_JOB_ID=1 SLURM_JOB_NODELIST='n[08-10]' SLURM_TASKS_PER_NODE='2(x2),1';";

/// Runs a script in which `m` is an `mpiexec` that finds just these launchers.
pub fn with(launchers: &str, text: &str) -> Outcome {
    let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpiexec/launcher.sh");
    run(&format!(
        "mkdir bin; for name in {launchers}; do ln -s '{stand_in}' bin/$name; done
         ln -s $(type -P mpiexec sh cat true) bin; m() {{ PATH=$PWD/bin mpiexec \"$@\"; }}
         {text}"
    ))
}

#[track_caller]
fn assert_command(launchers: &str, before: &str, options: &str, phrases: &[&str]) {
    let outcome = with(launchers, &format!("{before} m --dry-run {options} true | tail -n 1"));
    assert!(phrases.iter().all(|phrase| outcome.lines()[0].contains(phrase)), "{phrases:?} in {outcome:?}");
}

#[test]
fn the_launcher_follows_from_what_is_installed() {
    assert_command(ALL, "", "-H a,b", &["bin/prterun "]);
    assert_command("srun mpiexec.hydra", "", "-H a,b", &["bin/mpiexec.hydra "]);
    assert_command("srun", "", "-H a,b", &["bin/srun --mpi=pmix "]);
    assert_command(ALL, ALLOCATION, "", &["bin/srun --mpi=pmix --kill-on-bad-exit=1 --ntasks=5 "]);
    assert_command(ALL, "PLUGIN= KEEL_LAUNCHER=srun", "-H a,b", &["bin/srun --mpi=pmi2 "]);
    with("", "m -H localhost,far true").fails(127, &["on far", "prrte", "mpich", "slurm-client"]);
    with("srun", "KEEL_LAUNCHER=hydra m -H far true").fails(127, &["KEEL_LAUNCHER", "mpich"]);
    with(ALL, "KEEL_LAUNCHER=ssh m -H far true").fails(2, &["KEEL_LAUNCHER", "ssh"]);
}

#[test]
fn each_launcher_is_told_the_placement() {
    let cyclic = "-H b:2,a:2 --map-by node --tag-output --prtemca k v -iface eth9";
    assert_command("prterun", "", cyclic, &["--prtemca k v", "--host b,a,b,a ", "--output tag", "-x MPIEXEC_PARCEL_0"]);
    assert_command("mpiexec.hydra", "", cyclic, &["-iface eth9 -hosts b:1,a:1 ", "-n 4", "-prepend-rank"]);
    assert_command("srun", "", cyclic, &["--nodelist=b,a,b,a --distribution=arbitrary", "--label"]);
    assert_command("prterun", "", "-H a,b -n 100", &["--hostfile /proc/"]);
    assert_command("mpiexec.hydra", "", "-H a true : -H b -n 2", &["-hosts a:1,b:2 ", "--as-rank : -n 2"]);
    assert_command(ALL, ALLOCATION, "-N 1", &["--nodes=3 --nodelist=n08,n09,n10 --ntasks-per-node=1 "]);
    assert_command(ALL, ALLOCATION, "-n 9", &["--overcommit"]);
}

#[test]
fn ranks_start_alike_under_every_launcher() {
    for launcher in ALL.split(' ') {
        let outcome = with(
            launcher,
            r#"mkdir sub; export A=$'a; "b"\xff' BIG=$(printf %099999d 0) HOSTNAME=near KEEL_RANK=9 KEEL_ROSTER=old; unset LD_LIBRARY_PATH
               show='echo $0 ${#A} $B ${#BIG} $HOSTNAME "[$KEEL_RANK$KEEL_ROSTER$KEEL_SIZE$LD_LIBRARY_PATH$MPIEXEC_PARCEL_0]" ${PWD#$TOP}/ "<$1>" $(cat)'
               echo input | TOP=$(pwd -P) m -H a,b -x B=1 -x KEEL_SIZE=3 sh -c "$show" one --mca : -wdir sub -env B 2 sh -c "$show" two ''"#,
        );
        assert_eq!(outcome.lines(), ["one 7 1 99999 far [] / <--mca> input", "two 7 2 99999 far [] /sub/ <>"]);
    }
}

#[test]
fn the_launcher_gets_nothing_of_an_enclosing_job() {
    let outcome =
        with(ALL, "KEEL_ROSTER=1 PMI_FD=9 PMIX_MCA_gds=hash INSTEAD='env | grep -E ^KEEL_RO\\|^PMI' m -H a true");
    assert_eq!(outcome.lines(), ["PMIX_MCA_gds=hash"]);
}

#[test]
fn failures_keep_their_status() {
    assert_eq!(with(ALL, "m -H a sh -c 'exit 7'; echo $?").lines(), ["7"]);
    with(ALL, "m -H a,b ./none").fails(127, &["rank 1 on ", "./none"]);
    with(ALL, "INSTEAD=: m -H localhost,b ./none").fails(127, &["./none"]);
    with(ALL, "INSTEAD='kill -9 $$' m -H a true").fails(137, &["prterun was killed by signal 9"]);
    assert_eq!(with(ALL, "INSTEAD=yes m -H a true | head -n 1; echo ${PIPESTATUS[0]}").lines(), ["141", "y"]);
}

#[test]
fn a_launcher_that_hangs_is_ended_with_its_children() {
    let outcome = with(ALL, "INSTEAD='trap \"\" TERM; setsid sleep 600 & echo $$ $!; kill $PPID; wait' m -H a true");
    outcome.fails(143, &["signal 15"]);
    assert_eq!(outcome.stdout.split_whitespace().inspect(|pid| assert_ends(pid)).count(), 2);
    with(ALL, "INSTEAD='sleep 600' m --timeout 0.1 -H a true").fails(124, &["timeout"]);
}

#[test]
fn ranks_end_with_a_launcher_that_is_killed() {
    let launcher = format!(
        "PMIX_RANK=0 {} --as-rank >&- 2>&- & until [ -s pid ]; do sleep 0.05; done",
        env!("CARGO_BIN_EXE_mpiexec")
    );
    let rank = "echo $$ >pid; exec /bin/sleep 600";
    assert_ends(with(ALL, &format!("INSTEAD='{launcher}' m -H a sh -c '{rank}'; cat pid")).lines()[0]);
}
