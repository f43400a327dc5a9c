//! The hardware that a host seems to have under `KEEL_TOPOLOGY`, so that a test on two cores takes the paths of a large
//! node. Nothing is really bound to it, and the choice of a NIC goes by the real hardware.

use hwloc_safe::{CpuSet, ObjectType, Topology};
use mpi_base::settings::TOPOLOGY;
use mpi_base::{Result, error};

/// `None` unless the variable is set.
pub fn topology() -> Result<Option<Topology>> {
    let refuse = |cause| error!(Other, "{} cannot be used: {cause}", TOPOLOGY.name);
    TOPOLOGY.value().map(|description| Topology::from_synthetic(&description).map_err(refuse)).transpose()
}

pub(crate) fn cpus() -> Result<Option<u32>> {
    Ok(topology()?.map(|topology| topology.objects_of_type(ObjectType::Pu).len() as u32))
}

/// The CPUs that one of a host's ranks seems to be bound to. They take the cores in order if there are enough, or else
/// the hardware threads; more ranks than that are unbound.
pub fn binding(topology: &Topology, index: usize, ranks: usize) -> CpuSet {
    let mut levels = [ObjectType::Core, ObjectType::Pu].into_iter().map(|level| topology.objects_of_type(level));
    let own = levels.find(|objects| objects.len() >= ranks).and_then(|mut objects| objects.nth(index));
    own.and_then(|object| object.cpuset()).unwrap_or_else(|| topology.cpuset())
}

/// The numbers of the last-level cache and of the NUMA node that one of a host's ranks seems to be bound to.
pub(crate) fn domains(index: usize, ranks: usize) -> Result<Option<(u32, u32)>> {
    Ok(topology()?.map(|topology| {
        let own = binding(&topology, index, ranks);
        let holds = |object: hwloc_safe::Object<'_>| object.cpuset().is_some_and(|all| own.is_subset(&all));
        let number = |level| topology.objects_of_type(level).position(holds).unwrap_or(0) as u32;
        (number(ObjectType::Cache(3)), number(ObjectType::NumaNode))
    }))
}
