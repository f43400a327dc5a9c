#![doc = include_str!("../README.md")]

mod binding;
mod bitmap;
mod devices;
mod error;
mod library;
mod object;
mod topology;

pub use binding::{BoundMemory, MemoryPolicy, Target};
pub use bitmap::{Bitmap, CpuSet, Cpus, NodeSet, Nodes};
pub use error::{Error, Result};
/// The raw bindings, for what this crate does not wrap. See [`TopologyView::as_raw`].
pub use hwloc_sys as sys;
pub use library::Library;
pub use object::{Bridge, Cache, CacheKind, Object, ObjectType, OsDeviceKind, PciAddress, PciDevice};
pub use topology::{Topology, TopologyBuilder, TopologyRef, TopologyView};
