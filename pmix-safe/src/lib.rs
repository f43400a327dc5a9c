// Read the modules in this order. Each imports only those above it.
//
//   data    what passes between a client and PMIx, as plain Rust values
//   error   what can go wrong
//   key     typed keys, and reading and writing an `Info` by them
//   keys    the standard's keys
//   native  the boundary with C: arguments out, results in, and calls that finish later
//   client  the connection to the launcher, and all calls

#![doc = include_str!("../README.md")]

/// The hidden first line of an example that needs a launcher. It runs the example again under one.
macro_rules! launched {
    () => {
        r#"# include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/launch/example.rs"));"#
    };
}

mod client;
mod data;
mod error;
mod key;
pub mod keys;
mod native;

pub use client::{Allocation, App, Client, Event, EventHandler, Fence, Group, Request, Server, Tool};
pub use data::{
    AttributeSupport, Coordinates, DeviceDistance, DeviceType, Endpoint, EnvVar, Geometry, Info, JobState, LinkState,
    List, Persistence, Proc, ProcInfo, ProcState, Range, Rank, Scope, Status, StorageAccessType, StorageAccessibility,
    StorageMedium, StoragePersistence, Value,
};
pub use error::{Error, Result};
/// The crate whose [`TopologyRef`](hwloc_safe::TopologyRef) [`Client::topology`] lends.
pub use hwloc_safe as hwloc;
pub use key::Key;
/// The raw bindings, for what this crate does not wrap. See [`Client::library`].
pub use pmix_sys as sys;
