// Read the modules in this order. Each imports only those above it.
//
//   attributes   libfabric's flags and choices
//   error        errors, and the conversion of libfabric's return values
//   fid          ownership of one native object
//   environment  default values for the variables that are providers' only switches
//   storage      raw memory that a provider may write at any time
//   discovery    finding providers, and what they say of themselves
//   domain       fabrics and domains: the parents of every other object
//   address      addresses, and the table that turns them into peers
//   completion   completion queues, event queues and counters
//   port         the native endpoint that has an address
//   memory       registrations, buffers, regions and their keys
//   endpoint     endpoints and contexts, their operations in flight, and their events
//   transfer     the operations: messages, reads, writes and atomics
//   connection   connected endpoints, and listening for them
//   futures      operations as futures, and the reactors that wake them

#![doc = include_str!("../README.md")]

/// The hidden first lines of an example: an `endpoint` on loopback, and its own address as `me`.
macro_rules! loopback {
    () => {
        "# use ofi_safe::*;
# let hints = Hints::new().provider(\"sockets\").source(\"127.0.0.1\");
# let domain = hints.caps(Caps::MSG | Caps::TAGGED | Caps::RMA | Caps::ATOMIC).first()?.open()?;
# let peers = domain.address_vector(1)?;
# let mut endpoint: Endpoint = domain.endpoint(&peers, domain.completion_queue(16, Wait::Fd)?, &[])?;
# let me = peers.insert(&endpoint.address()?)?;"
    };
}

mod address;
mod attributes;
mod completion;
mod connection;
mod discovery;
mod domain;
mod endpoint;
mod environment;
mod error;
mod fid;
mod futures;
mod memory;
mod port;
mod storage;
mod transfer;

/// The raw bindings, for what this crate does not wrap. Every object gives its pointer through `as_raw`.
pub use libfabric_sys as sys;

pub use address::{Address, AddressVector, Peer};
pub use attributes::{Access, Caps, EndpointType, Flags, Kind, Mode, MrMode, Order, Progress, SendLevel, Threading};
pub use completion::counter::Counter;
pub use completion::queue::CompletionQueue;
pub use completion::wait::Wait;
pub use connection::Connection;
pub use connection::listener::{Listener, Request};
pub use discovery::hints::Hints;
pub use discovery::info::{Info, Limits};
pub use discovery::nic::{Nic, PciAddress};
pub use discovery::version::{Version, version};
pub use domain::{Domain, Fabric};
pub use endpoint::event::{Completion, Event, Failed, Ticket};
pub use endpoint::scalable::{RxContext, ScalableEndpoint, TxContext};
pub use endpoint::{Endpoint, role};
pub use environment::with_default_variables;
pub use error::{Code, Error, ErrorEntry, Result};
pub use futures::AsyncEndpoint;
pub use futures::driver::Driver;
pub use futures::listener::AsyncListener;
pub use futures::reactor::Reactor;
pub use futures::state::Token;
pub use futures::thread::ThreadReactor;
#[cfg(feature = "tokio")]
pub use futures::tokio::TokioReactor;
pub use memory::buffer::Buffer;
pub use memory::device::Device;
pub use memory::key::{RegionKey, RemoteRegion};
pub use memory::region::Region;
pub use memory::registration::Registration;
pub use transfer::atomic::{AtomicOp, CompareOp, Element};
pub use transfer::message::{Envelope, Filter};
