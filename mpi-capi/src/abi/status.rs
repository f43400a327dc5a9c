//! `MPI_Status`.

use std::ffi::c_int;

use mpi_core::binding;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Status {
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
    /// In two halves, since the struct is aligned only as an `int` is.
    bytes: [u32; 2],
    pub cancelled: c_int,
    unused: [c_int; 2],
}

const _: () = assert!(size_of::<Status>() == super::F_STATUS_SIZE as usize * size_of::<c_int>());

impl Status {
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.bytes[0] as usize | (self.bytes[1] as usize) << 32
    }

    #[inline(always)]
    pub fn set_bytes(&mut self, bytes: usize) {
        self.bytes = [bytes as u32, (bytes >> 32) as u32];
    }

    /// Sets all but the error, which only the calls that complete several requests may touch.
    #[inline(always)]
    pub fn set(&mut self, status: binding::Status) {
        (self.source, self.tag, self.cancelled) = (status.source, status.tag, status.cancelled.into());
        self.set_bytes(status.bytes);
    }

    pub fn get(&self) -> binding::Status {
        binding::Status { source: self.source, tag: self.tag, bytes: self.bytes(), cancelled: self.cancelled != 0 }
    }
}
