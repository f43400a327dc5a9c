//! The arguments of a C call, each with its name for error messages.
//!
//! A wrapper is made by an `unsafe` constructor, on the caller's promise that the argument is what the standard asks
//! for: a pointer is null, a constant, or valid for as many elements as the call's other arguments say, for as long as
//! the operation lasts. The functions in `call` pass exactly those lengths, and the methods here rely on it.

mod address;
mod data;
mod handle;
mod number;
mod section;
mod status;
mod text;

pub use address::{Address, Callback};
pub use data::{Data, Displaced};
pub use handle::{Handle, HandleSlot, Handles};
use mpi_base::{Error, Result, error};
pub use number::{Counted, Number, Numbers, Slot, Width, length};
pub use section::is_section;
pub use status::Statuses;
pub use text::Text;

use crate::abi;

/// No valid pointer lies below this.
const FIRST_ADDRESS: usize = 4096;

/// Whether an address is none of the ABI's special ones, which lie around zero.
#[inline(always)]
fn is_memory(address: usize) -> bool {
    address.wrapping_add(abi::ADDRESSES_BELOW_ZERO) >= FIRST_ADDRESS + abi::ADDRESSES_BELOW_ZERO
}

#[cold]
fn missing(name: &str) -> Error {
    error!(Arg, "{name} is a null pointer")
}

#[inline(always)]
fn present<T>(pointer: *mut T, name: &str) -> Result<*mut T> {
    if is_memory(pointer.addr()) { Ok(pointer) } else { Err(missing(name)) }
}
