//! In the place of `device`, without the feature `gpu`: every buffer is in the host's memory.

use mpi_base::Result;

use super::Buffer;

pub(super) enum OnGpu {}

impl Buffer {
    /// The same buffer.
    #[inline(always)]
    pub fn located(self) -> Result<Self> {
        Ok(self)
    }

    /// Never.
    #[inline]
    pub fn is_on_gpu(&self) -> bool {
        false
    }

    /// The same bytes.
    #[inline]
    pub fn pipelined(&self) -> Self {
        self.clone()
    }

    pub(super) fn copy_on_gpu(&self, _other: &Self, _len: usize) {
        unreachable!("no buffer is on a GPU")
    }
}

impl OnGpu {
    pub fn is_contiguous(&self) -> bool {
        match *self {}
    }

    /// # Safety
    /// Nobody can call it.
    pub unsafe fn transfer<const INWARD: bool>(&self, _start: usize, _len: usize, _packed: *mut u8) {
        match *self {}
    }
}
