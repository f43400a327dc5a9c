//! The lowest layer of Keel MPI: what every other needs, and what sends no message. Read the modules in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `peer` | The numbers of processes, and that of this one |
//! | `lock` | A mutex, and the biased lock of the engine |
//! | `cgroup` | The limits of its control groups |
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

pub mod cgroup;
mod digest;
mod error;
mod group;
mod label;
mod lock;
mod object;
pub mod open_files;
pub mod peer;
pub mod report;
pub mod settings;
pub mod standard_streams;
pub mod system;

pub use digest::digest;
pub use error::handler::{ErrorHandler, HandlerFn, Reporter};
pub use error::registry::ErrorRegistry;
pub use error::{Error, ErrorClass, Result, unless_fault};
pub use group::{Group, Similarity};
pub use label::{Kind, Label};
pub use lock::Guarded;
pub use lock::biased::{BiasedGuard, BiasedLock};
pub use lock::turns::Vigil;
pub use object::Name;
pub use object::annex::Annexes;
pub use object::attribute::{Attributes, CopyFn, DeleteFn, Keyval, Value, rename};
pub use object::info::Info;
pub use peer::{PROC_NULL, Peer};

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("Keel MPI runs on 64-bit, little-endian Linux");
