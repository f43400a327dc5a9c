//! Descriptions of the memory that an operation reads or writes.

#![allow(unsafe_code)]

pub mod cache;
mod contiguous;
mod copy;
pub mod descriptor;
#[cfg_attr(not(feature = "gpu"), path = "no_device.rs")]
mod device;
mod image;
mod record;
mod scratch;
mod select;
mod strided;
mod warmer;

use std::marker::PhantomData;
use std::sync::Arc;

pub use contiguous::Contiguous;
use copy::copy_bytes;
pub use device::Copying;
use device::OnGpu;
pub use image::Image;
use mpi_base::{Result, error};
pub use record::Record;
use scratch::Scratch;
use strided::copy_scattered;
pub use warmer::Warmer;

use crate::datatype::TypeMap;
use crate::datatype::layout::Run;

/// Whether so many bytes are copied out faster with no claim on their lines. Whoever writes those next then has to claim them.
#[inline(always)]
fn are_read_unclaimed(len: usize) -> bool {
    len >= 16 << 10 && cache::reads_best_unclaimed()
}

/// A sequence of bytes in memory, which may be scattered as a datatype says, and may be a GPU's.
///
/// It is a pointer: clones and slices refer to the same memory. That memory is either its own, or was vouched for
/// when the buffer was made.
#[derive(Clone)]
pub struct Buffer {
    /// The first byte; or, with a map, the address that the map's displacements count from.
    base: *mut u8,
    len: usize,
    keep: Option<Keep>,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "no buffer is a device's"))]
enum Keep {
    Scattered { map: Arc<TypeMap>, start: usize },
    Device { memory: Arc<OnGpu>, start: usize },
    Owned { _memory: Arc<Scratch> },
}

