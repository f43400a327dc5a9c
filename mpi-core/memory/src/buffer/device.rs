//! Buffers in a GPU's memory. They have no address that the CPU may touch, so all code treats them as it does scattered
//! ones, and their bytes are staged here, through pinned blocks.
//!
//! A long transfer has two blocks, so that the GPU copies one while the CPU copies the other:
//!
//! ```text
//! GPU -> pinned   | 0 | 1 | 2 | 3 |
//! pinned -> ring      | 0 | 1 | 2 | 3 |
//! ```
//!
//! What can fail is tried when the buffer is made. A copy that fails after that ends the job, since other ranks may
//! already count on its data.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use gpu_safe::{Error, Memory, Rows, Stream};
use mpi_base::{Guarded, Result, report};

use super::{Buffer, Keep};
use crate::datatype::layout::Run;
use crate::gpu;
use crate::gpu::staging::{BLOCK, Block, Gpu};

/// The memory behind a buffer and its slices.
pub(super) struct OnGpu {
    /// Where the bytes lie. It is only asked for addresses.
    shape: Buffer,
    gpu: Arc<Gpu>,
    /// With one, bytes are read ahead and written late.
    pipe: Option<Guarded<Pipe>>,
}

/// Two blocks, once the transfer has got them. The CPU works on the first.
#[derive(Default)]
struct Pipe {
    slots: Option<[Slot; 2]>,
    /// Whether the first holds bytes that are yet to go to the GPU.
    is_unwritten: bool,
}

struct Slot {
    block: Block,
    /// The bytes of the buffer that it holds, or is about to.
    range: Range<usize>,
}

impl Buffer {
    /// The same buffer, made fit for a GPU's memory if it lies there. Every address of the user's passes through this,
    /// or through [`is_host_memory`](gpu::is_host_memory).
    #[inline(always)]
    pub fn located(self) -> Result<Self> {
        if gpu::may_be_in_use() && !self.is_empty() { self.locate() } else { Ok(self) }
    }

    #[inline(never)]
    fn locate(self) -> Result<Self> {
        let holder_of = |byte| {
            let mut address = ptr::null_mut();
            self.for_each_run(byte, 1, |first, _| address = first);
            gpu::holder(address)
        };
        let holder = match holder_of(0)? {
            // A datatype may join a header on the host to data on a GPU. The driver copies either.
            None if self.address().is_none() => holder_of(self.len - 1)?,
            holder => holder,
        };
        Ok(match holder {
            Some(gpu) => OnGpu { shape: self, gpu, pipe: None }.into(),
            None => self,
        })
    }

    /// Whether its bytes are in a GPU's memory.
    #[inline]
    pub fn is_on_gpu(&self) -> bool {
        matches!(self.keep, Some(Keep::Device { .. }))
    }

    /// The same bytes, for one transfer that only reads them or only writes them, mostly in order. A GPU's are then
    /// read ahead, and all are written once the result and its slices have been dropped.
    #[inline]
    pub fn pipelined(&self) -> Self {
        match &self.keep {
            Some(Keep::Device { memory, start }) => memory.pipelined(*start, self.len),
            _ => self.clone(),
        }
    }

    /// As [`copy_to`](Self::copy_to), where one is on a GPU and neither has an address.
    #[inline(never)]
    pub(super) fn copy_on_gpu(&self, other: &Self, len: usize) {
        if let (Some(Keep::Device { memory, .. }), Some(Keep::Device { memory: theirs, .. })) =
            (&self.keep, &other.keep)
            && let (Some(from), Some(to)) = (self.location(), other.location())
            && Arc::ptr_eq(&memory.gpu, &theirs.gpu)
        {
            let block = memory.gpu.reserve();
            if from != to && len > 0 {
                // SAFETY: both have `len` bytes, which MPI forbids to overlap, and the copy is waited for.
                memory.require(unsafe { block.stream.start_copy(from, to, len) });
            }
            return memory.wait(&block);
        }
        let mut bounce = vec![0; len.min(BLOCK)];
        for start in (0..len).step_by(BLOCK) {
            let piece = &mut bounce[..BLOCK.min(len - start)];
            self.read_at(start, piece);
            other.write_at(start, piece);
        }
    }
}

