//! Memory that is reached only through raw pointers, since a provider may write it at any time.
//!
//! Mappings change through the C library, since that is where a provider's registration cache listens.

pub(crate) mod retired;
pub(crate) mod spill;

use std::alloc::{self, Layout};
use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use crate::{Error, Result};

/// A cache line, which also suits every atomic type.
pub(crate) const ALIGN: usize = 64;

#[derive(Debug)]
pub(crate) struct Storage {
    start: NonNull<u8>,
    size: usize,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Heap(Layout),
    Mapped,
    /// A value of the program's, which is not touched until it is given back. Moving a `Box` would claim its bytes.
    Owner(AssertUnwindSafe<Arc<dyn Any + Send + Sync>>),
}

// SAFETY: it is plain memory; those who hand out its pointer answer for the accesses.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Storage {
    /// Zeroed bytes.
    pub(crate) fn heap(len: usize) -> Result<Self> {
        let layout = Layout::from_size_align(len.max(1), ALIGN).map_err(|_| Error::OutOfMemory(len))?;
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or(Error::OutOfMemory(len))?;
        Ok(Self { start, size: layout.size(), source: Source::Heap(layout) })
    }

    /// Whole zeroed pages, which [`Storage::discard`] can give back.
    pub(crate) fn pages(len: usize) -> Result<Self> {
        Self::map(len, libc::MAP_POPULATE)
    }

    fn map(len: usize, flags: i32) -> Result<Self> {
        let (size, protection) = (len.max(1), libc::PROT_READ | libc::PROT_WRITE);
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, protection, flags, -1, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).ok_or(Error::OutOfMemory(len))?;
        Ok(Self { start, size, source: Source::Mapped })
    }

    /// Bytes that last as long as `owner`.
    pub(crate) fn owned_by(owner: Arc<dyn Any + Send + Sync>, start: NonNull<u8>, size: usize) -> Self {
        Self { start, size, source: Source::Owner(AssertUnwindSafe(owner)) }
    }

    /// The bytes of `vector`, to be written too.
    pub(crate) fn of_vector(mut vector: Vec<u8>) -> Self {
        let (start, size) = (NonNull::new(vector.as_mut_ptr()).expect("a vector is never at null"), vector.len());
        Self::owned_by(Arc::new(vector), start, size)
    }

    pub(crate) fn owner(&self) -> Option<&Arc<dyn Any + Send + Sync>> {
        match &self.source {
            Source::Owner(owner) => Some(owner),
            Source::Heap(_) | Source::Mapped => None,
        }
    }

    #[inline]
    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// Also backs every page with memory.
    pub(crate) fn zero(&mut self) {
        // SAFETY: the memory is ours, and no reference to it exists.
        unsafe { self.start.write_bytes(0, self.size()) };
    }

    /// Gives the pages back and keeps the addresses, so that a late access finds zeros and harms nothing.
    pub(crate) fn discard(&self) {
        if matches!(self.source, Source::Mapped) {
            // SAFETY: the mapping is ours and no reference to it exists. A failure only keeps the pages longer.
            unsafe { libc::madvise(self.start.as_ptr().cast(), self.size, libc::MADV_DONTNEED) };
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: the memory was taken in this way with this layout, and its owner has made the provider let go of it.
        unsafe {
            match self.source {
                Source::Heap(layout) => alloc::dealloc(self.start.as_ptr(), layout),
                Source::Mapped => _ = libc::munmap(self.start.as_ptr().cast(), self.size),
                Source::Owner(_) => {}
            }
        }
    }
}
