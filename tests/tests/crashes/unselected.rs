//! Portals is not the job's network. The double aborts if it is given a handle that it never made.

use super::{on_two_hosts, ring};
use mpi_tests::{Job, ShimLog, portals_double};

/// Asserts that the job is silent, and runs on libfabric.
#[track_caller]
fn does_without(library: &str, job: Job) {
    let log = ShimLog::default();
    let job = job.shimmed(&log).env("FI_PROVIDER", "tcp");
    job.env("PORTALS4_LIBRARY", library).env("PTL_IFACE_NAME", "eth0").run().passes();
    log.is_balanced();
}

#[test]
fn portals_is_absent() {
    does_without("", on_two_hosts());
    does_without("/absent/libportals.so", on_two_hosts());
}

#[test]
fn portals_is_broken() {
    on_two_hosts().env("PORTALS4_LIBRARY", "libm.so.6").run().passes();
    does_without("libm.so.6", on_two_hosts());
    for call in ["PtlInit", "PtlNIInit"] {
        does_without(portals_double(), on_two_hosts().env("PORTALS4_DOUBLE_FAIL", call));
    }
}

#[test]
fn portals_breaks_when_it_is_half_open() {
    for call in ["PtlEQAlloc", "PtlMEAppend"] {
        does_without(portals_double(), on_two_hosts().env("PORTALS4_DOUBLE_FAIL", call));
    }
}

#[test]
fn portals_opens_on_one_host_and_loses() {
    does_without(portals_double(), on_two_hosts().env_on("hostB", "PORTALS4_DOUBLE_FAIL", "PtlNIInit"));
}

#[test]
fn portals_is_not_chosen() {
    does_without(portals_double(), on_two_hosts().env("KEEL_NETWORK", "^portals"));
    for job in [Job::singleton(ring()), Job::new(ring(), 3)] {
        job.isolated().arg("libportals").env("PORTALS4_LIBRARY", portals_double()).run().passes();
    }
}
