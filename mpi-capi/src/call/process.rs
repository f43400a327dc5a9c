//! Spawned and connected jobs.

use super::NewComm;
use crate::abi;
use mpi_core::{Result, binding};

/// No launcher that Keel talks to spawns, so no job has a parent.
pub fn comm_get_parent(parent: NewComm) -> Result<()> {
    binding::world().and_then(|_| parent.set(abi::COMM_NULL))
}
