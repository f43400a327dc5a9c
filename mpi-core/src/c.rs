//! Passes communicators between a Rust program and the C libraries that it links.
//!
//! With one of the features `c`, `c-mpich` and `c-openmpi`, the program itself holds MPI's C functions, in the standard
//! ABI or in one of those two. The linker binds a C library to these, so both sides use one engine.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use mpi_base::Result;
use mpi_capi::embedded;
pub use mpi_capi::embedded::{Comm, Info, info_null};

use crate::call::call;
use crate::communicator::{Communicator, World};

/// A communicator's handle for C, which is valid until this is dropped. C may duplicate it, and must not free it.
///
/// ```compile_fail,E0505
/// let comm = mpi_core::world()?.duplicate()?;
/// let handle = comm.to_c()?;
/// comm.disconnect()?;
/// println!("{:?}", handle.raw());
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Handle<'a>(Comm, PhantomData<&'a ()>);

impl Handle<'_> {
    /// The `MPI_Comm`.
    pub fn raw(&self) -> Comm {
        self.0
    }

    /// The integer that Fortran has for it.
    #[doc(alias = "MPI_Comm_toint", alias = "MPI_Comm_c2f")]
    pub fn integer(&self) -> i32 {
        embedded::integer(self.0)
    }
}

impl Drop for Handle<'_> {
    fn drop(&mut self) {
        embedded::take_back(self.0);
    }
}

impl Communicator<'_> {
    /// Its handle for C. No thread may be in a collective on it while C is.
    #[track_caller]
    pub fn to_c(&self) -> Result<Handle<'_>> {
        call("to_c", || Ok(Handle(embedded::lend(&self.inner)?, PhantomData)))
    }
}

impl World {
    /// The communicator of a C library's handle. It stays valid if C frees that.
    ///
    /// # Safety
    /// While the result or a clone lives, C does not call `MPI_Finalize` or, during this call, free the handle; and no
    /// collective runs on it at the same time as one that comes through C or through another result of this.
    #[track_caller]
    pub unsafe fn from_c(handle: Comm) -> Result<Self> {
        call("from_c", || {
            let inner = embedded::find(handle)?;
            let predefined = [crate::life::world()?, crate::life::comm_self()?];
            Ok(predefined
                .into_iter()
                .find(|it| std::sync::Arc::ptr_eq(&it.inner, &inner))
                .unwrap_or_else(|| Self::new(inner)))
        })
    }

    /// The same, from Fortran's integer.
    ///
    /// # Safety
    /// As for [`from_c`](Self::from_c).
    #[doc(alias = "MPI_Comm_fromint", alias = "MPI_Comm_f2c")]
    #[track_caller]
    pub unsafe fn from_integer(handle: i32) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_c(embedded::of_integer(handle)) }
    }
}
