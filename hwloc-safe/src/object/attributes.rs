//! What only objects of one type have.

use std::ops::RangeInclusive;

use hwloc_sys::{v1, v2};

use super::{Layout, Object, PciAddress, PciDevice};

/// The attributes of a cache.
///
/// ```
/// let topology = hwloc_safe::Topology::from_synthetic("package:2 l2:2 core:1 pu:1")?;
/// let cache = topology.objects().find_map(|object| object.cache()).unwrap();
/// assert_eq!((cache.level, cache.kind), (2, hwloc_safe::CacheKind::Unified));
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_cache_attr_s")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cache {
    /// 1 for L1, and so on.
    pub level: u32,
    /// What it holds.
    pub kind: CacheKind,
    /// Its size in bytes, or 0 if that is unknown.
    pub size: u64,
    /// The size of a line in bytes, or 0 if that is unknown.
    pub line_size: u32,
    /// Its number of ways: -1 if it is fully associative, or 0 if that is unknown.
    pub associativity: i32,
}

/// What a [`Cache`] holds.
///
/// ```
/// let topology = hwloc_safe::Topology::load()?;
/// let caches = topology.objects().filter_map(|object| object.cache());
/// let line = caches.filter(|cache| cache.kind != hwloc_safe::CacheKind::Instruction).map(|cache| cache.line_size).max();
/// println!("pad shared data to {line:?} bytes");
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CacheKind {
    /// Data and instructions.
    Unified,
    /// Data only.
    Data,
    /// Instructions only.
    Instruction,
}

/// The PCI buses behind a bridge. A bridge that is itself on a bus is also a [`PciDevice`].
///
/// ```
/// for bridge in hwloc_safe::Topology::load()?.objects().filter_map(|object| object.bridge()) {
///     println!("domain {:04x}, buses {:02x?}", bridge.domain, bridge.buses);
/// }
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_bridge_attr_s")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bridge {
    /// The PCI domain.
    pub domain: u32,
    /// From the secondary bus to the subordinate bus.
    pub buses: RangeInclusive<u8>,
}

/// What an operating-system device is for.
///
/// ```
/// use hwloc_safe::{OsDeviceKind, Topology};
///
/// for disk in Topology::load()?.objects().filter(|object| object.os_device() == Some(OsDeviceKind::Block)) {
///     println!("{:?} is next to CPUs {}", disk.name(), disk.locality());
/// }
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_obj_osdev_type_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OsDeviceKind {
    /// A disk or non-volatile memory.
    Block,
    /// A display or graphics device.
    Gpu,
    /// A network interface, such as `eth0`.
    Network,
    /// An RDMA device, such as `mlx5_0`.
    OpenFabrics,
    /// A DMA engine.
    Dma,
    /// A compute device, such as `cuda0`.
    Coprocessor,
    /// A kind that this crate does not know.
    Other,
}

