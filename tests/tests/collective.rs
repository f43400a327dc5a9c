//! Collectives and reduction operations.

use mpi_tests::{Job, installed, output_of, program};
use std::process::Command;

mpi_tests::programs! { "collective":
    barrier: on_1 on_2 on_5 on_16;
    movement: on_1 on_2 on_3 on_5 on_8 large_on_4;
    reductions: on_1 on_2 on_3 on_5 on_8 on_13 large_on_4;
    operations: on_2 on_3 large_on_2;
    user_operation: on_1 on_2 on_5 on_8 large_on_3;
    overlap: on_1 on_2 on_3 on_8;
    unlike_types: on_2 on_5;
    short: on_2 on_3;
    crossed: on_3;
    freed_type: on_2 on_3;
    lifetimes: on_2 on_5;
    many_communicators: on_2 on_5;
}

fn each_collective(prepare: impl Fn(&std::path::Path) -> Job) {
    for source in ["collective/movement.c", "collective/reductions.c", "collective/overlap.c"] {
        prepare(&program(source).option("-DBRIEF").build()).run().passes();
    }
}

#[test]
fn ranks_of_several_caches_work_in_levels() {
    each_collective(|built| Job::new(built, 21).env("KEEL_TOPOLOGY", "package:2 l3:2 core:6 pu:1"));
}

#[test]
fn short_calls_may_take_another_way_on_each_rank() {
    for source in ["collective/short.c", "collective/short_moves.c"] {
        let built = program(source).option("-DBRIEF").build();
        for ranks in [2, 5, 21] {
            Job::new(&built, ranks).env("KEEL_TOPOLOGY", "package:2 l3:2 core:6 pu:1").run().passes();
        }
        Job::new(&built, 2).env("KEEL_TOPOLOGY", "core:8 pu:1").env("KEEL_COLLECTIVES", "shared").run().passes();
    }
}

#[test]
fn an_offer_of_two_ranks_meets_a_message() {
    Job::new(program("one_host/offers.c").build(), 2).env("KEEL_TOPOLOGY", "core:8 pu:1").run().passes();
}

/// One step then holds far more.
#[test]
fn so_may_longer_ones_on_a_crowded_host() {
    let reductions = program("collective/short.c").option("-DBRIEF").option("-DBITS=14").build();
    let moves = program("collective/short_moves.c").option("-DBRIEF").option("-DCROWDED").build();
    for (built, ranks) in [(&reductions, 4), (&reductions, 9), (&reductions, 18), (&moves, 5), (&moves, 21)] {
        Job::new(built, ranks).env("KEEL_TOPOLOGY", "core:2 pu:1").run().passes();
    }
}

#[test]
fn too_much_data_is_an_error_on_a_crowded_host_too() {
    Job::new(program("one_host/too_long_in_a_crowd.c").build(), 18).env("KEEL_TOPOLOGY", "core:2 pu:1").run().passes();
}

#[test]
fn a_rank_that_never_waits_makes_progress() {
    for source in ["one_host/always_last.c", "one_host/only_sends.c"] {
        Job::new(program(source).build(), 2).env("KEEL_TOPOLOGY", "core:8 pu:1").run().passes();
    }
}

/// The compiler is apt to choose them for a loop over groups, and they are several times as slow.
#[test]
fn no_reduction_gathers_its_operands() {
    let script = r#"objdump -d --no-show-raw-insn "$0" | awk '/>:$/ { is_kernel = /reduction6kernel/; kernels += is_kernel }
        is_kernel && /\tvp?(gather|scatter)/ { print } END { exit !kernels }'"#;
    assert_eq!(output_of(Command::new("sh").args(["-c", script]).arg(installed("lib/libmpi_abi.so.1"))), "");
}

#[test]
fn a_setting_chooses_the_way() {
    let job = |built: &std::path::Path, way| Job::new(built, 2).env("KEEL_COLLECTIVES", way);
    each_collective(|built| job(built, "shared"));
    each_collective(|built| job(built, "messages"));
    let built = program("collective/barrier.c").build();
    job(&built, "fast").run().fails(16, &["KEEL_COLLECTIVES", "messages or shared"]);
}
