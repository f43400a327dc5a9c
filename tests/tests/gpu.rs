//! Buffers on a GPU, on the doubles of the drivers. The part `gpu` of `check` runs the portable programs so too.

use mpi_tests::{Compiler, Job, ShimLog, checkout, gpu_doubles, output_of, program, with_twins};
use std::path::Path;
use std::process::Command;

const DIRECT: &str = "KEEL_GPU_DIRECT";
/// With it ranks use boards.
const A_CPU_EACH: &str = "core:8 pu:1";

fn job(source: &str, ranks: usize, vendor: &str) -> Job {
    Job::new(program(source).option(format!("-D{vendor}")).build(), ranks).env("LD_LIBRARY_PATH", gpu_doubles())
}

fn direct(source: &str, ranks: usize, vendor: &str) -> Job {
    job(source, ranks, vendor).env(DIRECT, "1")
}

fn linked(compiler: Compiler, ranks: usize) -> Job {
    let program = compiler.linking(&Path::new(gpu_doubles()).join("libcuda.so.1")).build();
    Job::new(program, ranks).env("LD_LIBRARY_PATH", gpu_doubles())
}

#[test]
fn each_kind_of_memory_works_and_all_is_given_back() {
    job("gpu/memory.c", 1, "CUDA").run().passes();
    job("gpu/memory.c", 2, "CUDA").run().passes();
    job("gpu/memory.c", 3, "HIP").run().passes();
    direct("gpu/memory.c", 2, "CUDA").run().passes();
}

#[test]
fn the_other_abis_take_them() {
    for abi in ["mpich", "openmpi"] {
        let built = program("gpu/memory.c").option(format!("--abi={abi}")).build();
        Job::new(built, 2).env("LD_LIBRARY_PATH", gpu_doubles()).run().passes();
    }
}

#[test]
fn fortran_takes_them() {
    for (binding, is_direct) in [("HEADER", "0"), ("MODULE", "1"), ("F08", "0"), ("F08", "1")] {
        linked(crate::fortran::source("on_gpu", binding), 3).env(DIRECT, is_direct).run().passes();
    }
}

#[test]
fn long_messages_go_from_gpu_to_gpu() {
    direct("gpu/direct.c", 3, "CUDA").env("KEEL_TOPOLOGY", A_CPU_EACH).run().passes();
    direct("gpu/direct.c", 2, "HIP").run().passes();
}

#[test]
fn collectives_on_a_board_take_them() {
    let built = program("collective/movement.c").option("-DBRIEF").build();
    with_twins(Job::new(built, 3), "CUDA").env("KEEL_TOPOLOGY", A_CPU_EACH).run().passes();
}

#[test]
fn sessions_keep_only_what_a_peer_may_have_open() {
    direct("gpu/session.c", 2, "CUDA").run().succeeds();
}

#[test]
fn each_kernel_gives_the_bits_of_the_host() {
    direct("gpu/reductions.c", 1, "CUDA").run().passes();
}

#[test]
fn long_reductions_stay_on_the_gpus() {
    direct("gpu/reductions.c", 2, "CUDA").run().passes();
    direct("gpu/reductions.c", 5, "CUDA").env("KEEL_TOPOLOGY", A_CPU_EACH).run().passes();
}

#[test]
fn a_provider_with_hmem_gets_the_gpus_memory() {
    let trials = [("efa", "CUDA", "1", "gpu cuda"), ("verbs", "HIP", "1", "gpu rocr"), ("verbs", "CUDA", "0", "gpu")];
    for (hardware, vendor, is_direct, event) in trials.into_iter().chain([("opx", "CUDA", "1", "gpu")]) {
        let log = ShimLog::default();
        job("gpu/memory.c", 2, vendor).env(DIRECT, is_direct).on_hardware(hardware, &log).run().passes();
        assert_eq!(log.count(event) > 0, event != "gpu", "{hardware}");
        log.is_balanced();
    }
}

#[test]
fn a_network_carries_them() {
    job("gpu/memory.c", 2, "CUDA").env("KEEL_TRANSPORT", "ofi").env("FI_PROVIDER", "tcp").isolated().run().passes();
    direct("gpu/memory.c", 3, "CUDA").over("own").run().passes();
}

#[test]
fn failures_of_the_driver_are_errors() {
    for vendor in ["CUDA", "HIP"] {
        job("gpu/failures.c", 1, vendor).run().passes();
        direct("gpu/failures.c", 2, vendor).run().passes();
    }
}

#[test]
fn a_gpu_that_fails_later_fails_its_sends_and_receives() {
    job("gpu/lost.c", 2, "CUDA").run().passes();
    job("gpu/lost.c", 2, "HIP").over("own").run().passes();
    direct("gpu/lost.c", 2, "CUDA").run().passes();
    job("gpu/lost.c", 2, "CUDA").arg("short").mpiexec("--check").run().passes();
    let words = ["has lost GPU 0", "an illegal memory access was encountered (700)"];
    job("gpu/lost.c", 2, "CUDA").arg("collective").run().fails(1, &words);
}

#[test]
fn the_slots_of_a_dead_receiver_are_free_again() {
    let outcome = direct("gpu/lost.c", 3, "CUDA").mpiexec("--with-ft ulfm").arg("death").run();
    assert!(outcome.status == 0 && outcome.stdout == "passed\n", "{outcome}");
}

#[test]
fn the_heat_solver_runs_on_gpus() {
    let nvidia = output_of(&mut Command::new(checkout(".ci/cuda")));
    let (nvidia, source) = (nvidia.trim_end(), checkout("examples/heat_gpu.c"));
    for (ranks, is_direct) in [(1, "0"), (4, "0"), (6, "1")] {
        let compiler = Compiler::new(source.clone()).option(format!("-I{nvidia}/cuda_runtime/include"));
        let outcome = linked(compiler, ranks).env(DIRECT, is_direct).arg("25").run();
        assert!(outcome.succeeds().contains("analytic answer: correct"), "{outcome}");
    }
    let source = std::fs::read_to_string(source).unwrap();
    let lines = source.lines().filter_map(|line| line.strip_prefix("    \"")?.trim_end_matches(';').strip_suffix('"'));
    let kernel = lines.collect::<String>().replace("\\n", "\n");
    let options = ["-arch=sm_90", "--warning-as-error", "-e", "relax", "-o", "/dev/null", "--input-as-string", &kernel];
    output_of(Command::new(format!("{nvidia}/cuda_nvcc/bin/ptxas")).args(options));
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
