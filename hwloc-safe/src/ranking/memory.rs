//! The capacity, bandwidth and latency of NUMA nodes.

use std::ffi::c_int;
use std::ptr::{self, NonNull};

use hwloc_sys::later::{self, hwloc_location, hwloc_location_hwloc_location_u as Place, hwloc_memattr_id_t};

use crate::bitmap::{NativeBitmap, copy_bitmap};
use crate::error::{c_string, call};
use crate::library::{exclusive, later};
use crate::object::text;
use crate::{CpuSet, Error, Object, Result, Topology, TopologyView};

/// Where memory is accessed from.
#[doc(alias = "hwloc_location")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Initiator<'t> {
    /// CPUs. A value that is known for a set holds for any part of it.
    Cpus(CpuSet),
    /// An object that is no CPU, such as a GPU.
    Object(Object<'t>),
}

/// Which values of a [`MemoryAttribute`] are the better ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Best {
    /// As for bandwidth.
    Highest,
    /// As for latency.
    Lowest,
}

/// One measure of NUMA nodes. It needs hwloc 2.3, and only firmware with an HMAT table gives bandwidth and latency.
///
/// ```
/// use hwloc_safe::{Initiator, MemoryAttribute, Topology};
///
/// let topology = Topology::load()?;
/// let here = Initiator::Cpus(topology.last_cpu()?);
/// match topology.memory_attribute(MemoryAttribute::BANDWIDTH).and_then(|it| it.best_node(Some(&here))) {
///     Ok(Some((node, bandwidth))) => println!("{node} gives {bandwidth} MiB/s"),
///     Ok(None) => println!("the firmware does not say"),
///     Err(error) => println!("{error}"),
/// }
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_memattr_id_t")]
#[derive(Clone, Debug)]
pub struct MemoryAttribute<'t> {
    topology: &'t TopologyView,
    id: hwloc_memattr_id_t,
    name: String,
    flags: u64,
}

impl<'t> MemoryAttribute<'t> {
    /// The name of a node's size in bytes.
    pub const CAPACITY: &'static str = "Capacity";
    /// The name of the number of CPUs next to a node.
    pub const LOCALITY: &'static str = "Locality";
    /// The name of the bandwidth in MiB/s. hwloc 2.8 also has `ReadBandwidth` and `WriteBandwidth`.
    pub const BANDWIDTH: &'static str = "Bandwidth";
    /// The name of the latency in nanoseconds. hwloc 2.8 also has `ReadLatency` and `WriteLatency`.
    pub const LATENCY: &'static str = "Latency";

    /// The name.
    #[doc(alias = "hwloc_memattr_get_name")]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Which values are better.
    #[doc(alias = "hwloc_memattr_get_flags")]
    pub fn best(&self) -> Best {
        if self.flags & u64::from(later::HWLOC_MEMATTR_FLAG_HIGHER_FIRST) == 0 { Best::Lowest } else { Best::Highest }
    }

    /// Whether a value depends on where the memory is accessed from. If so, `from: None` is an error.
    pub fn needs_initiator(&self) -> bool {
        self.flags & u64::from(later::HWLOC_MEMATTR_FLAG_NEED_INITIATOR) != 0
    }

    /// The nodes that have a value, each with it.
    #[doc(alias = "hwloc_memattr_get_targets")]
    pub fn nodes(&self, from: Option<&Initiator<'_>>) -> Result<Vec<(Object<'t>, u64)>> {
        let (get, root) = (later!(self.topology.library(), hwloc_memattr_get_targets, "2.3")?, self.topology.root());
        self.with_location(from, |from| {
            let _exclusive = exclusive();
            // SAFETY: the lock covers hwloc's rebuilding of the values, and both arrays have room for `count`.
            let found = listed("hwloc_memattr_get_targets", ptr::null_mut(), |count, nodes, values| unsafe {
                get(self.topology.as_raw(), self.id, from, 0, count, nodes, values)
            })?;
            // SAFETY: the nodes are of this topology.
            Ok(found.into_iter().filter_map(|(node, value)| Some((unsafe { root.peer(node) }?, value))).collect())
        })
    }

