//! The loops that move bytes.

use std::mem::MaybeUninit;
use std::ptr;

use super::cache::{copy_by_lines, prefetch, prefetch_for_write};
use crate::datatype::layout::Run;

/// Copies `len` bytes, where `N <= len <= 2 * N`, as two words that may overlap.
///
/// # Safety
/// `from` is valid for reading `len` bytes, and `to` for writing them.
#[inline(always)]
unsafe fn copy_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both words lie within the `len` bytes. They are read first, so the ranges may overlap.
    unsafe {
        let head = from.cast::<MaybeUninit<[u8; N]>>().read();
        let tail = from.add(len - N).cast::<MaybeUninit<[u8; N]>>().read();
        to.cast::<MaybeUninit<[u8; N]>>().write(head);
        to.add(len - N).cast::<MaybeUninit<[u8; N]>>().write(tail);
    }
}

/// `memmove`, but for its worst case: on some of AMD's processors, the string move that it takes for a few KiB or more is
/// twenty times as slow if it writes just ahead of where it reads, counted within a page. Arrays from `malloc` often lie so.
///
/// # Safety
/// As for [`copy_bytes`].
#[inline(never)]
unsafe fn copy_many(from: *const u8, to: *mut u8, len: usize) {
    let is_just_ahead = || (1..64).contains(&(to.addr().wrapping_sub(from.addr()) % 4096));
    // SAFETY: the caller's promise passes on, and only ranges that lie apart get the loop.
    unsafe {
        if len >= 2048 && is_just_ahead() && to.addr().abs_diff(from.addr()) >= len {
            copy_by_lines(from, to, len, None)
        } else {
            ptr::copy(from, to, len)
        }
    }
}

/// `memmove`, with no call for a few bytes.
///
/// # Safety
/// `from` is valid for reading `len` bytes, and `to` for writing them.
#[inline(always)]
pub(super) unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each arm copies exactly `len` bytes.
    unsafe {
        if len.wrapping_sub(8) <= 8 {
            copy_ends::<8>(from, to, len);
        } else if len > 32 {
            copy_many(from, to, len);
        } else if len > 16 {
            copy_ends::<16>(from, to, len);
        } else if len >= 4 {
            copy_ends::<4>(from, to, len);
        } else if len >= 2 {
            copy_ends::<2>(from, to, len);
        } else if len == 1 {
            copy_ends::<1>(from, to, len);
        }
    }
}

/// Copies between a run of blocks that begins at `first` and packed bytes: `INWARD` is into the blocks.
///
/// # Safety
/// The blocks and `packed` are valid for that.
#[inline(always)]
pub(super) unsafe fn copy_run<const INWARD: bool>(first: *mut u8, run: Run, packed: *mut u8) {
    // SAFETY: the caller's promise passes on; each arm has the run's own block length.
    unsafe {
        match run.len {
            len if run.count == 1 && INWARD => copy_bytes(packed, first, len),
            len if run.count == 1 => copy_bytes(first, packed, len),
            1 => copy_blocks::<INWARD, 1>(first, run, packed),
            2 => copy_blocks::<INWARD, 2>(first, run, packed),
            4 => copy_blocks::<INWARD, 4>(first, run, packed),
            8 => copy_blocks::<INWARD, 8>(first, run, packed),
            12 => copy_blocks::<INWARD, 12>(first, run, packed),
            16 => copy_blocks::<INWARD, 16>(first, run, packed),
            24 => copy_blocks::<INWARD, 24>(first, run, packed),
            32 => copy_blocks::<INWARD, 32>(first, run, packed),
            _ => copy_blocks::<INWARD, 0>(first, run, packed),
        }
    }
}

/// As [`copy_run`], compiled for blocks of `N` bytes, or of any length if `N` is zero.
///
/// # Safety
/// As for [`copy_run`].
#[inline(never)]
unsafe fn copy_blocks<const INWARD: bool, const N: usize>(mut block: *mut u8, run: Run, mut packed: *mut u8) {
    let len = if N == 0 { run.len } else { N };
    // The processor's own prefetching stops at each page, which wide strides reach within a few blocks.
    let ahead = if run.stride.unsigned_abs() >= 256 { run.stride.wrapping_mul(16) } else { 0 };
    for _ in 0..run.count {
        match ahead {
            0 => {}
            _ if INWARD => prefetch_for_write(block.wrapping_offset(ahead)),
            _ => prefetch(block.wrapping_offset(ahead)),
        }
        let (from, to) = if INWARD { (packed, block) } else { (block, packed) };
        // SAFETY: this is one of the run's blocks, and its place in `packed`.
        unsafe { copy_bytes(from, to, len) };
        (block, packed) = (block.wrapping_offset(run.stride), packed.wrapping_add(len));
    }
}
