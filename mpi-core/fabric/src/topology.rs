//! The hardware of a host, as hwloc sees it.
//!
//! Under `KEEL_TOPOLOGY` the host seems to have synthetic hardware, so that a test on two cores takes the paths of a
//! large node. Nothing is really bound to that, and the choice of a NIC goes by the real hardware.

use hwloc_safe::{CpuSet, ObjectType, Target, Topology};
use mpi_base::settings::TOPOLOGY;
use mpi_base::{Result, error};

/// Below the host itself, by hwloc's names.
const LEVELS: [(&str, ObjectType); 7] = [
    ("Package", ObjectType::Package),
    ("NUMANode", ObjectType::NumaNode),
    ("L3Cache", ObjectType::Cache(3)),
    ("L2Cache", ObjectType::Cache(2)),
    ("L1Cache", ObjectType::Cache(1)),
    ("Core", ObjectType::Core),
    ("PU", ObjectType::Pu),
];

/// `None` unless the variable is set.
fn synthetic() -> Result<Option<Topology>> {
    let refuse = |cause| error!(Other, "{} cannot be used: {cause}", TOPOLOGY.name);
    TOPOLOGY.value().map(|description| Topology::from_synthetic(&description).map_err(refuse)).transpose()
}

pub(crate) fn synthetic_cpus() -> Result<Option<u32>> {
    Ok(synthetic()?.map(|topology| topology.objects_of_type(ObjectType::Pu).len() as u32))
}

/// The CPUs that one of a host's ranks seems to be bound to. They take the cores in order if there are enough, or else
/// the hardware threads; more ranks than that are unbound.
fn binding(topology: &Topology, index: usize, ranks: usize) -> CpuSet {
    let mut levels = [ObjectType::Core, ObjectType::Pu].into_iter().map(|level| topology.objects_of_type(level));
    let own = levels.find(|objects| objects.len() >= ranks).and_then(|mut objects| objects.nth(index));
    own.and_then(|object| object.cpuset()).unwrap_or_else(|| topology.cpuset())
}

/// The numbers of the last-level cache and of the NUMA node that one of a host's ranks seems to be bound to.
pub(crate) fn synthetic_domains(index: usize, ranks: usize) -> Result<Option<(u32, u32)>> {
    Ok(synthetic()?.map(|topology| {
        let own = binding(&topology, index, ranks);
        let holds = |object: hwloc_safe::Object<'_>| object.cpuset().is_some_and(|all| own.is_subset(&all));
        let number = |level| topology.objects_of_type(level).position(holds).unwrap_or(0) as u32;
        (number(ObjectType::Cache(3)), number(ObjectType::NumaNode))
    }))
}

/// The hardware of the host, and the CPUs of it that this process is bound to.
fn surroundings(seat: Option<(usize, usize)>) -> Option<(Topology, CpuSet)> {
    if let Some(topology) = synthetic().ok()? {
        let cpus = seat.map_or_else(|| topology.cpuset(), |(index, ranks)| binding(&topology, index, ranks));
        return Some((topology, cpus));
    }
    let topology = Topology::builder().io_devices(false).load().ok()?;
    let cpus = topology.cpu_binding(Target::Process).ok()?;
    Some((topology, cpus))
}

/// Each level that the host has, with the number of the one object of it that this process is bound within, if any.
/// Empty if hwloc is missing. `seat` is its index among the host's ranks and their count, once it has joined them.
pub fn places(seat: Option<(usize, usize)>) -> Vec<(&'static str, Option<u32>)> {
    let Some((topology, cpus)) = surroundings(seat) else { return Vec::new() };
    let place = |(name, level)| {
        let mut objects = topology.objects_of_type(level).peekable();
        objects.peek()?;
        let around = objects.find(|object| object.cpuset().is_some_and(|all| cpus.is_subset(&all)));
        // Ranks in different control groups see different objects, and so count them differently.
        Some((
            name,
            around.and_then(|it| it.os_index().filter(|_| level == ObjectType::Package).or(it.cpuset()?.first())),
        ))
    };
    LEVELS.into_iter().filter_map(place).collect()
}
