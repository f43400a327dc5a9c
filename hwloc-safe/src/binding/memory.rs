//! Where pages lie.

use std::ffi::c_int;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use hwloc_sys::shared::{self as sys, hwloc_membind_policy_t};

use super::Target;
use crate::bitmap::NativeBitmap;
use crate::error::{call, call_with};
use crate::{NodeSet, Result, TopologyView};

const BY_NODES: c_int = sys::HWLOC_MEMBIND_BYNODESET as c_int;
// Without these, hwloc only asks Linux to prefer the nodes, hands out memory even when it could not bind it, or binds
// the thread instead.
const STRICT: c_int = BY_NODES | (sys::HWLOC_MEMBIND_STRICT | sys::HWLOC_MEMBIND_NOCPUBIND) as c_int;

/// How pages are placed on a set of NUMA nodes.
///
/// ```
/// use hwloc_safe::{MemoryPolicy, Topology};
///
/// let topology = Topology::load()?;
/// if let Err(error) = topology.bind_memory(&topology.nodeset(), MemoryPolicy::Interleave) {
///     eprintln!("going on without interleaving: {error}");
/// }
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_membind_policy_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum MemoryPolicy {
    /// As the system does by itself. It reads back as what that is, on Linux `FirstTouch`.
    Default = sys::HWLOC_MEMBIND_DEFAULT,
    /// Next to the thread that first touches the page. Linux takes only the set of all nodes for this.
    FirstTouch = sys::HWLOC_MEMBIND_FIRSTTOUCH,
    /// On the nodes and on no other, even when they are full.
    Bind = sys::HWLOC_MEMBIND_BIND,
    /// On each of the nodes in turn.
    Interleave = sys::HWLOC_MEMBIND_INTERLEAVE,
}

impl MemoryPolicy {
    /// The other policies leave Linux a choice of nodes, so a page that cannot be moved is no failure for them.
    fn strictness(self) -> MemoryBindFlags {
        if self == Self::Bind {
            MemoryBindFlags::STRICT | MemoryBindFlags::NO_CPU_BINDING
        } else {
            MemoryBindFlags::empty()
        }
    }
}

bitflags::bitflags! {
    /// How to bind memory. [`Target`] stands for hwloc's flags for a process and a thread.
    ///
    /// ```
    /// use hwloc_safe::{MemoryBindFlags, MemoryPolicy, Target, Topology};
    ///
    /// let topology = Topology::load()?;
    /// // Without `STRICT`, Linux prefers the node, and uses others when it is full.
    /// let near = topology.nodeset().single();
    /// let loosely = MemoryBindFlags::empty();
    /// if let Err(error) = topology.bind_memory_with(Target::Thread, &near, MemoryPolicy::Bind, loosely) {
    ///     eprintln!("going on without a preference: {error}");
    /// }
    /// # Ok::<(), hwloc_safe::Error>(())
    /// ```
    #[doc(alias = "hwloc_membind_flags_t")]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemoryBindFlags: u32 {
        /// Fail rather than use other nodes.
        const STRICT = sys::HWLOC_MEMBIND_STRICT;
        /// Move the pages that exist.
        const MIGRATE = sys::HWLOC_MEMBIND_MIGRATE;
        /// Fail rather than bind CPUs as a side effect.
        const NO_CPU_BINDING = sys::HWLOC_MEMBIND_NOCPUBIND;
    }
}

impl MemoryBindFlags {
    fn raw(self) -> c_int {
        BY_NODES | self.bits().cast_signed()
    }
}

impl TopologyView {
    /// Places the pages that the calling thread allocates from now on. Threads that it starts inherit this.
    #[doc(alias = "hwloc_set_membind")]
    pub fn bind_memory(&self, nodes: &NodeSet, policy: MemoryPolicy) -> Result<()> {
        self.bind_memory_with(Target::Thread, nodes, policy, policy.strictness())
    }