impl Object<'_> {
    /// The attributes of a cache of any kind.
    pub fn cache(self) -> Option<Cache> {
        either!(self, raw in v => {
            // SAFETY: the type says which member of the union is set.
            let cache = self.is_cache().then(|| unsafe { (*raw.attr).cache })?;
            Some(Cache {
                level: cache.depth,
                kind: match cache.type_ {
                    v::HWLOC_OBJ_CACHE_DATA => CacheKind::Data,
                    v::HWLOC_OBJ_CACHE_INSTRUCTION => CacheKind::Instruction,
                    _ => CacheKind::Unified,
                },
                size: cache.size,
                line_size: cache.linesize,
                associativity: cache.associativity,
            })
        })
    }

    /// The attributes of a PCI device, or of a bridge that is on a PCI bus.
    pub fn pci(self) -> Option<PciDevice> {
        either!(self, raw in v => {
            // SAFETY: the type says which member of the union is set, and `upstream_type` does so within a bridge.
            let pci = unsafe {
                match raw.type_ {
                    v::HWLOC_OBJ_PCI_DEVICE => (*raw.attr).pcidev,
                    v::HWLOC_OBJ_BRIDGE if (*raw.attr).bridge.upstream_type == v::HWLOC_OBJ_BRIDGE_PCI => {
                        (*raw.attr).bridge.upstream.pci
                    }
                    _ => return None,
                }
            };
            Some(PciDevice {
                address: PciAddress { domain: pci.domain.into(), bus: pci.bus, device: pci.dev, function: pci.func },
                class_id: pci.class_id,
                vendor_id: pci.vendor_id,
                device_id: pci.device_id,
                subvendor_id: pci.subvendor_id,
                subdevice_id: pci.subdevice_id,
                revision: pci.revision,
                link_speed: pci.linkspeed,
            })
        })
    }

    /// The attributes of a bridge.
    pub fn bridge(self) -> Option<Bridge> {
        either!(self, raw in v => {
            // SAFETY: the type says which member of the union is set, and the far side of a bridge is always PCI.
            let pci = (raw.type_ == v::HWLOC_OBJ_BRIDGE).then(|| unsafe { (*raw.attr).bridge.downstream.pci })?;
            Some(Bridge { domain: pci.domain.into(), buses: pci.secondary_bus..=pci.subordinate_bus })
        })
    }

    /// The kind of an operating-system device.
    pub fn os_device(self) -> Option<OsDeviceKind> {
        either!(self, raw in v => {
            // SAFETY: the type says which member of the union is set.
            let kind = (raw.type_ == v::HWLOC_OBJ_OS_DEVICE).then(|| unsafe { (*raw.attr).osdev.type_ })?;
            Some(match kind {
                v::HWLOC_OBJ_OSDEV_BLOCK => OsDeviceKind::Block,
                v::HWLOC_OBJ_OSDEV_GPU => OsDeviceKind::Gpu,
                v::HWLOC_OBJ_OSDEV_NETWORK => OsDeviceKind::Network,
                v::HWLOC_OBJ_OSDEV_OPENFABRICS => OsDeviceKind::OpenFabrics,
                v::HWLOC_OBJ_OSDEV_DMA => OsDeviceKind::Dma,
                v::HWLOC_OBJ_OSDEV_COPROC => OsDeviceKind::Coprocessor,
                _ => OsDeviceKind::Other,
            })
        })
    }

    /// The bytes of memory in a NUMA node, and 0 for most other objects.
    pub fn local_memory(self) -> u64 {
        match self.layout {
            Layout::V1(raw) => raw.memory.local_memory,
            // SAFETY: the type says which member of the union is set.
            Layout::V2(raw) if raw.type_ == v2::HWLOC_OBJ_NUMANODE => unsafe { (*raw.attr).numanode.local_memory },
            Layout::V2(_) => 0,
        }
    }

    /// The sizes of a NUMA node's pages in bytes, each with the number of such pages.
    pub fn page_types(self) -> Vec<(u64, u64)> {
        // SAFETY: the type says which member of the union is set, and the array has the length beside it.
        unsafe {
            match self.layout {
                Layout::V1(raw) => {
                    let pages = (0..raw.memory.page_types_len as usize).map(|index| *raw.memory.page_types.add(index));
                    pages.map(|pages| (pages.size, pages.count)).collect()
                }
                Layout::V2(raw) if raw.type_ == v2::HWLOC_OBJ_NUMANODE => {
                    let node = (*raw.attr).numanode;
                    let pages = (0..node.page_types_len as usize).map(|index| *node.page_types.add(index));
                    pages.map(|pages| (pages.size, pages.count)).collect()
                }
                Layout::V2(_) => Vec::new(),
            }
        }
    }

    fn is_cache(self) -> bool {
        match self.layout {
            Layout::V1(raw) => raw.type_ == v1::HWLOC_OBJ_CACHE,
            Layout::V2(raw) => {
                matches!(raw.type_, v2::HWLOC_OBJ_L1CACHE..=v2::HWLOC_OBJ_L3ICACHE | v2::HWLOC_OBJ_MEMCACHE)
            }
        }
    }
}
