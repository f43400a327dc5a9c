//! The objects that users hold handles to.
//!
//! A handle is 32 bits: the top two set, then a generation and an index. That misses the constants of every ABI, and
//! fits a Fortran integer. Slots are reused oldest first, so a stale handle is almost always found out.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::*};

use mpi_base::{Result, ensure};
use mpi_chapters::binding::Guarded;

use crate::abi::MARK;

pub(super) const INDEX_BITS: u32 = 22;
/// The slots of the first chunk. Each later chunk has twice as many as the one before.
const FIRST_CHUNK: u32 = 64;
const CHUNKS: usize = (INDEX_BITS - FIRST_CHUNK.ilog2()) as usize;
const CAPACITY: u32 = (1 << INDEX_BITS) - FIRST_CHUNK;
/// A freed slot waits until this many are, so that it takes longer to come round to the same handle.
const QUARANTINE: usize = 32;

struct Slot<T> {
    /// Zero while it is free.
    handle: AtomicU32,
    /// How many times the handle has been given out, and not yet freed. It changes only under the table's lock.
    holders: AtomicU32,
    object: AtomicPtr<T>,
}

struct Spare {
    /// The next handle of each freed slot.
    freed: VecDeque<u32>,
    used: u32,
}

/// Finding an object takes no lock, since slots never move.
pub struct Table<T> {
    chunks: [OnceLock<Box<[Slot<T>]>>; CHUNKS],
    spare: Guarded<Spare>,
}

#[inline(always)]
fn position(handle: u32) -> (usize, usize) {
    let shifted = (handle & ((1 << INDEX_BITS) - 1)) + FIRST_CHUNK;
    ((shifted.ilog2() - FIRST_CHUNK.ilog2()) as usize, (shifted - (1 << shifted.ilog2())) as usize)
}

impl<T: Send + Sync> Table<T> {
    pub const fn new() -> Self {
        Self {
            chunks: [const { OnceLock::new() }; CHUNKS],
            spare: Guarded::new(Spare { freed: VecDeque::new(), used: 0 }),
        }
    }

    #[inline(always)]
    fn slot(&self, handle: usize) -> Option<&Slot<T>> {
        let (chunk, index) = position(handle as u32);
        let slot = self.chunks.get(chunk)?.get()?.get(index)?;
        (handle != 0 && slot.handle.load(Acquire) as usize == handle).then_some(slot)
    }

    /// The handle of the slot with an index, if that is in use.
    #[inline(always)]
    pub fn handle_at(&self, index: u32) -> Option<u32> {
        let (chunk, place) = position(Some(index).filter(|&index| index < CAPACITY)?);
        Some(self.chunks.get(chunk)?.get()?.get(place)?.handle.load(Acquire)).filter(|&handle| handle != 0)
    }

    /// Stores an object, and gives its handle.
    pub fn insert(&self, object: T) -> Result<usize> {
        let mut spare = self.spare.lock();
        let reuses = spare.freed.len() > QUARANTINE || spare.used == CAPACITY;
        let handle = match reuses.then(|| spare.freed.pop_front()).flatten() {
            Some(handle) => handle,
            None => {
                ensure!(spare.used < CAPACITY, NoMem, "{CAPACITY} objects of this kind are in use; free some first");
                spare.used += 1;
                MARK | (spare.used - 1)
            }
        };
        let (chunk, index) = position(handle);
        let empty =
            |_| Slot { handle: AtomicU32::new(0), holders: AtomicU32::new(0), object: AtomicPtr::new(null_mut()) };
        let slot = &self.chunks[chunk].get_or_init(|| (0..FIRST_CHUNK << chunk).map(empty).collect())[index];
        slot.object.store(Box::into_raw(Box::new(object)), Relaxed);
        slot.holders.store(1, Relaxed);
        slot.handle.store(handle, Release);
        Ok(handle as usize)
    }

    /// The object of a handle. The reference is for the current call, and is not to be used after `release`.
    #[inline(always)]
    pub fn get(&self, handle: usize) -> Option<&T> {
        // SAFETY: the slot is in use, so it holds a live box; the standard forbids freeing what a call is using.
        self.slot(handle).and_then(|slot| unsafe { slot.object.load(Relaxed).as_ref() })
    }

    /// Gives a handle out once more, if it still stands for the object that `is_it` knows.
    pub fn share(&self, handle: usize, is_it: impl FnOnce(&T) -> bool) -> bool {
        let _spare = self.spare.lock();
        let slot = self.slot(handle).filter(|_| self.get(handle).is_some_and(is_it));
        slot.map(|slot| slot.holders.fetch_add(1, Relaxed)).is_some()
    }

    /// Puts another object behind a handle.
    ///
    /// # Safety
    /// No reference from `get` to the present one is alive.
    pub unsafe fn replace(&self, handle: usize, object: T) {
        // SAFETY: a slot that is in use holds a live box, which the caller has to itself.
        if let Some(place) = self.slot(handle).and_then(|slot| unsafe { slot.object.load(Relaxed).as_mut() }) {
            *place = object;
        }
    }

    /// Whether `release` would remove the object.
    pub fn is_last_holder(&self, handle: usize) -> bool {
        self.slot(handle).is_some_and(|slot| slot.holders.load(Relaxed) == 1)
    }

    /// Takes a handle back. With its last holder, the object leaves the table.
    pub fn release(&self, handle: usize) -> Option<T> {
        let mut spare = self.spare.lock();
        let slot = self.slot(handle)?;
        let holders = slot.holders.load(Relaxed) - 1;
        slot.holders.store(holders, Relaxed);
        if holders > 0 {
            return None;
        }
        slot.handle.store(0, Relaxed);
        spare.freed.push_back((handle as u32).wrapping_add(1 << INDEX_BITS) | MARK);
        let object = slot.object.load(Relaxed);
        slot.object.store(null_mut(), Relaxed);
        // SAFETY: `insert` made the box, and the lock lets only one caller find the slot in use.
        Some(*unsafe { Box::from_raw(object) })
    }
}
