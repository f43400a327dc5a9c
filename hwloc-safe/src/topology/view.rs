//! The reading methods that owned and borrowed topologies share.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::{Arc, OnceLock};

use hwloc_sys::Versioned;
use hwloc_sys::shared::hwloc_topology;

use super::index::Index;
use super::{Filter, Topology, TopologyRef};
use crate::bitmap::copy_bitmap;
use crate::error::{call, call_with, printed_by};
use crate::library::{exclusive, later};
use crate::{CpuSet, Library, NodeSet, Object, Result};

/// What a [`Topology`] and a [`TopologyRef`] both dereference to. Take a `&TopologyView` to accept either.
///
/// ```
/// use hwloc_safe::{ObjectType, Topology, TopologyView};
///
/// fn cores(topology: &TopologyView) -> usize {
///     topology.objects_of_type(ObjectType::Core).len()
/// }
///
/// let topology = Topology::from_synthetic("core:3 pu:2")?;
/// assert_eq!((cores(&topology), cores(&topology.lend())), (3, 3));
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
// Users only ever get `&TopologyView`, and while they have one, `raw` is a loaded topology that nothing changes.
#[derive(Debug)]
pub struct TopologyView {
    pub(super) raw: NonNull<hwloc_topology>,
    pub(super) library: Library,
    /// Built on the first look-up, shared with whatever is lent, and replaced when the owner changes the topology.
    pub(super) index: Arc<OnceLock<Index>>,
    /// Whether a memory attribute has lost its last node. `hwloc_topology_dup` then shares the attribute's empty array
    /// with the copy, and both free it.
    pub(super) copy_by_xml: bool,
}

// SAFETY: hwloc ties no topology to a thread.
unsafe impl Send for TopologyView {}
// SAFETY: hwloc's manual ("Thread Safety") lets threads read and bind with one loaded topology at the same time.
unsafe impl Sync for TopologyView {}

impl TopologyView {
    pub(super) fn new(raw: NonNull<hwloc_topology>, library: Library) -> Self {
        Self { raw, library, index: Arc::default(), copy_by_xml: false }
    }

    /// A second view, which must not outlive this one's borrow.
    pub(super) fn share(&self) -> Self {
        Self { index: self.index.clone(), ..*self }
    }

