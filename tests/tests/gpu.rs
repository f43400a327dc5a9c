//! Buffers on a GPU, on the doubles of the drivers. The part `gpu` of `check` runs the portable programs so too.

use mpi_tests::{Compiler, Job, gpu_doubles, program, with_twins};
use std::path::Path;

fn job(source: &str, ranks: usize, vendor: &str) -> Job {
    Job::new(program(source).option(format!("-D{vendor}")).build(), ranks).env("LD_LIBRARY_PATH", gpu_doubles())
}

#[test]
fn each_kind_of_memory_works_and_all_is_given_back() {
    job("gpu/memory.c", 1, "CUDA").run().passes();
    job("gpu/memory.c", 2, "CUDA").run().passes();
    job("gpu/memory.c", 3, "HIP").run().passes();
}

#[test]
fn a_network_carries_them() {
    job("gpu/memory.c", 2, "CUDA").env("KEEL_TRANSPORT", "ofi").env("FI_PROVIDER", "tcp").isolated().run().passes();
}

#[test]
fn failures_of_the_driver_are_errors() {
    for vendor in ["CUDA", "HIP"] {
        job("gpu/failures.c", 1, vendor).run().passes();
        let words = ["has lost GPU 0", "an illegal memory access was encountered (700)"];
        job("gpu/failures.c", 1, vendor).arg("late").run().fails(1, &words);
    }
}

#[test]
fn programs_can_ask() {
    job("gpu/queries.c", 2, "CUDA").arg("yes").run().passes();
    // A machine with a GPU has its driver in the loader's cache.
    if !["/dev/nvidiactl", "/dev/kfd"].iter().any(|node| Path::new(node).exists()) {
        Job::new(program("gpu/queries.c").build(), 2).arg("no").run().passes();
    }
}

#[test]
fn a_plugin_can_be_unloaded() {
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugin.c");
    std::fs::write(&source, "int plugin;\n").unwrap();
    job("gpu/plugin_host.c", 1, "CUDA").arg(Compiler::new(source).option("-shared").build()).run().passes();
}

#[test]
fn hip_serves_collectives_and_windows() {
    for source in ["collective/reductions.c", "window/atomics.c"] {
        with_twins(Job::new(program(source).option("-DBRIEF").build(), 3), "HIP").run().passes();
    }
}
