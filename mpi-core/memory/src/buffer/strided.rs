//! The loops that pack and unpack blocks. For a run, one is compiled for each class of lengths, so that none has to
//! decide anything for each block.

use super::cache::{LINE, prefetch, prefetch_for_write};
use super::copy::{copy_bytes, copy_ends};
use crate::datatype::TypeMap;
use crate::datatype::layout::{Block, Run, Visitor};

/// The processor's own prefetching stops at each page, so blocks are asked for a page ahead of their use.
const PAGE: usize = 4096;
/// Wide strides put few blocks in a page. More than these could push each other out of one set of the cache.
const BLOCKS_AHEAD: usize = 16;
/// Bytes that are unpacked mostly come from another core's cache.
const PACKED_AHEAD: usize = 1024;
/// In place of the least length of a class: any length.
const ANY: usize = 0;

/// Copies between `len` bytes of a row of values, from its byte `start` on, and packed ones: `INWARD` is into the values.
///
/// # Safety
/// Those bytes, whose displacements count from `base`, and `len` at `packed` are valid for that.
#[inline(always)]
pub(super) unsafe fn copy_scattered<const INWARD: bool>(
    base: *mut u8,
    map: &TypeMap,
    start: usize,
    len: usize,
    packed: *mut u8,
) {
    map.layout.walk_row(0, map.extent(), start, len, &mut Copier::<INWARD> { base, packed });
}

/// Only [`copy_scattered`] makes one, so each block that it visits is valid, and so is its place from `packed` on.
struct Copier<const INWARD: bool> {
    base: *mut u8,
    packed: *mut u8,
}

impl<const INWARD: bool> Visitor for Copier<INWARD> {
    #[inline(always)]
    fn run(&mut self, run: Run) {
        // SAFETY: see the type.
        unsafe { copy_run::<INWARD>(self.base.wrapping_offset(run.offset), run, self.packed) };
        self.packed = self.packed.wrapping_add(run.len * run.count);
    }

    #[inline(never)]
    fn runs(&mut self, run: Run, count: usize, stride: isize) {
        let (copy, mut first) = (loop_for::<INWARD>(run.len), self.base.wrapping_offset(run.offset));
        for _ in 0..count {
            // SAFETY: see the type. The loop is one for the run's length on this processor.
            unsafe { copy(first, run, self.packed) };
            (first, self.packed) = (first.wrapping_offset(stride), self.packed.wrapping_add(run.len * run.count));
        }
    }

    #[inline(never)]
    fn lists(&mut self, blocks: &[Block], origin: isize, count: usize, stride: isize) {
        let (mut value, mut packed) = (self.base.wrapping_offset(origin), self.packed);
        for _ in 0..count {
            for &Block { offset, len, .. } in blocks {
                let (from, to) = (value.wrapping_offset(offset), packed);
                let (from, to) = if INWARD { (to, from) } else { (from, to) };
                // SAFETY: see the type.
                unsafe {
                    match len {
                        33..=64 => copy_ends::<32>(from, to, len),
                        _ => copy_bytes(from, to, len),
                    }
                }
                packed = packed.wrapping_add(len);
            }
            value = value.wrapping_offset(stride);
        }
        self.packed = packed;
    }
}

/// Copies between a run of blocks that begins at `first` and packed bytes: `INWARD` is into the blocks.
///
/// # Safety
/// The blocks and `packed` are valid for that.
#[inline(always)]
unsafe fn copy_run<const INWARD: bool>(first: *mut u8, run: Run, packed: *mut u8) {
    // SAFETY: the caller's promise passes on, and the loop is one for the run's length on this processor.
    unsafe {
        match run.count {
            1 if INWARD => copy_bytes(packed, first, run.len),
            1 => copy_bytes(first, packed, run.len),
            _ => loop_for::<INWARD>(run.len)(first, run, packed),
        }
    }
}

fn loop_for<const INWARD: bool>(len: usize) -> unsafe fn(*mut u8, Run, *mut u8) {
    match len {
        1 => copy_blocks::<INWARD, 1, 1>,
        2..=3 => copy_blocks::<INWARD, 2, 4>,
        4 => copy_blocks::<INWARD, 4, 4>,
        5..=7 => copy_blocks::<INWARD, 4, 8>,
        8 => copy_blocks::<INWARD, 8, 8>,
        9..=15 => copy_blocks::<INWARD, 8, 16>,
        16 => copy_blocks::<INWARD, 16, 16>,
        17..=32 => copy_blocks::<INWARD, 16, 32>,
        #[cfg(target_arch = "x86_64")]
        33..=64 if is_x86_feature_detected!("avx") => copy_blocks_by_avx::<INWARD, 32, 64>,
        #[cfg(target_arch = "x86_64")]
        65..=128 if is_x86_feature_detected!("avx") => copy_blocks_by_avx::<INWARD, 64, 128>,
        _ => copy_blocks::<INWARD, ANY, { usize::MAX }>,
    }
}

