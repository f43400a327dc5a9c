//! The command line, and the surroundings that ranks start in.

use crate::run;

#[test]
fn mistakes_are_refused_before_anything_runs() {
    for (arguments, status, phrase) in [
        ("", 2, "no program"),
        ("echo ran :", 2, "colon"),
        ("-n 2 : echo ran", 2, "colon"),
        ("-n", 2, "-n lacks its value"),
        ("-n 0 echo ran", 2, "positive number"),
        ("-np abc echo ran", 2, "abc"),
        ("-n 4000000000 echo ran", 2, "too many"),
        ("--no-such-flag echo ran", 2, "--no-such-flag"),
        ("--tag-output=yes echo ran", 2, "takes no value"),
        ("--bind-to moon echo ran", 2, "moon"),
        ("--with-ft cr echo ran", 2, "needs ulfm or no"),
        ("--map-by ppr:0:node echo ran", 2, "ppr:0:node"),
        ("--map-by core:PE=x echo ran", 2, "PE=x"),
        ("-H a,,b echo ran", 2, "not a host's name"),
        ("-H -oOption echo ran", 2, "not a host's name"),
        ("-H a:0 echo ran", 2, "slots"),
        ("-H a -n 4000000000 echo ran", 2, "too many"),
        ("-H localhost:2 -n 3 --nooversubscribe echo ran", 2, "room for 2"),
        ("-hostfile no-such-file echo ran", 2, "no-such-file"),
        ("-f /dev/null echo ran", 2, "names no host"),
        ("--mca btl", 2, "lacks its value"),
        ("--agent x", 2, "only mpiexec itself"),
        ("--mca rmaps_dist_device mlx5_0 echo ran", 2, "placement"),
        ("--rank-by span echo ran", 2, "span"),
        ("--cpu-list 9999 echo ran", 2, "no core 9999"),
        ("--bind-to user:9999 echo ran", 2, "no CPU 9999"),
        ("-n 1 --map-by :PE=9999 echo ran", 2, "--oversubscribe"),
        ("-n 2 --stdin 2 echo ran", 2, "ranks are 0 to 1"),
        ("-outfile-pattern /dev/null/%r echo ran", 2, "/dev/null/0"),
        ("-rf <(echo rank 1=a slot=0) echo ran", 2, "no line for rank 0"),
        ("-rf <(echo; echo rank 0 a) echo ran", 2, "line 2 "),
        ("-configfile <(echo echo ran; echo -np x echo ran)", 2, "line 2 "),
        ("-configfile <(echo echo ran) echo ran", 2, "both"),
        ("--timeout -1 echo ran", 2, "seconds"),
        ("-x =1 echo ran", 2, "name of a variable"),
        ("-wdir nowhere echo ran", 2, "nowhere"),
        ("-wdir /dev/null echo ran", 2, "Not a directory"),
        ("echo ran : ./no-such-program", 127, "no-such-program"),
        ("echo ran : /dev/null", 126, "not an executable file"),
    ] {
        let outcome = run(&format!("mpiexec {arguments}"));
        outcome.fails(status, &[phrase]);
        assert_eq!(outcome.stdout, "");
    }
    run("MPIEXEC_TIMEOUT=soon mpiexec true").fails(2, &["MPIEXEC_TIMEOUT", "soon"]);
    run("echo '#!/no/such' >a; chmod +x a; mpiexec ./a").fails(126, &["interpreter"]);
}

#[test]
fn help_and_version_answer() {
    assert!(run("mpiexec --help").lines().iter().any(|line| line.contains("--bind-to core|none")));
    assert_eq!(run("mpiexec --version").lines(), [concat!("mpiexec (Keel MPI) ", env!("CARGO_PKG_VERSION"))]);
}

#[test]
fn arguments_reach_the_program_as_they_are() {
    let outcome = run("mpiexec --oversubscribe -allow-run-as-root --np=1 -- printf '<%s>' -n '' 'a b' --help");
    assert_eq!(outcome.lines(), ["<-n><><a b><--help>"]);
    assert_eq!(run(r"mpiexec -n 1 printf $'\xff' | od -An -tx1").lines(), [" ff"]);
}

#[test]
fn variables_are_set_for_the_job_or_for_one_program() {
    let show = "sh -c 'echo $KEEL_RANK/$KEEL_SIZE $A $B $C $D'";
    let outcome = run(&format!("A=a mpiexec -x A -x B=1 -genv C c -env D d {show} : -x B=2 -env C=own {show}"));
    assert_eq!(outcome.lines(), ["0/2 a 1 c d", "1/2 a 2 own"]);
}

