//! The exported functions, generated from `table/functions`.
//!
//! # Safety
//! Each is sound if its caller keeps to the MPI standard, which is what the wrappers in `argument` ask for.

#![allow(non_snake_case, non_upper_case_globals, unused_variables, unsafe_op_in_unsafe_fn, reason = "generated")]
#![allow(clippy::let_and_return, clippy::type_complexity, reason = "generated")]

use std::ffi::{c_int, c_void};

use mpi_chapters::binding::gpu::Vendor;
use mpi_chapters::binding::{Communicator, Ending, Flavor, Group, Patience, SendMode, TypeClass, Unit};

use crate::abi::{self, Passed};
use crate::argument::{
    Address, Callback, Counted, Data, Displaced, Handle, HandleSlot, Handles, Number, Numbers, Slot, Statuses, Text,
};
use crate::call;
use crate::call::Form;
use crate::call::buffered::Owner;
use crate::call::one_sided::Access;
use crate::raise::{RaisedOn, raise};
use crate::watch;
use crate::watch::jump::{Caller, export_by, with_caller};

/// Gives `?` a place to return to.
#[inline(always)]
fn attempt<T>(body: impl FnOnce() -> T) -> T {
    body()
}

include!(concat!(env!("OUT_DIR"), "/entry.rs"));
