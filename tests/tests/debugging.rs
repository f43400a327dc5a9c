//! What a job says when it fails with no option: the lines of its calls and crashes, and what other tools get to see.

use std::process::Command;

use mpi_tests::{Case, Job, installed, output_of, program};

const ERR_RANK: i32 = 6;

fn failure(name: &'static str) -> Case {
    Case { file: "failures.c", name }
}

macro_rules! failures {
    ($($name:ident: $status:expr, $($words:literal),+;)+) => {$(
        #[test]
        fn $name() {
            let case = failure(stringify!($name));
            case.is_reported(&case.job(3).run(), $status, &[$($words),+]);
        }
    )+};
}

failures! {
    bad_argument: ERR_RANK, "MPI_Send failed on rank 2", "It was called from bad_argument (";
    aborted: 3, "It was called from aborted (";
    deadlock: 1, "rank 0: in MPI_Recv, receiving from rank 1 with tag 0 on MPI_COMM_WORLD, called from deadlock (";
    all_crash: 128 + 11, "was killed by signal 11", "It crashed in:\n        all_crash (", "\n        main (";
    corrupt_heap: 128 + 6, "rank 2", "signal 6";
    stack_overflow: 128 + 11, "descend (";
    wild_jump: 128 + 11, "It crashed in:\n        0x0";
    window_freed_in_epoch: 50, "MPI_Win_free", "call MPI_Win_fence first";
}

#[test]
fn a_program_with_no_debugging_information_gives_the_function_or_the_address() {
    let run = |option| Job::new(program("errors/fatal.c").option("-g0").option(option).build(), 3).arg("rank").run();
    run("-g0").fails(ERR_RANK, &["It was called from main (fatal-"]);
    run("-s").fails(ERR_RANK, &["It was called from fatal-", "+0x"]);
}

#[test]
fn fortran_gives_the_line_of_the_program_and_not_of_the_binding() {
    let built = program("debugging/bad_argument.f90").build();
    Job::new(&built, 1).run().fails(ERR_RANK, &["bad_argument.f90:9)"]);
}

#[test]
fn a_crash_with_no_launcher_is_printed_by_the_process() {
    for case in ["all_crash", "corrupt_heap"].map(failure) {
        let outcome = Job::singleton(case.program()).arg(case.name).run();
        assert!(outcome.status > 128 && outcome.stderr.contains("It crashed in:"), "{outcome}");
        assert!(outcome.stderr.contains(&format!("{} (", case.name)), "{outcome}");
    }
}

#[test]
fn the_programs_own_handler_stays() {
    let outcome = failure("all_crash").job(1).arg("with a handler").run();
    assert!(outcome.status == 42 && !outcome.stderr.contains("crashed"), "{outcome}");
    let outcome = failure("all_crash").job(1).env("KEEL_BACKTRACE", "0").run();
    assert!(outcome.status == 128 + 11 && !outcome.stderr.contains("crashed"), "{outcome}");
}

fn gdb(commands: &[&str]) -> Command {
    let mut gdb = Command::new("gdb");
    gdb.args(["-batch", "-nx", "-iex", "set debuginfod enabled off"]).env_remove("LD_LIBRARY_PATH");
    commands.iter().for_each(|command| _ = gdb.args(["-ex", command]));
    gdb.arg("--args");
    gdb
}

#[test]
fn a_debugger_stops_at_a_fatal_error() {
    let stack = output_of(gdb(&["run", "backtrace"]).arg(program("errors/fatal.c").build()).arg("everybody"));
    assert!(stack.contains("SIGTRAP") && stack.contains("fatal.c:19"), "{stack}");
}

#[test]
fn a_crash_is_passed_on_with_its_frame_and_its_address() {
    let commands = ["run", "continue", "print $_siginfo.si_code", "backtrace 1"];
    let log = output_of(gdb(&commands).arg(failure("all_crash").program()).arg("all_crash"));
    assert!(log.contains("$1 = 1\n#0") && log.contains(" all_crash () at"), "{log}");
}

#[test]
fn a_parallel_debugger_finds_the_ranks_before_they_are_through_init() {
    let print = r#"printf "%d ranks of %s\n", MPIR_proctable_size, MPIR_proctable[2].executable_name"#;
    let commands =
        ["break MPIR_Breakpoint", "starti", "set var MPIR_being_debugged = 1", "continue", "shell sleep 0.3"];
    let mut gdb = gdb(&[&commands[..], &[print, "continue"]].concat());
    let built = program("debugging/imbalance.c").build();
    let log = output_of(gdb.arg(installed("bin/mpiexec")).args(["-n", "3"]).arg(&built));
    let (before, after) = log.split_once(&format!("3 ranks of {}", built.display())).expect(&log);
    assert!(!before.contains("passed") && after.contains("passed"), "{log}");
}

/// Each takes another way through the library.
const LENGTHS: [&str; 5] = ["9", "41", "3000", "60000", "3000000"];

#[test]
fn a_sanitizer_sees_a_receive_that_overruns_its_buffer() {
    let built = program("debugging/overrun.c").option("-fsanitize=address").build();
    for length in LENGTHS {
        let outcome = Job::new(&built, 2).arg(length).sleepy().run();
        assert!(
            outcome.stdout == "the first has fitted\n" && outcome.stderr.contains("heap-buffer-overflow"),
            "{outcome}"
        );
    }
}

#[test]
fn valgrind_sees_it_too() {
    for length in LENGTHS {
        let outcome = Job::new(program("debugging/overrun.c").build(), 2).arg(length).under_valgrind().sleepy().run();
        let block = format!("a block of size {} alloc'd", length.parse::<usize>().unwrap() - 1);
        assert!(outcome.status == 9 && outcome.stderr.replace(',', "").contains(&block), "{outcome}");
    }
}