#[test]
fn a_list_of_variables_keeps_the_others_out() {
    let show = "sh -c 'echo $KEEL_RANK $A $B'";
    assert_eq!(run(&format!("A=a B=b mpiexec -genvlist A {show} : -envnone {show}")).lines(), ["0 a", "1"]);
}

#[test]
fn a_file_of_programs_reads_as_a_command_line_does() {
    let text = r#"\xef\xbb\xbf# model\r\n-genv A "a b"\r\n\r\n-n 2 printenv \\ \r\n  A # twice\r\n-n 1 echo "c:d""#;
    for option in ["-configfile", "--app"] {
        assert_eq!(run(&format!("printf '{text}' >job; mpiexec {option} job -q")).lines(), ["a b", "a b", "c:d"]);
    }
}

#[test]
fn output_goes_to_the_files_that_are_named() {
    let show = "-n 10 sh -c 'echo o$KEEL_RANK; echo e$KEEL_RANK >&2'";
    let files = |options, files| run(&format!("mpiexec {options} {show} 2>&1 | wc -l; cat {files}")).stdout;
    assert_eq!(files("-outfile-pattern o.%r -errfile-pattern e.%r", "o.9 e.0"), "0\no9\ne0\n");
    assert_eq!(files("--output-filename d", "d/1/rank.3/std*"), "20\ne3\no3\n");
    assert_eq!(files("--output merge,file=f:nocopy", "f.2.out"), "0\no2\ne2\n");
    assert_eq!(files("-prepend-pattern '%r%% ' -outfile-pattern all", "all | grep o7"), "10\n7% o7\n");
}

#[test]
fn ranks_can_choose_their_gpus() {
    let show = "sh -c 'echo $OMPI_COMM_WORLD_LOCAL_RANK $MPI_LOCALRANKID/$MPI_LOCALNRANKS $MPICH_GPU_SUPPORT_ENABLED'";
    let outcome = run(&format!("MPI_LOCALRANKID=7 mpiexec {show} : -env MPICH_GPU_SUPPORT_ENABLED=0 {show}"));
    assert_eq!(outcome.lines(), ["0 0/2 1", "1 1/2 0"]);
}

#[test]
fn programs_are_found_in_either_directory() {
    let outcome = run("mkdir sub; echo 'echo $1 ${PWD##*/}' | tee here >sub/there; chmod +x here sub/there
         mpiexec -wdir sub ./there 0 : -wdir sub here 1 : -wdir / -env PATH $PWD/sub there 2");
    assert_eq!(outcome.lines(), ["0 sub", "1 sub", "2"]);
}

#[test]
fn ranks_inherit_the_limit_the_signals_and_the_descriptors() {
    assert_eq!(run("ulimit -Sn 100; mpiexec -n 1 sh -c 'ulimit -Sn'").lines(), ["100"]);
    let outcome = run("grep '^Sig[BI]' /proc/self/status; mpiexec -n 1 grep '^Sig[BI]' /proc/self/status");
    assert!(outcome.lines().chunks(2).map(|pair| pair[0] == pair[1]).eq([true; 2]), "{outcome:?}");
    for ranks in [2, 40] {
        let outcome = run(&format!("mpiexec -n {ranks} bash -c 'echo hi >&200' 200>&1"));
        assert_eq!(outcome.lines(), vec!["hi"; ranks]);
        let outcome =
            run(&format!("echo $(($(ls /dev/fd | wc -l) + 2)); mpiexec -n {ranks} sh -c 'ls /dev/fd | wc -l'"));
        assert_eq!(outcome.lines(), vec![outcome.lines()[0]; ranks + 1]);
    }
}

#[test]
fn a_low_hard_limit_is_enough_or_is_named() {
    assert_eq!(run("ulimit -n 64; mpiexec -n 16 rank enter meet who leave").lines().len(), 16);
    run("ulimit -n 64; mpiexec -n 40 true").fails(1, &["open files", "ulimit"]);
}

#[test]
fn ranks_that_fit_get_cpus_of_their_own() {
    let cpus = rustix::thread::sched_getaffinity(None).unwrap().count() as usize;
    let masks = |options: String| {
        let outcome = run(&format!("mpiexec {options} grep Cpus_allowed_list /proc/self/status | sort -u"));
        outcome.lines().len()
    };
    assert_eq!(masks(format!("-n {cpus}")), cpus);
    assert_eq!(masks(format!("-n {cpus} --bind-to none")), 1);
    assert_eq!(masks(format!("-n {}", cpus + 1)), 1);
    let cores = run("mpiexec echo").lines().len();
    assert_eq!(masks(format!("-n {} --bind-to core", cpus + 1)), cores);
}
