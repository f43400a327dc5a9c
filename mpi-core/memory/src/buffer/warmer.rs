//! Brings a receive buffer into the caches, a few lines at a time, while its message has yet to come.
//!
//! A buffer that the program has not used of late would otherwise be fetched from memory only after that, and a copy to such
//! lines takes three times as long.

use super::Buffer;
use super::cache::{LINE, for_each_line, prefetch_for_write};

/// The lines that have yet to be asked for.
pub struct Warmer {
    next: *const u8,
    lines: usize,
    stride: isize,
    lines_in_a_step: usize,
}

impl Warmer {
    /// So much pushes little else out of the caches near the core. It suits a message of any length.
    pub const HARMLESS: usize = 256 << 10;
    /// More would push itself out of the last cache.
    const MOST: usize = 8 << 20;
    const AT_ONCE: usize = 1024;

    /// Asks for the first lines of a buffer whose receive is only posted. The caller has other work until they come.
    #[inline(always)]
    pub fn begin(start: *const u8, len: usize) {
        for_each_line(start, len.min(Self::AT_ONCE), prefetch_for_write);
    }

    /// For the first `len` bytes of a buffer, in the order that they will be written. It does nothing for scattered bytes.
    #[inline(always)]
    pub fn of(buffer: &Buffer, len: usize, is_backwards: bool) -> Self {
        let (start, len) = buffer.address().map_or((std::ptr::null(), 0), |it| (it.cast_const(), len));
        let lines = (start.addr() % LINE + len.min(Self::MOST)).div_ceil(LINE);
        // A step delays the next look for the message.
        let lines_in_a_step = if len > Self::HARMLESS { 16 } else { 4 };
        match is_backwards {
            true => {
                Self { next: start.wrapping_add(len).wrapping_sub(1), lines, stride: -(LINE as isize), lines_in_a_step }
            }
            false => {
                Self { next: start, lines: if len == 0 { 0 } else { lines }, stride: LINE as isize, lines_in_a_step }
            }
        }
    }

    /// Asks for the next lines, if any are left.
    #[inline(always)]
    pub fn step(&mut self) {
        for _ in 0..self.lines_in_a_step.min(self.lines) {
            prefetch_for_write(self.next);
            (self.next, self.lines) = (self.next.wrapping_offset(self.stride), self.lines - 1);
        }
    }
}
