//! The search for the nearest NIC, on a made-up machine of two packages with a CPU and a NIC each.

use super::ring;
use mpi_tests::{Job, ShimLog, checkout, output_of};
use std::process::Command;

fn machine() -> String {
    checkout("tests/cluster/two-nics.xml").display().to_string()
}

/// The NICs of four ranks, when each runs on the given CPUs.
fn nics(job: Job, cpus: &str) -> Vec<String> {
    let script = format!(
        r#"rank=${{KEEL_RANK:-$PMIX_RANK}}
        echo $$ >"$0.$rank"
        exec taskset -c "$(echo {cpus} | cut -d ' ' -f $((rank + 1)))" "$@""#
    );
    let (log, ids) = (ShimLog::default(), format!("{}/{:?}", env!("CARGO_TARGET_TMPDIR"), std::thread::current().id()));
    let job = job.under(&["sh", "-c", &script, &ids]).shimmed(&log).env("OFI_SHIM_NICS", "0000:01:00.0,0000:81:00.0");
    job.env("KEEL_TRANSPORT", "ofi").env("FI_PROVIDER", "tcp").run().passes();
    log.is_balanced();
    let nic_of = |rank| {
        let process = std::fs::read_to_string(format!("{ids}.{rank}")).unwrap();
        log.events().into_iter().filter(|event| event.process == process.trim()).find_map(|event| event.nic).unwrap()
    };
    (0..4).map(nic_of).collect()
}

fn takes_the_nearest_or_spreads(job: impl Fn() -> Job) {
    assert_eq!(nics(job(), "1 1 1 0"), ["shim1", "shim1", "shim1", "shim0"]);
    assert_eq!(nics(job(), "0,1 0,1 0,1 0,1"), ["shim0", "shim1", "shim0", "shim1"]);
}

fn with_own(hwloc: &str) {
    takes_the_nearest_or_spreads(|| {
        let job = Job::new(ring(), 4).mpiexec("--bind-to none").isolated().env("HWLOC_SYS_LIBRARY", hwloc);
        job.env("HWLOC_XMLFILE", &machine()).env("HWLOC_THISSYSTEM", "1")
    });
}

#[test]
fn with_hwloc_2() {
    with_own("libhwloc.so.15");
}

#[test]
fn with_hwloc_1_11() {
    let prefix = output_of(Command::new(checkout(".ci/conda-env")).args(["hwloc1", "libhwloc=1.11"]));
    with_own(&format!("{}/lib/libhwloc.so.5", prefix.trim_end()));
}

#[test]
fn with_the_topology_that_pmix_lends() {
    let launcher = format!("env HWLOC_XMLFILE={} HWLOC_THISSYSTEM=1 prterun -H hostA:4 --bind-to none", machine());
    // The ranks can load no topology of their own.
    takes_the_nearest_or_spreads(|| {
        Job::on_hosts(ring(), &[4]).launched_by(&launcher).env("HWLOC_SYS_LIBRARY", "/absent/libhwloc.so")
    });
}
