//! Copies between a GPU and any memory of the host's, through pinned blocks.
//!
//! A long transfer has two blocks, so that the GPU copies one while the CPU copies the other:
//!
//! ```text
//! GPU -> pinned   | 0 | 1 | 2 | 3 |
//! pinned -> ring      | 0 | 1 | 2 | 3 |
//! ```

use std::ops::Range;
use std::ptr;

use gpu_safe::Memory;
use mpi_base::Guarded;

use super::{Buffer, OnGpu};
use crate::gpu::staging::{BLOCK, Block};

/// Two blocks, once the transfer has got them. The CPU works on the first.
#[derive(Default)]
pub(super) struct Pipe {
    stages: Option<[Stage; 2]>,
    /// Whether the first holds bytes that are yet to go to the GPU.
    is_unwritten: bool,
}

struct Stage {
    block: Block,
    /// The bytes of the buffer that it holds, or is about to.
    range: Range<usize>,
}

impl OnGpu {
    #[inline(never)]
    pub(super) fn pipelined(&self, start: usize, len: usize) -> Buffer {
        let mut memory = self.part(start, len);
        memory.pipe = Some(Guarded::default());
        memory.into()
    }

    fn stages<'a>(&self, stages: &'a mut Option<[Stage; 2]>) -> Option<&'a mut [Stage; 2]> {
        if stages.is_none() {
            *stages = self.gpu.lend_pair().map(|pair| pair.map(|block| Stage { block, range: 0..0 }));
        }
        stages.as_mut()
    }

    fn wait(&self, block: &Block) {
        self.require(block.copier.stream.synchronize());
    }

    /// Starts to copy between a range of the bytes and the start of a block. `INWARD` is to the GPU.
    ///
    /// # Safety
    /// The CPU leaves the block alone, and the buffer's operation goes on, until the block has been waited for.
    unsafe fn start_block<const INWARD: bool>(&self, block: &mut Block, range: &Range<usize>) {
        assert!(range.len() <= BLOCK);
        // SAFETY: the block is pinned and has room, and the caller waits for it.
        self.require(unsafe { self.start::<INWARD>(&mut block.copier, range, block.memory.address()) });
    }

    /// Copies between `len` of the bytes from `start` on, and the host's memory at `packed`.
    ///
    /// # Safety
    /// `packed` is valid for `len` bytes: for reading if they go `INWARD`, else for writing.
    #[inline(never)]
    pub(in crate::buffer) unsafe fn transfer<const INWARD: bool>(&self, start: usize, len: usize, packed: *mut u8) {
        let (mut pipe, range) = (self.pipe.as_ref().map(Guarded::lock), start..start + len);
        let pipe = pipe.as_deref_mut().filter(|_| len > 0);
        // SAFETY: the caller vouches for `packed`, and dropping a pipelined buffer ends its copies.
        unsafe {
            match pipe.and_then(|Pipe { stages, is_unwritten }| Some((self.stages(stages)?, is_unwritten))) {
                Some((stages, is_unwritten)) if INWARD => {
                    self.write_behind(stages, range, packed);
                    *is_unwritten = true;
                }
                Some((stages, _)) => self.read_ahead(stages, range, packed),
                None if len > BLOCK && self.pipe.is_none() => {
                    self.pipelined(start, len).transfer::<INWARD>(0, len, packed)
                }
                None => self.through_reserve::<INWARD>(range, packed),
            }
        }
        if let Some(cause) = self.cause_of_failure().filter(|_| !INWARD) {
            // The reader would pass on what is no data.
            self.give_up(cause);
        }
    }

    /// # Safety
    /// As for [`transfer`](Self::transfer).
    unsafe fn through_reserve<const INWARD: bool>(&self, range: Range<usize>, packed: *mut u8) {
        let mut block = self.gpu.reserve();
        for start in range.clone().step_by(BLOCK) {
            let piece = start..range.end.min(start + BLOCK);
            // SAFETY: the piece fits the block and its part of `packed`, and the copy is waited for.
            unsafe {
                let packed = packed.add(start - range.start);
                if INWARD {
                    ptr::copy_nonoverlapping(packed, block.memory.address(), piece.len());
                }
                self.start_block::<INWARD>(&mut block, &piece);
                self.wait(&block);
                if !INWARD {
                    ptr::copy_nonoverlapping(block.memory.address(), packed, piece.len());
                }
            }
        }
    }

    /// As [`Buffer::prepare`]. With no blocks to be had, it can only ask whether the GPU still works.
    #[inline(never)]
    pub(super) fn prepare(&self, start: usize) -> usize {
        let mut pipe = self.pipe.as_ref().map(Guarded::lock);
        let Some(stages) = pipe.as_mut().and_then(|pipe| self.stages(&mut pipe.stages)) else {
            self.wait(&self.gpu.reserve());
            return BLOCK;
        };
        self.bring_near(stages, start);
        stages[0].range.end - start
    }

    /// Has the first block hold a byte, and the second fetch what follows that block.
    fn bring_near(&self, [near, ahead]: &mut [Stage; 2], byte: usize) {
        let fetch = |stage: &mut Stage, start: usize| {
            stage.range = start..self.shape.len().min(start + BLOCK);
            if !stage.range.is_empty() {
                // SAFETY: a block is waited for before it is read, and when the pipe is drained.
                unsafe { self.start_block::<false>(&mut stage.block, &stage.range) };
            }
        };
        if !near.range.contains(&byte) {
            std::mem::swap(near, ahead);
            if !near.range.contains(&byte) {
                fetch(near, byte);
            }
            fetch(ahead, near.range.end);
            self.wait(&near.block);
        }
    }

    /// # Safety
    /// `to` is valid for writing the range's bytes.
    unsafe fn read_ahead(&self, stages: &mut [Stage; 2], mut range: Range<usize>, mut to: *mut u8) {
        while !range.is_empty() {
            self.bring_near(stages, range.start);
            let near = &stages[0];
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
    unsafe fn write_behind(&self, [near, behind]: &mut [Stage; 2], mut range: Range<usize>, mut from: *const u8) {
        while !range.is_empty() {
            if near.range.end != range.start || near.range.len() == BLOCK {
                if !near.range.is_empty() {
                    // SAFETY: a block is waited for before it is filled again, and when the pipe is drained.
                    unsafe { self.start_block::<true>(&mut near.block, &near.range) };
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

    /// Ends the pipe's copies, and gives its blocks back.
    #[inline(never)]
    pub(super) fn drain(&self) {
        let Some(pipe) = &self.pipe else { return };
        let Pipe { stages: Some(mut stages), is_unwritten } = std::mem::take(&mut *pipe.lock()) else { return };
        if is_unwritten {
            let Stage { block, range } = &mut stages[0];
            // SAFETY: it is waited for next.
            unsafe { self.start_block::<true>(block, range) };
        }
        stages.iter().for_each(|stage| self.wait(&stage.block));
        self.gpu.take_back(stages.map(|stage| stage.block));
    }
}

impl Drop for OnGpu {
    fn drop(&mut self) {
        self.drain();
    }
}
