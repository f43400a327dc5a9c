//! Finding objects by type, depth, number and CPUs.

use std::iter::successors;

use super::TopologyView;
use super::index::Index;
use crate::{CpuSet, Error, NodeSet, Object, ObjectType, Result};

impl TopologyView {
    fn index(&self) -> &Index {
        // SAFETY: the objects leave the index only with the lifetime of a borrow of this view, during which the
        // topology stays as it is. The owner takes a new index whenever it changes the topology.
        self.index.get_or_init(|| Index::new(unsafe { Object::root_of(self.library, self.as_raw()) }))
    }

    /// Refuses an object of another topology, which hwloc would follow or keep.
    pub(crate) fn check_own(&self, object: Object<'_>) -> Result<()> {
        let foreign = || Error::Argument(format!("{object} is of another topology: look it up in this one"));
        object.is_in(self.root()).then_some(()).ok_or_else(foreign)
    }

    /// The objects of one type, by logical index. Groups can lie at several depths; the upper ones come first.
    ///
    /// The first look-up in a topology walks it. After that, `len` and `nth` take constant time.
    #[doc(alias = "hwloc_get_nbobjs_by_type", alias = "hwloc_get_next_obj_by_type")]
    pub fn objects_of_type(&self, wanted: ObjectType) -> impl ExactSizeIterator<Item = Object<'_>> {
        self.index().of_type(wanted).iter().copied()
    }

    /// The object at `position` among [those of its type](Self::objects_of_type), which is its logical index.
    #[doc(alias = "hwloc_get_obj_by_type")]
    pub fn object(&self, wanted: ObjectType, position: usize) -> Option<Object<'_>> {
        self.index().of_type(wanted).get(position).copied()
    }

    /// The PU that the operating system numbers `os_index`, as a [`CpuSet`] does.
    ///
    /// ```
    /// let topology = hwloc_safe::Topology::from_synthetic("core:2 pu:2(indexes=0,2,1,3)")?;
    /// assert_eq!(topology.pu(1).unwrap().to_string(), "PU L#2");
    /// # Ok::<(), hwloc_safe::Error>(())
    /// ```
    #[doc(alias = "hwloc_get_pu_obj_by_os_index")]
    pub fn pu(&self, os_index: u32) -> Option<Object<'_>> {
        self.index().pu(os_index)
    }

    /// The NUMA node that the operating system numbers `os_index`, as a [`NodeSet`] does.
    #[doc(alias = "hwloc_get_numanode_obj_by_os_index")]
    pub fn numa_node(&self, os_index: u32) -> Option<Object<'_>> {
        self.index().node(os_index)
    }

    /// The number of levels. The PUs are in the last.
    #[doc(alias = "hwloc_topology_get_depth")]
    pub fn depth(&self) -> u32 {
        self.index().levels().len() as u32
    }

    /// The objects of one level, by logical index.
    #[doc(alias = "hwloc_get_obj_by_depth", alias = "hwloc_get_nbobjs_by_depth", alias = "hwloc_get_next_obj_by_depth")]
    pub fn objects_at_depth(&self, depth: u32) -> impl ExactSizeIterator<Item = Object<'_>> {
        self.index().levels().get(depth as usize).map_or(&[][..], |level| level).iter().copied()
    }

    /// The type of the objects of one level.
    #[doc(alias = "hwloc_get_depth_type")]
    pub fn type_at_depth(&self, depth: u32) -> Option<ObjectType> {
        self.objects_at_depth(depth).next().map(Object::object_type)
    }

    /// The level of a type, or `None` if it has no object, no [depth](Object::depth) or several.
    #[doc(alias = "hwloc_get_type_depth", alias = "hwloc_get_cache_type_depth")]
    pub fn depth_of(&self, wanted: ObjectType) -> Option<u32> {
        let objects = self.index().of_type(wanted);
        objects.first()?.depth().filter(|&depth| objects.last().and_then(|last| last.depth()) == Some(depth))
    }

    /// The deepest object that holds all of `cpus`, or `None` if the set is empty or goes beyond the topology.
    #[doc(alias = "hwloc_get_obj_covering_cpuset")]
    pub fn covering(&self, cpus: &CpuSet) -> Option<Object<'_>> {
        let covers = |object: &Object<'_>| !cpus.is_empty() && object.cpuset().is_some_and(|set| cpus.is_subset(&set));
        successors(Some(self.root()).filter(covers), |object| object.children().find(covers)).last()
    }

    /// The smallest data cache that all of `cpus` share.
    #[doc(alias = "hwloc_get_cache_covering_cpuset")]
    pub fn cache_covering(&self, cpus: &CpuSet) -> Option<Object<'_>> {
        successors(self.covering(cpus), |object| object.parent()).find(|object| object.object_type().is_data_cache())
    }

    /// The objects of a type that have CPUs, and none outside `cpus`.
    #[doc(alias = "hwloc_get_next_obj_inside_cpuset_by_type", alias = "hwloc_get_obj_inside_cpuset_by_type")]
    #[doc(alias = "hwloc_get_nbobjs_inside_cpuset_by_type")]
    pub fn objects_inside(&self, cpus: &CpuSet, wanted: ObjectType) -> Vec<Object<'_>> {
        let is_inside = |own: CpuSet| !own.is_empty() && own.is_subset(cpus);
        self.objects_of_type(wanted).filter(|object| object.cpuset().is_some_and(is_inside)).collect()
    }

    /// The objects of a type that hold, or lie next to, any of `cpus`: the NUMA nodes or the devices near a thread.
    #[doc(alias = "hwloc_get_next_obj_covering_cpuset_by_type", alias = "hwloc_get_local_numanode_objs")]
    pub fn objects_touching(&self, cpus: &CpuSet, wanted: ObjectType) -> Vec<Object<'_>> {
        self.objects_of_type(wanted).filter(|object| object.locality().intersects(cpus)).collect()
    }

    /// The fewest objects that together have exactly those of `cpus` that the topology has.
    #[doc(alias = "hwloc_get_largest_objs_inside_cpuset", alias = "hwloc_get_first_largest_obj_inside_cpuset")]
    pub fn largest_inside(&self, cpus: &CpuSet) -> Vec<Object<'_>> {
        fn gather<'t>(object: Object<'t>, cpus: &CpuSet, found: &mut Vec<Object<'t>>) {
            match object.cpuset().filter(|own| own.intersects(cpus)) {
                Some(own) if own.is_subset(cpus) => found.push(object),
                Some(_) => object.children().for_each(|child| gather(child, cpus, found)),
                None => {}
            }
        }
        let mut found = Vec::new();
        gather(self.root(), cpus, &mut found);
        found
    }

    /// The other objects of `object`'s type and depth, those first that share the smallest part of the machine with it.
    #[doc(alias = "hwloc_get_closest_objs")]
    pub fn closest<'t>(&'t self, object: Object<'t>) -> Result<Vec<Object<'t>>> {
        self.check_own(object)?;
        let peers = self.objects_of_type(object.object_type());
        let mut others: Vec<_> = peers.filter(|&other| other != object && other.depth() == object.depth()).collect();
        others.sort_by_cached_key(|other| object.ancestors().position(|ancestor| other.is_in(ancestor)));
        Ok(others)
    }

    /// An object of another type with the same CPUs and NUMA nodes, such as the package of a node. For an
    /// operating-system device and [`ObjectType::PciDevice`], it is the device that holds it.
    #[doc(alias = "hwloc_get_obj_with_same_locality")]
    pub fn same_locality<'t>(&'t self, object: Object<'t>, wanted: ObjectType) -> Option<Object<'t>> {
        let Some(cpus) = object.cpuset() else {
            return object.ancestor(wanted).filter(|_| wanted == ObjectType::PciDevice);
        };
        let sets = (Some(cpus), object.nodeset());
        self.objects_of_type(wanted).find(|other| (other.cpuset(), other.nodeset()) == sets)
    }

    /// The NUMA nodes next to any of `cpus`.
    #[doc(alias = "hwloc_cpuset_to_nodeset")]
    pub fn nodes_near(&self, cpus: &CpuSet) -> NodeSet {
        if self.object(ObjectType::NumaNode, 0).is_none() && cpus.intersects(&self.cpuset()) {
            return self.nodeset();
        }
        self.objects_touching(cpus, ObjectType::NumaNode).into_iter().filter_map(Object::os_index).collect()
    }

    /// The CPUs next to any of `nodes`.
    #[doc(alias = "hwloc_cpuset_from_nodeset")]
    pub fn cpus_near(&self, nodes: &NodeSet) -> CpuSet {
        if self.object(ObjectType::NumaNode, 0).is_none() && !nodes.is_empty() {
            return self.cpuset();
        }
        let all = self.objects_of_type(ObjectType::NumaNode);
        let chosen = all.filter(|node| node.os_index().is_some_and(|number| nodes.contains(number)));
        chosen.fold(CpuSet::new(), |cpus, node| &cpus | &node.locality())
    }

    /// Keeps, of those of `cpus` in each core, only the one at position `which`. CPUs in no core stay.
    #[doc(alias = "hwloc_bitmap_singlify_per_core")]
    pub fn one_per_core(&self, cpus: &CpuSet, which: usize) -> CpuSet {
        let mut kept = cpus.clone();
        for core in self.objects_of_type(ObjectType::Core).filter_map(Object::cpuset) {
            kept -= &core;
            kept.extend((&core & cpus).iter().nth(which));
        }
        kept
    }
}
