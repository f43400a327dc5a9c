//! In the place of `topology`, without the feature `hwloc`: as on a host that lacks the library.

use mpi_base::settings::TOPOLOGY;
use mpi_base::{Result, ensure};

use crate::left_out::left_out;

pub(crate) fn synthetic_cpus() -> Result<Option<u32>> {
    ensure!(TOPOLOGY.value().is_none(), Other, "{} cannot be used: {}", TOPOLOGY.name, left_out("hwloc"));
    Ok(None)
}

pub(crate) fn synthetic_domains(_index: usize, _ranks: usize) -> Result<Option<(u32, u32)>> {
    Ok(None)
}

/// No level below the host is known.
pub fn places(_seat: Option<(usize, usize)>) -> Vec<(&'static str, Option<u32>)> {
    Vec::new()
}
