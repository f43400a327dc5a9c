//! Standard input and output.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::{run, script};

#[test]
fn lines_stay_whole_and_in_order() {
    // `seq` writes blocks that end in the middle of lines.
    let outcome = run(r#"mpiexec -n 8 sh -c 'seq -f "$KEEL_RANK %030g" 20000'"#);
    assert_eq!(outcome.lines().len(), 8 * 20000);
    let mut counts = [0; 8];
    for line in outcome.stdout.lines() {
        let rank: usize = line[..1].parse().unwrap();
        counts[rank] += 1;
        assert_eq!(line, format!("{rank} {:030}", counts[rank]));
    }
}

#[test]
fn a_line_cut_by_a_full_buffer_waits_for_its_rest() {
    let outcome = run("mpiexec sh -c 'head -c 4096 /dev/zero; sleep .8; echo' : sh -c 'sleep .4; echo other'");
    assert_eq!(outcome.lines(), [&*"\0".repeat(4096), "other"]);
}

#[test]
fn streams_stay_apart_and_can_be_tagged() {
    let outcome = run(r"mpiexec --tag-output true : sh -c 'printf a; sleep .4; printf b\\n\\nc; echo d >&2'");
    assert_eq!(outcome.stdout, "[1]<stdout>: ab\n[1]<stdout>: \n[1]<stdout>: c");
    assert_eq!(outcome.stderr, "[1]<stderr>: d\n");
}

#[test]
fn unfinished_lines_of_two_ranks_are_not_joined() {
    assert_eq!(run("mpiexec -n 2 printf abc").stdout, "abc\nabc");
}

#[test]
fn binary_data_passes_unchanged_and_only_rank_0_reads() {
    let outcome = run("{ head -c 3000000 /dev/zero; head -c 1000000 /dev/urandom; } >data
                       cat data | mpiexec -n 3 cat | cmp - data && echo same");
    assert_eq!(outcome.lines(), ["same"]);
}

#[test]
fn a_prompt_shows_before_its_answer() {
    let mut command = script(r#"mpiexec -n 1 sh -c 'printf "name? "; read name; echo "hello $name"'"#);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut prompt = [0; 6];
    child.stdout.as_mut().unwrap().read_exact(&mut prompt).unwrap();
    child.stdin.take().unwrap().write_all(b"you\n").unwrap();
    assert_eq!((&prompt, &*child.wait_with_output().unwrap().stdout), (b"name? ", &b"hello you\n"[..]));
}

#[test]
fn rank_0_reads_the_terminal() {
    let outcome =
        run(r#"echo word | script -qec "mpiexec -n 2 sh -c 'test -t 0 && read a && echo got \$a; true'" log"#);
    assert_eq!(outcome.lines(), ["got word", "word"]);
}

#[test]
fn a_reader_that_has_seen_enough_ends_the_job_quietly() {
    assert_eq!(run("mpiexec -n 2 yes | head -1; echo ${PIPESTATUS[0]}").lines(), ["141", "y"]);
}

#[test]
fn a_slow_reader_loses_nothing() {
    assert_eq!(run("mpiexec -n 4 seq 10000 | (sleep .5; wc -l)").lines(), ["40000"]);
}

#[test]
fn lost_output_is_a_failure() {
    run("mpiexec -n 1 echo hi >/dev/full").fails(1, &["No space left"]);
}

#[test]
fn lines_outlast_a_timeout() {
    let outcome = run("mpiexec --timeout 2 -n 2 sh -c '(echo a; exec sleep 60) | sed s/a/b/' >log; echo $? $(cat log)");
    assert_eq!(outcome.stdout, "124 b b\n");
}

#[test]
fn each_byte_passes_the_terminal_as_it_is() {
    let outcome = run(r#"printf "$(printf '\\%o' {0..255})\r\n" >data
                         mpiexec -n 1 sh -c 'test -t 1 && cat data' | cmp - data && echo same"#);
    assert_eq!(outcome.lines(), ["same"]);
}

#[test]
fn a_closed_standard_stream_is_not_taken_for_anything_else() {
    let list = "readlink /proc/$PPID/fd/[012] /proc/$$/fd/0 | sort -u >seen";
    assert_eq!(run(&format!("mpiexec -n 1 sh -c '{list}' <&- >&- 2>&-; cat seen")).lines(), ["/dev/null"]);
}

#[test]
fn a_complaint_follows_the_line_before_it() {
    let outcome = run("mpiexec -n 1 sh -c 'for i in $(seq 50); do echo out; echo error >&2; sleep .002; done' 2>&1");
    let mut owed = 0;
    for line in outcome.stdout.lines() {
        owed += if line == "out" { 1 } else { -1 };
        assert!(owed >= 0, "{outcome:?}");
    }
    assert_eq!((owed, outcome.lines().len()), (0, 100));
}
