//! Which objects a load keeps.

use hwloc_sys::shared::hwloc_topology_t;
use hwloc_sys::v2;

use crate::error::call;
use crate::library::later;
use crate::{Error, Library, ObjectType, Result};

/// Which objects of a type to keep. Machines, PUs and NUMA nodes are always kept.
///
/// ```
/// use hwloc_safe::{Filter, ObjectType, Topology};
///
/// match Topology::builder().filter(ObjectType::Cache(2), Filter::KeepNone).load() {
///     Ok(topology) => assert!(topology.object(ObjectType::Cache(2), 0).is_none()),
///     Err(error) => eprintln!("{error}"),
/// }
/// ```
#[doc(alias = "hwloc_type_filter_e")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Filter {
    /// Every one.
    KeepAll = v2::HWLOC_TYPE_FILTER_KEEP_ALL,
    /// None.
    KeepNone = v2::HWLOC_TYPE_FILTER_KEEP_NONE,
    /// Those of a level that divides the machine further.
    KeepStructure = v2::HWLOC_TYPE_FILTER_KEEP_STRUCTURE,
    /// Of I/O objects, the network, storage and accelerator devices and their bridges.
    KeepImportant = v2::HWLOC_TYPE_FILTER_KEEP_IMPORTANT,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Filters {
    pub(super) all: Option<Filter>,
    by_type: [Option<Filter>; ObjectType::V2.len()],
    /// A type that was given a filter and that hwloc has no number for.
    unknown: Option<ObjectType>,
}

impl Filters {
    pub(super) fn set(&mut self, object_type: ObjectType, filter: Filter) {
        match ObjectType::V2.iter().position(|&known| known == object_type) {
            Some(number) => self.by_type[number] = Some(filter),
            None => self.unknown = Some(object_type),
        }
    }

    /// # Safety
    /// `raw` must be a topology of `library` that is not yet loaded.
    pub(super) unsafe fn apply(self, library: Library, raw: hwloc_topology_t) -> Result<()> {
        if let Some(unknown) = self.unknown {
            return Err(Error::Argument(format!("cannot filter {unknown}, since hwloc has no such type")));
        }
        if let Some(filter) = self.all {
            let set = later!(library, hwloc_topology_set_all_types_filter, "2.0")?;
            // SAFETY: the caller vouches for the topology.
            call("hwloc_topology_set_all_types_filter", || unsafe { set(raw, filter as _) })?;
        }
        for (number, filter) in (0..).zip(self.by_type).filter_map(|(number, filter)| Some((number, filter?))) {
            let set = later!(library, hwloc_topology_set_type_filter, "2.0")?;
            // SAFETY: as above, and hwloc checks the type.
            call("hwloc_topology_set_type_filter", || unsafe { set(raw, number, filter as _) })?;
        }
        Ok(())
    }
}
