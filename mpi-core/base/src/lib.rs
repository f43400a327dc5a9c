//! The lowest layer of Keel MPI: what every other needs, and what sends no message. Read the modules in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `peer` | The numbers of processes, and that of this one |
//! | `lock` | A mutex, and the biased lock of the engine |
//! | `system` | The clock, the host, threads and the C library |
//! | `standard_streams`, `open_files` | Room for new descriptors, away from 0, 1 and 2 |
//! | `report` | Warnings, and aborting by way of a hook |
//! | `label` | How a language binding knows an object |
//! | `error` | Errors, their classes and their handlers |
//! | `settings` | The `KEEL_` variables |
//! | `object` | Names, hints, attributes, and the annexes of higher layers |
//! | `group` | Ordered sets of processes |
//! | `digest` | Numbers that stand for longer values |

#![deny(unsafe_code)]

pub mod digest;
pub mod error;
pub mod group;
pub mod label;
pub mod lock;
pub mod object;
pub mod open_files;
pub mod peer;
pub mod report;
pub mod settings;
pub mod standard_streams;
pub mod system;

pub use error::{Error, ErrorClass, Result};

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("Keel MPI runs on 64-bit, little-endian Linux");
