//! `fi_domain` answers `ENOSYS`.

use super::{REFUSED, on_two_hosts, ring};
use mpi_tests::{Job, ShimLog};

const FAULT: &str = "fi_domain:0:38";

#[test]
fn one_host_never_loads_libfabric() {
    let log = ShimLog::default();
    Job::new(ring(), 3).isolated().arg("libfabric").shimmed(&log).env("OFI_SHIM_FAIL", FAULT).run().passes();
    assert!(log.events().is_empty());
}

/// Two providers, of which the better is faulty.
fn falls_back(job: Job, host: &str) {
    let log = ShimLog::default();
    let outcome = job.shimmed(&log).env("FI_PROVIDER", "tcp,sockets").env("OFI_SHIM_PROVIDER", "tcp").run();
    outcome.warns(&["using provider sockets", "provider tcp", host, "fi_domain"]);
    log.is_balanced();
}

#[test]
fn two_hosts_take_the_next_provider() {
    falls_back(on_two_hosts().env("OFI_SHIM_FAIL", FAULT), "hostA");
}

#[test]
fn both_hosts_do_so_when_only_one_fails() {
    falls_back(on_two_hosts().env_on("hostB", "OFI_SHIM_FAIL", FAULT), "hostB");
}

#[test]
fn no_provider_left_is_one_message() {
    let log = ShimLog::default();
    let job = || on_two_hosts().shimmed(&log).env_on("hostB", "OFI_SHIM_FAIL", FAULT);
    job()
        .env("KEEL_NETWORK", "ofi")
        .run()
        .fails(REFUSED, &["provider tcp", "provider sockets", "on hostB", "fi_domain"]);
    job().run().passes();
}