/// Starts to copy between a run of blocks that begins at `first`, and packed bytes. `INWARD` is into the blocks.
///
/// # Safety
/// As for [`Stream::start_copy`], for the blocks and for `packed`.
unsafe fn start_run<const INWARD: bool>(
    stream: &Stream,
    first: *mut u8,
    run: Run,
    packed: *mut u8,
) -> Result<(), Error> {
    if run.count > 1 && (run.len as isize..=i32::MAX as isize).contains(&run.stride) {
        let (blocks, packed) = (Rows { first, pitch: run.stride as usize }, Rows { first: packed, pitch: run.len });
        let (from, to) = if INWARD { (packed, blocks) } else { (blocks, packed) };
        // SAFETY: the caller's promise passes on.
        match unsafe { stream.start_copy_2d(from, to, run.len, run.count) } {
            // The blocks lie in several allocations.
            Err(error) if error.is_invalid_value() => {}
            started => return started,
        }
    }
    (0..run.count).try_for_each(|index| {
        let block = first.wrapping_offset(run.stride.wrapping_mul(index as isize));
        let packed = packed.wrapping_add(index * run.len);
        let (from, to) = if INWARD { (packed, block) } else { (block, packed) };
        // SAFETY: this is one of the blocks, and its place in `packed`.
        unsafe { stream.start_copy(from, to, run.len) }
    })
}

impl From<OnGpu> for Buffer {
    fn from(memory: OnGpu) -> Self {
        let Buffer { base, len, .. } = memory.shape;
        Self { base, len, keep: Some(Keep::Device { memory: Arc::new(memory), start: 0 }) }
    }
}

impl OnGpu {
    pub fn is_contiguous(&self) -> bool {
        self.shape.address().is_some()
    }

    #[inline(never)]
    fn pipelined(&self, start: usize, len: usize) -> Buffer {
        Self { shape: self.shape.slice(start, len), gpu: self.gpu.clone(), pipe: Some(Guarded::default()) }.into()
    }

    fn require(&self, outcome: Result<(), Error>) {
        if let Err(cause) = outcome {
            let (device, place) = (self.gpu.device, report::whereabouts());
            report::abort(1, &format!("{place} has lost GPU {device} in the middle of a transfer: {cause}."));
        }
    }

    fn wait(&self, block: &Block) {
        self.require(block.stream.synchronize());
    }

    /// Starts to copy between a range of the bytes and the start of a block. `INWARD` is to the GPU. Each run of blocks
    /// at equal distances is one copy.
    ///
    /// # Safety
    /// The CPU leaves the block alone, and the buffer's operation goes on, until the block has been waited for.
    unsafe fn start<const INWARD: bool>(&self, block: &Block, range: &Range<usize>) {
        assert!(range.len() <= BLOCK);
        let mut packed = block.memory.address();
        self.shape.for_each_run(range.start, range.len(), |first, run| {
            // SAFETY: the blocks are the buffer's, all runs together fit the block, and the caller waits for them.
            self.require(unsafe { start_run::<INWARD>(&block.stream, first, run, packed) });
            packed = packed.wrapping_add(run.len * run.count);
        });
    }

    /// Copies between `len` of the bytes from `start` on, and the host's memory at `packed`.
    ///
    /// # Safety
    /// `packed` is valid for `len` bytes: for reading if they go `INWARD`, else for writing.
    #[inline(never)]
    pub unsafe fn transfer<const INWARD: bool>(&self, start: usize, len: usize, packed: *mut u8) {
        if len == 0 {
            return;
        }
        let Some(pipe) = &self.pipe else {
            // SAFETY: the caller vouches for `packed`, and dropping the pipelined buffer ends its copies.
            return unsafe {
                if len > BLOCK {
                    self.pipelined(start, len).transfer::<INWARD>(0, len, packed)
                } else {
                    self.through_reserve::<INWARD>(start..start + len, packed)
                }
            };
        };
        let Pipe { slots, is_unwritten } = &mut *pipe.lock();
        if slots.is_none() {
            *slots = self.gpu.lend_pair().map(|pair| pair.map(|block| Slot { block, range: 0..0 }));
        }
        // SAFETY: the caller vouches for `packed`.
        unsafe {
            match slots {
                Some(slots) if INWARD => {
                    self.write_behind(slots, start..start + len, packed);
                    *is_unwritten = true;
                }
                Some(slots) => self.read_ahead(slots, start..start + len, packed),
                None => self.through_reserve::<INWARD>(start..start + len, packed),
            }
        }
    }

