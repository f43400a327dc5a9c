#![doc = include_str!("../README.md")]

#[allow(missing_docs, non_camel_case_types, non_upper_case_globals, unsafe_op_in_unsafe_fn)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod bindings;
mod inline;
mod load;
mod signals;

pub use bindings::*;
pub use inline::*;
pub use load::{Library, LoadError};

/// Stands for any source, in a receive.
pub const FI_ADDR_UNSPEC: fi_addr_t = u64::MAX;
/// Stands for an address that is not in the address vector.
pub const FI_ADDR_NOTAVAIL: fi_addr_t = u64::MAX;
/// Stands for a key that a region does not have.
pub const FI_KEY_NOTAVAIL: u64 = u64::MAX;
/// As a count of contexts, asks for a shared one.
pub const FI_SHARED_CONTEXT: usize = usize::MAX;

/// Packs an API version.
#[allow(non_snake_case)]
pub const fn FI_VERSION(major: u32, minor: u32) -> u32 {
    (major << 16) | minor
}
