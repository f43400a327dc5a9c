//! Memory that other processes may read and write at any time.

use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// Memory for entries. Clones are the same memory, and an entry keeps it alive for as long as Portals may use it.
///
/// ```
/// let region = portals_safe::Region::zeroed(4);
/// region.write(1, &[7, 8]);
/// assert_eq!(region.to_vec(), [0, 7, 8, 0]);
/// ```
///
/// The network may change it at any moment, so it is copied in and out, and never lends a slice. A copy that races a
/// message sees some old bytes and some new; wait for the message's event or counter first.
///
/// ```compile_fail,E0308
/// let region = portals_safe::Region::zeroed(4);
/// let bytes: &[u8] = &region;
/// ```
#[derive(Clone, Debug)]
pub struct Region(Arc<Memory>);

#[derive(Debug)]
struct Memory {
    start: NonNull<u8>,
    length: usize,
    owner: Owner,
}

/// Raw parts, because moving a `Box` or a `Vec` would invalidate the pointer that Portals holds.
#[derive(Debug)]
enum Owner {
    Words(*mut [u64]),
    Vec { capacity: usize },
    Caller,
}

// SAFETY: The memory belongs to no thread.
unsafe impl Send for Memory {}
// SAFETY: Through a shared reference it is reached only by atomics.
unsafe impl Sync for Memory {}

impl Region {
    /// `length` zeros, aligned for every [`Element`](crate::Element).
    pub fn zeroed(length: usize) -> Self {
        let words = Box::into_raw(vec![0u64; length.div_ceil(8)].into_boxed_slice());
        let start = NonNull::new(words.cast()).expect("a box is never null");
        Self(Arc::new(Memory { start, length, owner: Owner::Words(words) }))
    }

    /// A region over memory that stays the caller's.
    ///
    /// # Safety
    /// The `length` bytes at `start` must be initialised, and stay valid and free of Rust references until the last
    /// clone of the region has gone. That includes the clones inside this crate: see [`is_shared`](Self::is_shared).
    pub unsafe fn from_raw_parts(start: NonNull<u8>, length: usize) -> Self {
        Self(Arc::new(Memory { start, length, owner: Owner::Caller }))
    }

    pub(crate) fn from_vec(bytes: Vec<u8>) -> Self {
        let mut bytes = std::mem::ManuallyDrop::new(bytes);
        let start = NonNull::new(bytes.as_mut_ptr()).expect("a vector's pointer is never null");
        Self(Arc::new(Memory { start, length: bytes.len(), owner: Owner::Vec { capacity: bytes.capacity() } }))
    }

    /// The vector that the region was made from if that is possible, and otherwise a copy.
    pub(crate) fn into_vec(mut self) -> Vec<u8> {
        let Some(memory) = Arc::get_mut(&mut self.0) else { return self.to_vec() };
        memory.take_vec().unwrap_or_else(|| self.to_vec())
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.0.length
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether there is another clone, be it the program's, an unread event's, or one that is held for Portals.
    pub fn is_shared(&self) -> bool {
        let is_shared = Arc::strong_count(&self.0) > 1;
        // Pairs with the release in the drop of the last other clone.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        is_shared
    }

    /// Fills `bytes` from `offset` on.
    ///
    /// # Panics
    /// If that goes past the end.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        self.cells()[offset..][..bytes.len()].iter().zip(bytes).for_each(|(cell, byte)| *byte = cell.load(Relaxed));
    }

    /// Stores `bytes` from `offset` on.
    ///
    /// # Panics
    /// If that goes past the end.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        self.cells()[offset..][..bytes.len()].iter().zip(bytes).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
    }

    /// A copy of all the bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        self.cells().iter().map(|cell| cell.load(Relaxed)).collect()
    }

    /// The first byte, for callers who know that no message is acting on a part and want it without a copy.
    pub fn as_ptr(&self) -> *mut u8 {
        self.0.start.as_ptr()
    }

    /// Where the `length` bytes at `address` begin, if they lie in this region.
    pub(crate) fn offset_of(&self, address: usize, length: usize) -> Option<usize> {
        let offset = address.checked_sub(self.as_ptr().addr())?;
        (offset.checked_add(length)? <= self.len()).then_some(offset)
    }

    fn cells(&self) -> &[AtomicU8] {
        // SAFETY: The bytes are initialised and live as long as `self`, and an `AtomicU8` is laid out as a `u8`.
        unsafe { &*ptr::slice_from_raw_parts(self.as_ptr().cast(), self.len()) }
    }
}

/// A new region with a copy of the bytes.
impl From<&[u8]> for Region {
    fn from(bytes: &[u8]) -> Self {
        let region = Self::zeroed(bytes.len());
        region.write(0, bytes);
        region
    }
}

impl Memory {
    fn take_vec(&mut self) -> Option<Vec<u8>> {
        let Owner::Vec { capacity } = self.owner else { return None };
        self.owner = Owner::Caller;
        // SAFETY: These are the parts of the vector in `from_vec`, and the new owner keeps them from being used again.
        Some(unsafe { Vec::from_raw_parts(self.start.as_ptr(), self.length, capacity) })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        drop(self.take_vec());
        if let Owner::Words(words) = self.owner {
            // SAFETY: This is the box from `zeroed`, and nothing refers to it any more.
            drop(unsafe { Box::from_raw(words) });
        }
    }
}
