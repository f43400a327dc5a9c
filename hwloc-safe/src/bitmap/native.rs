//! Copies sets to and from hwloc's own bitmaps.

use std::ffi::CString;
use std::ptr::NonNull;

use hwloc_sys::shared::hwloc_bitmap_s;

use super::Bitmap;
use crate::error::{call, call_with, printed_by};
use crate::{Error, Library, Result};

/// A bitmap that `library` allocated, for the length of one call.
pub(crate) struct NativeBitmap {
    raw: NonNull<hwloc_bitmap_s>,
    library: Library,
}

impl NativeBitmap {
    fn new(library: Library) -> Result<Self> {
        // SAFETY: the call has no preconditions.
        let raw = call_with("hwloc_bitmap_alloc", || NonNull::new(unsafe { library.shared().hwloc_bitmap_alloc() }))?;
        Ok(Self { raw, library })
    }

    /// Copies `set`, which must be a part of `available` and not empty. That also bounds what hwloc allocates.
    pub(crate) fn within<K>(library: Library, set: &Bitmap<K>, available: &Bitmap<K>) -> Result<Self> {
        if set.is_empty() || !set.is_subset(available) {
            return Err(Error::OutOfRange { asked: set.to_string(), available: available.to_string() });
        }
        let bitmap = Self::new(library)?;
        let list = CString::new(set.to_string()).expect("a list has only digits and punctuation");
        // SAFETY: the bitmap is live and ours, and the list ends in a NUL.
        call("hwloc_bitmap_list_sscanf", || unsafe {
            library.shared().hwloc_bitmap_list_sscanf(bitmap.as_ptr(), list.as_ptr())
        })?;
        Ok(bitmap)
    }

    /// Lends an empty bitmap to the native call `name`, and returns what that wrote to it.
    pub(crate) fn filled_by<K>(
        library: Library,
        name: &'static str,
        native: impl FnOnce(*mut hwloc_bitmap_s) -> std::ffi::c_int,
    ) -> Result<Bitmap<K>> {
        let bitmap = Self::new(library)?;
        call(name, || native(bitmap.as_ptr()))?;
        // SAFETY: the bitmap is live and comes from `library`.
        Ok(unsafe { copy_bitmap(library, bitmap.raw) })
    }

    pub(crate) fn as_ptr(&self) -> *mut hwloc_bitmap_s {
        self.raw.as_ptr()
    }
}

impl Drop for NativeBitmap {
    fn drop(&mut self) {
        // SAFETY: this value owns the bitmap.
        unsafe { self.library.shared().hwloc_bitmap_free(self.as_ptr()) }
    }
}

/// # Safety
/// `raw` must be a live bitmap of `library` that nothing is changing.
pub(crate) unsafe fn copy_bitmap<K>(library: Library, raw: NonNull<hwloc_bitmap_s>) -> Bitmap<K> {
    let print = library.shared().hwloc_bitmap_list_snprintf;
    // SAFETY: the caller vouches for the bitmap, and the buffer has the size that is passed.
    let list = printed_by(|start, size| unsafe { print(start, size, raw.as_ptr()) });
    list.unwrap_or_default().parse().expect("hwloc prints a well-formed list")
}
