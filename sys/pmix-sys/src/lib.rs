#![doc = include_str!("../README.md")]

#[allow(missing_docs, non_camel_case_types, non_snake_case)]
#[allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks, clippy::too_many_arguments)]
mod generated;
mod library;

pub use generated::*;
pub use library::{LIBRARY_VARIABLE, Library, LoadError};
