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

pub use client::{App, Client, Event, EventHandler, Fence};
pub use data::{Info, Persistence, Proc, Range, Scope, Status, Value};
pub use error::{Error, Result};
/// The crate whose [`TopologyRef`](hwloc_safe::TopologyRef) [`Client::topology`] lends.
pub use hwloc_safe as hwloc;
pub use key::Key;
/// The raw bindings, for what this crate does not wrap. See [`Client::library`].
pub use pmix_sys as sys;
