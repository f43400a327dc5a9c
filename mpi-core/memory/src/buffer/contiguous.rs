//! Contiguous bytes, for the fast paths.

use super::Buffer;
use super::copy::{copy_bytes, copy_ends};

/// As a [`Buffer`] whose bytes are contiguous and are not its own. It fits in two registers, and needs no dropping.
#[derive(Clone, Copy)]
pub struct Contiguous {
    base: *mut u8,
    len: usize,
}

#[allow(clippy::len_without_is_empty, reason = "no bytes are nothing special")]
impl Contiguous {
    /// No bytes.
    pub const EMPTY: Self = Self { base: std::ptr::dangling_mut(), len: 0 };

    /// # Safety
    /// As for [`Buffer::from_raw`].
    #[inline(always)]
    pub unsafe fn new(base: *mut u8, len: usize) -> Self {
        Self { base, len }
    }

    /// The number of bytes.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// That of the first byte.
    #[inline(always)]
    pub fn address(self) -> *mut u8 {
        self.base
    }

    /// Copies all the bytes out.
    ///
    /// # Safety
    /// `to` is valid for writing that many.
    #[inline(always)]
    pub unsafe fn gather(self, to: *mut u8) {
        // SAFETY: the buffer's maker vouches for one side, and the caller for the other.
        unsafe { copy_bytes(self.base, to, self.len) }
    }

    /// Copies as many bytes as both have.
    #[inline(always)]
    pub fn copy_to(self, other: Self) {
        // SAFETY: both have that many.
        unsafe { copy_bytes(self.base, other.base, self.len.min(other.len)) }
    }

    /// Copies `len` bytes from the first of each pair to the second. The way to copy is chosen once for all.
    ///
    /// # Panics
    /// If one has fewer.
    #[inline(always)]
    pub fn copy_each(len: usize, pairs: impl Iterator<Item = [Self; 2]>) {
        let addresses = pairs.map(
            #[inline(always)]
            |[from, to]| {
                assert!(len <= from.len && len <= to.len);
                (from.base, to.base)
            },
        );
        // SAFETY: both have `len` bytes, which is one to two words of the arm's size.
        unsafe {
            match len {
                8..=16 => addresses.for_each(|(from, to)| copy_ends::<8>(from, to, len)),
                17..=32 => addresses.for_each(|(from, to)| copy_ends::<16>(from, to, len)),
                33..=64 => addresses.for_each(|(from, to)| copy_ends::<32>(from, to, len)),
                65..=128 => addresses.for_each(|(from, to)| copy_ends::<64>(from, to, len)),
                _ => addresses.for_each(|(from, to)| copy_bytes(from, to, len)),
            }
        }
    }

    /// The first `N` bytes.
    #[inline(always)]
    pub fn read<const N: usize>(self) -> Option<[u8; N]> {
        // SAFETY: the buffer has that many.
        (N <= self.len).then(|| unsafe { self.base.cast::<[u8; N]>().read() })
    }

    /// Copies `bytes` to the start, as far as they fit.
    #[inline(always)]
    pub fn write(self, bytes: &[u8]) {
        // SAFETY: both have that many.
        unsafe { copy_bytes(bytes.as_ptr(), self.base, bytes.len().min(self.len)) }
    }
}

impl From<Contiguous> for Buffer {
    #[inline(always)]
    fn from(Contiguous { base, len }: Contiguous) -> Self {
        Self { base, len, keep: None }
    }
}

impl Buffer {
    /// The same bytes, if they are contiguous and are not the buffer's own.
    #[inline(always)]
    pub fn as_contiguous(&self) -> Option<Contiguous> {
        self.keep.is_none().then_some(Contiguous { base: self.base, len: self.len })
    }
}
