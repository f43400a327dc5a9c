//! Contiguous bytes that a collective works on: on a board, or in a buffer.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use mpi_engine::Landing;
use mpi_fabric::host::segment::Shared;
use mpi_memory::{Buffer, Contiguous, Kernel, Stores, for_each_line, prefetch, prefetch_for_write};

/// A shorter copy is over before asking for its lines ahead could help.
const LONG: usize = 256;
/// The processor fetches the rest of a longer part by itself.
const MOST_PREFETCHED: usize = 2 << 10;

/// As a [`Buffer`], it is a pointer that the rules of its operation keep free of races. It needs no dropping.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a>(Contiguous, PhantomData<&'a ()>);

// SAFETY: it lies in shared memory or in a buffer, and either may be used from any thread.
unsafe impl Send for Part<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Part<'_> {}

impl From<Contiguous> for Part<'_> {
    #[inline(always)]
    fn from(bytes: Contiguous) -> Self {
        Self(bytes, PhantomData)
    }
}

impl<'a> Part<'a> {
    pub const EMPTY: Self = Self(Contiguous::EMPTY, PhantomData);

    /// The bytes of a buffer that is contiguous.
    #[inline(always)]
    pub fn of(buffer: &'a Buffer) -> Self {
        let base = buffer.address().expect("reductions work on packed data");
        // SAFETY: the buffer keeps its bytes valid for as long as it is borrowed.
        unsafe { Contiguous::new(base, buffer.len()) }.into()
    }

    /// The bytes of a value in shared memory.
    #[inline(always)]
    pub fn within<T: Shared>(value: &'a T) -> Self {
        // SAFETY: it is made of atomics, so it may be written through a shared reference, and any bits are a value.
        unsafe { Contiguous::new(std::ptr::from_ref(value).cast_mut().cast(), size_of::<T>()) }.into()
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn address(self) -> *mut u8 {
        self.0.address()
    }

    #[inline(always)]
    pub fn slice(self, start: usize, len: usize) -> Self {
        assert!(start <= self.len() && len <= self.len() - start);
        // SAFETY: the range lies within this part.
        unsafe { Contiguous::new(self.address().wrapping_add(start), len) }.into()
    }

    /// The bytes from `start` on.
    #[inline(always)]
    pub fn rest(self, start: usize) -> Self {
        self.slice(start, self.len() - start)
    }

    #[inline(always)]
    pub fn bytes(self) -> Contiguous {
        self.0
    }

    #[inline(always)]
    pub fn buffer(self) -> Buffer {
        self.0.into()
    }

    /// Fills a part of a board from a buffer's bytes from `start` on.
    #[inline(always)]
    pub fn fill_from(self, buffer: &Buffer, start: usize, stores: Stores) {
        let source = buffer.source(start, self.len());
        // SAFETY: this part has room for its own length, and no buffer lies in a slot that is being filled.
        unsafe {
            match self.len() {
                len @ ..LONG => source.gather(0, len, self.address()),
                len => source.gather_long(0, len, self.address(), stores),
            }
        }
    }

    /// Copies a part that has been posted into a buffer, from byte `start` of that on.
    #[inline(always)]
    pub fn deliver_to(self, buffer: &Buffer, start: usize) {
        self.deliver(buffer, start, false);
    }

    /// The same. It `claims` the lines of a part that this rank will write next.
    #[inline(always)]
    pub fn deliver(self, buffer: &Buffer, start: usize, claims: bool) {
        self.read_post(|bytes| buffer.deliver(start, bytes, claims));
    }

    /// Has a receive take a part that has been posted, and that fits.
    #[inline(always)]
    pub fn land(self, landing: &impl Landing) {
        self.read_post(|bytes| landing.land(&bytes));
    }

    #[inline(always)]
    fn read_post(self, read: impl FnOnce(&[u8])) {
        // SAFETY: nobody writes a post until its readers have gone on.
        read(unsafe { std::slice::from_raw_parts(self.address(), self.len()) });
    }

    /// Takes all its lines for writing.
    #[inline(always)]
    pub fn claim(self) {
        for_each_line(self.address(), self.len(), prefetch_for_write);
    }

    /// Asks for its lines. A rank that reads from many does so for all first, and so waits for one crossing in place of many.
    #[inline(always)]
    pub fn prefetch(self) {
        for_each_line(self.address(), self.len().min(MOST_PREFETCHED), prefetch);
    }

    /// The same, for a part that this rank is going to write.
    #[inline(always)]
    pub fn prefetch_for_write(self) {
        for_each_line(self.address(), self.len().min(MOST_PREFETCHED), prefetch_for_write);
    }

    /// Copies as many bytes as both have.
    #[inline(always)]
    pub fn copy_to(self, other: Part<'_>) {
        self.0.copy_to(other.0);
    }

    /// As [`Contiguous::copy_each`].
    #[inline(always)]
    pub fn copy_each(len: usize, pairs: impl Iterator<Item = [Self; 2]>) {
        Contiguous::copy_each(len, pairs.map(|[from, to]| [from.0, to.0]));
    }

    /// Sets this to `left op right`. It may be either operand.
    #[inline(always)]
    pub fn combine(self, kernel: Kernel, left: Part<'_>, right: Part<'_>) {
        kernel.apply_contiguous(left.0, right.0, self.0);
    }

    /// One of the numbers that it begins with.
    #[inline(always)]
    pub fn word(self, index: usize) -> usize {
        self.slice(8 * index, 8).0.read().map_or(0, usize::from_ne_bytes)
    }

    #[inline(always)]
    pub fn set_word(self, index: usize, value: usize) {
        self.slice(8 * index, 8).0.write(&value.to_ne_bytes());
    }
}