    /// Places the pages that `target` allocates from now on. Linux can do so only for [`Target::Thread`].
    #[doc(alias = "hwloc_set_proc_membind")]
    pub fn bind_memory_with(
        &self,
        target: Target,
        nodes: &NodeSet,
        policy: MemoryPolicy,
        flags: MemoryBindFlags,
    ) -> Result<()> {
        let (hwloc, set) = (self.binder()?, self.native_nodes(nodes)?);
        let (id, scope) = id_and_scope(target);
        let flags = flags.raw() | scope;
        // SAFETY: the topology and the bitmap are live, and come from this library.
        call("hwloc_set_membind", || unsafe {
            match id {
                None => hwloc.hwloc_set_membind(self.as_raw(), set.as_ptr(), policy as _, flags),
                Some(id) => hwloc.hwloc_set_proc_membind(self.as_raw(), id, set.as_ptr(), policy as _, flags),
            }
        })
    }

    /// The calling thread's nodes, and its policy if that is one of [`MemoryPolicy`].
    #[doc(alias = "hwloc_get_membind")]
    pub fn memory_binding(&self) -> Result<(NodeSet, Option<MemoryPolicy>)> {
        self.memory_binding_of(Target::Thread)
    }

    /// The nodes and the policy of `target`. Linux tells them only for [`Target::Thread`].
    #[doc(alias = "hwloc_get_proc_membind")]
    pub fn memory_binding_of(&self, target: Target) -> Result<(NodeSet, Option<MemoryPolicy>)> {
        let (hwloc, (id, scope)) = (self.binder()?, id_and_scope(target));
        // SAFETY: the topology and the bitmap are live and come from this library, and the policy is writable.
        self.read_binding("hwloc_get_membind", |set, policy| unsafe {
            match id {
                None => hwloc.hwloc_get_membind(self.as_raw(), set, policy, BY_NODES | scope),
                Some(id) => hwloc.hwloc_get_proc_membind(self.as_raw(), id, set, policy, BY_NODES | scope),
            }
        })
    }

    /// Places the pages that `area` touches, and moves those that exist where the system can. With
    /// [`MemoryPolicy::Bind`], a move that fails is an error.
    #[doc(alias = "hwloc_set_area_membind")]
    pub fn bind_area<T>(&self, area: &[T], nodes: &NodeSet, policy: MemoryPolicy) -> Result<()> {
        self.bind_area_with(area, nodes, policy, MemoryBindFlags::MIGRATE | policy.strictness())
    }

    /// [`bind_area`](Self::bind_area) with exactly these flags.
    pub fn bind_area_with<T>(
        &self,
        area: &[T],
        nodes: &NodeSet,
        policy: MemoryPolicy,
        flags: MemoryBindFlags,
    ) -> Result<()> {
        let (hwloc, set) = (self.binder()?, self.native_nodes(nodes)?);
        let (start, size) = (area.as_ptr().cast(), size_of_val(area));
        // SAFETY: the area is mapped, and moving its pages does not change what they hold.
        call("hwloc_set_area_membind", || unsafe {
            hwloc.hwloc_set_area_membind(self.as_raw(), start, size, set.as_ptr(), policy as _, flags.raw())
        })
    }

    /// The nodes that the pages of `area` are bound to, and their policy if they all have the same.
    #[doc(alias = "hwloc_get_area_membind")]
    pub fn area_binding<T>(&self, area: &[T]) -> Result<(NodeSet, Option<MemoryPolicy>)> {
        let hwloc = self.binder()?;
        // SAFETY: the area is mapped and is not read, the bitmap comes from this library, and the policy is writable.
        self.read_binding("hwloc_get_area_membind", |set, policy| unsafe {
            hwloc.hwloc_get_area_membind(self.as_raw(), area.as_ptr().cast(), size_of_val(area), set, policy, BY_NODES)
        })
    }

    fn read_binding(
        &self,
        name: &'static str,
        native: impl FnOnce(sys::hwloc_bitmap_t, &mut hwloc_membind_policy_t) -> c_int,
    ) -> Result<(NodeSet, Option<MemoryPolicy>)> {
        let mut raw = sys::HWLOC_MEMBIND_MIXED;
        let nodes = NativeBitmap::filled_by(self.library(), name, |set| native(set, &mut raw))?;
        let known = [MemoryPolicy::Default, MemoryPolicy::FirstTouch, MemoryPolicy::Bind, MemoryPolicy::Interleave];
        Ok((nodes, known.into_iter().find(|&policy| policy as hwloc_membind_policy_t == raw)))
    }

