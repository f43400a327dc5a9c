//! How processes find each other and move bytes. Nothing here knows of a communicator or a collective. Read the modules
//! in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `synthetic` | The hardware that a host seems to have in tests |
//! | `host` | The segment that the ranks of a host share |
//! | `bootstrap` | The launchers: our own, PMI-1 and PMIx |
//! | `job` | Which rank runs on which host |
//! | `foreign` | The processes of other jobs |
//! | `transport` | Packets over shared memory, TCP, libfabric and Portals, and to other jobs |
//! | `join` | How a rank comes to be connected to the others |
//! | `survey` | What a host offers, for `keel-info` |

#![deny(unsafe_code)]

pub mod bootstrap;
pub mod foreign;
pub mod host;
pub mod job;
mod join;
#[cfg(test)]
#[path = "../../tests/seeded/mod.rs"]
mod seeded;
pub mod survey;
pub mod synthetic;
pub mod transport;
