//! The reading methods that owned and borrowed topologies share.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use hwloc_sys::Versioned;
use hwloc_sys::shared::hwloc_topology;

use super::{Topology, TopologyRef};
use crate::error::{call, call_with};
use crate::library::exclusive;
use crate::{CpuSet, Library, NodeSet, Object, ObjectType, Result};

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
}

// SAFETY: hwloc ties no topology to a thread.
unsafe impl Send for TopologyView {}
// SAFETY: hwloc's manual ("Thread Safety") lets threads read and bind with one loaded topology at the same time.
unsafe impl Sync for TopologyView {}

impl TopologyView {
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

    /// The objects of one type, by logical index. Groups can lie at several depths; the upper ones come first.
    #[doc(alias = "hwloc_get_obj_by_type", alias = "hwloc_get_nbobjs_by_type")]
    pub fn objects_of_type(&self, wanted: ObjectType) -> impl ExactSizeIterator<Item = Object<'_>> {
        let mut objects: Vec<_> = self.objects().filter(|object| object.object_type() == wanted).collect();
        objects.sort_by_key(|object| (object.depth(), object.logical_index()));
        objects.into_iter()
    }

    /// The deepest object that holds all of `cpus`, or `None` if the set is empty or goes beyond the topology.
    #[doc(alias = "hwloc_get_obj_covering_cpuset")]
    pub fn covering(&self, cpus: &CpuSet) -> Option<Object<'_>> {
        let covers = |object: &Object<'_>| !cpus.is_empty() && object.cpuset().is_some_and(|set| cpus.is_subset(&set));
        std::iter::successors(Some(self.root()).filter(covers), |object| object.children().find(covers)).last()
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

    /// Makes a copy that has its own life.
    #[doc(alias = "hwloc_topology_dup", alias = "try_clone")]
    pub fn duplicate(&self) -> Result<Topology> {
        let _exclusive = exclusive();
        let mut copy = ptr::null_mut();
        let raw = call_with("hwloc_topology_dup", || {
            // SAFETY: the topology is loaded, and the lock keeps `to_xml` from changing its distances.
            let status = unsafe { self.library.shared().hwloc_topology_dup(&mut copy, self.as_raw()) };
            NonNull::new(copy).filter(|_| status == 0)
        })?;
        Ok(Topology(Self { raw, library: self.library }))
    }

    /// Lends the topology as a value.
    pub fn lend(&self) -> TopologyRef<'_> {
        TopologyRef { view: Self { ..*self }, owner: PhantomData }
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