    /// The nodes on which the pages of `area` lie now. A page that was never touched lies on none.
    #[doc(alias = "hwloc_get_area_memlocation")]
    pub fn area_location<T>(&self, area: &[T]) -> Result<NodeSet> {
        let hwloc = self.binder()?;
        // SAFETY: the area is mapped and is not read, and the bitmap comes from this library.
        NativeBitmap::filled_by(self.library(), "hwloc_get_area_memlocation", |set| unsafe {
            hwloc.hwloc_get_area_memlocation(self.as_raw(), area.as_ptr().cast(), size_of_val(area), set, BY_NODES)
        })
    }

    /// Allocates `size` zeroed bytes on `nodes`, starting at a page. 0 is an error.
    ///
    /// No page is touched, so each is placed when some thread first writes to it.
    #[doc(alias = "hwloc_alloc_membind")]
    pub fn allocate(&self, size: usize, nodes: &NodeSet, policy: MemoryPolicy) -> Result<BoundMemory<'_>> {
        let (hwloc, set) = (self.binder()?, self.native_nodes(nodes)?);
        let start = call_with("hwloc_alloc_membind", || {
            // SAFETY: the topology and the bitmap are live, and come from this library.
            NonNull::new(unsafe { hwloc.hwloc_alloc_membind(self.as_raw(), size, set.as_ptr(), policy as _, STRICT) })
        })?
        .cast::<u8>();
        // The bytes are zeros already. On Linux, both versions of hwloc answer a strict request with a new anonymous
        // mapping, or fail.
        Ok(BoundMemory { bytes: NonNull::slice_from_raw_parts(start, size), topology: self })
    }

    fn native_nodes(&self, nodes: &NodeSet) -> Result<NativeBitmap> {
        NativeBitmap::within(self.library(), nodes, &self.nodeset())
    }
}

fn id_and_scope(target: Target) -> (Option<sys::pid_t>, c_int) {
    let (thread, process) = (sys::HWLOC_MEMBIND_THREAD as c_int, sys::HWLOC_MEMBIND_PROCESS as c_int);
    match target {
        Target::Thread => (None, thread),
        Target::Process => (None, process),
        Target::Pid(pid) => (Some(pid.cast_signed()), process),
        Target::Tid(tid) => (Some(tid.cast_signed()), thread),
    }
}

/// Bytes on chosen NUMA nodes, from [`TopologyView::allocate`]. Dropping it frees them.
///
/// ```
/// use hwloc_safe::{MemoryPolicy, Topology};
///
/// let topology = Topology::load()?;
/// match topology.allocate(1 << 20, &topology.nodeset(), MemoryPolicy::Bind) {
///     Ok(mut buffer) => buffer.fill(7),
///     Err(error) => eprintln!("this system does not bind memory: {error}"),
/// }
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_free")]
#[derive(Debug)]
pub struct BoundMemory<'t> {
    bytes: NonNull<[u8]>,
    topology: &'t TopologyView,
}

// SAFETY: it owns its bytes as a `Box<[u8]>` does, and the topology is `Sync`.
unsafe impl Send for BoundMemory<'_> {}
// SAFETY: as above.
unsafe impl Sync for BoundMemory<'_> {}

impl BoundMemory<'_> {
    pub(super) fn start(&self) -> NonNull<u8> {
        self.bytes.cast()
    }
}

impl Deref for BoundMemory<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: this value owns the bytes, which are initialised.
        unsafe { self.bytes.as_ref() }
    }
}

impl DerefMut for BoundMemory<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and `self` is borrowed exclusively.
        unsafe { self.bytes.as_mut() }
    }
}

impl Drop for BoundMemory<'_> {
    fn drop(&mut self) {
        let hwloc = self.topology.library().shared();
        // SAFETY: this topology allocated exactly these bytes, and no borrow of them is left.
        unsafe { hwloc.hwloc_free(self.topology.as_raw(), self.bytes.as_ptr().cast(), self.bytes.len()) };
    }
}
