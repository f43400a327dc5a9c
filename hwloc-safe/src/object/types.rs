//! The types of objects, which the two versions number differently.

use std::fmt;
use std::str::FromStr;

use hwloc_sys::v2;

use super::{CacheKind, Layout, Object};
use crate::Error;

/// What an [`Object`] is. It prints as in hwloc 2.x, and parses from that and from short forms such as `l2` and `numa`.
///
/// ```
/// use hwloc_safe::{ObjectType, Topology};
///
/// assert_eq!(Topology::from_synthetic("core:2 pu:1")?.root().object_type(), ObjectType::Machine);
/// assert_eq!(ObjectType::Cache(2).to_string(), "L2Cache");
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_obj_type_t", alias = "hwloc_obj_type_string", alias = "hwloc_obj_type_snprintf")]
#[doc(alias = "hwloc_type_sscanf")]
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

    /// Whether this is a NUMA node, or a cache in front of one.
    #[doc(alias = "hwloc_obj_type_is_memory")]
    pub fn is_memory(self) -> bool {
        matches!(self, Self::NumaNode | Self::MemoryCache)
    }

    /// Whether this is neither memory, I/O nor Misc.
    #[doc(alias = "hwloc_obj_type_is_normal")]
    pub fn is_normal(self) -> bool {
        !self.is_io() && !self.is_memory() && self != Self::Misc
    }

    /// Whether this is a cache of the CPUs.
    #[doc(alias = "hwloc_obj_type_is_cache")]
    pub fn is_cache(self) -> bool {
        self.is_data_cache() || self.is_instruction_cache()
    }

    /// Whether this is a data or unified cache of the CPUs.
    #[doc(alias = "hwloc_obj_type_is_dcache")]
    pub fn is_data_cache(self) -> bool {
        matches!(self, Self::Cache(_))
    }

    /// Whether this is an instruction cache.
    #[doc(alias = "hwloc_obj_type_is_icache")]
    pub fn is_instruction_cache(self) -> bool {
        matches!(self, Self::InstructionCache(_))
    }

    /// The types of hwloc 2.x, each at its number there.
    #[rustfmt::skip]
    pub(crate) const V2: [Self; v2::HWLOC_OBJ_TYPE_MAX as usize] = [
        Self::Machine, Self::Package, Self::Core, Self::Pu,
        Self::Cache(1), Self::Cache(2), Self::Cache(3), Self::Cache(4), Self::Cache(5),
        Self::InstructionCache(1), Self::InstructionCache(2), Self::InstructionCache(3),
        Self::Group, Self::NumaNode, Self::Bridge, Self::PciDevice, Self::OsDevice, Self::Misc,
        Self::MemoryCache, Self::Die,
    ];
}

impl FromStr for ObjectType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.to_ascii_lowercase();
        let is_named = |known: &Self| {
            let full = known.to_string().to_ascii_lowercase();
            full == name || known.is_cache() && full.strip_suffix("cache") == Some(&name)
        };
        match name.as_str() {
            "socket" => Some(Self::Package),
            "numa" | "node" => Some(Self::NumaNode),
            "pci" => Some(Self::PciDevice),
            "os" => Some(Self::OsDevice),
            _ => Self::V2.into_iter().find(is_named),
        }
        .ok_or_else(|| Error::Syntax { text: text.into(), expected: "a type such as package, numa, l2, core or pu" })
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
