//! The objects of a topology. Only this module knows how each version of hwloc lays them out.

/// Evaluates one expression on either layout. `$v`, if given, names that version's bindings.
macro_rules! either {
    ($object:expr, $raw:ident $(in $v:ident)? => $body:expr) => {
        match $object.layout {
            $crate::object::Layout::V1($raw) => {
                $(use hwloc_sys::v1 as $v;)?
                $body
            }
            $crate::object::Layout::V2($raw) => {
                $(use hwloc_sys::v2 as $v;)?
                $body
            }
        }
    };
}

mod attributes;
mod pci;
mod tree;
mod types;

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::hash::{Hash, Hasher};
use std::ptr::{self, NonNull};
use std::{fmt, slice};

use hwloc_sys::shared::{hwloc_bitmap_t, hwloc_topology_t};
use hwloc_sys::{Versioned, v1, v2};

pub use self::attributes::{Bridge, Cache, CacheKind, OsDeviceKind};
pub use self::pci::{PciAddress, PciDevice};
pub use self::types::ObjectType;
use crate::bitmap::copy_bitmap;
use crate::error::printed_by;
use crate::{Bitmap, CpuSet, Library, NodeSet};

#[derive(Clone, Copy)]
enum Layout<'t> {
    V1(&'t v1::hwloc_obj),
    V2(&'t v2::hwloc_obj),
}

/// A package, core, cache, device or other part of the topology that `'t` borrows.
///
/// ```
/// use hwloc_safe::{ObjectType, Topology};
///
/// let topology = Topology::from_synthetic("package:2 core:2 pu:2")?;
/// let core = topology.objects_of_type(ObjectType::Core).last().unwrap();
/// assert_eq!(core.cpuset().unwrap().to_string(), "6-7");
/// assert_eq!(core.parent().unwrap().to_string(), "Package L#1");
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
///
/// It cannot outlive the topology:
///
/// ```compile_fail,E0505
/// let topology = hwloc_safe::Topology::load().unwrap();
/// let root = topology.root();
/// drop(topology);
/// root.name();
/// ```
// Every pointer in the native object is null, or valid and unchanged for `'t`.
#[doc(alias = "hwloc_obj_t")]
#[derive(Clone, Copy)]
pub struct Object<'t> {
    layout: Layout<'t>,
    library: Library,
}

// SAFETY: an object only reads from a `TopologyView`, which is `Sync`.
unsafe impl Send for Object<'_> {}
// SAFETY: as above.
unsafe impl Sync for Object<'_> {}

impl<'t> Object<'t> {
    /// # Safety
    /// `library` must have loaded `topology`, and nothing may change or destroy it during `'t`.
    pub(crate) unsafe fn root_of(library: Library, topology: hwloc_topology_t) -> Self {
        // SAFETY: a loaded topology has a root, in its library's layout, and the caller keeps it as it is.
        let layout = unsafe {
            match &library.as_raw().versioned {
                Versioned::V1(hwloc) => Layout::V1(&*hwloc.hwloc_get_obj_by_depth(topology, 0, 0)),
                Versioned::V2(hwloc) => Layout::V2(&*hwloc.hwloc_get_obj_by_depth(topology, 0, 0)),
            }
        };
        Self { layout, library }
    }

    /// # Safety
    /// `raw` must be null, or an object of the hwloc 2.x topology that this one is in.
    pub(crate) unsafe fn peer(self, raw: v2::hwloc_obj_t) -> Option<Self> {
        // SAFETY: the caller vouches for the object.
        Some(Self { layout: Layout::V2(unsafe { raw.as_ref() }?), ..self })
    }

    /// The depth as hwloc counts it, which is negative for the levels that stand beside the tree.
    pub(crate) fn raw_depth(self) -> i32 {
        match self.layout {
            Layout::V1(raw) => raw.depth.cast_signed(),
            Layout::V2(raw) => raw.depth,
        }
    }

    /// The operating system's number, if it has one. For PUs and NUMA nodes, this is the index in a set.
    pub fn os_index(self) -> Option<u32> {
        Some(either!(self, raw => raw.os_index)).filter(|&index| index != u32::MAX)
    }

    /// The position among the objects of this type and depth. Neighbours in the machine get neighbouring numbers.
    pub fn logical_index(self) -> u32 {
        either!(self, raw => raw.logical_index)
    }

    /// The level in the tree, from 0 at the root. I/O and Misc objects have none, nor has memory in hwloc 2.x.
    pub fn depth(self) -> Option<u32> {
        u32::try_from(self.raw_depth()).ok()
    }

