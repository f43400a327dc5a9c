//! Splitting a communicator by the hardware that its ranks are bound to.

use std::sync::Arc;

use hwloc_safe::{CpuSet, ObjectType, Target, Topology};
use mpi_base::{Info, Result};
use mpi_fabric::foreign::Identity;
use mpi_fabric::synthetic;

use crate::communicator::{Communicator, RESOURCE_TYPE};
use crate::runtime;

/// What the ranks that `MPI_Comm_split_type` puts together have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locality {
    /// They can share memory.
    Shared,
    /// They share the resource that a hint names.
    Guided,
    /// They share some part of the hardware that not all ranks do.
    Unguided,
}

const PROVIDER: &str = "hwloc://";

/// From the largest down, each with hwloc's name for it and then the names that other libraries take.
const LEVELS: [(ObjectType, &[&str]); 8] = [
    (ObjectType::Machine, &["Machine", "mpi_shared_memory", "node", "host"]),
    (ObjectType::Package, &["Package", "socket"]),
    (ObjectType::NumaNode, &["NUMANode", "numa"]),
    (ObjectType::Cache(3), &["L3Cache", "l3"]),
    (ObjectType::Cache(2), &["L2Cache", "l2"]),
    (ObjectType::Cache(1), &["L1Cache", "l1"]),
    (ObjectType::Core, &["Core"]),
    (ObjectType::Pu, &["PU", "hwthread"]),
];

/// In a record, for a rank that is not within one object of a level.
const NOWHERE: u32 = u32::MAX;
/// A record has the context id, the key, and then a place for each level.
const PLACES: usize = 2;

/// The hardware of the host, and the CPUs of it that this process is bound to.
fn surroundings() -> Option<(Topology, CpuSet)> {
    if let Some(topology) = synthetic::topology().ok()? {
        let host = runtime::world_if_any().map(|_| runtime::job().host);
        let cpus = host.map_or_else(|| topology.cpuset(), |it| synthetic::binding(&topology, it.index, it.ranks()));
        return Some((topology, cpus));
    }
    let topology = Topology::builder().io_devices(false).load().ok()?;
    let cpus = topology.cpu_binding(Target::Process).ok()?;
    Some((topology, cpus))
}

/// For each level, `None` if the host has none; or else the number of the one object that this process is bound within.
/// Without hwloc, the host is the only level.
fn places() -> [Option<u32>; LEVELS.len()] {
    let bound = surroundings();
    LEVELS.map(|(level, _)| {
        if level == ObjectType::Machine {
            return Some(0);
        }
        let (topology, cpus) = bound.as_ref()?;
        let mut objects = topology.objects_of_type(level).peekable();
        objects.peek()?;
        let around = objects.find(|object| object.cpuset().is_some_and(|all| cpus.is_subset(&all)));
        // Ranks in different control groups see different objects, and so count them differently.
        Some(
            around
                .and_then(|it| it.os_index().filter(|_| level == ObjectType::Package).or(it.cpuset()?.first()))
                .unwrap_or(NOWHERE),
        )
    })
}

fn name_of(level: usize) -> String {
    format!("{PROVIDER}{}", LEVELS[level].1[0])
}

/// For each kind of hardware that the host has, whether this process is bound within one piece of it.
pub fn hardware_resources() -> Info {
    let mut info = Info::default();
    for (level, place) in places().into_iter().enumerate() {
        if let Some(place) = place {
            info.set(name_of(level), (place != NOWHERE).to_string());
        }
    }
    info
}

fn level_named(name: &[u8]) -> Option<usize> {
    let name = name.trim_ascii();
    let name = name.strip_prefix(PROVIDER.as_bytes()).unwrap_or(name);
    LEVELS.iter().position(|(_, names)| names.iter().any(|each| each.as_bytes().eq_ignore_ascii_case(name)))
}

impl Communicator {
    /// Splits by the hardware that ranks share. An unguided split adds the level that it has chosen to `info`.
    pub fn split_by(&self, locality: Option<Locality>, key: i32, info: &mut Info) -> Result<Option<Arc<Self>>> {
        let set = info.get("mpi_pset_name").filter(|_| locality == Some(Locality::Guided)).map(runtime::process_set);
        let asked = match locality {
            Some(Locality::Shared) => Some(0),
            Some(Locality::Guided) => info.get(RESOURCE_TYPE).and_then(level_named),
            _ => None,
        };
        let (job, seed, unguided) = (self.job(), self.seed(), locality == Some(Locality::Unguided));
        let mut own = [NOWHERE; PLACES + LEVELS.len()];
        (own[0], own[1]) = (seed.lease.id(), key as u32);
        if let Some(set) = &set {
            let first = set.as_ref().ok().map(|set| Identity::of(job, set.peer(0)));
            own[PLACES] = first.map_or(NOWHERE, |it| (it.job as u32).wrapping_add(it.rank) & i32::MAX as u32);
        } else if asked == Some(0) {
            own[PLACES] = 0;
        } else if asked.is_some() || unguided {
            own[PLACES..].copy_from_slice(&places().map(|place| place.unwrap_or(NOWHERE)));
        }
        let census = self.census(own)?;
        if set.is_some() {
            return Ok(self.divide(
                seed,
                &census,
                |_, record| own[PLACES] != NOWHERE && record[PLACES] == own[PLACES],
                None,
            ));
        }
        let is_with = |level: usize, peer, record: &[u32; PLACES + LEVELS.len()]| {
            own[PLACES + level] != NOWHERE && record[PLACES + level] == own[PLACES + level] && job.shares_host(peer)
        };
        let divides = |&level: &usize| {
            let mut members = self.group.peers().zip(&census.local).filter(|(_, record)| record[PLACES] != NOWHERE);
            own[PLACES + level] != NOWHERE && members.any(|(peer, record)| !is_with(level, peer, record))
        };
        let Some(level) = asked.or_else(|| (0..LEVELS.len()).filter(|_| unguided).find(divides)) else {
            return Ok(None);
        };
        let part = self.divide(seed, &census, |peer, record| is_with(level, peer, record), None);
        if let Some(part) = &part {
            if unguided {
                info.set(RESOURCE_TYPE, name_of(level));
            }
            part.set_hints(info);
            if let Some(name) = info.get(RESOURCE_TYPE).filter(|_| locality != Some(Locality::Shared)) {
                part.hints.lock().set(RESOURCE_TYPE, name);
            }
        }
        Ok(part)
    }
}
