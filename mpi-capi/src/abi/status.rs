//! `MPI_Status`, whatever its layout. It is aligned only as an `int` is, since Fortran passes arrays of those.

use std::ffi::c_int;

use mpi_chapters::binding;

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
        let source = rank_from_c(self.source);
        let tag = tag_from_c(self.tag);
        binding::Status { source, tag, bytes: self.bytes(), cancelled: self.is_cancelled(), checksum: 0 }
    }
}
