//! Handles as integers.

use std::ffi::c_int;

use crate::argument::Handle;
use crate::object::Raw;

pub fn to_integer<H: Raw>(handle: Handle<H>) -> c_int {
    handle.raw.to_integer()
}

pub fn from_integer<H: Raw>(integer: c_int) -> H {
    H::from_integer(integer)
}
