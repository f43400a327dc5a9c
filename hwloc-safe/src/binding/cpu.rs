//! Where threads run.

use std::ffi::c_int;

use hwloc_sys::shared::{HWLOC_CPUBIND_NOMEMBIND, HWLOC_CPUBIND_PROCESS, HWLOC_CPUBIND_STRICT, HWLOC_CPUBIND_THREAD};

use crate::bitmap::NativeBitmap;
use crate::error::call;
use crate::{CpuSet, Result, TopologyView};

const PROCESS: c_int = HWLOC_CPUBIND_PROCESS as c_int;
const THREAD: c_int = HWLOC_CPUBIND_THREAD as c_int;

/// Whose binding to set or read.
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
    /// The thread with this Linux id, in any process. [`Target::this_thread`] gives one.
    Tid(u32),
}

impl Target {
    /// The calling thread, in a form that still means it when another thread uses it.
    pub fn this_thread() -> Self {
        Self::Tid(rustix::thread::gettid().as_raw_nonzero().get().cast_unsigned())
    }
}

bitflags::bitflags! {
    /// How to set or read a CPU binding. [`Target`] stands for hwloc's other two flags.
    ///
    /// ```
    /// use hwloc_safe::{CpuBindFlags, Target, Topology};
    ///
    /// match Topology::load()?.cpu_binding_with(Target::Process, CpuBindFlags::STRICT) {
    ///     Ok(cpus) => println!("every thread runs on {cpus}"),
    ///     Err(error) => println!("the threads differ: {error}"),
    /// }
    /// # Ok::<(), hwloc_safe::Error>(())
    /// ```
    #[doc(alias = "hwloc_cpubind_flags_t")]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CpuBindFlags: u32 {
        /// Fail rather than bind loosely. In reading, fail if the threads of a process differ.
        const STRICT = HWLOC_CPUBIND_STRICT;
        /// Fail rather than bind memory as a side effect.
        const NO_MEMORY_BINDING = HWLOC_CPUBIND_NOMEMBIND;
    }
}

impl TopologyView {
    /// Lets `target` run only on `cpus`.
    #[doc(alias = "hwloc_set_cpubind", alias = "hwloc_set_proc_cpubind", alias = "hwloc_linux_set_tid_cpubind")]
    pub fn bind_cpus(&self, target: Target, cpus: &CpuSet) -> Result<()> {
        self.bind_cpus_with(target, cpus, CpuBindFlags::empty())
    }

    /// [`bind_cpus`](Self::bind_cpus) with flags.
    pub fn bind_cpus_with(&self, target: Target, cpus: &CpuSet, flags: CpuBindFlags) -> Result<()> {
        let (hwloc, raw, flags) = (self.binder()?, self.as_raw(), flags.bits().cast_signed());
        let native = NativeBitmap::within(self.library(), cpus, &self.cpuset())?;
        let set = native.as_ptr();
        // SAFETY: the topology and the bitmap are live, and come from this library.
        call("hwloc_set_cpubind", || unsafe {
            match target {
                Target::Thread => hwloc.hwloc_set_cpubind(raw, set, flags | THREAD),
                Target::Process => hwloc.hwloc_set_cpubind(raw, set, flags | PROCESS),
                Target::Pid(pid) => hwloc.hwloc_set_proc_cpubind(raw, pid.cast_signed(), set, flags | PROCESS),
                Target::Tid(tid) => hwloc.hwloc_linux_set_tid_cpubind(raw, tid.cast_signed(), set),
            }
        })
    }

    /// The CPUs that `target` may run on. For a process, this is the union over its threads.
    #[doc(alias = "hwloc_get_cpubind", alias = "hwloc_get_proc_cpubind", alias = "hwloc_linux_get_tid_cpubind")]
    pub fn cpu_binding(&self, target: Target) -> Result<CpuSet> {
        self.cpu_binding_with(target, CpuBindFlags::empty())
    }

    /// [`cpu_binding`](Self::cpu_binding) with flags.
    pub fn cpu_binding_with(&self, target: Target, flags: CpuBindFlags) -> Result<CpuSet> {
        let (hwloc, raw, flags) = (self.binder()?, self.as_raw(), flags.bits().cast_signed());
        // SAFETY: the topology and the bitmap are live, and come from this library.
        NativeBitmap::filled_by(self.library(), "hwloc_get_cpubind", |set| unsafe {
            match target {
                Target::Thread => hwloc.hwloc_get_cpubind(raw, set, flags | THREAD),
                Target::Process => hwloc.hwloc_get_cpubind(raw, set, flags | PROCESS),
                Target::Pid(pid) => hwloc.hwloc_get_proc_cpubind(raw, pid.cast_signed(), set, flags | PROCESS),
                Target::Tid(tid) => hwloc.hwloc_linux_get_tid_cpubind(raw, tid.cast_signed(), set),
            }
        })
    }

    /// The CPU that the calling thread last ran on. Unless it is bound to that one, it may have moved since.
    #[doc(alias = "hwloc_get_last_cpu_location")]
    pub fn last_cpu(&self) -> Result<CpuSet> {
        self.last_cpus(Target::Thread)
    }

    /// The CPUs that the threads of `target` last ran on.
    #[doc(alias = "hwloc_get_proc_last_cpu_location", alias = "hwloc_linux_get_tid_last_cpu_location")]
    pub fn last_cpus(&self, target: Target) -> Result<CpuSet> {
        let (hwloc, raw) = (self.binder()?, self.as_raw());
        // SAFETY: the topology and the bitmap are live, and come from this library.
        NativeBitmap::filled_by(self.library(), "hwloc_get_last_cpu_location", |set| unsafe {
            match target {
                Target::Thread => hwloc.hwloc_get_last_cpu_location(raw, set, THREAD),
                Target::Process => hwloc.hwloc_get_last_cpu_location(raw, set, PROCESS),
                Target::Pid(pid) => hwloc.hwloc_get_proc_last_cpu_location(raw, pid.cast_signed(), set, PROCESS),
                Target::Tid(tid) => hwloc.hwloc_linux_get_tid_last_cpu_location(raw, tid.cast_signed(), set),
            }
        })
    }
}
