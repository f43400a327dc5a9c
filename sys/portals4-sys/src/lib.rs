#![doc = include_str!("../README.md")]

mod load;

pub use generated::*;
pub use load::{LIBRARY_VARIABLE, LoadError, SITE_PREFIX, load, load_from, load_unverified};

#[allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals, unnecessary_transmutes)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    #[cfg(not(site_header))]
    include!("generated/api.rs");
    #[cfg(not(site_header))]
    include!("generated/constants.rs");
    #[cfg(site_header)]
    include!(concat!(env!("OUT_DIR"), "/api.rs"));
    #[cfg(site_header)]
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}