    /// The object that holds all others.
    #[doc(alias = "hwloc_get_root_obj")]
    pub fn root(&self) -> Object<'_> {
        // SAFETY: the view keeps its topology as it is for as long as it is borrowed.
        unsafe { Object::root_of(self.library, self.as_raw()) }
    }

    /// Every object, each before its children.
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        self.root().subtree()
    }

    /// All CPUs. A discovered topology leaves out those that the process's cgroup denies it.
    #[doc(alias = "hwloc_topology_get_topology_cpuset")]
    pub fn cpuset(&self) -> CpuSet {
        self.root().cpuset().unwrap_or_default()
    }

    /// All NUMA nodes. hwloc 1.11 has no node on a machine with uniform memory, and this set is then full.
    #[doc(alias = "hwloc_topology_get_topology_nodeset")]
    pub fn nodeset(&self) -> NodeSet {
        self.root().nodeset().unwrap_or_else(NodeSet::full)
    }

    /// All CPUs, with those that are offline or that the process's cgroup denies it.
    #[doc(alias = "hwloc_topology_get_complete_cpuset")]
    pub fn complete_cpuset(&self) -> CpuSet {
        self.root().complete_cpuset().unwrap_or_default()
    }

    /// All NUMA nodes, with those that the process's cgroup denies it.
    #[doc(alias = "hwloc_topology_get_complete_nodeset")]
    pub fn complete_nodeset(&self) -> NodeSet {
        self.root().complete_nodeset().unwrap_or_else(NodeSet::full)
    }

    /// The CPUs and NUMA nodes that the process may use. Those are all, unless the topology
    /// [includes others](Self::includes_disallowed).
    #[doc(alias = "hwloc_topology_get_allowed_cpuset", alias = "hwloc_topology_get_allowed_nodeset")]
    pub fn allowed(&self) -> Result<(CpuSet, NodeSet)> {
        if let Some(sets) = self.root().allowed_v1() {
            return Ok(sets);
        }
        let cpus = later!(self.library, hwloc_topology_get_allowed_cpuset, "2.0")?;
        let nodes = later!(self.library, hwloc_topology_get_allowed_nodeset, "2.0")?;
        // SAFETY: the topology is loaded, and the sets are its own.
        call_with("hwloc_topology_get_allowed_cpuset", || unsafe {
            let [cpus, nodes] = [cpus, nodes].map(|get| NonNull::new(get(self.as_raw()).cast_mut()));
            Some((copy_bitmap(self.library, cpus?), copy_bitmap(self.library, nodes?)))
        })
    }

    /// Whether it was loaded with [`TopologyBuilder::disallowed`](super::TopologyBuilder::disallowed).
    #[doc(alias = "hwloc_topology_get_flags")]
    pub fn includes_disallowed(&self) -> bool {
        // SAFETY: the topology is loaded.
        let flags = unsafe { self.library.shared().hwloc_topology_get_flags(self.as_raw()) };
        flags & u64::from(hwloc_sys::v2::HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0
    }

    /// Whether the topology stands for the machine that is running, so that binding works.
    #[doc(alias = "hwloc_topology_is_thissystem")]
    pub fn is_this_system(&self) -> bool {
        // SAFETY: the topology is loaded.
        unsafe { self.library.shared().hwloc_topology_is_thissystem(self.as_raw()) != 0 }
    }

    /// Writes the topology as XML. hwloc 2.x reads what 1.11 writes, but not the other way round.
    #[doc(alias = "hwloc_topology_export_xmlbuffer")]
    pub fn to_xml(&self) -> Result<String> {
        let _exclusive = exclusive();
        let (mut buffer, mut length) = (ptr::null_mut(), 0);
        // SAFETY: the topology is loaded, and both outputs are writable.
        call("hwloc_topology_export_xmlbuffer", || unsafe {
            match &self.library.as_raw().versioned {
                Versioned::V1(v1) => v1.hwloc_topology_export_xmlbuffer(self.as_raw(), &mut buffer, &mut length),
                Versioned::V2(v2) => v2.hwloc_topology_export_xmlbuffer(self.as_raw(), &mut buffer, &mut length, 0),
            }
        })?;
        // SAFETY: hwloc has just given us the buffer, and this is its only release.
        scopeguard::defer!(unsafe { self.library.shared().hwloc_free_xmlbuffer(self.as_raw(), buffer) });
        // SAFETY: the buffer ends in a NUL.
        Ok(unsafe { CStr::from_ptr(buffer) }.to_string_lossy().into_owned())
    }

    /// Writes a description for [`Topology::from_synthetic`]. The root must be [symmetric](Object::is_symmetric).
    #[doc(alias = "hwloc_topology_export_synthetic")]
    pub fn to_synthetic(&self) -> Result<String> {
        let export = self.library.shared().hwloc_topology_export_synthetic;
        // SAFETY: the topology is loaded, and the buffer has the size that is passed.
        let print = |start, size| unsafe { export(self.as_raw(), start, size, 0) };
        call_with("hwloc_topology_export_synthetic", || printed_by(print))
    }

    /// Makes a copy that has its own life.
    #[doc(alias = "hwloc_topology_dup", alias = "try_clone")]
    pub fn duplicate(&self) -> Result<Topology> {
        if self.copy_by_xml {
            let builder = Topology::builder().library(self.library).this_system(self.is_this_system());
            return builder
                .disallowed(self.includes_disallowed())
                .filter_all(Filter::KeepAll)
                .load_xml(&self.to_xml()?);
        }
        let _exclusive = exclusive();
        let mut copy = ptr::null_mut();
        let raw = call_with("hwloc_topology_dup", || {
            // SAFETY: the topology is loaded, and the lock keeps `to_xml` from changing its distances.
            let status = unsafe { self.library.shared().hwloc_topology_dup(&mut copy, self.as_raw()) };
            NonNull::new(copy).filter(|_| status == 0)
        })?;
        Ok(Topology(Self::new(raw, self.library)))
    }

    /// Lends the topology as a value.
    pub fn lend(&self) -> TopologyRef<'_> {
        TopologyRef { view: self.share(), owner: PhantomData }
    }

    /// The hwloc that made this topology.
    pub fn library(&self) -> Library {
        self.library
    }

    /// The `hwloc_topology_t`, for functions of [`library`](Self::library) that neither change nor destroy it.
    ///
    /// ```
    /// use hwloc_safe::sys::shared::hwloc_topology_t;
    ///
    /// let topology = hwloc_safe::Topology::from_synthetic("package:2 core:2 pu:2")?;
    /// // SAFETY: this is the function's signature, and it only reads the topology.
    /// let depth = unsafe {
    ///     type GetDepth = unsafe extern "C" fn(hwloc_topology_t) -> i32;
    ///     topology.library().as_raw().symbol::<GetDepth>("hwloc_topology_get_depth")?(topology.as_raw())
    /// };
    /// assert_eq!(depth, 4);
    /// # Ok::<(), hwloc_safe::Error>(())
    /// ```
    pub fn as_raw(&self) -> *mut hwloc_topology {
        self.raw.as_ptr()
    }
}
