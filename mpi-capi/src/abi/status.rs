//! `MPI_Status`, whatever its layout. It is aligned only as an `int` is, since Fortran passes arrays of those.

use std::ffi::c_int;

use mpi_core::binding;

use super::{F_STATUS_SIZE, Status, rank_from_c, rank_to_c, tag_from_c};

const _: () = assert!(size_of::<Status>() == F_STATUS_SIZE as usize * size_of::<c_int>());

impl Status {
    #[inline(always)]
    pub fn set_bytes(&mut self, bytes: usize) {
        self.set_hidden(bytes, self.is_cancelled());
    }

    pub fn set_cancelled(&mut self, cancelled: bool) {
        self.set_hidden(self.bytes(), cancelled);
    }

    /// Sets all but the error, which only the calls that complete several requests may touch.
    #[inline(always)]
    pub fn set(&mut self, status: binding::Status) {
        (self.source, self.tag) = (rank_to_c(status.source), tag_from_c(status.tag));
        self.set_hidden(status.bytes, status.cancelled);
    }

    pub fn get(&self) -> binding::Status {
        let (source, tag) = (rank_from_c(self.source), tag_from_c(self.tag));
        binding::Status { source, tag, bytes: self.bytes(), cancelled: self.is_cancelled() }
    }
}

/// The layout that begins with the public fields, and may end with room to spare.
#[cfg(not(abi = "mpich"))]
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PublicFirst<Unused> {
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
    cancelled: c_int,
    bytes: [u32; 2],
    unused: Unused,
}

#[cfg(not(abi = "mpich"))]
impl<Unused> PublicFirst<Unused> {
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.bytes[0] as usize | (self.bytes[1] as usize) << 32
    }

    #[inline(always)]
    pub fn is_cancelled(&self) -> bool {
        self.cancelled != 0
    }

    #[inline(always)]
    fn set_hidden(&mut self, bytes: usize, cancelled: bool) {
        (self.bytes, self.cancelled) = ([bytes as u32, (bytes >> 32) as u32], cancelled.into());
    }
}
