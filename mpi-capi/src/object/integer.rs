//! The integers that Fortran has for handles.
//!
//! Mostly a handle is its own integer, which is negative. But those of Open MPI are small and positive, and so are MPICH's
//! for files; and programs rely on that, as CP2K does when it keeps one as the number of a unit.

use super::table::{INDEX_BITS, Table};
use crate::abi::MARK;

/// The first integer of a user's object. Those below are the ABI's constants, or are set aside for them.
const FIRST: u32 = if cfg!(abi = "standard") { 4096 } else { 128 };
/// It is no constant and no handle.
const INVALID: u32 = !MARK;

/// Numbers the objects of a table by their slots. A stale integer is then found out only until its slot is used again.
pub struct ByIndex<T: 'static>(Option<&'static Table<T>>);

impl<T: Send + Sync> ByIndex<T> {
    #[inline(always)]
    pub fn everywhere(table: &'static Table<T>) -> Self {
        Self(Some(table))
    }

    #[inline(always)]
    pub fn in_open_mpi(table: &'static Table<T>) -> Self {
        Self(cfg!(abi = "openmpi").then_some(table))
    }

    #[inline(always)]
    pub fn integer(self, handle: u32) -> u32 {
        if self.0.is_some() && handle & MARK == MARK { FIRST + handle % (1 << INDEX_BITS) } else { handle }
    }

    #[inline(always)]
    pub fn handle(self, integer: u32) -> u32 {
        match self.0 {
            Some(table) if integer >= FIRST => table.handle_at(integer - FIRST).unwrap_or(INVALID),
            _ => integer,
        }
    }
}

/// A request's number has its slot in the low bits, so turning it makes it small. That of all ones, which stands for
/// whatever was complete at once, comes first.
pub struct OfRequests;

const REQUEST_BITS: u32 = 30;
const TURN: u32 = 6;

impl OfRequests {
    #[inline(always)]
    pub fn integer(self, handle: u32) -> u32 {
        if cfg!(not(abi = "openmpi")) || handle & MARK != MARK {
            return handle;
        }
        let number = handle & !MARK;
        FIRST + ((number << TURN | number >> (REQUEST_BITS - TURN)).wrapping_add(1) & !MARK)
    }

    #[inline(always)]
    pub fn handle(self, integer: u32) -> u32 {
        if cfg!(not(abi = "openmpi")) || integer < FIRST {
            return integer;
        }
        let turned = (integer - FIRST).wrapping_sub(1) & !MARK;
        if integer - FIRST > !MARK { INVALID } else { MARK | turned >> TURN | turned << (REQUEST_BITS - TURN) }
    }
}
