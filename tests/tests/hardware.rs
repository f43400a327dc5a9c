//! Jobs on the network hardware that we lack, for which the libfabric shim and the Portals double stand in.

use mpi_tests::{Job, ShimLog, program};
use std::collections::BTreeSet;

fn on(hardware: &str, name: &str, ranks: usize, log: &ShimLog) -> Job {
    Job::new(program(&format!("network/{name}.c")).build(), ranks).on_hardware(hardware, log)
}

/// The shim shows prefixes, `efa-direct`, reads without completions, and the fatal settings of `cxi` here.
#[test]
fn every_length_arrives_and_a_program_may_fork() {
    for hardware in ["efa", "opx", "psm3", "verbs", "cxi"] {
        let log = ShimLog::default();
        on(hardware, "lengths", 3, &log).run().passes();
        log.is_balanced();
        assert_eq!((log.count("slow"), log.count("protocol")), (0, 0), "{hardware}: {:?}", log.events());
    }
}

#[test]
fn no_rendezvous_of_a_provider_holds_up_a_send_that_has_returned() {
    for hardware in ["efa", "opx", "psm3", "verbs"] {
        on(hardware, "returned_send", 2, &ShimLog::default()).sleepy().run().passes();
    }
}

#[test]
fn the_ranks_of_a_job_share_a_uuid_that_no_other_job_has() {
    for (hardware, length) in [("opx", 32), ("psm3", 36)] {
        let log = ShimLog::default();
        on(hardware, "ring", 3, &log).run().passes();
        on(hardware, "ring", 3, &log).run().passes();
        let uuids: BTreeSet<_> =
            log.events().iter().filter_map(|it| it.what.strip_prefix("uuid ").map(String::from)).collect();
        assert!(uuids.len() == 2 && uuids.iter().all(|uuid| uuid.len() == length), "{uuids:?}");
    }
}

#[test]
fn a_peer_may_compute_for_a_day_before_it_is_first_sent_to() {
    on("psm3", "ring", 3, &ShimLog::default()).env("OFI_SHIM_BUSY", "86400").run().passes();
}

#[test]
fn a_new_window_does_not_send_the_bytes_of_an_old_one() {
    let log = ShimLog::default();
    on("verbs", "reused_addresses", 3, &log).run().passes();
    assert!(log.count("pinned") > 0);
}

#[test]
fn one_buffer_is_registered_as_often_for_ten_messages_and_puts_as_for_two() {
    // verbs answers from its cache. efa caches only what it registers itself, so Keel registers nothing but the window.
    for (hardware, dear, each_rank) in
        [("verbs", "pinned", 2), ("efa", "open fi_mr_reg", 1), ("cxi", "open fi_mr_reg", 1)]
    {
        for times in [2, 10] {
            let log = ShimLog::default();
            on(hardware, "one_buffer", 2, &log).arg(times.to_string()).run().passes();
            assert_eq!((log.count(dear), log.count("write delivered")), (2 * each_rank, 4 * times), "{hardware}");
            log.is_balanced();
        }
    }
}

#[test]
fn a_put_that_messages_pass_stays_in_its_epoch() {
    let log = ShimLog::default();
    on("efa", "mixed_accesses", 3, &log).run().passes();
    assert!(log.count("write delivered") > 900);
}

#[test]
fn a_provider_that_emulates_rma_gets_no_put() {
    for hardware in ["opx", "psm3"] {
        let log = ShimLog::default();
        on(hardware, "one_buffer", 2, &log).arg("2").run().passes();
        assert_eq!((log.count("write"), log.count("open fi_mr_reg")), (0, 0), "{hardware}");
    }
}

#[test]
fn puts_and_gets_go_as_messages_past_the_limit_on_locked_memory() {
    // Keel's own buffers take 768 KiB. Then there is no room for the window, or none for the data of a long put.
    for (kib, has_window) in [("800", false), ("1050", true)] {
        let log = ShimLog::default();
        on("verbs", "mixed_accesses", 3, &log).env("OFI_SHIM_MEMLOCK", kib).run().warns(&["copies it", "ulimit -l"]);
        assert_eq!(log.count("write") > 0, has_window);
        log.is_balanced();
    }
}

#[test]
fn a_cache_hears_of_a_large_block_that_is_freed() {
    Job::singleton(program("network/pages_that_go.c").option("-rdynamic").build()).run().passes();
}

#[test]
fn long_messages_are_copied_past_the_limit_on_locked_memory() {
    let log = ShimLog::default();
    // Beside its own buffers, a rank can register the 1 MiB that it sends, but not that which it receives as well.
    on("verbs", "lengths", 3, &log).env("OFI_SHIM_MEMLOCK", "2000").run().warns(&["copies it", "ulimit -l"]);
    log.is_balanced();
    // Over TCP a read of 4 MiB has pieces, of which the first is under way when the second is refused.
    let job = Job::new(program("network/lengths.c").build(), 3).over("tcp").shimmed(&log);
    job.env("OFI_SHIM_MODES", "mr_local").env("OFI_SHIM_MEMLOCK", "7300").run().warns(&["copies it"]);
    on("verbs", "ring", 3, &log).env("OFI_SHIM_MEMLOCK", "64").run().fails(16, &["fi_mr_reg", "ulimit -l"]);
}

#[test]
fn portals_stays_within_what_sandias_library_carries_over_udp() {
    for (name, ranks) in [("lengths", 2), ("lengths", 7), ("returned_send", 2)] {
        let job = Job::new(program(&format!("network/{name}.c")).build(), ranks).over("portals");
        job.env("PORTALS4_DOUBLE_UDP", "1").sleepy().run().passes();
    }
}