// SAFETY: the maker of a buffer vouches for access from any thread. An operation hands each part of its own scratch
// memory to one writer at a time, and the engine's lock orders that hand-over.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// No bytes.
    pub const EMPTY: Self = Self { base: std::ptr::dangling_mut(), len: 0, keep: None };

    /// `len` contiguous bytes.
    ///
    /// # Safety
    /// Until each operation that gets this buffer, a clone or a slice is complete, any thread may read the bytes; and
    /// if the operation writes to them, write them, while nothing else touches them.
    #[inline]
    pub unsafe fn from_raw(base: *mut u8, len: usize) -> Self {
        Self { base, len, keep: None }
    }

    /// `count` values of a datatype, whose displacements count from `base`.
    ///
    /// # Safety
    /// As for [`from_raw`](Self::from_raw), for the bytes that the datatype names.
    #[inline]
    pub unsafe fn typed(base: *mut u8, count: usize, map: &Arc<TypeMap>) -> Result<Self> {
        let Some(len) = map.size().checked_mul(count).filter(|&len| len <= isize::MAX as usize) else {
            return Err(error!(Count, "{count} values of {} bytes are more than memory can hold", map.size()));
        };
        Ok(match map.block_of(count) {
            Some(offset) => Self { base: base.wrapping_offset(offset), len, keep: None },
            _ if len == 0 => Self::EMPTY,
            _ => Self { base, len, keep: Some(Keep::Scattered { map: map.clone(), start: 0 }) },
        })
    }

    /// New memory, of unspecified content, that lives as long as any clone or slice of the buffer.
    pub fn scratch(len: usize) -> Result<Self> {
        Scratch::new(len).map(|scratch| Self::owning(scratch, len))
    }

    /// As [`scratch`](Self::scratch), on the GPU of this buffer if it has one with room.
    pub fn scratch_beside(&self, len: usize) -> Result<Self> {
        self.scratch_on_gpu(len).map_or_else(|| Self::scratch(len), Ok)
    }

    /// A buffer that takes these bytes over.
    pub fn adopting(bytes: Box<[u8]>) -> Self {
        let len = bytes.len();
        Scratch::adopting(bytes).map_or(Self::EMPTY, |scratch| Self::owning(scratch, len))
    }

    fn owning(scratch: Scratch, len: usize) -> Self {
        Self { base: scratch.base(), len, keep: Some(Keep::Owned { _memory: Arc::new(scratch) }) }
    }

    /// A contiguous copy of the bytes, in new memory.
    pub fn duplicate(&self) -> Result<Self> {
        let copy = Self::scratch(self.len)?;
        self.copy_to(&copy);
        Ok(copy)
    }

    /// The same, in memory from [`scratch_beside`](Self::scratch_beside).
    pub fn duplicate_beside(&self) -> Result<Self> {
        self.scratch_beside(self.len).inspect(|copy| self.copy_to(copy))
    }

    /// The number of bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the bytes, if they are contiguous and the CPU may touch them.
    #[inline]
    pub fn address(&self) -> Option<*mut u8> {
        (!matches!(self.keep, Some(Keep::Scattered { .. } | Keep::Device { .. }))).then_some(self.base)
    }

    /// As [`address`](Self::address), but also in a GPU's memory.
    #[inline]
    pub fn location(&self) -> Option<*mut u8> {
        match &self.keep {
            Some(Keep::Device { memory, .. }) => memory.is_contiguous().then_some(self.base),
            _ => self.address(),
        }
    }

    /// Whether the bytes are in memory of its own.
    pub fn is_owned(&self) -> bool {
        matches!(self.keep, Some(Keep::Owned { .. }))
    }

    /// Whether both are contiguous, and begin at the same byte.
    pub fn is(&self, other: &Self) -> bool {
        self.base == other.base && self.location().is_some() && other.location().is_some()
    }

    /// `len` of the bytes, from `start` on.
    #[inline]
    pub fn slice(&self, start: usize, len: usize) -> Self {
        assert!(start <= self.len && len <= self.len - start);
        let mut slice = Self { len, ..self.clone() };
        match &mut slice.keep {
            Some(Keep::Scattered { start: skipped, .. }) => *skipped += start,
            Some(Keep::Device { start: skipped, .. }) => {
                *skipped += start;
                slice.base = self.base.wrapping_add(start);
            }
            _ => slice.base = self.base.wrapping_add(start),
        }
        slice
    }

    /// The bytes that runs name in a buffer of its own memory.
    pub fn pieces(&self, runs: &[Run]) -> Self {
        let Some(Keep::Owned { _memory: memory }) = &self.keep else {
            panic!("only scratch memory is cut into pieces")
        };
        let mut map = TypeMap::of_runs(runs);
        let (first, len) = map.true_bounds();
        assert!(first >= 0 && (first + len) as usize <= self.len);
        if map.layout.as_block().is_some() {
            return self.slice(first as usize, map.size());
        }
        map.memory = Some(memory.clone());
        Self { base: self.base, len: map.size(), keep: Some(Keep::Scattered { map: Arc::new(map), start: 0 }) }
    }

    /// Calls `visit` with each run of blocks in a range of the bytes, and the address of the run's first block. The
    /// buffer is not on a GPU.
    #[inline]
    pub fn for_each_run(&self, start: usize, len: usize, mut visit: impl FnMut(*mut u8, Run)) {
        assert!(start <= self.len && len <= self.len - start);
        match &self.keep {
            Some(Keep::Scattered { map, start: skipped }) => {
                let mut visit = |run: Run| visit(self.base.wrapping_offset(run.offset), run);
                map.layout.visit_row(0, map.extent(), skipped + start, len, &mut visit);
            }
            Some(Keep::Device { .. }) => unreachable!("the CPU cannot touch a GPU's memory"),
            _ => visit(self.base.wrapping_add(start), Run { offset: 0, len, count: 1, stride: 0 }),
        }
    }

    /// Whether it is on the host and begins with a few bytes in each of many lines, as the face of a grid across its rows.
    pub fn is_sparse(&self) -> bool {
        let mut is_sparse = false;
        if let Some(Keep::Scattered { .. }) = self.keep {
            let is_thin = |run: Run| run.count > 1 && run.stride.unsigned_abs() >= 4 * cache::LINE;
            self.for_each_run(0, self.len.min(cache::LINE / 2), |_, run| is_sparse |= is_thin(run));
        }
        is_sparse
    }

    /// Copies `len` bytes, from `start` on, out of the buffer.
    ///
    /// # Safety
    /// `to` is valid for writing `len` bytes, and does not overlap the buffer.
    #[inline(always)]
    pub(crate) unsafe fn gather(&self, start: usize, len: usize, to: *mut u8) {
        // SAFETY: the caller vouches for `to`.
        unsafe { self.transfer::<false>(start, len, to) }
    }

    /// Copies `bytes` into the buffer from `start` on.
    #[inline(always)]
    pub fn write_at(&self, start: usize, bytes: &[u8]) {
        // SAFETY: a slice can be read, and bytes that are borrowed are not those that an operation may write.
        unsafe { self.transfer::<true>(start, bytes.len(), bytes.as_ptr().cast_mut()) }
    }

    /// As [`write_at`](Self::write_at), for bytes that come from a transport. It `claims` their lines if this core is
    /// the next to write them.
    #[inline(always)]
    pub fn deliver(&self, start: usize, bytes: &[u8], claims: bool) {
        let (from, len) = (bytes.as_ptr(), bytes.len());
        // SAFETY: the range lies within the buffer, and bytes that are borrowed are not the buffer's.
        unsafe {
            match self.address().filter(|_| start.saturating_add(len) <= self.len) {
                Some(base) if claims && !are_read_unclaimed(len) => {
                    cache::copy_by_lines(from, base.add(start), len, Some(from));
                }
                Some(base) if len >= 1 << 20 => cache::copy_by_lines(from, base.add(start), len, None),
                Some(base) if len >= 4096 => cache::copy_as_string(from, base.add(start), len),
                _ => self.write_at(start, bytes),
            }
        }
    }

    /// # Safety
    /// `packed` is valid for `len` bytes: for reading if they go `INWARD`, else for writing.
    #[inline(always)]
    unsafe fn transfer<const INWARD: bool>(&self, start: usize, len: usize, packed: *mut u8) {
        assert!(start <= self.len && len <= self.len - start);
        // SAFETY: the range lies within the buffer, and the caller vouches for `packed`.
        unsafe {
            match self.address() {
                Some(base) if INWARD => copy_bytes(packed, base.wrapping_add(start), len),
                Some(base) => copy_bytes(base.wrapping_add(start), packed, len),
                None => self.transfer_scattered::<INWARD>(start, len, packed),
            }
        }
    }

    /// # Safety
    /// As for [`transfer`](Self::transfer).
    #[inline(never)]
    unsafe fn transfer_scattered<const INWARD: bool>(&self, start: usize, len: usize, packed: *mut u8) {
        // SAFETY: the range lies within the buffer, and the caller vouches for `packed`.
        unsafe {
            match &self.keep {
                Some(Keep::Device { memory, start: skipped }) => {
                    memory.transfer::<INWARD>(skipped + start, len, packed)
                }
                Some(Keep::Scattered { map, start: skipped }) => {
                    copy_scattered::<INWARD>(self.base, map, skipped + start, len, packed);
                }
                _ => unreachable!("any other buffer has an address"),
            }
        }
    }

    /// Copies `bytes` to the start of the buffer.
    #[inline]
    pub fn write(&self, bytes: &[u8]) {
        self.write_at(0, bytes);
    }

    /// Fills `bytes` from the start of the buffer.
    #[inline]
    pub fn read(&self, bytes: &mut [u8]) {
        self.read_at(0, bytes);
    }

    /// Fills `bytes` from byte `start` of the buffer on.
    #[inline(always)]
    pub fn read_at(&self, start: usize, bytes: &mut [u8]) {
        // SAFETY: an exclusive slice can be written, and overlaps nothing.
        unsafe { self.gather(start, bytes.len(), bytes.as_mut_ptr()) }
    }

    /// A packed copy of the bytes.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(self.len).map_err(|_| scratch::exhausted(self.len))?;
        bytes.resize(self.len, 0);
        self.read(&mut bytes);
        Ok(bytes)
    }

    /// Copies as many bytes as both buffers have.
    #[inline]
    pub fn copy_to(&self, other: &Self) {
        const STEP: usize = 4096;
        let len = self.len.min(other.len);
        // SAFETY: both buffers have `len` bytes. MPI forbids that those of one call overlap, and `copy_bytes`
        // bears it all the same. The bounce is written before it is read.
        unsafe {
            match (self.address(), other.address()) {
                (Some(from), Some(to)) if from == to => {}
                (_, Some(to)) => self.gather(0, len, to),
                (Some(from), None) => other.transfer::<true>(0, len, from),
                (None, None) if self.is_on_gpu() || other.is_on_gpu() => self.copy_on_gpu(other, len),
                (None, None) => {
                    let mut bounce = std::mem::MaybeUninit::<[u8; STEP]>::uninit();
                    for start in (0..len).step_by(STEP) {
                        self.gather(start, STEP.min(len - start), bounce.as_mut_ptr().cast());
                        other.transfer::<true>(start, STEP.min(len - start), bounce.as_mut_ptr().cast());
                    }
                }
            }
        }
    }
}

