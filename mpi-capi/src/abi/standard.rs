//! What is peculiar to the standard ABI.

use std::ffi::c_int;

pub type Status = super::public_first::PublicFirst<[c_int; 2]>;

/// How many of the special addresses are negative.
pub const ADDRESSES_BELOW_ZERO: usize = 0;
/// Whether no other handle has the slot of a predefined datatype.
pub const SLOTS_ARE_EXACT: bool = true;

/// Where a datatype is in the table of the predefined ones.
#[inline(always)]
pub const fn datatype_slot(handle: usize) -> usize {
    handle.wrapping_sub(super::DATATYPE_NULL.0)
}
