//! Networks that are forced on the ranks of one host, and the settings that choose them.

use mpi_tests::{Job, ShimLog, portals_double, program};

/// The status of a job that cannot start: `MPI_ERR_OTHER`.
const REFUSED: i32 = 16;

fn ring() -> Job {
    Job::new(program("network/ring.c").build(), 3).isolated()
}

fn traffic() -> Job {
    Job::new(program("network/traffic.c").build(), 2).isolated()
}

#[test]
fn a_forced_network_carries_every_kind_of_call() {
    for network in ["own", "tcp", "sockets", "udp;ofi_rxd", "portals"] {
        traffic().over(network).run().passes();
    }
}

#[test]
fn one_host_uses_no_network_unless_it_is_forced() {
    traffic().arg("none").run().passes();
    for (name, value) in [("KEEL_TRANSPORT", "shm"), ("KEEL_TRANSPORT", "^portals"), ("KEEL_NETWORK", "ofi")] {
        ring().arg("libfabric").env(name, value).run().passes();
    }
}

#[test]
fn forcing_what_cannot_work_is_one_message() {
    ring().over("nonesuch").run().fails(REFUSED, &["FI_PROVIDER", "nonesuch", "keel-info"]);
    let ofi = ring().env("KEEL_TRANSPORT", "ofi");
    ofi.env("LIBFABRIC_SYS_LIBRARY", "/absent/libfabric.so")
        .run()
        .fails(REFUSED, &["/absent/libfabric.so", "libfabric1"]);
    let portals = |library| ring().env("KEEL_TRANSPORT", "portals").env("PORTALS4_LIBRARY", library);
    portals("/absent/libportals.so").run().fails(REFUSED, &["Portals 4", "/absent/libportals.so", "install"]);
    portals(portals_double())
        .env("PORTALS4_DOUBLE_FAIL", "PtlNIInit")
        .run()
        .fails(REFUSED, &["Portals 4", "PtlNIInit"]);
    ring().env("KEEL_TRANSPORT", "^shm,tcp,ofi,portals").run().fails(REFUSED, &["KEEL_TRANSPORT=^shm,tcp,ofi,portals"]);
}

#[test]
fn a_bad_setting_is_named_with_what_it_may_be() {
    ring()
        .env("KEEL_TRANSPORT", "ucx")
        .run()
        .fails(REFUSED, &["KEEL_TRANSPORT is \"ucx\"", "shm, tcp, ofi or portals"]);
    let job = ring().over("tcp").env("KEEL_NETWORK_TIMEOUT", "-1");
    job.run().fails(REFUSED, &["KEEL_NETWORK_TIMEOUT is \"-1\"", "seconds"]);
    let job = ring().over("tcp").env("KEEL_OFI_RENDEZVOUS", "write");
    job.run().fails(REFUSED, &["KEEL_OFI_RENDEZVOUS is \"write\"", "tagged, read or chunks"]);
    ring().over("tcp").env("KEEL_OFI_RMA", "long").run().fails(REFUSED, &["KEEL_OFI_RMA is \"long\"", "0 or 1"]);
}

#[test]
fn a_misspelt_setting_is_one_warning() {
    ring().env("KEEL_TRANSPROT", "ofi").run().warns(&["KEEL_TRANSPROT", "nearest is KEEL_TRANSPORT"]);
}

#[test]
fn several_senders_cannot_flood_a_receiver() {
    for network in ["own", "tcp"] {
        Job::new(program("point_to_point/flood.c").build(), 5).over(network).alone().run().passes();
    }
}

#[test]
fn a_send_that_has_returned_arrives_while_its_sender_computes() {
    for network in ["own", "tcp", "sockets", "udp;ofi_rxd", "portals"] {
        Job::new(program("network/returned_send.c").build(), 2).over(network).run().passes();
    }
}

#[test]
fn many_long_messages_leave_room_for_short_ones() {
    for network in ["own", "tcp"] {
        Job::new(program("network/many_long.c").build(), 2).over(network).run().passes();
    }
}

#[test]
fn each_rendezvous_meets_late_short_scattered_and_missing_receives() {
    let job = |name: &str, provider, way| {
        Job::new(program(&format!("network/{name}.c")).build(), 2).over(provider).env("KEEL_OFI_RENDEZVOUS", way)
    };
    for way in ["read", "chunks"] {
        job("rendezvous", "tcp", way).run().passes();
    }
    for name in ["rendezvous", "many_long"] {
        for provider in ["tcp", "sockets"] {
            job(name, provider, "tagged").run().passes();
        }
        // rxm then has a rendezvous of its own, as hardware does.
        job(name, "tcp", "tagged").env("FI_OFI_RXM_ENABLE_PASSTHRU", "0").run().passes();
    }
}

