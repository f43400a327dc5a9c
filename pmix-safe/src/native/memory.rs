//! Strings, arrays and names in PMIx's memory.

use std::ffi::{CStr, c_char};
use std::slice;

use pmix_sys::pmix_proc_t;

use crate::Proc;

/// # Safety
/// `raw` must be a C string or null, which PMIx also uses for an empty one.
pub(crate) unsafe fn text(raw: *const c_char) -> String {
    // SAFETY: the caller vouches for the string.
    if raw.is_null() { String::new() } else { unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned() }
}

/// # Safety
/// `start` must be null, or lead to `count` elements that stay as they are for `'a`.
pub(crate) unsafe fn elements<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller vouches for the elements.
    if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start, count) } }
}

/// Frees a block when the result is dropped.
///
/// # Safety
/// `block` must be null or come from `malloc`, and be the caller's to free.
pub(crate) unsafe fn free_later<T>(block: *mut T) -> impl Drop {
    // SAFETY: the caller vouches for the block.
    scopeguard::guard(block, |block| unsafe { libc::free(block.cast()) })
}

/// Reads no further than the NUL, since PMIx leaves the rest of a name uninitialised.
///
/// # Safety
/// `raw` must lead to a process name that PMIx filled in.
pub(crate) unsafe fn proc_from_c(raw: *const pmix_proc_t) -> Proc {
    // SAFETY: the caller vouches for the name.
    unsafe { Proc::new(text((&raw const (*raw).nspace).cast()), (*raw).rank) }
}
