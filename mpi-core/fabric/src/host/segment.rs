//! Anonymous shared memory. It has no name in any file system, so it ends with the last process that maps it.
//!
//! Mappings change through the C library, since that is where a network's registration cache listens.

#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::ptr::NonNull;

use mpi_base::{Error, Result, ensure, error, open_files};
use rustix::fs::{self, MemfdFlags};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use super::sync::{AtomicU32, AtomicU64};

/// A type that may lie in memory that other processes write.
///
/// # Safety
/// It is made of atomics alone, so any bits are a value, and they may change under a shared reference.
pub unsafe trait Shared: Sync {}

// SAFETY: an atomic.
unsafe impl Shared for AtomicU32 {}
// SAFETY: an atomic.
unsafe impl Shared for AtomicU64 {}
// SAFETY: one atomic.
unsafe impl Shared for super::bell::Bell {}
// SAFETY: it holds nothing but its elements.
unsafe impl<T: Shared, const N: usize> Shared for [T; N] {}

/// Declares a struct of [`Shared`] fields that has a pair of cache lines, or more, to itself.
#[macro_export]
macro_rules! shared_struct {
    ($(#[$about:meta])* $visible:vis struct $name:ident { $($(#[$doc:meta])* $open:vis $field:ident: $type:ty,)* }) => {
        $(#[$about])*
        #[repr(C, align(128))]
        $visible struct $name { $($(#[$doc])* $open $field: $type,)* }

        // SAFETY: the bounds demand it of every field.
        #[allow(unsafe_code)]
        unsafe impl $crate::host::segment::Shared for $name
        where $($type: $crate::host::segment::Shared,)* {}
    };
}
pub use shared_struct;

/// A mapping of the whole of a memory file.
pub struct Segment {
    base: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping belongs to the whole process, and this type lends only `Shared` values and raw pointers.
unsafe impl Send for Segment {}
// SAFETY: as for `Send`.
unsafe impl Sync for Segment {}

/// Explains why a system call on shared memory failed.
pub(super) fn failure(doing: &str, errno: Errno) -> Error {
    match errno {
        Errno::MFILE => error!(Other, "cannot {doing}: too many open files; {}", open_files::advice()),
        Errno::NOMEM | Errno::NOSPC => error!(NoMem, "cannot {doing}: out of memory; free some, or raise `ulimit -v`"),
        _ => error!(Other, "cannot {doing}: {errno}"),
    }
}

impl Segment {
    /// New memory, all zero, and the file by which others can map it. Pages take up room only once they are used.
    pub fn create(len: usize) -> Result<(Self, OwnedFd)> {
        // Going past this limit would raise SIGXFSZ.
        let allowed = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        ensure!(len as u64 <= allowed, NoMem, "cannot make {len} bytes of shared memory; raise `ulimit -f`");
        let failed = |errno| failure("make shared memory", errno);
        let _prepared = open_files::prepare();
        let file = fs::memfd_create("keel", MemfdFlags::CLOEXEC).map_err(failed)?;
        fs::fchmod(&file, fs::Mode::RUSR | fs::Mode::WUSR).map_err(failed)?;
        fs::ftruncate(&file, len as u64).map_err(failed)?;
        Ok((Self::map(&file, len)?, file))
    }

    /// Maps a file that `create` made.
    pub fn map(file: impl AsFd, len: usize) -> Result<Self> {
        let failed = |errno| failure(&format!("map {len} bytes of shared memory"), errno);
        let found = fs::fstat(&file).map_err(failed)?.st_size;
        ensure!(found as usize == len, Other, "the ranks disagree on their shared memory; give all the same library");
        let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, file.as_fd().as_raw_fd());
        // SAFETY: the kernel chooses an address that is not in use.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), len, access, libc::MAP_SHARED, file, 0) };
        if base == libc::MAP_FAILED {
            return Err(failed(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::NOMEM)));
        }
        Ok(Self { base: NonNull::new(base.cast()).ok_or_else(|| failed(Errno::NOMEM))?, len })
    }

    /// Leaves the segment out of core dumps, which would otherwise fill in every page of it.
    pub fn hide_from_dumps(&self) {
        // SAFETY: the advice changes no content. Failing only makes dumps larger.
        unsafe { libc::madvise(self.base.as_ptr().cast(), self.len, libc::MADV_DONTDUMP) };
    }

    /// Puts the first `len` bytes back into core dumps.
    pub fn show_in_dumps(&self, len: usize) {
        // SAFETY: the advice changes no content.
        unsafe { libc::madvise(self.address(0, len).cast(), len, libc::MADV_DODUMP) };
    }

    /// Gives the memory of whole pages back to the system.
    ///
    /// # Safety
    /// Nothing relies on their content, which becomes zero.
    pub unsafe fn discard(&self, pages: std::ops::Range<usize>) {
        // SAFETY: the range is this segment's, and the caller vouches for it. Failing only keeps the memory.
        unsafe { libc::madvise(self.address(pages.start, pages.len()).cast(), pages.len(), libc::MADV_REMOVE) };
    }

    /// The address of `len` bytes from `offset` on.
    #[inline]
    pub fn address(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= self.len && len <= self.len - offset);
        self.base.as_ptr().wrapping_add(offset)
    }

    /// `count` values from byte `offset` on.
    #[inline]
    pub fn slice<T: Shared>(&self, offset: usize, count: usize) -> &[T] {
        let first = self.address(offset, size_of::<T>().saturating_mul(count)).cast::<T>();
        assert!(first.is_aligned());
        // SAFETY: the range is mapped and aligned, and `Shared` values bear whatever is written there.
        unsafe { std::slice::from_raw_parts(first, count) }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and nothing borrows it any more.
        unsafe { libc::munmap(self.base.as_ptr().cast(), self.len) };
    }
}
