//! Splitting a communicator by the hardware that its ranks are bound to.

use std::sync::Arc;

use mpi_base::{Info, Result};
use mpi_fabric::foreign::Identity;
use mpi_fabric::topology;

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
const LEVELS: [&[&str]; 8] = [
    &["Machine", "mpi_shared_memory", "node", "host"],
    &["Package", "socket"],
    &["NUMANode", "numa"],
    &["L3Cache", "l3"],
    &["L2Cache", "l2"],
    &["L1Cache", "l1"],
    &["Core"],
    &["PU", "hwthread"],
];

/// In a record, for a rank that is not within one object of a level.
const NOWHERE: u32 = u32::MAX;
/// A record has the context id, the key, and then a place for each level.
const PLACES: usize = 3;

/// For each level, `None` if the host has none; or else the number of the one object that this process is bound within.
/// Without hwloc, the host is the only level.
fn places() -> [Option<u32>; LEVELS.len()] {
    let host = runtime::world_if_any().map(|_| runtime::job().host);
    let mut found = topology::places(host.map(|host| (host.index, host.ranks())));
    found.push((LEVELS[0][0], Some(0)));
    LEVELS.map(|names| found.iter().find(|(name, _)| *name == names[0]).map(|(_, place)| place.unwrap_or(NOWHERE)))
}

fn name_of(level: usize) -> String {
    format!("{PROVIDER}{}", LEVELS[level][0])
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
    LEVELS.iter().position(|names| names.iter().any(|each| each.as_bytes().eq_ignore_ascii_case(name)))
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
        ([own[0], own[1]], own[2]) = (seed.lease.context_id(), key as u32);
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
