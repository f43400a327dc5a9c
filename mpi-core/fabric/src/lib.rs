//! How processes find each other and move bytes. Nothing here knows of a communicator or a collective. Read the modules
//! in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `left_out` | The error for a native library whose feature is off |
//! | `deaths` | The processes that this one has outlived |
//! | `topology` | The CPUs, caches and NUMA nodes of a host, or those that it seems to have in tests |
//! | `host` | The segment that the ranks of a host share |
//! | `bootstrap` | The launchers: our own, PMI-1 and PMIx |
//! | `job` | Which rank runs on which host |
//! | `foreign` | The processes of other jobs |
//! | `transport` | Packets over shared memory, TCP, libfabric and Portals, and to other jobs |
//! | `join` | How a rank comes to be connected to the others |
//! | `survey` | What a host offers, for `keel-info` |
//!
//! Without the feature of a native library, a file `no_NAME.rs` takes the place of its module.

#![deny(unsafe_code)]

pub mod bootstrap;
pub mod deaths;
pub mod foreign;
pub mod host;
pub mod job;
mod join;
mod left_out;
#[cfg(test)]
#[path = "../../tests/seeded/mod.rs"]
mod seeded;
#[cfg(feature = "survey")]
pub mod survey;
#[cfg_attr(not(feature = "hwloc"), path = "no_topology.rs")]
pub mod topology;
pub mod transport;
