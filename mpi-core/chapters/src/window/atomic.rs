//! Updates of a window's elements, atomic among all processes.
//!
//! One aligned element of up to 8 bytes may take an atomic instruction. All else takes the target's lock, as
//! [`updating`](super::updating) arranges.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::*};

use mpi_base::Result;
use mpi_memory::{Basic, Buffer, Builtin, Contiguous, Format, Kernel};

use super::updating::Updating;

/// The most that is updated under one hold of the lock, in elements.
const BATCH: usize = 4096;

#[derive(Clone, Copy)]
enum Change {
    Nothing,
    Replace,
    /// An integer sum, which has an instruction of its own.
    Add(Kernel),
    Combine(Kernel),
}

pub(super) struct Update<'a> {
    change: Change,
    basic: Basic,
    updating: Updating<'a>,
}

/// Runs `$body` with `$word` as the atomic of `$size` bytes at `$address`, and `$int` as its integer type.
macro_rules! with_atomic {
    ($address:expr, $size:expr, |$word:ident: $int:ident| $body:expr) => {
        match $size {
            8 => with_atomic!(AtomicU64, u64, $address, $word, $int, $body),
            4 => with_atomic!(AtomicU32, u32, $address, $word, $int, $body),
            2 => with_atomic!(AtomicU16, u16, $address, $word, $int, $body),
            _ => with_atomic!(AtomicU8, u8, $address, $word, $int, $body),
        }
    };
    ($atomic:ty, $type:ty, $address:expr, $word:ident, $int:ident, $body:expr) => {{
        type $int = $type;
        // SAFETY: the address is that of an aligned element in a window, which concurrent updates reach atomically.
        let $word = unsafe { <$atomic>::from_ptr($address.cast()) };
        $body
    }};
}

/// Updates an integer of a window and gives its old value to `result`, if one instruction does that.
#[inline(always)]
pub(super) fn update_fast(
    operation: Builtin,
    basic: Basic,
    element: Contiguous,
    [origin, result]: [Contiguous; 2],
    updating: Updating<'_>,
) -> Option<()> {
    let is_integer = matches!(basic.format(), Format::Signed(_) | Format::Unsigned(_));
    let (address, size @ (4 | 8)) = (element.address(), element.len()) else { return None };
    if !is_integer || address.addr() & (size - 1) != 0 {
        return None;
    }
    let _hold = updating.try_atomically()?;
    with_atomic!(address, size, |word: Int| {
        let old = match operation {
            Builtin::Sum => word.fetch_add(Int::from_ne_bytes(origin.read()?), SeqCst),
            Builtin::Replace => word.swap(Int::from_ne_bytes(origin.read()?), SeqCst),
            Builtin::NoOp => word.load(SeqCst),
            _ => return None,
        };
        result.write(&old.to_ne_bytes());
    });
    Some(())
}

impl<'a> Update<'a> {
    #[inline(always)]
    pub fn new(operation: Builtin, basic: Basic, updating: Updating<'a>) -> Result<Self> {
        let change = match (operation, basic.format()) {
            (Builtin::NoOp, _) => Change::Nothing,
            (Builtin::Replace, _) => Change::Replace,
            (Builtin::Sum, Format::Signed(_) | Format::Unsigned(_)) => Change::Add(operation.kernel(basic)?),
            _ => Change::Combine(operation.kernel(basic)?),
        };
        Ok(Self { change, basic, updating })
    }

    #[inline(always)]
    fn fits_a_word(&self) -> bool {
        self.basic.size() <= 8 && !matches!(self.basic.format(), Format::Pair(..))
    }

    /// The address of a buffer of one element, if an atomic instruction can reach that.
    #[inline(always)]
    fn word_at(&self, element: &Buffer) -> Option<*mut u8> {
        let size = self.basic.size();
        element.address().filter(|at| self.fits_a_word() && element.len() == size && at.addr() & (size - 1) == 0)
    }

