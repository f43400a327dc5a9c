//! In the place of `device`, without the feature `gpu`: every buffer is in the host's memory.

use mpi_base::{Peer, Result};

use super::Buffer;

pub(super) enum OnGpu {}

/// No copy goes on by itself.
pub enum Copying {}

impl Copying {
    /// There is none to ask.
    pub fn has_ended(&self) -> bool {
        match *self {}
    }
}

impl Drop for Copying {
    fn drop(&mut self) {}
}

#[allow(missing_docs, reason = "`device` says what each does with a GPU")]
impl Buffer {
    pub fn cuda_device(&self) -> Option<u32> {
        None
    }

    #[inline]
    pub fn fallible(self) -> Self {
        self
    }

    #[inline]
    pub fn prepare(&self, _start: usize) -> Result<usize> {
        Ok(usize::MAX)
    }

    #[inline]
    pub fn settle(&self) -> Result<()> {
        Ok(())
    }

    pub fn is_beside(&self, _other: &Self) -> bool {
        false
    }

    pub fn start_copy_to(&self, _other: &Self) -> Option<Copying> {
        None
    }

    pub fn start_packing_into(&self, _slot: &Self) -> Option<Copying> {
        None
    }

    pub fn scratch_on_gpu(&self, _len: usize) -> Option<Self> {
        None
    }

    pub fn key_of_slots(&self) -> Option<Box<[u8]>> {
        None
    }

    pub fn lend_slot(&self) -> Option<(u8, Self)> {
        None
    }

    pub fn slots_of(&self, _peer: Peer, _key: &[u8]) -> Option<Self> {
        None
    }

    pub(crate) fn has_kernel(&self, _reduction: [u8; 2], _text: impl FnOnce() -> Option<String>) -> bool {
        false
    }

    /// # Safety
    /// It does nothing.
    pub(crate) unsafe fn run_kernel(
        &self,
        _reduction: [u8; 2],
        _text: impl FnOnce() -> Option<String>,
        _count: usize,
        _arguments: &[u64],
    ) -> bool {
        false
    }
}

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
