//! Which providers there are, and which NIC a rank takes.

use std::collections::HashSet;

use hwloc_safe::{Target, Topology, TopologyView};
use mpi_base::settings::{self, OfiOverrides, Rendezvous};
use ofi_safe::{Caps, Hints, Info, MrMode, Threading};

use super::provider::{core_of, is_local, is_software};
use crate::bootstrap::Bootstrap;
use crate::job::Job;
use crate::transport::network::fault::Fault;
use crate::transport::network::interface;
use crate::transport::network::wire::Offer;

fn is_loopback(info: &Info) -> bool {
    info.domain_name() == "lo"
}

/// Every way to send reliable messages, those with tags and RMA first.
pub(crate) fn usable() -> Result<Vec<Info>, String> {
    usable_with(OfiOverrides::default())
}

fn usable_with(overrides: OfiOverrides) -> Result<Vec<Info>, String> {
    let query = |hints: Hints| {
        let mut found = hints.threading(Threading::Domain).query().map_err(|error| error.to_string())?;
        // It sends no more than one packet, whatever it says.
        found.retain(|info| info.fabric_name() != "efa-direct");
        Ok::<_, String>(found)
    };
    let rma = Caps::RMA | Caps::READ | Caps::REMOTE_READ | Caps::WRITE | Caps::REMOTE_WRITE;
    let caps = Caps::MSG | Caps::TAGGED | Caps::SEND | Caps::RECV | rma;
    let full = Hints::new().caps(caps);
    let is_hardware = |info: &Info| super::provider::is_hardware(&info.provider());
    let mut found = query(full.clone())?;
    if !found.iter().any(is_hardware) {
        let known: Vec<_> = found.iter().map(|info| core_of(&info.provider()).to_owned()).collect();
        let is_new = |info: &Info| !known.iter().any(|core| core == core_of(&info.provider()));
        found.extend(query(Hints::new())?.into_iter().filter(is_new));
    }
    if !found.iter().any(is_hardware) {
        return Ok(found);
    }
    // The oldest API finds every provider, and the newest gets the most from those that know it. If efa is offered
    // local registration, it takes that up and turns its cache off. Tagged messages need a provider that registers.
    let has_efa = found.iter().any(|info| info.provider() == "efa");
    let mr_modes = if has_efa || overrides.rendezvous == Some(Rendezvous::Tagged) {
        MrMode::all() - MrMode::LOCAL
    } else {
        MrMode::all()
    };
    let newest = full.newest_api().mr_modes(mr_modes);
    let mut better = query(newest.clone())?;
    if settings::has_direct_gpu_paths() {
        let for_gpus = query(newest.caps(caps | Caps::HMEM))?;
        better.retain(|info| for_gpus.iter().all(|each| each.provider() != info.provider()));
        better.extend(for_gpus);
    }
    let (mut best, mut replaced) = (Vec::new(), HashSet::new());
    for info in found {
        let provider = info.provider();
        let before = best.len();
        best.extend(better.extract_if(.., |each| is_hardware(each) && each.provider() == provider));
        if best.len() > before {
            replaced.insert(provider);
        } else if !replaced.contains(&provider) {
            best.push(info);
        }
    }
    Ok(best)
}

/// Leaves out the NICs of providers over sockets that `KEEL_INTERFACE` does not allow between hosts.
fn heed_interface(nics: &mut Vec<Info>) -> Result<(), String> {
    if settings::INTERFACE.value().is_some() {
        let allowed = interface::outward()?;
        nics.retain(|nic| !is_software(&nic.provider()) || allowed.iter().any(|(name, _)| *name == nic.domain_name()));
    }
    Ok(())
}

/// The providers to try, best first. With none, why that is.
fn providers(several_hosts: bool) -> Result<Vec<Info>, String> {
    let mut found = usable()?;
    found.retain(|info| !several_hosts || !(is_local(&info.provider()) || is_loopback(info)));
    if several_hosts {
        heed_interface(&mut found)?;
    }
    // Within a provider: on one host the interface that no other host reaches, and on several the usual way out.
    let order: Vec<_> = found.iter().map(Info::provider).collect();
    let usual = interface::default_interface();
    found.sort_by_cached_key(|info| {
        let preferred = if several_hosts { Some(info.domain_name()) == usual } else { is_loopback(info) };
        (
            is_local(&info.provider()),
            is_software(&info.provider()),
            order.iter().position(|each| *each == info.provider()),
            !preferred,
        )
    });
    // The fabrics of hardware may differ in what works. Those of sockets are only subnets.
    let mut seen = HashSet::new();
    found.retain(|info| seen.insert((info.provider(), (!is_software(&info.provider())).then(|| info.fabric_name()))));
    if found.is_empty() {
        let reach = if several_hosts { " that reaches other hosts" } else { "" };
        return Err(match std::env::var("FI_PROVIDER") {
            Ok(asked) => format!(
                "FI_PROVIDER is \"{asked}\", and libfabric has no such provider{reach}; keel-info lists those that it has"
            ),
            Err(_) => format!("libfabric has no provider{reach}; check that a network interface is up"),
        });
    }
    Ok(found)
}

/// As [`providers`], for the ranks to agree on.
pub(in crate::transport::network) fn offers(several_hosts: bool) -> Result<Vec<Offer>, String> {
    let offer = |info: Info| Offer {
        is_hardware: super::provider::is_hardware(&info.provider()),
        provider: info.provider(),
        fabric: info.fabric_name(),
    };
    Ok(providers(several_hosts)?.into_iter().map(offer).collect())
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
pub(super) fn nic(
    provider: &str,
    fabric: &str,
    overrides: OfiOverrides,
    job: &Job,
    launcher: Option<&dyn Bootstrap>,
) -> Result<Info, Fault> {
    let mut nics = usable_with(overrides).map_err(|cause| Fault::new(None, cause))?;
    if job.has_several_hosts() {
        heed_interface(&mut nics).map_err(|cause| Fault::new(None, cause))?;
    }
    let is_down = |info: &Info| info.nic().is_some_and(|nic| nic.link_up == Some(false) && nic.pci.is_some());
    nics.retain(|info| info.provider() == provider && !(job.has_several_hosts() && is_loopback(info)));
    // Hosts in different subnets name their fabrics differently, and may yet reach each other.
    for wanted in [&(|info: &Info| !is_down(info)) as &dyn Fn(&Info) -> bool, &|info| info.fabric_name() == fabric] {
        if nics.iter().any(wanted) {
            nics.retain(wanted);
        }
    }
    // verbs lists a NIC again for another protocol, and ranks that took different ones could not connect.
    let mut seen = HashSet::new();
    nics.retain(|info| {
        let pci = info.nic().and_then(|nic| nic.pci);
        seen.insert(pci.map_or_else(|| info.domain_name().trim_end_matches("-xrc").into(), |pci| pci.to_string()))
    });
    let lent = || {
        let mut near = None;
        launcher?.lend_topology(&mut |topology| near = nearest(topology, &nics));
        near
    };
    let near = (nics.len() > 1).then(|| lent().or_else(|| nearest(&*Topology::load().ok()?, &nics))).flatten();
    let near = near.filter(|near| !near.is_empty()).unwrap_or_else(|| (0..nics.len()).collect());
    let turn = job.host.index.checked_rem(near.len()).ok_or_else(|| Fault::new(None, "that host has no NIC for it"))?;
    Ok(nics.swap_remove(near[turn]))
}
