//! The types of objects, which the two versions number differently.

use std::fmt;

use hwloc_sys::v2;

use super::{CacheKind, Layout, Object};

/// What an [`Object`] is. It prints as in hwloc 2.x.
///
/// ```
/// use hwloc_safe::{ObjectType, Topology};
///
/// assert_eq!(Topology::from_synthetic("core:2 pu:1")?.root().object_type(), ObjectType::Machine);
/// assert_eq!(ObjectType::Cache(2).to_string(), "L2Cache");
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_obj_type_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ObjectType {
    /// Processors and memory that are coherent with one another.
    Machine,
    /// What goes into a socket.
    Package,
    /// A part of a package. hwloc 2.1 and later report it.
    Die,
    /// A data or unified cache, with its level from 1.
    Cache(u32),
    /// An instruction cache, with its level from 1.
    InstructionCache(u32),
    /// A core, which has one or more processing units.
    Core,
    /// A processing unit: a hardware thread, or a CPU to the operating system.
    Pu,
    /// Objects that are close to one another in a way that no other type names.
    Group,
    /// Memory with one distance from each CPU.
    NumaNode,
    /// A cache in front of a NUMA node.
    MemoryCache,
    /// A host or PCI bridge.
    Bridge,
    /// One function of a PCI device.
    PciDevice,
    /// A device as the operating system names it, such as `eth0`.
    OsDevice,
    /// An annotation, such as a memory module.
    Misc,
    /// A type that this crate does not know.
    Other,
}

impl ObjectType {
    /// Whether this is a bridge or a device.
    #[doc(alias = "hwloc_obj_type_is_io")]
    pub fn is_io(self) -> bool {
        matches!(self, Self::Bridge | Self::PciDevice | Self::OsDevice)
    }
}

impl fmt::Display for ObjectType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cache(level) => f.pad(&format!("L{level}Cache")),
            Self::InstructionCache(level) => f.pad(&format!("L{level}iCache")),
            Self::Pu => f.pad("PU"),
            Self::NumaNode => f.pad("NUMANode"),
            Self::MemoryCache => f.pad("MemCache"),
            Self::PciDevice => f.pad("PCIDev"),
            Self::OsDevice => f.pad("OSDev"),
            _ => f.pad(&format!("{self:?}")),
        }
    }
}

impl Object<'_> {
    /// What this object is.
    pub fn object_type(self) -> ObjectType {
        match (self.layout, self.cache()) {
            (Layout::V2(raw), _) if raw.type_ == v2::HWLOC_OBJ_MEMCACHE => ObjectType::MemoryCache,
            (Layout::V2(raw), _) if raw.type_ == v2::HWLOC_OBJ_DIE => ObjectType::Die,
            (_, Some(cache)) if cache.kind == CacheKind::Instruction => ObjectType::InstructionCache(cache.level),
            (_, Some(cache)) => ObjectType::Cache(cache.level),
            (_, None) => either!(self, raw in v => match raw.type_ {
                v::HWLOC_OBJ_MACHINE => ObjectType::Machine,
                v::HWLOC_OBJ_PACKAGE => ObjectType::Package,
                v::HWLOC_OBJ_CORE => ObjectType::Core,
                v::HWLOC_OBJ_PU => ObjectType::Pu,
                v::HWLOC_OBJ_GROUP => ObjectType::Group,
                v::HWLOC_OBJ_NUMANODE => ObjectType::NumaNode,
                v::HWLOC_OBJ_BRIDGE => ObjectType::Bridge,
                v::HWLOC_OBJ_PCI_DEVICE => ObjectType::PciDevice,
                v::HWLOC_OBJ_OS_DEVICE => ObjectType::OsDevice,
                v::HWLOC_OBJ_MISC => ObjectType::Misc,
                _ => ObjectType::Other,
            }),
        }
    }
}
