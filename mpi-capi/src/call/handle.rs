//! Handles as integers. Every handle fits in 32 bits.

use std::ffi::c_int;

use crate::argument::Handle;
use crate::object::Raw;

pub fn to_integer<H: Raw>(handle: Handle<H>) -> c_int {
    handle.raw.raw() as c_int
}

pub fn from_integer<H: Raw>(integer: c_int) -> H {
    H::from_raw(integer as u32 as usize)
}
