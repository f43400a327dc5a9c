#![doc = include_str!("../README.md")]

mod library;

pub use generated::{later, shared, v1, v2};
pub use library::{LIBRARY_VARIABLE, Library, LoadError, Versioned};

#[allow(missing_docs, non_camel_case_types, non_upper_case_globals)]
#[allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks, clippy::too_many_arguments)]
mod generated {
    /// The functions of hwloc 2.x that few programs call, or that early releases lack. Each entry is a `Result`.
    pub mod later;
    /// The functions whose signature and meaning are the same in hwloc 1.11 and 2.x.
    ///
    /// So are the constants, apart from `HWLOC_MEMBIND_NEXTTOUCH`, which is 5 in hwloc 1.11.
    pub mod shared;
    /// The layouts and constants of hwloc 1.11, and the functions that differ from 2.x.
    pub mod v1;
    /// The layouts and constants of hwloc 2.x, and the functions that differ from 1.11.
    pub mod v2;
}