    /// The value for one node, if it has one.
    #[doc(alias = "hwloc_memattr_get_value")]
    pub fn value(&self, node: Object<'_>, from: Option<&Initiator<'_>>) -> Result<Option<u64>> {
        self.topology.check_own(node)?;
        Ok(self.nodes(from)?.into_iter().find_map(|(other, value)| (other == node).then_some(value)))
    }

    /// The first of the nodes with the best value, and that value.
    #[doc(alias = "hwloc_memattr_get_best_target")]
    pub fn best_node(&self, from: Option<&Initiator<'_>>) -> Result<Option<(Object<'t>, u64)>> {
        Ok(self.best_of(self.nodes(from)?))
    }

    /// The places from which `node` has a value, each with it.
    #[doc(alias = "hwloc_memattr_get_initiators")]
    pub fn initiators(&self, node: Object<'_>) -> Result<Vec<(Initiator<'t>, u64)>> {
        let (library, root) = (self.topology.library(), self.topology.root());
        let get = later!(library, hwloc_memattr_get_initiators, "2.3")?;
        self.topology.check_own(node)?;
        let _exclusive = exclusive();
        let blank = hwloc_location { type_: 0, location: Place { object: ptr::null_mut() } };
        // SAFETY: as in `nodes`, and the node is of this topology and only read.
        let found = listed("hwloc_memattr_get_initiators", blank, |count, places, values| unsafe {
            get(self.topology.as_raw(), self.id, node.as_raw().cast_mut().cast(), 0, count, places, values)
        });
        // SAFETY: the type says which member is set, and both kinds are the topology's own.
        let copy = |place: hwloc_location| unsafe {
            Some(match place.type_ {
                later::HWLOC_LOCATION_TYPE_CPUSET => {
                    Initiator::Cpus(copy_bitmap(library, NonNull::new(place.location.cpuset)?))
                }
                _ => Initiator::Object(root.peer(place.location.object)?),
            })
        };
        // With these arguments, hwloc fails only to say that the node has no initiator.
        Ok(found.unwrap_or_default().into_iter().filter_map(|(place, value)| Some((copy(place)?, value))).collect())
    }

    /// The first of the places from which `node` has its best value, and that value.
    #[doc(alias = "hwloc_memattr_get_best_initiator")]
    pub fn best_initiator(&self, node: Object<'_>) -> Result<Option<(Initiator<'t>, u64)>> {
        Ok(self.best_of(self.initiators(node)?))
    }

    fn best_of<T>(&self, values: Vec<(T, u64)>) -> Option<(T, u64)> {
        values.into_iter().min_by_key(|&(_, value)| if self.best() == Best::Highest { !value } else { value })
    }

    /// Lends `from` in hwloc's form, which is null for `None`.
    fn with_location<T>(
        &self,
        from: Option<&Initiator<'_>>,
        body: impl FnOnce(*mut hwloc_location) -> Result<T>,
    ) -> Result<T> {
        match from {
            None if self.needs_initiator() => Err(Error::Argument(format!(
                "{} depends on where memory is accessed from: give an initiator",
                self.name
            ))),
            None => body(ptr::null_mut()),
            Some(Initiator::Cpus(cpus)) => {
                let set = NativeBitmap::within(self.topology.library(), cpus, &self.topology.cpuset())?;
                let location = Place { cpuset: set.as_ptr() };
                body(&mut hwloc_location { type_: later::HWLOC_LOCATION_TYPE_CPUSET, location })
            }
            Some(&Initiator::Object(object)) => {
                self.topology.check_own(object)?;
                let location = Place { object: object.as_raw().cast_mut().cast() };
                body(&mut hwloc_location { type_: later::HWLOC_LOCATION_TYPE_OBJECT, location })
            }
        }
    }
}

