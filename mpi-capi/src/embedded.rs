//! The handles that a Rust program passes to its C libraries, and takes from them.

use std::ffi::c_int;
use std::sync::Arc;

use mpi_base::Result;
use mpi_chapters::binding::Communicator;

use crate::abi::{self, InC, Passed};
use crate::call::{environment, handle};
use crate::object::{COMMUNICATORS, Raw, Resolve, communicator_handle};

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[doc = concat!("An `MPI_", stringify!($name), "`, as C passes it in this ABI.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(InC<abi::$name>);
    )*};
}
handles!(Comm Info);

/// `MPI_INFO_NULL`.
pub fn info_null() -> Info {
    Info(abi::INFO_NULL.to_c())
}

/// Does for C's part of the program what `MPI_Init` would.
pub fn label_predefined() -> Result<()> {
    environment::label_predefined()
}

/// The handle of a communicator, until it is [taken back](take_back).
pub fn lend(comm: &Arc<Communicator>) -> Result<Comm> {
    let is_it = |handle: &abi::Comm| handle.resolve("comm").is_ok_and(|predefined| Arc::ptr_eq(predefined, comm));
    let predefined = [abi::COMM_WORLD, abi::COMM_SELF].into_iter().find(is_it);
    predefined.map_or_else(|| communicator_handle(Some(comm.clone())), Ok).map(|handle| Comm(handle.to_c()))
}

/// Ends one loan of a handle.
pub fn take_back(handle: Comm) {
    COMMUNICATORS.release(abi::Comm::from_c(handle.0).0);
}

/// The communicator of a handle, which is not freed meanwhile.
pub fn find(handle: Comm) -> Result<Arc<Communicator>> {
    abi::Comm::from_c(handle.0).resolve("the handle").cloned()
}

/// `MPI_Comm_toint`.
pub fn integer(handle: Comm) -> c_int {
    abi::Comm::from_c(handle.0).to_integer()
}

/// `MPI_Comm_fromint`.
pub fn of_integer(integer: c_int) -> Comm {
    Comm(handle::from_integer::<abi::Comm>(integer).to_c())
}