    /// The name, such as `eth0` for an operating-system device.
    pub fn name(self) -> Option<Cow<'t, str>> {
        // SAFETY: the string is the object's.
        unsafe { text(either!(self, raw => raw.name)) }
    }

    /// A finer type, such as `MCDRAM` for a NUMA node or `CUDA` for a device.
    pub fn subtype(self) -> Option<Cow<'t, str>> {
        match self.layout {
            Layout::V1(_) => self.info("Type").or_else(|| self.info("CoProcType")),
            // SAFETY: the string is the object's.
            Layout::V2(raw) => unsafe { text(raw.subtype) },
        }
    }

    /// The attributes as `lstopo -v` prints them, with spaces between.
    #[doc(alias = "hwloc_obj_attr_snprintf")]
    pub fn describe(self) -> String {
        let (object, space) = (self.as_raw().cast_mut(), c" ".as_ptr());
        // SAFETY: the object has its library's layout and is only read, and the buffer has the size that is passed.
        let print = |start, size| unsafe {
            match &self.library.as_raw().versioned {
                Versioned::V1(hwloc) => hwloc.hwloc_obj_attr_snprintf(start, size, object.cast(), space, 1),
                Versioned::V2(hwloc) => hwloc.hwloc_obj_attr_snprintf(start, size, object.cast(), space, 1),
            }
        };
        printed_by(print).unwrap_or_default()
    }

    /// The names and values that discovery recorded, such as `CPUModel` or `Address`.
    pub fn infos(self) -> impl Iterator<Item = (Cow<'t, str>, Cow<'t, str>)> {
        let pairs: Vec<_> = either!(self, raw => match raw.infos_count as usize {
            0 => Vec::new(),
            // SAFETY: the object has `count` entries.
            count => unsafe { slice::from_raw_parts(raw.infos, count) }.iter().map(|i| (i.name, i.value)).collect(),
        });
        // SAFETY: the strings are the object's.
        pairs.into_iter().filter_map(|(name, value)| unsafe { text(name).zip(text(value)) })
    }

    /// The first of the [`infos`](Self::infos) that has this name.
    #[doc(alias = "hwloc_obj_get_info_by_name")]
    pub fn info(self, name: &str) -> Option<Cow<'t, str>> {
        self.infos().find_map(|(key, value)| (key == name).then_some(value))
    }

    /// The CPUs in this object or, for memory, next to it. I/O objects have none: see [`locality`](Self::locality).
    pub fn cpuset(self) -> Option<CpuSet> {
        // SAFETY: the bitmap is the object's.
        unsafe { self.bitmap(either!(self, raw => raw.cpuset)) }
    }

    /// The NUMA nodes in or next to this object. I/O objects have none.
    pub fn nodeset(self) -> Option<NodeSet> {
        // SAFETY: the bitmap is the object's.
        unsafe { self.bitmap(either!(self, raw => raw.nodeset)) }
    }

    /// The [`cpuset`](Self::cpuset), and the CPUs in this object that are offline or denied to the process.
    pub fn complete_cpuset(self) -> Option<CpuSet> {
        // SAFETY: the bitmap is the object's.
        unsafe { self.bitmap(either!(self, raw => raw.complete_cpuset)) }
    }

    /// The [`nodeset`](Self::nodeset), and the NUMA nodes that are denied to the process.
    pub fn complete_nodeset(self) -> Option<NodeSet> {
        // SAFETY: the bitmap is the object's.
        unsafe { self.bitmap(either!(self, raw => raw.complete_nodeset)) }
    }

    /// The CPUs and nodes that hwloc 1.11 allows in this object. hwloc 2.x keeps them for the whole topology.
    pub(crate) fn allowed_v1(self) -> Option<(CpuSet, NodeSet)> {
        let Layout::V1(raw) = self.layout else { return None };
        // SAFETY: the bitmaps are the object's.
        unsafe {
            Some((self.bitmap(raw.allowed_cpuset)?, self.bitmap(raw.allowed_nodeset).unwrap_or_else(NodeSet::full)))
        }
    }

    /// The latency matrices that hwloc 1.11 keeps in this object, each with the depth of the objects that it is of.
    pub(crate) fn latencies_v1(self) -> Vec<(u32, Vec<u64>)> {
        let Layout::V1(raw) = self.layout else { return Vec::new() };
        // SAFETY: the object has `distances_count` matrices, and one that has latencies has `nbobjs` squared of them.
        let read = |index| unsafe {
            let matrix = &**raw.distances.add(index);
            let values = slice::from_raw_parts(NonNull::new(matrix.latency)?.as_ptr(), (matrix.nbobjs as usize).pow(2));
            let values = values.iter().map(|value| (value * matrix.latency_base).round() as u64);
            Some((raw.depth.checked_add(matrix.relative_depth)?, values.collect()))
        };
        (0..raw.distances_count as usize).filter_map(read).collect()
    }

    /// Whether all children are alike, and theirs in turn. Only such a topology has a synthetic description.
    pub fn is_symmetric(self) -> bool {
        either!(self, raw => raw.symmetric_subtree != 0)
    }

    /// The bytes of memory in this object and below it.
    pub fn total_memory(self) -> u64 {
        match self.layout {
            Layout::V1(raw) => raw.memory.total_memory,
            Layout::V2(raw) => raw.total_memory,
        }
    }

    /// The `hwloc_obj_t`, to be read only. [`hwloc_sys::Library::versioned`] says which layout it has.
    pub fn as_raw(self) -> *const c_void {
        either!(self, raw => ptr::from_ref(raw).cast())
    }

    /// # Safety
    /// `raw` must be null, or a bitmap of this object.
    unsafe fn bitmap<K>(self, raw: hwloc_bitmap_t) -> Option<Bitmap<K>> {
        // SAFETY: the object's bitmaps are valid and unchanged for `'t`.
        NonNull::new(raw).map(|raw| unsafe { copy_bitmap(self.library, raw) })
    }
}

/// # Safety
/// `raw` must be null, or a C string that lives for `'t`.
pub(crate) unsafe fn text<'t>(raw: *const c_char) -> Option<Cow<'t, str>> {
    // SAFETY: the caller vouches for the string.
    (!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }.to_string_lossy())
}

/// Two objects are equal if they are the same object of the same topology.
impl PartialEq for Object<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.as_raw() == other.as_raw()
    }
}

impl Eq for Object<'_> {}

impl Hash for Object<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_raw().hash(state);
    }
}

/// The type and the logical index: `Core L#3`.
impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} L#{}", self.object_type(), self.logical_index())
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
