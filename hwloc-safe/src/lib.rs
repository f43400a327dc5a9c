// Read the modules in this order. Each imports only those above it.
//
//   error     what can go wrong
//   library   the loaded hwloc, of either version
//   bitmap    sets of CPUs and of NUMA nodes
//   object    the parts of a machine, and how each version lays them out
//   topology  loading a topology, owning or borrowing it, and finding objects in it
//   devices   finding devices, and the nearest of them
//   spread    sharing CPUs out among threads
//   ranking   distances, memory attributes and kinds of CPU
//   binding   binding threads to CPUs, and memory to NUMA nodes

#![doc = include_str!("../README.md")]

mod binding;
mod bitmap;
mod devices;
mod error;
mod library;
mod object;
mod ranking;
mod spread;
mod topology;

pub use binding::{BoundMemory, CpuBindFlags, MemoryBindFlags, MemoryPolicy, NumaBuffer, Support, Target};
pub use bitmap::{Bitmap, CpuSet, Cpus, NodeSet, Nodes};
pub use error::{Error, Result};
/// The raw bindings, for what this crate does not wrap. See [`TopologyView::as_raw`].
pub use hwloc_sys as sys;
pub use library::Library;
pub use object::{Bridge, Cache, CacheKind, Object, ObjectType, OsDeviceKind, PciAddress, PciDevice};
pub use ranking::{Best, CpuKind, DistanceKind, Distances, Initiator, MemoryAttribute};
pub use spread::Spread;
pub use topology::{Filter, Topology, TopologyBuilder, TopologyRef, TopologyView};
