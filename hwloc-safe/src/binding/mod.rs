//! Binding threads to CPUs, and memory to NUMA nodes.

mod cpu;
mod memory;

use hwloc_sys::shared;

pub use self::cpu::Target;
pub use self::memory::{BoundMemory, MemoryPolicy};
use crate::{Error, Result, TopologyView};

impl TopologyView {
    /// The functions to bind with, if they would have any effect.
    fn binder(&self) -> Result<&'static shared::Functions> {
        self.is_this_system().then(|| self.library().shared()).ok_or(Error::NotThisSystem)
    }
}