/// With narrower stores, such blocks would be slower than by `memmove`.
///
/// # Safety
/// As for [`copy_blocks`], and the processor has AVX.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn copy_blocks_by_avx<const INWARD: bool, const LEAST: usize, const MOST: usize>(
    first: *mut u8,
    run: Run,
    packed: *mut u8,
) {
    // SAFETY: the caller's promise passes on.
    unsafe { copy_blocks::<INWARD, LEAST, MOST>(first, run, packed) }
}

/// As [`copy_run`].
///
/// # Safety
/// As for [`copy_run`]. Unless `LEAST` is [`ANY`], the blocks have from that to `MOST` bytes, which is at most twice it.
#[inline(always)]
unsafe fn copy_blocks<const INWARD: bool, const LEAST: usize, const MOST: usize>(
    mut block: *mut u8,
    run: Run,
    mut packed: *mut u8,
) {
    let (len, mut left) = (if LEAST == MOST { MOST } else { run.len }, run.count);
    let copy = |block: &mut *mut u8, packed: &mut *mut u8| {
        let (from, to) = if INWARD { (*packed, *block) } else { (*block, *packed) };
        // SAFETY: this is one of the run's blocks and its place in `packed`, and its length is of the class.
        unsafe { if LEAST == ANY { copy_bytes(from, to, len) } else { copy_ends::<LEAST>(from, to, len) } }
        (*block, *packed) = (block.wrapping_offset(run.stride), packed.wrapping_add(len));
    };
    if left > BLOCKS_AHEAD {
        let (stride, group) = (run.stride.unsigned_abs(), (LINE / MOST).clamp(1, 4));
        let ahead = run.stride.wrapping_mul(BLOCKS_AHEAD.max(PAGE >> (stride | 1).ilog2()) as isize);
        while left >= group {
            if INWARD {
                let lines = if LEAST == ANY { len.min(PACKED_AHEAD) } else { MOST }.div_ceil(LINE);
                (0..lines).for_each(|line| prefetch(packed.wrapping_add(PACKED_AHEAD + line * LINE)));
            }
            for index in 0..group {
                // Two blocks that lie this close share a line.
                if index % 2 == 0 || stride > LINE / 2 {
                    (if INWARD { prefetch_for_write } else { prefetch })(block.wrapping_offset(ahead));
                }
                copy(&mut block, &mut packed);
            }
            left -= group;
        }
    }
    for _ in 0..left {
        copy(&mut block, &mut packed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_loop_moves_just_its_blocks() {
        const MIDDLE: usize = 16 << 10;
        let memory: Vec<u8> = (1..=251).cycle().take(2 * MIDDLE).collect();
        for (len, count) in (0..140).chain([300]).flat_map(|len| [1, 2, 16, 17, 23].map(|count| (len, count))) {
            for stride in [len as isize + 1, 2 * len as isize + 40, -(len as isize) - 3] {
                let run = Run { offset: 0, len, count, stride };
                let blocks = (0..count as isize).map(|index| MIDDLE.wrapping_add_signed(index * stride));
                let places: Vec<usize> = blocks.flat_map(|start| start..start + len).collect();
                let (mut packed, mut unpacked) = (vec![0; len * count + LINE], vec![0; memory.len()]);
                // SAFETY: all blocks lie within the two memories, and `packed` has room for them.
                unsafe {
                    copy_run::<false>(memory.as_ptr().add(MIDDLE).cast_mut(), run, packed.as_mut_ptr());
                    copy_run::<true>(unpacked.as_mut_ptr().add(MIDDLE), run, packed.as_mut_ptr());
                }
                let mut expected = vec![0; memory.len()];
                places.iter().for_each(|&at| expected[at] = memory[at]);
                assert_eq!(packed, places.iter().map(|&at| memory[at]).chain([0; LINE]).collect::<Vec<_>>());
                assert!(unpacked == expected, "{run:?}");
            }
        }
    }
}
