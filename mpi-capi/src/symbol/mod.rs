//! What MPICH's and Open MPI's ABIs export beside the functions of the table.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicUsize;

// The Fortran library, where a program loads one, stores the addresses of its sentinels here.
#[unsafe(no_mangle)]
static MPI_F_STATUS_IGNORE: AtomicUsize = AtomicUsize::new(0);
#[unsafe(no_mangle)]
static MPI_F_STATUSES_IGNORE: AtomicUsize = AtomicUsize::new(0);
#[unsafe(no_mangle)]
static MPI_F08_STATUS_IGNORE: AtomicUsize = AtomicUsize::new(0);
#[unsafe(no_mangle)]
static MPI_F08_STATUSES_IGNORE: AtomicUsize = AtomicUsize::new(0);

/// Where a callback stores a result.
type Out<'a, T> = &'a mut MaybeUninit<T>;

/// Exports one function under several names.
macro_rules! export_as {
    ([$($name:ident)+] $parameters:tt -> $returns:ty $body:block) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name $parameters -> $returns $body
    )+};
}

#[cfg(abi = "mpich")]
mod mpich;
#[cfg(abi = "openmpi")]
mod openmpi;
#[cfg(abi = "openmpi")]
mod openmpi_cxx;

/// The work of `MPI_COMM_DUP_FN` and its kin, which are real functions in these ABIs.
fn duplicate_attribute<T>(value: T, copy: Out<T>, flag: Out<c_int>) -> c_int {
    copy.write(value);
    flag.write(1);
    crate::abi::SUCCESS
}
