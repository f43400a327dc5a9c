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
mod native;

pub use client::{App, Client, Event, EventHandler, Fence};
pub use data::{Info, Key, Persistence, Proc, Range, Scope, Status, Value, keys};
pub use error::{Error, Result};
/// The crate whose [`TopologyRef`](hwloc_safe::TopologyRef) [`Client::topology`] lends.
pub use hwloc_safe as hwloc;
/// The raw bindings, for what this crate does not wrap. See [`Client::library`].
pub use pmix_sys as sys;
