//! A NIC runs out of contexts. The `sockets` provider has scalable endpoints, and 16 contexts.

use super::{REFUSED, on_two_hosts, ring};
use mpi_tests::{Job, ShimLog};

#[test]
fn a_context_that_fails_leaves_a_plain_endpoint() {
    // ENOSPC at each step, with how many contexts each of the three ranks has by then.
    for (fault, built) in
        [("fi_scalable_ep:1", 0), ("fi_rx_context:1", 0), ("fi_tx_context:1", 1), ("fi_tx_context:2", 2)]
    {
        let log = ShimLog::default();
        let job = on_two_hosts().shimmed(&log).env("FI_PROVIDER", "sockets");
        job.env("OFI_SHIM_FAIL", &format!("{fault}:28")).run().passes();
        assert_eq!(log.count("fail"), 3, "{fault}");
        assert_eq!(log.count("close fi_rx_context") + log.count("close fi_tx_context"), 3 * built, "{fault}");
        assert!(log.count("open fi_endpoint") >= 3, "{fault}");
        log.is_balanced();
    }
}

#[test]
fn no_endpoint_at_all_is_one_message() {
    let log = ShimLog::default();
    let job = Job::on_hosts(ring(), &[1, 17]).shimmed(&log).env("FI_PROVIDER", "sockets");
    let outcome = job.env_on("hostB", "OFI_SHIM_FAIL", "fi_endpoint:0:28").run();
    outcome.fails(REFUSED, &["provider sockets", "on hostB", "has 16 contexts", "17 ranks", "Run fewer ranks"]);
}
