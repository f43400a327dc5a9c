//! The variables, the callback and the hooks of MPICH's C library.

use std::ffi::c_int;

use mpi_base::error;
use mpi_chapters::binding::ErrorHandler;

use super::{Out, duplicate_attribute};
use crate::abi;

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

/// MPICH's own C++ library cannot be loaded without these, but calls them only to register a C++ callback.
macro_rules! cxx_hooks {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C-unwind" fn $name() {
            let error = error!(UnsupportedOperation, "MPICH's C++ bindings cannot register callbacks with Keel MPI; use the C call");
            // They cannot return an error, and the callback would then be called with the wrong arguments.
            ErrorHandler::fatal().handle(0, stringify!($name), &error, abi::error_code(&error));
        }
    )*};
}
cxx_hooks!(MPII_Errhandler_set_cxx MPII_Keyval_set_proxy MPII_Op_set_cxx);
cxx_hooks!(MPIX_Comm_create_errhandler_x MPIX_File_create_errhandler_x MPIX_Win_create_errhandler_x MPIX_Op_create_x);
