// Read the modules in this order. Each imports only those above it.
//
//   error      what can go wrong
//   handle     native handles, locks and deadlines
//   library    the library's life
//   region     memory that other processes may read and write at any time
//   nic        an open interface, and the handles that keep it open
//   triggers   what waits on a counter
//   counter    counting events
//   queue      event queues, and the ledger of what Portals may still use
//   initiator  the side that sends: descriptors and operations
//   target     the side that receives: portals and their entries
//   interface  the interface as the program sees it, which makes all of these

#![doc = include_str!("../README.md")]
// Portals has no fixed ABI: a cast or a `Send` that is needless with one site's header is needed with another's.
#![allow(clippy::unnecessary_cast)]

mod counter;
mod error;
mod handle;
mod initiator;
mod interface;
mod library;
mod nic;
mod queue;
mod region;
mod target;
mod triggers;

pub use counter::{Count, Counter};
pub use error::{Error, Failed, Failure};
pub use initiator::{Completed, Element, MemoryDescriptor, Reduction, Swap, Target, Transfer, Triggered};
pub use interface::{Bundle, Interface, Logical, Physical, Status, UnmappedInterface};
pub use library::Portals;
pub use nic::{Device, Limits, PhysicalId};
/// The raw bindings, for what this crate does not wrap. See [`Portals::functions`] and the `as_raw` methods.
pub use portals4_sys as sys;
pub use queue::{Arrival, Event, EventQueue, Operation, Unexpected};
pub use region::Region;
pub use target::{Access, Entry, EntryOptions, Kind, Match, Matching, NonMatching, Portal, PortalOptions, Removal};