#[test]
fn puts_and_gets_by_rma_keep_their_order_with_messages() {
    for (provider, modes) in
        [("tcp", "context"), ("tcp", "mr_local,mr_raw,mr_virt_addr,mr_endpoint"), ("sockets", "mr_local")]
    {
        let log = ShimLog::default();
        let job = Job::new(program("network/mixed_accesses.c").build(), 3).over(provider).shimmed(&log);
        job.env("OFI_SHIM_MODES", modes).env("KEEL_OFI_RMA", "1").run().passes();
        assert!(log.count("write delivered") > 900 && log.count("write unconfirmed") == 0);
        log.is_balanced();
    }
}

#[test]
fn a_way_that_a_provider_lacks_is_refused() {
    ring().over("udp;ofi_rxd").env("KEEL_OFI_RENDEZVOUS", "tagged").run().fails(REFUSED, &["no tagged messages"]);
    for (mode, name, value) in [("mr_local", "KEEL_OFI_RENDEZVOUS", "tagged"), ("async_iov", "KEEL_OFI_RMA", "1")] {
        let log = ShimLog::default();
        let job = ring().over("tcp").shimmed(&log).env("OFI_SHIM_MODES", mode);
        job.env(name, value).run().fails(REFUSED, &["provider tcp", "unset", name]);
    }
}

#[test]
fn bursts_are_batched_and_never_wait_for_their_sender() {
    for network in ["own", "tcp"] {
        Job::new(program("network/bursts.c").build(), 2).over(network).run().passes();
    }
}

#[test]
fn the_soft_limit_on_open_files_is_raised_and_the_hard_one_is_named() {
    let job = |network, limit| Job::new(program("network/few_descriptors.c").build(), 6).over(network).arg(limit);
    for network in ["own", "tcp"] {
        for role in ["accepts", "connects"] {
            job(network, "soft").arg(role).run().passes();
            job(network, "hard").arg(role).run().fails(1, &["rank 0", "too many open files", "ulimit -Hn"]);
        }
        ring().over(network).under(&["prlimit", "--nofile=12:"]).run().passes();
    }
}

#[test]
fn tcp_needs_no_library_and_little_memory() {
    let job = Job::new(program("network/all_pairs.c").build(), 60).over("own").alone();
    job.env("LIBFABRIC_SYS_LIBRARY", "/absent").run().passes();
}

#[test]
fn what_a_full_socket_has_not_taken_arrives_while_its_sender_computes() {
    let small = "ip link set lo up && echo 4096 4096 4096 >/proc/sys/net/ipv4/tcp_wmem";
    let job = Job::new(program("network/returned_send.c").build(), 2).after("--map-root-user --net", small);
    job.env("KEEL_TRANSPORT", "tcp").run().passes();
}

#[test]
fn frames_without_the_key_are_dropped() {
    Job::new(program("network/stranger.c").option("-lfabric").build(), 3).over("tcp").run().passes();
}

/// Declares a test for each mode that the shim can demand.
macro_rules! modes {
    ($($mode:ident)+) => {$(
        #[test]
        fn $mode() {
            let log = mpi_tests::ShimLog::default();
            super::ring().over("tcp").shimmed(&log).env("OFI_SHIM_MODES", stringify!($mode)).run().passes();
            log.is_balanced();
        }
    )+};
}

mod mode {
    modes!(context context2 msg_prefix async_iov rx_cq_data notify_flags_only restricted_comp);
    modes!(mr_local mr_raw mr_virt_addr mr_allocated mr_prov_key mr_mmu_notify mr_rma_event mr_endpoint);
    modes!(mr_hmem mr_collective);
}

#[test]
fn all_modes_at_once_are_met_by_plain_and_scalable_endpoints() {
    for (provider, endpoint) in [("tcp", "open fi_endpoint"), ("sockets", "open fi_scalable_ep")] {
        let log = ShimLog::default();
        traffic().over(provider).shimmed(&log).env("OFI_SHIM_MODES", "all").run().passes();
        assert_eq!(log.count(endpoint), 2);
        log.is_balanced();
    }
}
