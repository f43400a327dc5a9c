//! C strings, and room for them.

use std::ffi::{CStr, c_void};

use mpi_base::Result;

use super::present;

#[derive(Clone, Copy)]
pub struct Text {
    first: *mut u8,
    name: &'static str,
}

impl Text {
    /// # Safety
    /// See the module above.
    pub unsafe fn new(first: *mut c_void, name: &'static str) -> Self {
        Self { first: first.cast(), name }
    }

    pub fn is_null(self) -> bool {
        self.first.is_null()
    }

    pub fn read(&self) -> Result<&[u8]> {
        // SAFETY: it points to a string that ends in a null, and that stays as it is during the call.
        Ok(unsafe { CStr::from_ptr(present(self.first, self.name)?.cast()) }.to_bytes())
    }

    /// Writes as much as fits in `room` bytes, with a null after it. Gives how much that is.
    pub fn write(self, text: impl AsRef<[u8]>, room: usize) -> Result<usize> {
        let Some(most) = room.checked_sub(1) else { return Ok(0) };
        let text = text.as_ref();
        let first = present(self.first, self.name)?;
        let len = text.len().min(most);
        // SAFETY: there is room for `room` bytes, which is more than `len`.
        unsafe {
            first.copy_from(text.as_ptr(), len);
            first.add(len).write(0);
        }
        Ok(len)
    }
}
