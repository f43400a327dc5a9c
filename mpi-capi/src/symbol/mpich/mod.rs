//! The variables, the callback and the extensions of MPICH's C library.

mod absent;
mod callbacks;
mod polled;

use std::ffi::c_int;

use mpi_base::Result;

use super::{Out, duplicate_attribute};
use crate::abi;
use crate::raise::{RaisedOn, raise};

// MPICH's header declares these as variables, so the values are ours to choose.
#[unsafe(no_mangle)]
static MPI_UNWEIGHTED: usize = abi::UNWEIGHTED;
#[unsafe(no_mangle)]
static MPI_WEIGHTS_EMPTY: usize = abi::WEIGHTS_EMPTY;
#[unsafe(no_mangle)]
static MPI_T_PVAR_ALL_HANDLES: usize = abi::T_PVAR_ALL_HANDLES.0;

export_as!([MPIR_Dup_fn] (_: u32, _: c_int, _: usize, value: usize, copy: Out<usize>, flag: Out<c_int>) -> c_int {
    duplicate_attribute(value, copy, flag)
});

/// Exports a function that returns a code under several names.
macro_rules! extension {
    ([$($name:ident)+] $parameters:tt $body:block) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name $parameters -> c_int $body
    )+};
}
use extension;

/// The code that an extension returns.
fn code(call: &str, result: Result<()>) -> c_int {
    result.map_or_else(|error| raise(error, call, RaisedOn::Nothing), |()| abi::SUCCESS)
}
