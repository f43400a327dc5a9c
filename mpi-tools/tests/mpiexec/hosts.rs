//! Hosts, hostfiles, placement and `--mca`.

use crate::agents::{ALL, ALLOCATION, with};
use crate::run;

/// The map of `--dry-run`, on one line.
#[track_caller]
fn map(before: &str, options: &str) -> String {
    let outcome = with(ALL, &format!("{before} m --dry-run {options} true | sed -En 's/: ranks? (.*): true$/=\\1/p'"));
    outcome.lines().join(" ")
}

#[test]
fn ranks_are_placed_as_asked() {
    for (options, expected) in [
        ("-H a,b", "a=0 b=1"),
        ("-H a,b,a", "a=0-1 b=2"),
        ("-host a:4,b:4 -n 5", "a=0-3 b=4"),
        ("-hosts a,b:2 -n 7", "a=0-2 b=3-6"),
        ("-H a:4,b:4 -n 10", "a=0-4 b=5-9"),
        ("-H a,B,A,b", "B=2-3 a=0-1"),
        ("-H a:4,b:5 --map-by slot:PE=2", "a=0-1 b=2-3"),
        ("-H a:4,b:4 --bind-to core:2 -n 4", "a=0-3"),
        ("-H a:2,b:2 --rank-by node", "a=0,2 b=1,3"),
        ("-H a:4,b:4 -n 4 --map-by node --rank-by slot", "a=0-1 b=2-3"),
        ("-H localhost,a,b --nolocal", "a=0 b=1"),
        ("-H a,b -rf <(echo rank 1=a slot=0; echo rank 0=+n1 slot=1:0-2; echo 'rank 2 = B slots=0, 1')", "a=1 b=0,2"),
        ("-f <(echo A:2; echo b:3) -H a", "A=0-1"),
        ("-hosts a,b -ppn 3", "a=0-2 b=3-5"),
        ("-H a:9,b:9 --map-by ppr:2:node", "a=0-1 b=2-3"),
        ("-H a:3,b --map-by node", "a=0,2-3 b=1"),
        ("-H a:2,b:2 -n 1 true : -n 2", "a=0 a=1 b=2"),
        ("-H b true : -H a -n 2", "a=1-2 b=0"),
        ("-f <(echo a max_slots=2; echo b) -n 6", "a=0-1 b=2-5"),
        ("-f <(echo a:2; echo b:3) -H b", "b=0-2"),
    ] {
        assert_eq!(map("", options), expected, "{options}");
    }
    assert_eq!(map(ALLOCATION, ""), "n08=0-1 n09=2-3 n10=4");
    assert_eq!(map(ALLOCATION, "-H n09"), "n09=0-1");
    assert_eq!(map(&format!("{ALLOCATION} SLURM_CPUS_PER_TASK=4"), "--map-by :PE=8"), "n08=0 n09=1 n10=2");
}

#[test]
fn each_batch_system_gives_its_hosts() {
    for before in [
        r"printf 'a\nb\na\n' >nodes; PBS_JOBID=1 PBS_NODEFILE=nodes",
        "LSB_JOBID=1 LSB_MCPU_HOSTS='a 2 b 1 '",
        r"printf 'a 2 all.q@a UNDEFINED\nb 1 all.q@b 0,0:0,1\n' >nodes; JOB_ID=1 PE_HOSTFILE=nodes",
    ] {
        assert_eq!(map(before, ""), "a=0-1 b=2", "{before}");
    }
    run("LSB_JOBID=1 LSB_MCPU_HOSTS='a 2 b' mpiexec true").fails(2, &["LSB_MCPU_HOSTS", "\"b\""]);
}

#[test]
fn a_second_job_of_an_allocation_takes_the_slots_that_the_first_leaves() {
    let first = "m -n 3 sh -c ': >running; until [ -e done ]; do sleep 0.05; done'";
    let before =
        format!("{ALLOCATION} {first} & trap ': >done; wait' EXIT; until [ -e running ]; do sleep 0.05; done;");
    assert_eq!(map(&before, "-n 2"), "n09=0 n10=1");
}

