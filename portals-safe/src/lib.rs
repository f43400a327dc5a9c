#![doc = include_str!("../README.md")]
// Portals has no fixed ABI: a cast or a `Send` that is needless with one site's header is needed with another's.
#![allow(clippy::unnecessary_cast)]

mod counter;
mod error;
mod handle;
mod initiator;
mod interface;
mod library;
mod queue;
mod target;

pub use counter::{Count, Counter};
pub use error::{Error, Failed, Failure};
pub use initiator::{Completed, Element, MemoryDescriptor, Reduction, Swap, Target, Transfer};
pub use interface::{Device, Interface, Kind, Limits, Matching, NonMatching, PhysicalId, Status, UnmappedInterface};
pub use library::Portals;
/// The raw bindings, for what this crate does not wrap. See [`Portals::functions`] and the `as_raw` methods.
pub use portals4_sys as sys;
pub use queue::{Arrival, Event, EventQueue, Operation};
pub use target::{Access, Entry, EntryOptions, Match, Portal, PortalOptions, Region, Removal};