    /// Updates as much of `remote` as `origin` is long, and reads all of it. With `exclusive`, no other rank can.
    #[inline(always)]
    pub fn apply(&self, remote: &Buffer, origin: &Buffer, result: Option<&Buffer>, exclusive: bool) -> Result<()> {
        // The lock is what keeps this rank's own threads apart while no other rank can come.
        if let Some(word) = self.word_at(remote).filter(|_| !exclusive)
            && let Some(_hold) = self.updating.atomically()
        {
            self.update_word(word, origin, result);
            return Ok(());
        }
        self.in_batches(remote, origin, result, !exclusive && self.fits_a_word())
    }

    #[inline(always)]
    fn update_word(&self, address: *mut u8, origin: &Buffer, result: Option<&Buffer>) {
        with_atomic!(address, self.basic.size(), |word: Int| {
            let mut operand = [0; size_of::<Int>()];
            let reached = operand.len() <= origin.len();
            if reached {
                origin.read(&mut operand);
            }
            let old = match if reached { self.change } else { Change::Nothing } {
                Change::Nothing => word.load(SeqCst),
                Change::Replace => word.swap(Int::from_ne_bytes(operand), SeqCst),
                Change::Add(_) => word.fetch_add(Int::from_ne_bytes(operand), SeqCst),
                Change::Combine(kernel) => {
                    let combined = |old: Int| {
                        let mut value = old.to_ne_bytes();
                        kernel.fold_into(&operand, &mut value);
                        Some(Int::from_ne_bytes(value))
                    };
                    word.fetch_update(SeqCst, Relaxed, combined).unwrap_or_else(|old| old)
                }
            };
            if let Some(result) = result {
                result.write(&old.to_ne_bytes());
            }
        });
    }

    #[inline(never)]
    fn in_batches(&self, remote: &Buffer, origin: &Buffer, result: Option<&Buffer>, are_contested: bool) -> Result<()> {
        let mut at = 0;
        while at < remote.len() {
            let (start, len) = (at.min(origin.len()), (BATCH * self.basic.size()).min(remote.len() - at));
            let operands = mpi_memory::packed(&origin.slice(start, len.min(origin.len() - start)))?;
            let (remote, _hold) = (remote.slice(at, len), self.updating.lock(are_contested)?);
            if let Some(result) = result {
                remote.copy_to(&result.slice(at, len));
            }
            match self.change {
                Change::Nothing => {}
                Change::Replace => operands.copy_to(&remote),
                Change::Add(kernel) | Change::Combine(kernel) => {
                    let values = mpi_memory::packed(&remote)?;
                    kernel.apply(&operands, &values, &values);
                    values.copy_to(&remote);
                }
            }
            at += len;
        }
        Ok(())
    }

    /// Combines some operands into the start of a place that has room for them, under the lock.
    #[inline(always)]
    pub fn combine(&self, operands: &[u8], place: Contiguous) {
        match self.change {
            Change::Nothing => {}
            Change::Replace => place.write(operands),
            Change::Add(kernel) | Change::Combine(kernel) => {
                kernel.merge(operands, true, &place.into(), &place.into(), 0)
            }
        }
    }

    /// Compares and swaps one element. All four buffers hold one.
    #[inline]
    pub fn swap_if(
        &self,
        remote: &Buffer,
        compare: &Buffer,
        new: &Buffer,
        result: &Buffer,
        exclusive: bool,
    ) -> Result<()> {
        let size = self.basic.size();
        let value = |buffer: &Buffer| {
            let mut bytes = [0; 16];
            buffer.read(&mut bytes[..size]);
            u128::from_le_bytes(bytes)
        };
        let (compare, new) = (value(compare), value(new));
        let old = if let Some(address) = self.word_at(remote).filter(|_| !exclusive)
            && let Some(_hold) = self.updating.atomically()
        {
            with_atomic!(address, size, |word: Int| {
                word.compare_exchange(compare as Int, new as Int, SeqCst, SeqCst).unwrap_or_else(|old| old).into()
            })
        } else {
            let (_hold, old) = (self.updating.lock(!exclusive && self.fits_a_word())?, value(remote));
            if old == compare {
                remote.write(&new.to_le_bytes()[..size]);
            }
            old
        };
        result.write(&old.to_le_bytes()[..size]);
        Ok(())
    }
}
