//! Where in a host a rank runs.
//!
//! It asks the kernel. Loading hwloc's topology would take each rank of a large host longer than all the rest of its start.

use std::fs;

/// Ranks with the same numbers share that part of the hardware. One that is not bound has those of where it started.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Domains {
    /// The last-level cache, or the part of it that lies in the NUMA node.
    pub cache: u32,
    /// The NUMA node.
    pub node: u32,
}

impl Domains {
    pub(crate) fn new(cache: u32, node: u32) -> Self {
        Self { cache: node << 16 | cache, node }
    }

    /// Those of the CPU that this thread runs on. What the kernel does not tell is the same for all.
    pub(super) fn of_this_cpu() -> Self {
        let folder = format!("/sys/devices/system/cpu/cpu{}", rustix::thread::sched_getcpu());
        let cache = fs::read_to_string(format!("{folder}/cache/index3/id")).ok().and_then(|id| id.trim().parse().ok());
        let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let node = entries.find_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok());
        Self::new(cache.unwrap_or(0), node.unwrap_or(0))
    }
}
