//! Hosts, hostfiles, placement and `--mca`.

use crate::handoff::{ALL, ALLOCATION, with};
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
}

#[test]
fn a_messy_hostfile_reads_like_a_clean_one() {
    for text in [
        r"a slots=2\nb slots=1\n",
        r"a:2\nb",
        r"a\nb\na\n",
        r"\xef\xbb\xbfa:2\r\n\r\n# none\r\nb # last\r\n",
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
        ("-mca btl tcp,self", "ofi/tcp"),
        ("-x FI_PROVIDER=cxi -mca btl tcp", "ofi/cxi"),
        ("--mca mtl ^portals4,ofi", "^ofi,portals/"),
        ("--mca pml cm --mca mtl portals4", "portals/"),
        ("--mca mtl ^ofi --mca btl tcp", "ofi/tcp"),
        ("--mca btl self,vader --mca pml ob1", "/"),
    ] {
        let outcome = run(&format!("mpiexec {options} -n 1 sh -c 'echo $KEEL_NETWORK/$FI_PROVIDER'"));
        assert_eq!(outcome.lines(), [expected], "{options}");
    }
    assert_eq!(run("FI_PROVIDER=efa mpiexec --mca btl tcp -n 1 printenv FI_PROVIDER").lines(), ["efa"]);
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
