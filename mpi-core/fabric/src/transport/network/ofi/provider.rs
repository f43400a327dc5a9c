//! What each provider needs beyond what its `fi_info` says. docs/network.md gives the place in libfabric's source of
//! each.

use mpi_base::digest;
use mpi_base::settings::Transports;
use ofi_safe::Info;

use crate::transport::network::wire::LONGEST_FRAME;

/// A provider's name without its layers.
pub(super) fn core_of(provider: &str) -> &str {
    provider.split(';').next().unwrap_or(provider)
}

/// Whether a provider runs over the kernel's sockets.
pub(crate) fn is_software(provider: &str) -> bool {
    ["tcp", "net", "udp", "sockets"].contains(&core_of(provider))
}

/// Whether a provider reaches only its own host.
pub(super) fn is_local(provider: &str) -> bool {
    ["shm", "sm2"].contains(&core_of(provider))
}

/// Whether a provider drives a NIC.
pub(crate) fn is_hardware(provider: &str) -> bool {
    !is_software(provider) && !is_local(provider)
}

/// Whether a provider sends over TCP: with one system call a message, and with no further call of ours.
pub(super) fn is_stream(provider: &str) -> bool {
    ["tcp", "net"].contains(&core_of(provider))
}

/// Whether a provider only queues a send, and moves it when it is next polled: maybe long after the call has returned.
pub(super) fn needs_push(provider: &str) -> bool {
    provider == "sockets"
}

/// Whether the NIC serves reads and writes by itself. The other providers do so only while their target polls.
pub(super) fn has_rdma(provider: &str) -> bool {
    ["verbs", "efa", "cxi"].contains(&core_of(provider))
}

/// Whether a read moves only while the rank that has the data polls, which sees no event for it.
pub(super) fn polls_to_serve_reads(provider: &str) -> bool {
    ["opx", "psm2", "udp"].contains(&core_of(provider))
}

/// Whether each context of a scalable endpoint takes one of the NIC's, which has about one for each core.
pub(super) fn has_few_contexts(provider: &str) -> bool {
    ["opx", "psm2", "psm3"].contains(&core_of(provider))
}

/// Beyond this a provider has a rendezvous of its own, which would hold a frame up while its sender computes.
pub(super) fn longest_frame(nic: &Info) -> usize {
    let (provider, limits) = (nic.provider(), nic.limits());
    let eager = match core_of(&provider) {
        // It injects all that it sends eagerly, unless it passes messages straight on to `tcp`.
        _ if provider.ends_with("ofi_rxm") && limits.inject_size >= 8192 => limits.inject_size,
        // An untagged message is eager only in one packet, which shrinks from 8 KiB as more contexts share the NIC.
        "opx" => 4096,
        "verbs" => 16_384,
        "psm2" | "psm3" => 64_000,
        "efa" => 65_536,
        _ => LONGEST_FRAME,
    };
    eager.min(LONGEST_FRAME).min(limits.max_message_size)
}

/// Runs `work` with our defaults for the providers' variables. They read most at the process's first query, whichever
/// provider that is for, and the rest as a domain or an endpoint opens.
pub(crate) fn with_defaults<T>(key: u64, work: impl FnOnce() -> T) -> T {
    // The key is a secret, and a UUID shows in packets and in the names of files.
    let digits = format!("{:016x}{:016x}", digest((key, "uuid", 0)), digest((key, "uuid", 1)));
    let uuid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-");
    let mut variables = vec![
        // Over tcp, rxm then hands messages straight on, with no protocol or pools of its own.
        "FI_OFI_RXM_ENABLE_PASSTHRU=1".into(),
        format!("FI_OPX_UUID={digits}"),
        // With hardware matching alone, running out of list entries is fatal.
        "FI_CXI_RX_MATCH_MODE=hybrid".into(),
        // Before Linux 5.13, a fork would part the program from the pages that the NIC has.
        "CXI_FORK_SAFE=1".into(),
        "CXI_FORK_SAFE_HP=1".into(),
    ];
    // efa refuses to be both safe to fork and on huge pages.
    if ["FI_EFA_USE_HUGE_PAGE", "RDMAV_HUGEPAGES_SAFE"].iter().all(|name| std::env::var_os(name).is_none()) {
        variables.push("FI_EFA_FORK_SAFE=1".into());
    }
    // tcp would copy a head that comes with its RTS. Other users of it may count on that, so only a job that may take it
    // changes this.
    let names_tcp = std::env::var("FI_PROVIDER").is_ok_and(|names| !names.starts_with('^') && names.contains("tcp"));
    if names_tcp || Transports::allowed().is_ok_and(|allowed| !allowed.tcp) {
        variables.push("FI_TCP_MAX_SAVED=0".into());
    }
    for psm in ["PSM2", "PSM3"] {
        variables.push(format!("FI_{psm}_UUID={uuid}"));
        // They connect as an address is inserted, and abort unless the peer answers in time. It may compute for days.
        variables.push(format!("FI_{psm}_CONN_TIMEOUT={}", 30 * 24 * 3600));
        // Addresses come from the launcher, so this would only be an open port.
        variables.push(format!("FI_{psm}_NAME_SERVER=0"));
    }
    ofi_safe::with_default_variables(&variables, work)
}
