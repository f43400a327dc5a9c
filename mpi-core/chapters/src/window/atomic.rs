//! Updates of a window's elements, atomic among all processes.
//!
//! An aligned element of up to 8 bytes takes an atomic instruction, and any other the target's update lock. The
//! choice depends on type and address alone, so two updates of one element always agree on it.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::*};

use mpi_base::Result;
use mpi_engine::Condition;
use mpi_memory::{Basic, Buffer, Builtin, Contiguous, Format, Kernel};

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
    lock: &'a AtomicU32,
    /// That of the window, since a rank may die with the lock.
    condition: &'a Condition,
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
    origin: Contiguous,
    result: Contiguous,
) -> Option<()> {
    let is_integer = matches!(basic.format(), Format::Signed(_) | Format::Unsigned(_));
    let (address, size @ (4 | 8)) = (element.address(), element.len()) else { return None };
    if !is_integer || address.addr() & (size - 1) != 0 {
        return None;
    }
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
    pub fn new(operation: Builtin, basic: Basic, lock: &'a AtomicU32, condition: &'a Condition) -> Result<Self> {
        let change = match (operation, basic.format()) {
            (Builtin::NoOp, _) => Change::Nothing,
            (Builtin::Replace, _) => Change::Replace,
            (Builtin::Sum, Format::Signed(_) | Format::Unsigned(_)) => Change::Add(operation.kernel(basic)?),
            _ => Change::Combine(operation.kernel(basic)?),
        };
        Ok(Self { change, basic, lock, condition })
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

    fn locked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        while self.lock.swap(1, Acquire) != 0 {
            self.condition.check()?;
            std::thread::yield_now();
        }
        let _unlock = scopeguard::guard((), |()| self.lock.store(0, Release));
        work()
    }

    /// Updates as much of `remote` as `origin` is long, and reads all of it. With `exclusive`, no other rank can.
    #[inline(always)]
    pub fn apply(&self, remote: &Buffer, origin: &Buffer, result: Option<&Buffer>, exclusive: bool) -> Result<()> {
        match self.word_at(remote) {
            // The lock is what keeps this rank's own threads apart while no other rank can come.
            Some(word) if !exclusive => self.update_word(word, origin, result, 0),
            _ if exclusive || !self.fits_a_word() => return self.in_batches(remote, origin, result, 0..remote.len()),
            _ => return self.one_by_one(remote, origin, result),
        }
        Ok(())
    }

    #[inline(always)]
    fn update_word(&self, address: *mut u8, origin: &Buffer, result: Option<&Buffer>, at: usize) {
        with_atomic!(address, self.basic.size(), |word: Int| {
            let mut operand = [0; size_of::<Int>()];
            let reached = at + operand.len() <= origin.len();
            if reached {
                origin.read_at(at, &mut operand);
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
                result.write_at(at, &old.to_ne_bytes());
            }
        });
    }

    #[inline(never)]
    fn one_by_one(&self, remote: &Buffer, origin: &Buffer, result: Option<&Buffer>) -> Result<()> {
        // A GPU would be asked for a copy of each element.
        if origin.is_on_gpu() {
            return self.one_by_one(remote, &origin.duplicate()?, result);
        }
        if let Some(result) = result.filter(|result| result.is_on_gpu()) {
            let old = Buffer::scratch(remote.len())?;
            return self.one_by_one(remote, origin, Some(&old)).map(|()| old.copy_to(result));
        }
        let (size, mut at, mut outcome) = (self.basic.size(), 0, Ok(()));
        remote.for_each_run(0, remote.len(), |first, run| {
            for block in (0..run.count).map(|index| first.wrapping_offset(index as isize * run.stride)) {
                if block.addr() & (size - 1) == 0 {
                    let words = (0..run.len).step_by(size);
                    words.for_each(|offset| self.update_word(block.wrapping_add(offset), origin, result, at + offset));
                } else if let Err(error) = self.in_batches(remote, origin, result, at..at + run.len) {
                    outcome = Err(error);
                }
                at += run.len;
            }
        });
        outcome
    }

    #[inline(never)]
    fn in_batches(&self, remote: &Buffer, origin: &Buffer, result: Option<&Buffer>, bytes: Range<usize>) -> Result<()> {
        let (step, end) = (BATCH * self.basic.size(), bytes.end);
        bytes.step_by(step).try_for_each(|at| self.batch(remote, origin, result, at, step.min(end - at)))
    }

    fn batch(&self, remote: &Buffer, origin: &Buffer, result: Option<&Buffer>, at: usize, len: usize) -> Result<()> {
        let start = at.min(origin.len());
        let operands = mpi_memory::packed(&origin.slice(start, len.min(origin.len() - start)))?;
        let remote = remote.slice(at, len);
        self.locked(|| {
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
            Ok(())
        })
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
        let old = match self.word_at(remote).filter(|_| !exclusive) {
            Some(address) => with_atomic!(address, size, |word: Int| {
                word.compare_exchange(compare as Int, new as Int, SeqCst, SeqCst).unwrap_or_else(|old| old).into()
            }),
            None => self.locked(|| {
                let old = value(remote);
                if old == compare {
                    remote.write(&new.to_le_bytes()[..size]);
                }
                Ok(old)
            })?,
        };
        result.write(&old.to_le_bytes()[..size]);
        Ok(())
    }
}