    /// # Safety
    /// As for [`transfer`](Self::transfer).
    unsafe fn through_reserve<const INWARD: bool>(&self, range: Range<usize>, packed: *mut u8) {
        let block = self.gpu.reserve();
        for start in range.clone().step_by(BLOCK) {
            let piece = start..range.end.min(start + BLOCK);
            // SAFETY: the piece fits the block and its part of `packed`, and the copy is waited for.
            unsafe {
                let packed = packed.add(start - range.start);
                if INWARD {
                    ptr::copy_nonoverlapping(packed, block.memory.address(), piece.len());
                }
                self.start::<INWARD>(&block, &piece);
                self.wait(&block);
                if !INWARD {
                    ptr::copy_nonoverlapping(block.memory.address(), packed, piece.len());
                }
            }
        }
    }

    /// # Safety
    /// `to` is valid for writing the range's bytes.
    unsafe fn read_ahead(&self, [near, ahead]: &mut [Slot; 2], mut range: Range<usize>, mut to: *mut u8) {
        let fetch = |slot: &mut Slot, start: usize| {
            slot.range = start..self.shape.len().min(start + BLOCK);
            if !slot.range.is_empty() {
                // SAFETY: a slot is waited for before it is read, and when the pipe is dropped.
                unsafe { self.start::<false>(&slot.block, &slot.range) };
            }
        };
        while !range.is_empty() {
            if !near.range.contains(&range.start) {
                std::mem::swap(near, ahead);
                if !near.range.contains(&range.start) {
                    fetch(near, range.start);
                }
                fetch(ahead, near.range.end);
                self.wait(&near.block);
            }
            let len = range.end.min(near.range.end) - range.start;
            // SAFETY: the block holds these bytes, and `to` has room for the rest of the range.
            unsafe {
                ptr::copy_nonoverlapping(near.block.memory.address().add(range.start - near.range.start), to, len);
                to = to.add(len);
            }
            range.start += len;
        }
    }

    /// # Safety
    /// `from` is valid for reading the range's bytes.
    unsafe fn write_behind(&self, [near, behind]: &mut [Slot; 2], mut range: Range<usize>, mut from: *const u8) {
        while !range.is_empty() {
            if near.range.end != range.start || near.range.len() == BLOCK {
                if !near.range.is_empty() {
                    // SAFETY: a slot is waited for before it is filled again, and when the pipe is dropped.
                    unsafe { self.start::<true>(&near.block, &near.range) };
                }
                std::mem::swap(near, behind);
                self.wait(&near.block);
                near.range = range.start..range.start;
            }
            let len = range.len().min(BLOCK - near.range.len());
            // SAFETY: the block has room for these bytes, and `from` holds the rest of the range.
            unsafe {
                ptr::copy_nonoverlapping(from, near.block.memory.address().add(near.range.len()), len);
                from = from.add(len);
            }
            near.range.end += len;
            range.start += len;
        }
    }
}

impl Drop for OnGpu {
    fn drop(&mut self) {
        let Some(pipe) = &self.pipe else { return };
        let Pipe { slots: Some(slots), is_unwritten } = std::mem::take(&mut *pipe.lock()) else { return };
        if is_unwritten {
            // SAFETY: it is waited for next.
            unsafe { self.start::<true>(&slots[0].block, &slots[0].range) };
        }
        slots.iter().for_each(|slot| self.wait(&slot.block));
        self.gpu.take_back(slots.map(|slot| slot.block));
    }
}