#[test]
fn a_messy_hostfile_reads_like_a_clean_one() {
    for text in [
        r"a slots=2\nb slots=1\n",
        r"a:2\nb",
        r"a\nb\na\n",
        r"\xef\xbb\xbfa:2\r\n\r\n# none\r\nb # last\r\n",
        r"a:2 # caf\xe9\nb",
        r"\ta\tSlots = 2\t\rb max-slots=1",
    ] {
        assert_eq!(map(&format!("printf '{text}' >hosts;"), "--hostfile hosts"), "a=0-1 b=2", "{text}");
    }
}

#[test]
fn a_bad_line_is_named_by_its_number() {
    for (line, phrase) in [
        ("b:x", "\"x\""),
        ("b slots=0", "\"0\""),
        (r"b\0:\0", "UTF-16"),
        (r"b\xff", "not a host's name"),
        ("b 2", "\"2\""),
        ("b,c", "b,c"),
        ("b:2 slots=3", "second time"),
        ("b slots=3 max_slots=2", "less than"),
    ] {
        run(&format!(r"printf 'a\r\n\r\n{line}\r\n' >hosts; mpiexec -f hosts true")).fails(2, &["line 3 ", phrase]);
    }
}

#[test]
fn this_host_needs_no_launcher() {
    let ranks = "sh -c 'echo $KEEL_RANK'";
    assert_eq!(with("", &format!("m -H localhost,127.0.0.1,$(uname -n) {ranks}")).lines(), ["0", "1", "2"]);
    let allocation = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=$(uname -n) SLURM_TASKS_PER_NODE=3";
    assert_eq!(with("", &format!("{allocation} m {ranks}")).lines(), ["0", "1", "2"]);
    assert_eq!(run("mpiexec --dry-run -n 1 touch ran >/dev/null; ls").lines(), [""; 0]);
}

#[test]
fn mca_values_choose_the_network() {
    for (options, expected) in [
        ("--mca mtl ofi --mca btl ofi", "ofi/"),
        ("-mca btl tcp,self", "tcp/"),
        ("-x FI_PROVIDER=cxi -mca mtl psm2", "ofi/cxi"),
        ("--mca btl ^openib,tcp", "^tcp/^tcp,verbs"),
        ("--mca btl openib,tcp", "ofi,tcp/"),
        ("--mca mtl_ofi_provider_include efa", "/efa"),
        ("--mca btl_tcp_if_exclude lo,docker0", "/^lo,docker0"),
        ("-iface eth1", "/eth1"),
        ("--mca mtl ^portals4,ofi", "^ofi,portals/"),
        ("--mca pml cm --mca mtl portals4", "portals/"),
        ("--mca mtl ^ofi --mca btl tcp", "tcp/"),
        ("--mca btl self,vader --mca pml ob1", "/"),
    ] {
        let outcome = run(&format!("mpiexec {options} -n 1 sh -c 'echo $KEEL_NETWORK/$FI_PROVIDER$KEEL_INTERFACE'"));
        assert_eq!(outcome.lines(), [expected], "{options}");
    }
    assert_eq!(run("FI_PROVIDER=efa mpiexec --mca mtl psm2 -n 1 printenv FI_PROVIDER").lines(), ["efa"]);
    let outcome =
        run("mpiexec -v --mca pml ob1 --mca btl tcp,sm --prtemca k v -n 1 true 2>&1 | grep -o -- '--.* has no'");
    assert_eq!(outcome.lines(), ["--mca btl sm has no", "--mca pml ob1 has no", "--prtemca k v has no"]);
}

#[test]
fn reports_tell_the_truth() {
    for hosts in ["localhost", "far"] {
        let outcome = with(
            ALL,
            &format!("m -H {hosts}:2 --display-map --report-bindings --bind-to hwthread cat /proc/self/status"),
        );
        assert!(outcome.stderr.contains(": ranks 0-1: cat "), "{outcome:?}");
        let cpus = outcome.stdout.lines().filter_map(|line| line.strip_prefix("Cpus_allowed_list:\t"));
        let reported = cpus.filter(|cpu| outcome.stderr.contains(&format!("is bound to CPU {cpu}.")));
        assert_eq!(reported.count(), 2, "{outcome:?}");
    }
}