/// A buffer over a slice, for code that only reads it and keeps no clone.
pub struct Lent<'a>(Buffer, PhantomData<&'a [u8]>);

impl<'a> Lent<'a> {
    /// Lends the bytes.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Buffer { base: bytes.as_ptr().cast_mut(), len: bytes.len(), keep: None }, PhantomData)
    }

    /// All of them.
    #[inline]
    pub fn source(&self) -> Source<'_> {
        self.0.source(0, self.0.len)
    }
}

/// A range of a buffer that can be read, and neither written nor kept.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    buffer: &'a Buffer,
    start: usize,
    /// The number of bytes.
    pub len: usize,
}

impl Buffer {
    /// `len` of the bytes from `start` on, for a transport to read.
    #[inline]
    pub fn source(&self, start: usize, len: usize) -> Source<'_> {
        Source { buffer: self, start, len }
    }
}

impl Source<'_> {
    /// The first `len` bytes, and the rest.
    pub fn split_at(self, len: usize) -> (Self, Self) {
        (Self { len, ..self }, Self { start: self.start + len, len: self.len - len, ..self })
    }

    /// Fills `bytes` from the start of the range.
    pub fn read(self, bytes: &mut [u8]) {
        self.buffer.read_at(self.start, bytes);
    }

    /// Copies the range to the end of `bytes`.
    #[inline]
    pub fn append_to(self, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.resize(start + self.len, 0);
        self.read(&mut bytes[start..]);
    }

    /// As [`Buffer::gather`].
    ///
    /// # Safety
    /// `to` is valid for writing `len` bytes.
    #[inline(always)]
    pub unsafe fn gather(self, start: usize, len: usize, to: *mut u8) {
        // SAFETY: the caller vouches for `to`.
        unsafe { self.buffer.gather(self.start + start, len, to) }
    }

    /// As [`gather`](Self::gather), for many bytes that another core is to read.
    ///
    /// # Safety
    /// `to` is valid for writing `len` bytes.
    pub unsafe fn gather_long(self, start: usize, len: usize, to: *mut u8, stores: cache::Stores) {
        assert!(self.start + start + len <= self.buffer.len);
        // SAFETY: the range lies within the buffer, and the caller vouches for `to`.
        unsafe {
            match (self.buffer.address().map(|base| base.add(self.start + start)), stores) {
                (Some(from), cache::Stores::Bypassing) => cache::copy_bypassing(from, to, len),
                (Some(from), _) if len >= 4096 && cache::has_free_strings() => cache::copy_as_string(from, to, len),
                (Some(from), cache::Stores::Owned) if len > 4096 && !are_read_unclaimed(len) => {
                    cache::copy_as_string(from, to, len)
                }
                (Some(from), _) => cache::copy_by_lines(from, to, len, Some(to)),
                (None, _) => self.gather(start, len, to),
            }
        }
    }

    /// Whether it begins where its buffer does.
    #[inline]
    pub fn is_first(self) -> bool {
        self.start == 0
    }

    /// The bytes of its buffer.
    #[inline]
    pub fn whole_len(self) -> usize {
        self.buffer.len
    }

    /// That of its first byte, if it is one block of memory on the host.
    #[inline(always)]
    pub fn address(self) -> Option<*const u8> {
        assert!(self.start + self.len <= self.buffer.len);
        self.buffer.address().map(|base| base.wrapping_add(self.start).cast_const())
    }
}
