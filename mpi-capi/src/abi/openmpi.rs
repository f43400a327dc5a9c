//! What is peculiar to Open MPI's ABI. `standard.rs` says what each item is for.

pub type Status = super::public_first::PublicFirst<()>;

pub const ADDRESSES_BELOW_ZERO: usize = 0;
pub const SLOTS_ARE_EXACT: bool = true;

#[inline(always)]
pub const fn datatype_slot(handle: usize) -> usize {
    handle
}