/// Runs a call that fills two arrays of `count` entries: once to count, and once with room for all.
fn listed<T: Copy>(
    name: &'static str,
    blank: T,
    native: impl Fn(&mut u32, *mut T, *mut u64) -> c_int,
) -> Result<Vec<(T, u64)>> {
    let mut count = 0;
    call(name, || native(&mut count, ptr::null_mut(), ptr::null_mut()))?;
    let (mut items, mut values) = (vec![blank; count as usize], vec![0; count as usize]);
    call(name, || native(&mut count, items.as_mut_ptr(), values.as_mut_ptr()))?;
    Ok(items.into_iter().zip(values).collect())
}

impl TopologyView {
    /// Every memory attribute, whether or not it has values. It needs hwloc 2.3.
    pub fn memory_attributes(&self) -> Result<Vec<MemoryAttribute<'_>>> {
        let get_name = later!(self.library(), hwloc_memattr_get_name, "2.3")?;
        let get_flags = later!(self.library(), hwloc_memattr_get_flags, "2.3")?;
        // SAFETY: the topology is loaded and the outputs are writable. hwloc refuses an id past the last, and the name
        // is the topology's.
        let read = |id| unsafe {
            let (mut name, mut flags) = (ptr::null(), 0);
            let exists = get_name(self.as_raw(), id, &mut name) == 0 && get_flags(self.as_raw(), id, &mut flags) == 0;
            Some(MemoryAttribute { topology: self, id, name: text(name).filter(|_| exists)?.into(), flags })
        };
        Ok((0..).map_while(read).collect())
    }

    /// The attribute with this name, such as [`MemoryAttribute::BANDWIDTH`]. It needs hwloc 2.3.
    #[doc(alias = "hwloc_memattr_get_by_name")]
    pub fn memory_attribute(&self, name: &str) -> Result<MemoryAttribute<'_>> {
        let all = self.memory_attributes()?;
        all.iter().find(|attribute| attribute.name == name).cloned().ok_or_else(|| {
            let names: Vec<_> = all.iter().map(MemoryAttribute::name).collect();
            Error::Argument(format!("there is no memory attribute {name:?}: choose one of {}", names.join(", ")))
        })
    }
}

impl Topology {
    /// Adds an attribute that has no values yet. It needs hwloc 2.3.
    #[doc(alias = "hwloc_memattr_register")]
    pub fn add_memory_attribute(&mut self, name: &str, best: Best, needs_initiator: bool) -> Result<()> {
        let (register, name) = (later!(self.library(), hwloc_memattr_register, "2.3")?, c_string(name)?);
        let order = match best {
            Best::Highest => later::HWLOC_MEMATTR_FLAG_HIGHER_FIRST,
            Best::Lowest => later::HWLOC_MEMATTR_FLAG_LOWER_FIRST,
        };
        let flags = order | if needs_initiator { later::HWLOC_MEMATTR_FLAG_NEED_INITIATOR } else { 0 };
        // SAFETY: the topology is borrowed exclusively, and hwloc copies the name.
        call("hwloc_memattr_register", || unsafe { register(self.as_raw(), name.as_ptr(), flags.into(), &mut 0) })
    }

    /// Sets the attribute `name` of the node that the operating system numbers `node`, as seen from `from`. Capacity
    /// and locality cannot be set. It needs hwloc 2.3.
    #[doc(alias = "hwloc_memattr_set_value")]
    pub fn set_memory_attribute(&mut self, name: &str, node: u32, from: Option<&CpuSet>, value: u64) -> Result<()> {
        let set = later!(self.library(), hwloc_memattr_set_value, "2.3")?;
        let attribute = self.memory_attribute(name)?;
        let missing = || Error::OutOfRange { asked: node.to_string(), available: self.nodeset().to_string() };
        let node = self.numa_node(node).ok_or_else(missing)?.as_raw().cast_mut().cast();
        attribute.with_location(from.cloned().map(Initiator::Cpus).as_ref(), |from| {
            // SAFETY: the topology is borrowed exclusively. hwloc only reads the node, and copies the CPUs.
            call("hwloc_memattr_set_value", || unsafe { set(self.as_raw(), attribute.id, node, from, 0, value) })
        })
    }
}
