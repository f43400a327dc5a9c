//! The core of Keel MPI, and a small safe API over it.
//!
//! A program hands its parallel part to [`run`], and is started by Keel's `mpiexec`. Without that, it is a job of one
//! rank.
//!
//! ```
//! use mpi_core::Reduction;
//!
//! fn main() -> mpi_core::Result<()> {
//!     mpi_core::run(|world| {
//!         let mut total = [world.rank() as u64 + 1];
//!         world.all_reduce_in_place(&mut total, Reduction::Sum)?;
//!         assert_eq!(total[0] as usize, world.size() * (world.size() + 1) / 2);
//!         Ok(())
//!     })
//! }
//! ```
//!
//! ```
//! # mpi_core::run(|world| {
//! // A call is as good in a destructor, while a panic unwinds.
//! struct Goodbye<'a>(&'a mpi_core::Communicator<'a>);
//! impl Drop for Goodbye<'_> {
//!     fn drop(&mut self) {
//!         self.0.all_reduce_in_place(&mut [1], mpi_core::Reduction::Sum).unwrap();
//!     }
//! }
//! let failing = std::panic::AssertUnwindSafe(|| {
//!     let _goodbye = Goodbye(world);
//!     std::panic::resume_unwind(Box::new(()))
//! });
//! assert!(std::panic::catch_unwind(failing).is_err());
//! # Ok::<(), mpi_core::Error>(()) }).unwrap();
//! ```
//!
//! A blocking call borrows its slices. An operation that outlives its call either owns its buffer, as a [`Request`]
//! does, or borrows it inside a [`Scope`] that waits before it ends. A [`Communicator`] also makes a [`Window`], a
//! [`File`] or a [`Cartesian`] grid.

#![deny(unsafe_code)]

mod api;

pub use api::cartesian::Cartesian;
pub use api::collective::Reduction;
pub use api::element::Element;
pub use api::file::{File, OpenMode, Part};
pub use api::rank::{ANY_SOURCE, Neighbor, Source};
pub use api::request::Request;
pub use api::scope::{Receiving, Scope};
pub use api::window::{Epoch, Window};
pub use api::{ANY_TAG, Communicator, Status, run};
pub use mpi_base::system::{host_name, time};
pub use mpi_base::{Error, ErrorClass, Result};
