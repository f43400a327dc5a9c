//! What the system, and this build of hwloc, can bind.

use hwloc_sys::Versioned;

use crate::TopologyView;

/// Which bindings can work. None can with another machine's topology.
///
/// ```
/// assert!(hwloc_safe::Topology::load()?.support().thread_cpus);
/// assert!(!hwloc_safe::Topology::from_synthetic("core:2 pu:1")?.support().thread_cpus);
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_topology_support")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Support {
    /// Binding the calling thread to CPUs.
    pub thread_cpus: bool,
    /// Binding this process to CPUs.
    pub process_cpus: bool,
    /// Binding another process to CPUs.
    pub other_process_cpus: bool,
    /// Telling where the calling thread last ran.
    pub last_cpu: bool,
    /// Binding the calling thread's memory.
    pub thread_memory: bool,
    /// Binding this process's memory.
    pub process_memory: bool,
    /// Binding an area.
    pub area_memory: bool,
    /// Telling where an area lies.
    pub area_location: bool,
    /// Allocating bound memory.
    pub allocation: bool,
    /// [`MemoryPolicy::Interleave`](super::MemoryPolicy::Interleave).
    pub interleaving: bool,
    /// [`MemoryBindFlags::MIGRATE`](super::MemoryBindFlags::MIGRATE).
    pub migration: bool,
}

impl TopologyView {
    /// Which bindings can work.
    #[doc(alias = "hwloc_topology_get_support")]
    pub fn support(&self) -> Support {
        macro_rules! read {
            ($hwloc:ident) => {{
                // SAFETY: a loaded topology has these tables. Each field that is read is in every release.
                unsafe {
                    let tables = $hwloc.hwloc_topology_get_support(self.as_raw());
                    let (cpu, memory) = ((*tables).cpubind, (*tables).membind);
                    Support {
                        thread_cpus: (*cpu).set_thisthread_cpubind != 0,
                        process_cpus: (*cpu).set_thisproc_cpubind != 0,
                        other_process_cpus: (*cpu).set_proc_cpubind != 0,
                        last_cpu: (*cpu).get_thisthread_last_cpu_location != 0,
                        thread_memory: (*memory).set_thisthread_membind != 0,
                        process_memory: (*memory).set_thisproc_membind != 0,
                        area_memory: (*memory).set_area_membind != 0,
                        area_location: (*memory).get_area_memlocation != 0,
                        allocation: (*memory).alloc_membind != 0,
                        interleaving: (*memory).interleave_membind != 0,
                        migration: (*memory).migrate_membind != 0,
                    }
                }
            }};
        }
        match &self.library().as_raw().versioned {
            _ if !self.is_this_system() => Support::default(),
            Versioned::V1(hwloc) => read!(hwloc),
            Versioned::V2(hwloc) => read!(hwloc),
        }
    }
}
