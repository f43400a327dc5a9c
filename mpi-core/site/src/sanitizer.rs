//! Shows AddressSanitizer the memory that this library touches. By itself it sees only the calls of `memcpy`.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::ops::Range;
use std::sync::LazyLock;

/// Gives the first address of so many that the program may not touch, or zero.
type Search = unsafe extern "C" fn(usize, usize) -> usize;
/// Reports an access to so many bytes from an address on, if that is forbidden.
type Check = unsafe extern "C" fn(usize, usize);

/// The AddressSanitizer of this process.
pub struct AddressSanitizer {
    first_forbidden: Search,
    load: Check,
    store: Check,
}

fn symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string. A failed search leaves a message, which the program would take for its own.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        Some(symbol).filter(|symbol| !symbol.is_null())
    }
}

impl AddressSanitizer {
    /// It is there if the program was built with `-fsanitize=address`.
    pub fn find() -> Option<&'static Self> {
        // SAFETY: both gcc's and clang's run time declare the functions so.
        static FOUND: LazyLock<Option<AddressSanitizer>> = LazyLock::new(|| unsafe {
            Some(AddressSanitizer {
                first_forbidden: transmute::<*mut c_void, Search>(symbol(c"__asan_region_is_poisoned")?),
                load: transmute::<*mut c_void, Check>(symbol(c"__asan_loadN")?),
                store: transmute::<*mut c_void, Check>(symbol(c"__asan_storeN")?),
            })
        });
        FOUND.as_ref()
    }

    /// Has it report the bytes, and end the process, unless the program may read them or, if `is_write`, write them.
    pub fn check(&self, bytes: Range<usize>, is_write: bool) {
        let check = if is_write { self.store } else { self.load };
        // SAFETY: they look only at the sanitizer's own record of the memory. It tells the kind of a mistake by the
        // first byte of the access, so that is the first forbidden one.
        unsafe {
            match (self.first_forbidden)(bytes.start, bytes.len()) {
                0 => {}
                first => check(first, bytes.end.saturating_sub(first).max(1)),
            }
        }
    }
}
