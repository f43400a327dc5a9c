//! Changing a topology. Each method needs the owner, which shows that no object is borrowed.

use std::ffi::{c_uint, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use hwloc_sys::{Versioned, later, v1, v2};

use super::Topology;
use crate::bitmap::NativeBitmap;
use crate::error::{c_string, call, call_with};
use crate::library::later;
use crate::{CpuSet, Error, NodeSet, ObjectType, Result};

// `restrict` passes one set of flags to both versions.
const _: () = assert!(v1::HWLOC_RESTRICT_FLAG_ADAPT_IO == v2::HWLOC_RESTRICT_FLAG_ADAPT_IO);

impl Topology {
    /// Cuts the topology down to `cpus`. Devices of a part that goes move to the nearest part that stays.
    ///
    /// It takes the topology by value, because hwloc leaves one unusable when this fails halfway.
    #[doc(alias = "hwloc_topology_restrict")]
    pub fn restrict(self, cpus: &CpuSet) -> Result<Self> {
        let set = NativeBitmap::within(self.library(), cpus, &self.cpuset())?;
        self.cut(&set, 0)
    }

    /// Cuts the topology down to `nodes` and the CPUs next to them. It needs hwloc 2.1.
    #[doc(alias = "HWLOC_RESTRICT_FLAG_BYNODESET")]
    pub fn restrict_to_nodes(self, nodes: &NodeSet) -> Result<Self> {
        if self.library().api_version() < (2, 1) {
            return Err(Error::Unsupported { call: "HWLOC_RESTRICT_FLAG_BYNODESET", since: "2.1" });
        }
        let set = NativeBitmap::within(self.library(), nodes, &self.nodeset())?;
        self.cut(&set, v2::HWLOC_RESTRICT_FLAG_BYNODESET | v2::HWLOC_RESTRICT_FLAG_REMOVE_MEMLESS)
    }

    fn cut(mut self, set: &NativeBitmap, flags: c_uint) -> Result<Self> {
        self.forget_objects();
        let before = self.attributes_with_nodes();
        // SAFETY: owning the topology shows that no object of it is borrowed.
        call("hwloc_topology_restrict", || unsafe {
            let flags = (flags | v2::HWLOC_RESTRICT_FLAG_ADAPT_IO).into();
            self.library().shared().hwloc_topology_restrict(self.as_raw(), set.as_ptr(), flags)
        })?;
        self.0.copy_by_xml |= self.attributes_with_nodes() < before;
        Ok(self)
    }

    /// How many memory attributes have a value for some node.
    fn attributes_with_nodes(&mut self) -> usize {
        let Ok(targets) = later!(self.library(), hwloc_memattr_get_targets, "2.3") else { return 0 };
        let count_of = |id| {
            let (mut count, none) = (0, ptr::null_mut());
            // SAFETY: the topology is borrowed exclusively. With room for no node, hwloc only counts.
            let status = unsafe { targets(self.as_raw(), id, none, 0, &mut count, none.cast(), none.cast()) };
            (status == 0).then_some(count)
        };
        (0..).map_while(count_of).filter(|&count| count > 0).count()
    }

    /// Sets what [`allowed`](super::TopologyView::allowed) says. It needs hwloc 2.1, and a topology that
    /// [includes what is not allowed](super::TopologyBuilder::disallowed).
    #[doc(alias = "hwloc_topology_allow")]
    pub fn allow(&mut self, cpus: &CpuSet, nodes: &NodeSet) -> Result<()> {
        let allow = later!(self.library(), hwloc_topology_allow, "2.1")?;
        if !self.includes_disallowed() {
            return Err(Error::Argument("cannot choose what is allowed: load with TopologyBuilder::disallowed".into()));
        }
        let cpus = NativeBitmap::within(self.library(), cpus, &self.cpuset())?;
        let nodes = NativeBitmap::within(self.library(), nodes, &self.nodeset())?;
        // SAFETY: the topology is borrowed exclusively, and the bitmaps are of its library.
        call("hwloc_topology_allow", || unsafe {
            allow(self.as_raw(), cpus.as_ptr(), nodes.as_ptr(), later::HWLOC_ALLOW_FLAG_CUSTOM.into())
        })
    }

    /// Adds a name and a value to the [`object`](super::TopologyView::object) of this type and position.
    #[doc(alias = "hwloc_obj_add_info")]
    pub fn add_info(&mut self, object: (ObjectType, usize), name: &str, value: &str) -> Result<()> {
        let (object, name, value) = (self.writable(object)?.as_ptr(), c_string(name)?, c_string(value)?);
        // SAFETY: the object has its library's layout and is not borrowed, and hwloc copies the strings.
        call("hwloc_obj_add_info", || unsafe {
            match &self.library().as_raw().versioned {
                Versioned::V1(hwloc) => {
                    hwloc.hwloc_obj_add_info(object.cast(), name.as_ptr(), value.as_ptr());
                    0
                }
                Versioned::V2(hwloc) => hwloc.hwloc_obj_add_info(object.cast(), name.as_ptr(), value.as_ptr()),
            }
        })
    }

    /// Hangs a Misc object on the [`object`](super::TopologyView::object) of this type and position. It needs
    /// hwloc 2.0, and a [`filter`](super::TopologyBuilder::filter) that keeps Misc objects.
    #[doc(alias = "hwloc_topology_insert_misc_object")]
    pub fn insert_misc(&mut self, parent: (ObjectType, usize), name: &str) -> Result<()> {
        let insert = later!(self.library(), hwloc_topology_insert_misc_object, "2.0")?;
        let (parent, name) = (self.writable(parent)?, c_string(name)?);
        // SAFETY: the topology is borrowed exclusively, the parent is of it, and hwloc copies the name.
        call_with("hwloc_topology_insert_misc_object", || unsafe {
            NonNull::new(insert(self.as_raw(), parent.as_ptr().cast(), name.as_ptr())).map(drop)
        })
    }

    /// Drops the index, which holds references to objects, before hwloc changes any.
    pub(crate) fn forget_objects(&mut self) {
        self.0.index = Arc::default();
    }

    /// hwloc's own pointer to an object that is about to change.
    fn writable(&mut self, (wanted, position): (ObjectType, usize)) -> Result<NonNull<c_void>> {
        let missing = || Error::Argument(format!("the topology has no {wanted} at position {position}"));
        let object = self.object(wanted, position).ok_or_else(missing)?;
        let (depth, index) = (object.raw_depth(), object.logical_index());
        self.forget_objects();
        // SAFETY: the topology is loaded, and hwloc checks the depth and the index.
        let raw = unsafe {
            match &self.library().as_raw().versioned {
                Versioned::V1(hwloc) => {
                    hwloc.hwloc_get_obj_by_depth(self.as_raw(), depth.cast_unsigned(), index).cast()
                }
                Versioned::V2(hwloc) => hwloc.hwloc_get_obj_by_depth(self.as_raw(), depth, index).cast(),
            }
        };
        NonNull::new(raw).ok_or_else(missing)
    }
}
