//! Every attribute of the PMIx 5.0 standard, each with its type. The C name is the same with `PMIX_` in front.
//!
//! Where the standard and OpenPMIx give different types, a key has the one that OpenPMIx reads and writes. An
//! attribute that holds a pointer, or whose type varies, is a [`Value`](crate::Value).
//!
//! A key that is marked "read only" can be read and queried, but a call refuses it as a directive. Those are results,
//! pointers, and the few directives that change who owns memory or who drives PMIx's thread.

use std::ffi::CStr;

const fn text(name: &'static CStr) -> &'static str {
    match name.to_str() {
        Ok(name) => name,
        Err(_) => panic!("the names of attributes are ASCII"),
    }
}

macro_rules! keys {
    ($($(#[$doc:meta])* $key:ident: $type:ty = $name:ident;)*) => {$(
        $(#[$doc])*
        #[doc = concat!("`", stringify!($name), "`.")]
        // SAFETY: each has the type that `pmix_common.h` gives it, and none changes who owns memory.
        pub const $key: Key<'static, $type> = unsafe { Key::attribute(super::text(pmix_sys::$name)) };
    )*};
}

macro_rules! read_only_keys {
    ($($(#[$doc:meta])* $key:ident: $type:ty = $name:ident;)*) => {$(
        $(#[$doc])*
        #[doc = concat!("`", stringify!($name), "`, read only.")]
        pub const $key: Key<'static, $type> = Key::new(super::text(pmix_sys::$name));
    )*};
}

mod control;
mod devices;
mod events;
mod exchange;
mod job;
mod queries;
mod spawn;
mod tools;

pub use control::*;
pub use devices::*;
pub use events::*;
pub use exchange::*;
pub use job::*;
pub use queries::*;
pub use spawn::*;
pub use tools::*;
