//! The layout of a status in the standard ABI and in Open MPI's.

use std::ffi::c_int;

/// It begins with the public fields, and may end with room to spare.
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
    pub(super) fn set_hidden(&mut self, bytes: usize, cancelled: bool) {
        (self.bytes, self.cancelled) = ([bytes as u32, (bytes >> 32) as u32], cancelled.into());
    }
}
