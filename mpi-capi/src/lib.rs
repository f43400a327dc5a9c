//! The C interface of Keel MPI. It converts arguments and handles, and leaves all of MPI to `mpi-core`.
//!
//! - `entry` is generated: it wraps each raw argument in a type from `argument`, and calls a function in `call`.
//! - `object` turns handles into the core's objects and back.
//! - `abi` holds all that depends on the values and layouts of the ABI.

#![allow(clippy::too_many_arguments, reason = "the standard sets the signatures")]

mod abi;
mod argument;
mod call;
mod entry;
mod object;
mod output;
mod raise;
