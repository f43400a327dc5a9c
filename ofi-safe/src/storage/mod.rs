//! Zeroed memory that is reached only through raw pointers, since a provider may write it at any time.
//!
//! Mappings change through the C library, since that is where a provider's registration cache listens.

pub(crate) mod retired;

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};

use crate::{Error, Result};

/// A cache line, which also suits every atomic type.
pub(crate) const ALIGN: usize = 64;

#[derive(Debug)]
pub(crate) struct Storage {
    start: NonNull<u8>,
    layout: Layout,
    mapped: bool,
}

// SAFETY: it is plain memory; those who hand out its pointer answer for the accesses.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Storage {
    pub(crate) fn heap(len: usize) -> Result<Self> {
        // SAFETY: the layout's size is not zero.
        Self::new(len, false, |layout| unsafe { alloc::alloc_zeroed(layout) })
    }

    /// Whole pages, which [`Storage::discard`] can give back.
    pub(crate) fn pages(len: usize) -> Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_POPULATE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let map = |layout: Layout| unsafe { libc::mmap(ptr::null_mut(), layout.size(), protection, flags, -1, 0) };
        Self::new(len, true, |layout| match map(layout) {
            libc::MAP_FAILED => ptr::null_mut(),
            start => start.cast(),
        })
    }

    fn new(len: usize, mapped: bool, take: impl FnOnce(Layout) -> *mut u8) -> Result<Self> {
        let layout = Layout::from_size_align(len.max(1), ALIGN).map_err(|_| Error::OutOfMemory(len))?;
        Ok(Self { start: NonNull::new(take(layout)).ok_or(Error::OutOfMemory(len))?, layout, mapped })
    }

    #[inline]
    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub(crate) fn size(&self) -> usize {
        self.layout.size()
    }

    /// Also backs every page with memory.
    pub(crate) fn zero(&mut self) {
        // SAFETY: the memory is ours, and no reference to it exists.
        unsafe { self.start.write_bytes(0, self.size()) };
    }

    /// Gives the pages back and keeps the addresses, so that a late access finds zeros and harms nothing.
    pub(crate) fn discard(&self) {
        if self.mapped {
            // SAFETY: the mapping is ours and no reference to it exists. A failure only keeps the pages longer.
            unsafe { libc::madvise(self.start.as_ptr().cast(), self.layout.size(), libc::MADV_DONTNEED) };
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: the memory was taken in this way with this layout, and its owner has made the provider let go of it.
        unsafe {
            if self.mapped {
                libc::munmap(self.start.as_ptr().cast(), self.layout.size());
            } else {
                alloc::dealloc(self.start.as_ptr(), self.layout);
            }
        }
    }
}
