//! MPI in safe Rust, on Keel MPI's own engine. No C library for MPI is needed.
//!
//! ```
//! use mpi_core::{Message, Reduction};
//!
//! #[derive(Clone, Copy, Message)]
//! struct Particle {
//!     at: [f64; 3],
//!     id: u32,
//! }
//!
//! fn main() -> mpi_core::Result<()> {
//!     let world = mpi_core::world()?;
//!     let mine = (0..100).map(|id| Particle { at: [f64::from(id) / 100.0; 3], id });
//!     let mine = world.exchange(mine, |particle| (particle.at[0] * world.size() as f64) as usize)?;
//!     assert_eq!(world.all_reduce_value(mine.len(), Reduction::Sum)?, 100 * world.size());
//!     Ok(())
//! }
//! ```
//!
//! Keel's `mpiexec` starts a program, as do Slurm's `srun` and the launchers of other MPIs. Without any, it is a job of
//! one rank. The search box finds each function by its name in C.
//!
//! | To | See |
//! |---|---|
//! | Start and end MPI | [`world`], or [`run`] and [`session`] for a part of a program |
//! | Send, receive, and call collectives | [`Communicator`] |
//! | Say what is sent | [`Message`](trait@Message), [`Data`], [`Selection`] |
//! | Go on meanwhile | [`Request`], [`Pending`], [`Requests`], [`Scope`], [`Persistent`], [`PartitionedSend`] |
//! | Arrange ranks | [`Group`], [`Cartesian`], [`Graph`] |
//! | Reach other ranks' memory | [`Window`], [`SharedWindow`] |
//! | Read and write files | [`File`] |
//! | Go on when ranks have died | [`Communicator::shrink`] |
//! | Test a parallel function | [`test`](macro@test) |
//!
//! A blocking call borrows its data. An operation that outlives its call either owns its vector, or borrows its data
//! inside a [`Scope`] that waits before it ends. No other destructor waits for a rank, so `?` is safe everywhere.
//!
//! | Feature | Adds |
//! |---|---|
//! | `libfabric`, by default | The fast networks of clusters. It implies `hwloc` |
//! | `portals`, by default | Portals 4 networks |
//! | `pmix`, by default | Launchers that offer only PMIx: `srun --mpi=pmix`, `prterun`, Open MPI's. It implies `hwloc` |
//! | `hwloc`, by default | Splitting by [`Hardware`] smaller than a host |
//! | `gpu`, by default | Views of `gpu-safe`'s device memory |
//! | `ndarray` | Its arrays and views as [`Data`] |
//! | `serde` | Calls such as `send_serialized` |
//! | `c`, `c-mpich`, `c-openmpi` | MPI's C functions in one ABI, for the C libraries that the program links. Each implies the defaults |
//!
//! With `default-features = false`, a program runs over shared memory and TCP, under Keel's `mpiexec` or a launcher with
//! PMI-1. If it is asked for a transport or a launcher that it lacks, the error names the feature.

#![deny(unsafe_code)]

#[cfg(feature = "c")]
pub mod c;
mod call;
mod collective;
mod communicator;
mod construct;
mod data;
mod environment;
mod file;
mod group;
mod info;
mod life;
mod point_to_point;
mod process;
mod rank;
mod recovery;
mod request;
#[cfg(feature = "serde")]
mod serialized;
mod status;
mod testing;
mod topology;
mod window;

pub use collective::parts::Parts;
pub use collective::reduction::{Operation, Reduction};
pub use communicator::{Communicator, World};
pub use construct::Hardware;
pub use data::message::{Element, Message};
pub use data::pack::Packing;
pub use data::selection::Selection;
pub use data::view::{View, ViewMut};
pub use data::{Data, DataMut};
pub use environment::{LIBRARY_VERSION, MPI_VERSION, host_name, tick, time};
pub use file::access::At;
pub use file::part::Part;
pub use file::{File, OpenMode};
pub use group::{Group, Similarity};
pub use info::Info;
pub use life::session::{Session, session};
pub use life::{comm_self, is_finalized, is_initialized, is_main_thread, run, world};
pub use mpi_base::{Error, ErrorClass, Result};
/// Makes a [`Message`](trait@Message) of a struct whose fields are, or of an enum with no fields and with an integer's
/// `repr`. The type needs no `repr(C)`.
///
/// ```
/// #[derive(Clone, Copy, mpi_core::Message)]
/// #[repr(u8)]
/// enum Species {
///     Electron = 1,
///     Ion,
/// }
///
/// #[derive(Clone, Copy, mpi_core::Message)]
/// struct Particle<Real> {
///     species: Species,
///     at: [Real; 3],
/// }
///
/// assert_eq!(<Particle<f64> as mpi_core::Message>::PACKED_SIZE, 25);
/// ```
///
/// An address means nothing to another rank:
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy, mpi_core::Message)]
/// struct Named(&'static str);
/// ```
///
/// A rank cannot tell which bytes make a value of a type that has no layout of its own:
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy, mpi_core::Message)]
/// struct Count(std::num::NonZeroU32);
/// ```
///
/// ```compile_fail
/// #[derive(Clone, Copy, mpi_core::Message)]
/// #[repr(u8)]
/// enum Reading { Missing, Value(f32) }
/// ```
///
/// Whoever can receive a type can make any value of it that has valid fields. So derive it only for a type that has no
/// further rule which `unsafe` code relies on.
#[doc(alias = "MPI_Type_create_struct")]
pub use mpi_core_macros::Message;
/// Makes a test of a function that takes a [`&World`](World), and that several ranks run. It needs only `cargo test`.
///
/// ```
/// #[mpi_core::test(ranks = 4)]
/// fn ranks_add_up(world: &mpi_core::World) -> mpi_core::Result<()> {
///     assert_eq!(world.all_reduce_value(world.rank(), mpi_core::Reduction::Sum)?, 6);
///     Ok(())
/// }
/// ```
///
/// `ranks = [1, 2, 5]` runs a job of each size. The function may be `async`. A panic, an error or a deadlock on any rank
/// ends the others and fails the test, with what each has printed. `#[should_panic]` and `#[ignore]` work as usual.
pub use mpi_core_macros::test;
pub use num_complex::Complex;
pub use point_to_point::SendMode;
pub use point_to_point::buffered::SendBuffer;
pub use point_to_point::partitioned::{Partition, PartitionedReceive, PartitionedSend};
pub use point_to_point::probe::{Envelope, Matched};
pub use point_to_point::request::Request;
pub use point_to_point::scope::{Receiving, Scope};
pub use process::{Port, Program, join_by_socket};
pub use rank::{ANY_SOURCE, ANY_TAG, Neighbor, Root, Source};
pub use request::Wait;
pub use request::pending::Pending;
pub use request::persistent::Persistent;
pub use request::set::Requests;
pub use request::wake::block_on;
pub use status::Status;
pub use topology::cartesian::Cartesian;
pub use topology::graph::{Edge, Graph};
pub use window::Window;
pub use window::epoch::Epoch;
pub use window::shared::SharedWindow;

/// For the code that the macros write.
#[doc(hidden)]
pub mod internal {
    pub use crate::data::layout::{Field, Layout};
    pub use crate::testing::run_test;

    /// That of the field which a function points to.
    pub const fn layout_of<S, F: crate::Message>(_field: fn(&S) -> *const F) -> &'static Layout {
        F::LAYOUT
    }
}
