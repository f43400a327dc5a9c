//! A rank receives from peers whose addresses it does not have.

use mpi_tests::{Job, ShimLog, program};

/// Each rank has 16 peers on the other host, and can resolve only three.
fn short_of_addresses(log: &ShimLog) -> Job {
    let job = Job::on_hosts(program("network/first_dup.c").build(), &[16, 16]).env("KEEL_NETWORK", "ofi");
    let job = job.launched_by("srun --mpi=pmix -N 2 --cpu_bind=none --exclusive");
    job.shimmed(log).env("FI_PROVIDER", "tcp").env("OFI_SHIM_FAIL", "fi_av_insert:4:12")
}

#[test]
fn the_first_dup_resolves_only_the_peers_that_it_sends_to() {
    let log = ShimLog::default();
    short_of_addresses(&log).run().passes();
    assert_eq!(log.count("fail"), 0);
    log.is_balanced();
}

#[test]
fn an_address_that_cannot_be_resolved_names_the_peer() {
    let outcome = short_of_addresses(&ShimLog::default()).arg("to all").run();
    let names_it = |line: &str| ["keel: ", "cannot reach rank", "fi_av_insert"].iter().all(|word| line.contains(word));
    assert!(outcome.status != 0 && outcome.stderr.lines().any(names_it), "{outcome}");
}
