//! Where threads run.

use std::ffi::c_int;

use hwloc_sys::shared::{HWLOC_CPUBIND_PROCESS, HWLOC_CPUBIND_THREAD};

use crate::bitmap::NativeBitmap;
use crate::error::call;
use crate::{CpuSet, Result, TopologyView};

const PROCESS: c_int = HWLOC_CPUBIND_PROCESS as c_int;
const THREAD: c_int = HWLOC_CPUBIND_THREAD as c_int;

/// Whose CPU binding to set or read.
///
/// ```
/// use hwloc_safe::{CpuSet, Target, Topology};
///
/// let topology = Topology::load()?;
/// let one: CpuSet = topology.cpu_binding(Target::Thread)?.iter().take(1).collect();
/// topology.bind_cpus(Target::Thread, &one)?;
/// assert_eq!(topology.last_cpu()?, one);
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// The calling thread.
    Thread,
    /// Every thread of this process.
    Process,
    /// Every thread of the process with this id, as [`std::process::Child::id`] gives it.
    Pid(u32),
}

impl TopologyView {
    /// Lets `target` run only on `cpus`.
    #[doc(alias = "hwloc_set_cpubind", alias = "hwloc_set_proc_cpubind")]
    pub fn bind_cpus(&self, target: Target, cpus: &CpuSet) -> Result<()> {
        let (hwloc, raw) = (self.binder()?, self.as_raw());
        let set = NativeBitmap::within(self.library(), cpus, &self.cpuset())?;
        // SAFETY: the topology and the bitmap are live, and come from this library.
        call("hwloc_set_cpubind", || unsafe {
            match target {
                Target::Thread => hwloc.hwloc_set_cpubind(raw, set.as_ptr(), THREAD),
                Target::Process => hwloc.hwloc_set_cpubind(raw, set.as_ptr(), PROCESS),
                Target::Pid(pid) => hwloc.hwloc_set_proc_cpubind(raw, pid.cast_signed(), set.as_ptr(), PROCESS),
            }
        })
    }

    /// The CPUs that `target` may run on. For a process, this is the union over its threads.
    #[doc(alias = "hwloc_get_cpubind", alias = "hwloc_get_proc_cpubind")]
    pub fn cpu_binding(&self, target: Target) -> Result<CpuSet> {
        let (hwloc, raw) = (self.binder()?, self.as_raw());
        // SAFETY: the topology and the bitmap are live, and come from this library.
        NativeBitmap::filled_by(self.library(), "hwloc_get_cpubind", |set| unsafe {
            match target {
                Target::Thread => hwloc.hwloc_get_cpubind(raw, set, THREAD),
                Target::Process => hwloc.hwloc_get_cpubind(raw, set, PROCESS),
                Target::Pid(pid) => hwloc.hwloc_get_proc_cpubind(raw, pid.cast_signed(), set, PROCESS),
            }
        })
    }

    /// The CPU that the calling thread last ran on. Unless it is bound to that one, it may have moved since.
    #[doc(alias = "hwloc_get_last_cpu_location")]
    pub fn last_cpu(&self) -> Result<CpuSet> {
        let hwloc = self.binder()?;
        // SAFETY: the topology and the bitmap are live, and come from this library.
        NativeBitmap::filled_by(self.library(), "hwloc_get_last_cpu_location", |set| unsafe {
            hwloc.hwloc_get_last_cpu_location(self.as_raw(), set, THREAD)
        })
    }
}
