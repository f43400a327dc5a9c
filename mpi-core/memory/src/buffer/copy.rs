//! Copies of one block of bytes.

use std::mem::MaybeUninit;
use std::ptr;

use super::cache::copy_by_lines;

/// Copies `len` bytes, where `N <= len <= 2 * N`, as two words that may overlap.
///
/// # Safety
/// `from` is valid for reading `len` bytes, and `to` for writing them.
#[inline(always)]
pub(super) unsafe fn copy_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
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
        } else if len > 64 {
            copy_many(from, to, len);
        } else if len > 32 {
            copy_ends::<32>(from, to, len);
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
