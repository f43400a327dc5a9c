//! The arguments of a C call, each with its name for error messages.
//!
//! A wrapper is made by an `unsafe` constructor, on the caller's promise that the argument is what the standard asks
//! for: a pointer is null, a constant, or valid for as many elements as the call's other arguments say, for as long as
//! the operation lasts. The functions in `call` pass exactly those lengths, and the methods here rely on it.

mod address;
mod handle;
mod number;
mod status;
mod text;

pub use address::{Address, Callback};
pub use handle::{Handle, HandleSlot, Handles};
use mpi_core::{Error, Result, error};
pub use number::{Number, Numbers, Slot, Width, length};
pub use status::Statuses;
pub use text::Text;

/// No valid pointer lies below this, and all the ABI's special addresses do.
const FIRST_ADDRESS: usize = 4096;

#[cold]
fn missing(name: &str) -> Error {
    error!(Arg, "{name} is a null pointer")
}

#[inline(always)]
fn present<T>(pointer: *mut T, name: &str) -> Result<*mut T> {
    if pointer.addr() < FIRST_ADDRESS { Err(missing(name)) } else { Ok(pointer) }
}
