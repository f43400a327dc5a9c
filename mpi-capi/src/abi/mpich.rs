//! What is peculiar to MPICH's ABI. `standard.rs` says what each item is for.

use std::ffi::c_int;

use mpi_core::binding::ErrorHandler;
use mpi_core::error;

use super::variables::{Out, duplicate_attribute, export_as};

/// `MPI_IN_PLACE` and `MPI_BUFFER_AUTOMATIC`.
pub const ADDRESSES_BELOW_ZERO: usize = 2;
pub const SLOTS_ARE_EXACT: bool = false;

/// The low byte numbers the basic types, and then again the pairs, whose high byte differs.
#[inline(always)]
pub const fn datatype_slot(handle: usize) -> usize {
    (handle ^ handle >> 24) & 0xff
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Status {
    low_bytes: u32,
    high_bytes_and_cancelled: u32,
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
}

impl Status {
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.low_bytes as usize | (self.high_bytes_and_cancelled as usize >> 1) << 32
    }

    #[inline(always)]
    pub fn is_cancelled(&self) -> bool {
        self.high_bytes_and_cancelled & 1 != 0
    }

    #[inline(always)]
    pub(super) fn set_hidden(&mut self, bytes: usize, cancelled: bool) {
        self.low_bytes = bytes as u32;
        self.high_bytes_and_cancelled = ((bytes >> 32) as u32) << 1 | u32::from(cancelled);
    }
}

// MPICH's header declares these as variables, so the values are ours to choose.
#[unsafe(no_mangle)]
static MPI_UNWEIGHTED: usize = super::UNWEIGHTED;
#[unsafe(no_mangle)]
static MPI_WEIGHTS_EMPTY: usize = super::WEIGHTS_EMPTY;
#[unsafe(no_mangle)]
static MPI_T_PVAR_ALL_HANDLES: usize = super::T_PVAR_ALL_HANDLES.0;

export_as!([MPIR_Dup_fn] (_: u32, _: c_int, _: usize, value: usize, copy: Out<usize>, flag: Out<c_int>) -> c_int {
    duplicate_attribute(value, copy, flag)
});

/// MPICH's own C++ library cannot be loaded without these, but calls them only to register a C++ callback.
macro_rules! cxx_hooks {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C-unwind" fn $name() {
            let error = error!(UnsupportedOperation, "MPICH's C++ bindings cannot register callbacks with Keel MPI; use the C call");
            // They cannot return an error, and the callback would then be called with the wrong arguments.
            ErrorHandler::fatal().handle(0, stringify!($name), &error, super::error_code(&error));
        }
    )*};
}
cxx_hooks!(MPII_Errhandler_set_cxx MPII_Keyval_set_proxy MPII_Op_set_cxx);
cxx_hooks!(MPIX_Comm_create_errhandler_x MPIX_File_create_errhandler_x MPIX_Win_create_errhandler_x MPIX_Op_create_x);
