// Read the modules in this order. Each imports only those above it.
//
//   error    what can go wrong
//   table    the functions of both drivers, and how one is called
//   driver   finding and loading a driver, and asking it what an address is
//   context  a device, and its context
//   memory   pinned memory, and a device's, which processes can share
//   kernel   kernels from PTX text
//   stream   streams, events, and copies that are under way

#![doc = include_str!("../README.md")]

mod context;
mod driver;
mod error;
mod kernel;
mod memory;
mod stream;
mod table;

pub use context::Context;
pub use driver::{Allocation, Driver, MemoryKind};
pub use error::Error;
pub use kernel::{Grid, Kernel};
pub use memory::{DeviceMemory, Memory, PinnedMemory, SharedHandle};
pub use stream::{Event, Rows, Stream, Transfer};
pub use table::Vendor;
