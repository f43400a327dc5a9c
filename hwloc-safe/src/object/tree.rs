//! Walking the tree. hwloc 1.11 has one list of children, and 2.x has four; both look like four here.

use std::iter::{from_fn, once, successors};

use hwloc_sys::{v1, v2};

use super::{Layout, Object, ObjectType};
use crate::CpuSet;

#[derive(Clone, Copy, PartialEq)]
enum List {
    Normal,
    Memory,
    Io,
    Misc,
}

impl<'t> Object<'t> {
    /// The object that holds this one. The root has none.
    pub fn parent(self) -> Option<Self> {
        self.follow(|raw| raw.parent, |raw| raw.parent)
    }

    /// The parent, its parent, and so on up to the root.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(self.parent(), |object| object.parent())
    }

    /// The nearest ancestor of a type.
    #[doc(alias = "hwloc_get_ancestor_obj_by_type")]
    pub fn ancestor(self, wanted: ObjectType) -> Option<Self> {
        self.ancestors().find(|ancestor| ancestor.object_type() == wanted)
    }

    /// The deepest object that is or holds both, or `None` if they are of different topologies.
    #[doc(alias = "hwloc_get_common_ancestor_obj")]
    pub fn common_ancestor(self, other: Self) -> Option<Self> {
        once(self).chain(self.ancestors()).find(|&ancestor| other.is_in(ancestor))
    }

    /// Whether this object is `root` or lies below it.
    #[doc(alias = "hwloc_obj_is_in_subtree")]
    pub fn is_in(self, root: Object<'_>) -> bool {
        self == root || self.ancestors().any(|ancestor| ancestor == root)
    }

    /// The nearest data cache that this object shares with other CPUs.
    #[doc(alias = "hwloc_get_shared_cache_covering_obj")]
    pub fn shared_cache(self) -> Option<Self> {
        let own = self.cpuset()?;
        self.ancestors().find(|it| it.object_type().is_data_cache() && it.cpuset().is_some_and(|cpus| cpus != own))
    }

    /// The next object of this type and depth, whatever its parent.
    pub fn next_cousin(self) -> Option<Self> {
        self.follow(|raw| raw.next_cousin, |raw| raw.next_cousin)
    }

    /// The previous object of this type and depth.
    pub fn previous_cousin(self) -> Option<Self> {
        self.follow(|raw| raw.prev_cousin, |raw| raw.prev_cousin)
    }

    /// The children that hold CPUs. In hwloc 1.11, NUMA nodes are among them.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.list(List::Normal)
    }

    /// The NUMA nodes and memory-side caches attached here. There are none in hwloc 1.11.
    #[doc(alias = "memory_first_child")]
    pub fn memory_children(self) -> impl Iterator<Item = Self> {
        self.list(List::Memory)
    }

    /// The bridges and devices attached here, in either version of hwloc.
    #[doc(alias = "io_first_child")]
    pub fn io_children(self) -> impl Iterator<Item = Self> {
        self.list(List::Io)
    }

    /// The children of every kind: memory, then CPUs, then I/O, then Misc.
    #[doc(alias = "hwloc_get_next_child")]
    pub fn all_children(self) -> impl Iterator<Item = Self> {
        [List::Memory, List::Normal, List::Io, List::Misc].into_iter().flat_map(move |list| self.list(list))
    }

    /// This object and everything below it, each object before its children.
    pub fn subtree(self) -> impl Iterator<Item = Self> {
        let mut pending = vec![self];
        from_fn(move || {
            let object = pending.pop()?;
            let first_child = pending.len();
            pending.extend(object.all_children());
            pending[first_child..].reverse();
            Some(object)
        })
    }

    /// The CPUs next to this object: its own, or those of the place where a device is attached.
    #[doc(alias = "hwloc_get_non_io_ancestor_obj")]
    pub fn locality(self) -> CpuSet {
        self.cpuset().or_else(|| self.ancestors().find_map(Self::cpuset)).unwrap_or_default()
    }

    fn list(self, list: List) -> impl Iterator<Item = Self> {
        let first = self.follow(
            |raw| raw.first_child,
            |raw| match list {
                List::Normal => raw.first_child,
                List::Memory => raw.memory_first_child,
                List::Io => raw.io_first_child,
                List::Misc => raw.misc_first_child,
            },
        );
        successors(first, |child| child.follow(|raw| raw.next_sibling, |raw| raw.next_sibling)).filter(move |child| {
            match (child.layout, child.object_type()) {
                (Layout::V2(_), _) => true,
                (_, ObjectType::Misc) => list == List::Misc,
                (_, found) if found.is_io() => list == List::Io,
                _ => list == List::Normal,
            }
        })
    }

    /// Each closure must return one of its argument's links.
    fn follow(
        self,
        v1: impl FnOnce(&v1::hwloc_obj) -> v1::hwloc_obj_t,
        v2: impl FnOnce(&v2::hwloc_obj) -> v2::hwloc_obj_t,
    ) -> Option<Self> {
        // SAFETY: a link is null, or leads to an object of the same topology.
        let layout = unsafe {
            match self.layout {
                Layout::V1(raw) => Layout::V1(v1(raw).as_ref()?),
                Layout::V2(raw) => Layout::V2(v2(raw).as_ref()?),
            }
        };
        Some(Self { layout, ..self })
    }
}
