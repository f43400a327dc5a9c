//! What is peculiar to MPICH's ABI. `standard.rs` says what each item is for.

use std::ffi::c_int;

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
