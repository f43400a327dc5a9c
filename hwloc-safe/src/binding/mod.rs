//! Binding threads to CPUs, and memory to NUMA nodes.

mod buffer;
mod cpu;
mod memory;
mod support;

use hwloc_sys::shared;

pub use self::buffer::NumaBuffer;
pub use self::cpu::{CpuBindFlags, Target};
pub use self::memory::{BoundMemory, MemoryBindFlags, MemoryPolicy};
pub use self::support::Support;
use crate::{Error, Result, TopologyView};

impl TopologyView {
    /// The functions to bind with, if they would have any effect.
    fn binder(&self) -> Result<&'static shared::Functions> {
        self.is_this_system().then(|| self.library().shared()).ok_or(Error::NotThisSystem)
    }
}
