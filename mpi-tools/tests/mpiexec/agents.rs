//! Jobs for other hosts, with `launcher.sh` in place of the launchers.

use crate::{Outcome, assert_ends, run};

pub const ALL: &str = "ssh srun prterun mpiexec.hydra pbs_tmrsh blaunch qrsh";
pub const ALLOCATION: &str = "export SLURM_JOB_ID=1 SLURM_JOB_NODELIST='n[08-10]' SLURM_TASKS_PER_NODE='2(x2),1';";

/// Runs a script in which `m` is an `mpiexec` that finds just these launchers.
pub fn with(launchers: &str, text: &str) -> Outcome {
    let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpiexec/launcher.sh");
    let script = format!(
        "ip link set lo up; mkdir bin; for name in {launchers}; do ln -s '{stand_in}' bin/$name; done
         ln -s $(type -P mpiexec rank sh cat true sleep head wc yes env) bin; m() {{ PATH=$PWD/bin mpiexec \"$@\"; }}
         {text}"
    );
    // Agents may call back, so each job has a network of its own.
    run(&format!("unshare -rn bash -c {}", shlex::try_quote(&script).unwrap()))
}

#[track_caller]
fn assert_command(launchers: &str, before: &str, options: &str, phrases: &[&str]) {
    let outcome = with(launchers, &format!("{before} m --dry-run {options} true | tail -n 1"));
    assert!(phrases.iter().all(|phrase| outcome.lines()[0].contains(phrase)), "{phrases:?} in {outcome:?}");
}

#[test]
fn the_launcher_follows_from_the_batch_system_and_what_is_installed() {
    assert_command(ALL, "", "-H a,b", &["bin/ssh -x -o BatchMode=yes b ", "mpiexec --agent"]);
    assert_command(
        ALL,
        "KEEL_SSH='ssh -p 22'",
        "--prefix /far -H a",
        &["bin/ssh -p 22 a 'exec /far/bin/mpiexec --agent'"],
    );
    assert_command("srun prterun", "", "-H a,b --prtemca k v", &["bin/prterun ", "--prtemca k v -n 2 --host a,b "]);
    assert_command(ALL, "", "-H a,b -launcher hydra", &["bin/mpiexec.hydra ", "-hosts a,b -ppn 1"]);
    assert_command("srun", "", "-H a,b", &["bin/srun ", "--exclusive"]);
    assert_command(ALL, ALLOCATION, "", &["--mpi=none --whole --overlap", "--ntasks=3 ", "--nodelist=n08,n09,n10 "]);
    assert_command(ALL, &format!("{ALLOCATION} SLURM_MPI_TYPE=pmi2"), "", &["--chdir=/ --whole"]);
    let pbs = "echo a >nodes; export PBS_JOBID=1 PBS_NODEFILE=nodes;";
    assert_command(ALL, pbs, "", &["bin/ssh "]);
    assert_command(ALL, &format!("{pbs} PBS_JOBCOOKIE=secret"), "", &["bin/pbs_tmrsh a ", " 0 PBS_JOBCOOKIE"]);
    assert_command(ALL, "LSB_JOBID=1 LSB_MCPU_HOSTS='a 2'", "", &["bin/blaunch a "]);
    assert_command(ALL, "echo a 2 >nodes; JOB_ID=1 PE_HOSTFILE=nodes", "", &["bin/qrsh -inherit "]);
    with("", "m -H localhost,far true").fails(127, &["on far", "openssh-client"]);
    with("ssh", "KEEL_LAUNCHER=hydra m -H far true").fails(127, &["mpiexec.hydra is not on the PATH"]);
    with(ALL, "KEEL_LAUNCHER=telnet m -H far true").fails(2, &["KEEL_LAUNCHER", "telnet"]);
}

#[test]
fn ranks_start_alike_under_every_launcher() {
    for launcher in ["ssh", "srun", "prterun", "hydra", "pbs", "lsf", "sge"] {
        let outcome = with(
            ALL,
            &r#"mkdir sub; export A=$'a; "b"\xff' BIG=$(printf %099999d 0) HOSTNAME=near KEEL_RANK=9 KEEL_ROSTER=old
               export KEEL_LAUNCHER=@ PBS_JOBCOOKIE=secret; unset LD_LIBRARY_PATH
               show='echo $0 ${#A} $B ${#BIG} $HOSTNAME $KEEL_RANK/$KEEL_SIZE $KEEL_LOCAL_RANK/$KEEL_LOCAL_SIZE \
                   "[$LD_LIBRARY_PATH$MPIEXEC_KEY$PMI_FD$PMIX_RANK]" ${PWD#$TOP}/ "<$1>" $(cat)'
               echo input | TOP=$(pwd -P) m -H a,b -x B=1 -x KEEL_SIZE=7 sh -c "$show" one --mca : -wdir sub -env B 2 sh -c "$show" two ''"#
                .replace('@', launcher),
        );
        let expected = ["one 7 1 99999 far 0/2 0/1 [] / <--mca> input", "two 7 2 99999 far 1/2 0/1 [] /sub/ <>"];
        assert_eq!(outcome.lines(), expected, "{launcher}");
    }
    let outcome = with("srun", "m -H a:2,b sh -c 'echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NTASKS'");
    assert_eq!(outcome.lines(), ["0 0 3", "1 1 3", "2 0 3"]);
}

#[test]
fn a_job_ends_on_several_hosts_as_it_does_on_one() {
    for line in [
        "-n 4 rank enter who leave",
        "-n 1 rank enter who leave : -n 3 rank enter who leave",
        "-n 4 rank enter 3@die hang",
        "-n 4 rank enter 1@exit=0 hang",
        "-n 4 rank 2@exit=3 hang",
        "-n 4 rank enter 3@abort=7 hang",
        "-n 3 rank enter hang : true",
        "-n 4 rank enter leave 3@exit=6 'sh=sleep .3; echo late'",
        "-n 4 sh -c 'rank enter 3@exit=3 hang; sleep 600'",
        "-n 4 -l sh -c 'echo out; printf half'",
        "-n 4 --timeout 1 rank enter hang",
        "-n 4 -s 3 wc -c < <(head -c 3000000 /dev/zero)",
        "-n 4 -s all wc -c < <(head -c 300000 /dev/zero)",
        "-n 4 -s none wc -c <<< text",
        "-n 4 head -c 1000000 /dev/zero | tr -d '\\n' | wc -c",
        "-n 4 yes | head -n 1; exit ${PIPESTATUS[0]}",
        "-n 4 -outfile-pattern o/%r sh -c 'echo $KEEL_RANK'; grep . o/*",
    ] {
        let summary = |hosts| {
            let outcome = with("ssh", &format!("m -H {hosts} {line}"));
            let mut lines: Vec<_> = outcome.stdout.lines().map(str::to_owned).collect();
            lines.sort_unstable();
            // A lost process has another id each time.
            (outcome.status, lines, outcome.stderr.split('(').next().unwrap().to_owned())
        };
        assert_eq!(summary("localhost,a,b:2"), summary("localhost:4"), "{line}");
    }
}

#[test]
fn nothing_starts_unless_every_host_can() {
    let outcome = with("ssh", "m -H localhost sh -c 'echo ran' : -H b ./none");
    outcome.fails(127, &["rank 1 on ", "./none"]);
    assert_eq!(outcome.stdout, "");
    with("ssh", "INSTEAD='exit 255' m -H a true").fails(1, &["on a: ssh has exited with status 255", "\"ssh a true\""]);
    with("ssh", "INSTEAD='echo keel-agent 0.0/0' m -H a true").fails(1, &["on a", "version 0.0/0"]);
    // The line may be read after ssh has ended.
    with("ssh", "INSTEAD='echo keel-agent 0.0/0 & exit' m -H a true").fails(1, &["on a", "version 0.0/0"]);
    with("srun", "INSTEAD='kill -9 $$' m -H a true").fails(1, &["srun was killed by signal 9"]);
    with("ssh", "m -H a,b --mca btl_tcp_port_min_v4 9 true").fails(2, &["btl_tcp_port_min_v4", "network"]);
}

#[test]
fn the_launcher_gets_nothing_of_an_enclosing_job() {
    let outcome =
        with("srun", "KEEL_ROSTER=1 PMI_FD=9 PMIX_MCA_gds=hash INSTEAD='env | grep -E ^KEEL_RO\\|^PMI' m -H a true");
    assert!(outcome.stderr.starts_with("PMIX_MCA_gds=hash\nkeel: cannot start"), "{outcome:?}");
}

#[test]
fn a_launcher_that_hangs_is_ended_with_its_children() {
    let outcome =
        with("ssh", "INSTEAD='trap \"\" TERM; sleep 600 & echo $$ $! >pids; kill $PPID; wait' m -H a true; cat pids");
    outcome.fails(0, &["signal 15"]);
    assert_eq!(outcome.stdout.split_whitespace().inspect(|pid| assert_ends(pid)).count(), 2);
    with("srun", "INSTEAD='sleep 600' m --timeout 0.1 -H a true").fails(124, &["timeout"]);
}

const LEAVES_A_CHILD: &str = "sh -c 'sleep 600 & echo $$ $! $PPID >>pids; wait'";
const UNTIL_BOTH_RUN: &str = "until [ $(cat pids 2>/dev/null | wc -l) = 2 ]; do sleep 0.05; done";

#[test]
fn nothing_outlives_an_mpiexec_that_is_killed() {
    for launcher in ["ssh", "srun"] {
        let job = format!("PATH=$PWD/bin bin/mpiexec -H localhost,a {LEAVES_A_CHILD}");
        let outcome = with(launcher, &format!("{job} & {UNTIL_BOTH_RUN}; kill -KILL $!; cat pids"));
        assert_eq!(outcome.stdout.split_whitespace().inspect(|pid| assert_ends(pid)).count(), 6);
    }
}

#[test]
fn an_agent_that_dies_or_keeps_silent_ends_the_job() {
    for (signal, cause) in [("KILL", "connection has ended"), ("STOP", "silent")] {
        let job = format!("KEEL_NETWORK_TIMEOUT=0.1 m -H a,b {LEAVES_A_CHILD}");
        let outcome = with(
            "ssh",
            &format!("{job} & {UNTIL_BOTH_RUN}; read _ _ agent <pids; kill -{signal} $agent; cat pids; wait $!"),
        );
        outcome.fails(1, &["has lost its agent on", cause]);
        assert_eq!(outcome.stdout.split_whitespace().inspect(|pid| assert_ends(pid)).count(), 6);
    }
}

#[test]
fn signals_reach_the_ranks_of_all_hosts() {
    let outcome = with(
        "ssh",
        r#"rank='trap "echo alarm >>log" ALRM; trap "sleep 1.5; echo saved; exit" TERM; echo $$ >>pids; while :; do sleep 600 & wait; done'
           lines() { until [ $(cat $1 2>/dev/null | wc -l) = 2 ]; do sleep 0.05; done; }
           states() { until [ $(for pid in $(cat pids); do cut -d ' ' -f 3 /proc/$pid/stat; done | tr -d '\n') = $1 ]; do sleep 0.05; done; }
           PATH=$PWD/bin env --default-signal mpiexec -H localhost,a sh -c "$rank" & lines pids
           kill -ALRM $!; lines log; kill -TSTP $!; states TT; kill -CONT $!; states SS; kill $!; wait $!"#,
    );
    outcome.fails(143, &["signal 15"]);
    assert_eq!(outcome.stdout, "saved\nsaved\n");
}

#[test]
fn a_stranger_at_the_port_gets_nothing_and_the_key_is_on_no_command_line() {
    let stranger = r#"port=$(ss -Htln | sed -E 's/.*:([0-9]+) .*/\1/' | head -n 1)
        exec 3<>/dev/tcp/127.0.0.1/$port; head -c 304 /dev/zero >&3; echo "got $(wc -c <&3) bytes""#;
    let outcome = with("srun", &format!("INSTEAD={} m -H a true", shlex::try_quote(stranger).unwrap()));
    outcome.fails(1, &["got 0 bytes", "cannot start ranks on a"]);
    let outcome = with(
        "srun",
        r#"m -H a sh -c 'cat /proc/$PPID/cmdline /proc/$PPID/environ' | tr '\0' '\n' >all
        grep -c "$(sed -n 's/^MPIEXEC_KEY=//p' all)" all"#,
    );
    assert_eq!(outcome.lines(), ["1"]);
}

#[test]
fn an_agent_that_is_not_awaited_ends_the_job() {
    let renaming = "rm bin/srun; echo 'SLURMD_NODENAME=other exec \"${@: -5}\"' | sed '1i #!/bin/bash' >bin/srun; chmod +x bin/srun";
    with("srun", &format!("{renaming}; m -H a true")).fails(1, &["\"other\"", "Spell the hosts"]);
}

#[test]
fn a_daemon_of_the_login_outlives_a_job_that_fails() {
    let login =
        r#"printf '#!/bin/sh\nsleep 600 <&- >&- 2>&- & echo $! >pid\nexec sh -c "$2"\n' >login; chmod +x login"#;
    let outcome = with("", &format!("{login}; KEEL_SSH=./login m -H a sh -c 'exit 3'; kill $(cat pid) && echo alive"));
    assert_eq!(outcome.stdout, "alive\n", "{outcome:?}");
}

#[test]
fn a_login_has_no_terminal_to_ask_on() {
    let job = "INSTEAD='read answer </dev/tty' PATH=$PWD/bin bin/mpiexec -H a true";
    let outcome = with("ssh", &format!("SHELL=/bin/sh script -qec \"{job}\" /dev/null"));
    assert!(outcome.status == 1 && outcome.stdout.contains("ssh has exited with status 1"), "{outcome:?}");
}

#[test]
fn ctrl_z_with_no_shell_to_go_back_to_stops_nothing() {
    let job = "PATH=$PWD/bin exec env --default-signal mpiexec -H localhost,a sh -c ': >running; sleep 1'";
    let keys = "until [ -e running ]; do sleep 0.05; done; printf '\\032'";
    let outcome = with("ssh", &format!("({keys}) | SHELL=/bin/sh timeout 30 script -qec \"{job}\" /dev/null"));
    assert_eq!(outcome.status, 0, "{outcome:?}");
}

#[test]
fn input_is_left_alone_once_its_reader_has_gone() {
    let job = "m -H a:2 sh -c '[ $KEEL_RANK = 0 ] || sleep 0.5'";
    let outcome = with("ssh", &format!("head -c 9000000 /dev/zero >input; {{ {job}; wc -c; }} <input"));
    assert!(outcome.lines()[0].parse::<u32>().unwrap() > 8_500_000, "{outcome:?}");
}

#[test]
fn a_slow_reader_tears_no_line() {
    let job = "m -H a:2,b:2 sh -c 'yes 0123456789012345678901234567890123456 | head -n 20000'";
    let slow = "{ dd bs=1 count=1000; sleep 2.3; dd bs=70000 count=1; sleep 2.3; cat; } 2>/dev/null";
    assert_eq!(with("ssh", &format!("{job} | {slow} | uniq | wc -l")).lines(), ["1"]);
}
