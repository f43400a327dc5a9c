//! Which providers there are, and which NIC a rank takes.

use hwloc_safe::{Target, Topology, TopologyView};
use ofi_safe::{Caps, Hints, Info, Threading};

use crate::bootstrap::Bootstrap;
use crate::job::Job;
use crate::transport::network::choice::Candidate;
use crate::transport::network::wire::Fault;

fn core_of(provider: &str) -> &str {
    provider.split(';').next().unwrap_or(provider)
}

/// Whether a provider runs over the kernel's sockets.
pub(crate) fn is_software(provider: &str) -> bool {
    ["tcp", "net", "udp", "sockets"].contains(&core_of(provider))
}

/// Whether a provider sends over TCP: with one system call a message, and with no further call of ours.
pub(super) fn is_stream(provider: &str) -> bool {
    ["tcp", "net"].contains(&core_of(provider))
}

/// Whether a provider only queues a send, and moves it when it is next polled: maybe long after the call has returned.
pub(super) fn needs_push(provider: &str) -> bool {
    provider == "sockets"
}

fn is_loopback(info: &Info) -> bool {
    info.domain_name() == "lo"
}

/// Every way to send reliable messages, those with remote reads first.
pub(crate) fn usable() -> Result<Vec<Info>, String> {
    // Over tcp, rxm then hands messages straight on, with no protocol or pools of its own. It has no other switch than
    // this variable, which it reads at the first query.
    crate::system::with_default_variable(c"FI_OFI_RXM_ENABLE_PASSTHRU=1", query_usable)
}

fn query_usable() -> Result<Vec<Info>, String> {
    let query = |caps| Hints::new().caps(caps).threading(Threading::Domain).query().map_err(|error| error.to_string());
    let mut found = query(Caps::MSG | Caps::RMA | Caps::READ | Caps::REMOTE_READ | Caps::SEND | Caps::RECV)?;
    if found.iter().all(|info| is_software(&info.provider())) {
        let known: Vec<_> = found.iter().map(|info| core_of(&info.provider()).to_owned()).collect();
        let plain =
            query(Caps::MSG)?.into_iter().filter(|info| !known.iter().any(|core| core == core_of(&info.provider())));
        found.extend(plain);
    }
    Ok(found)
}

/// The interface that packets to other networks leave by.
fn default_interface() -> Option<String> {
    let routes = std::fs::read_to_string("/proc/net/route").ok()?;
    routes.lines().find_map(|route| {
        route.split_once("\t00000000\t").map(|(name, _)| name.to_owned()).filter(|name| !name.contains('\t'))
    })
}

/// The providers to try, best first. With none, why that is.
pub(crate) fn providers(several_hosts: bool) -> Result<Vec<Candidate>, String> {
    let mut found = usable()?;
    let is_local = |info: &Info| ["shm", "sm2"].contains(&core_of(&info.provider()));
    found.retain(|info| !several_hosts || !(is_local(info) || is_loopback(info)));
    // Within a provider: on one host the interface that no other host reaches, and on several the usual way out.
    let (order, usual) = (found.iter().map(Info::provider).collect::<Vec<_>>(), default_interface());
    found.sort_by_cached_key(|info| {
        let preferred = if several_hosts { Some(info.domain_name()) == usual } else { is_loopback(info) };
        (
            is_local(info),
            is_software(&info.provider()),
            order.iter().position(|each| *each == info.provider()),
            !preferred,
        )
    });
    found.dedup_by_key(|info| info.provider());
    if found.is_empty() {
        let reach = if several_hosts { " that reaches other hosts" } else { "" };
        return Err(match std::env::var("FI_PROVIDER") {
            Ok(asked) => format!(
                "FI_PROVIDER is \"{asked}\", and libfabric has no such provider{reach}; keel-info lists those that it has"
            ),
            Err(_) => format!("libfabric has no provider{reach}; check that a network interface is up"),
        });
    }
    Ok(found.iter().map(|info| Candidate::Ofi { provider: info.provider(), fabric: info.fabric_name() }).collect())
}

/// Those of the NICs that are nearest to the CPUs of this process. An unbound process is near to all.
fn nearest(topology: &TopologyView, nics: &[Info]) -> Option<Vec<usize>> {
    let device = |info: &Info| match info.nic().and_then(|nic| nic.pci) {
        Some(pci) => topology.pci_device(pci.to_string().parse().ok()?),
        None => topology.os_device(&info.domain_name()),
    };
    let devices: Vec<_> = nics.iter().map(device).collect::<Option<_>>()?;
    let near = topology.nearest_devices(&topology.cpu_binding(Target::Process).ok()?, devices.iter().copied());
    Some((0..nics.len()).filter(|&index| near.contains(&devices[index])).collect())
}

/// The NIC of this rank: the ranks of a host take the nearest ones in turn.
pub(in crate::transport::network) fn nic(
    provider: &str,
    fabric: &str,
    job: &Job,
    launcher: Option<&dyn Bootstrap>,
) -> Result<Info, Fault> {
    let mut nics = usable().map_err(|cause| Fault::new(None, cause))?;
    let is_down = |info: &Info| info.nic().is_some_and(|nic| nic.link_up == Some(false) && nic.pci.is_some());
    nics.retain(|info| info.provider() == provider && !(job.has_several_hosts() && is_loopback(info)));
    // Hosts in different subnets name their fabrics differently, and may yet reach each other.
    for wanted in [&(|info: &Info| !is_down(info)) as &dyn Fn(&Info) -> bool, &|info| info.fabric_name() == fabric] {
        if nics.iter().any(wanted) {
            nics.retain(wanted);
        }
    }
    let mut seen = std::collections::HashSet::new();
    nics.retain(|info| {
        seen.insert((info.domain_name(), info.nic().and_then(|nic| nic.pci).map(|pci| pci.to_string())))
    });
    let lent = || nearest(&*launcher?.pmix()?.topology().ok()?, &nics);
    let near = (nics.len() > 1).then(|| lent().or_else(|| nearest(&*Topology::load().ok()?, &nics))).flatten();
    let near = near.filter(|near| !near.is_empty()).unwrap_or_else(|| (0..nics.len()).collect());
    let turn = job.host.index.checked_rem(near.len()).ok_or_else(|| Fault::new(None, "that host has no NIC for it"))?;
    Ok(nics.swap_remove(near[turn]))
}
