//! Handles, places for them, and arrays of them.

use mpi_core::Result;

use super::present;
use crate::object::Resolve;

#[derive(Clone, Copy)]
pub struct Handle<H> {
    pub raw: H,
    pub name: &'static str,
}

impl<H> Handle<H> {
    #[inline(always)]
    pub fn new(raw: H, name: &'static str) -> Self {
        Self { raw, name }
    }
}

impl<H: Resolve> Handle<H> {
    /// The object that it stands for.
    #[inline(always)]
    pub fn get(self) -> Result<H::Object> {
        self.raw.resolve(self.name)
    }
}

#[derive(Clone, Copy)]
pub struct HandleSlot<H> {
    place: *mut H,
    name: &'static str,
}

impl<H: Copy> HandleSlot<H> {
    /// # Safety
    /// See the module above.
    #[inline(always)]
    pub unsafe fn new(place: *mut H, name: &'static str) -> Result<Self> {
        Ok(Self { place: present(place, name)?, name })
    }

    #[inline(always)]
    pub fn handle(self) -> Handle<H> {
        // SAFETY: the place holds a handle.
        Handle::new(unsafe { self.place.read() }, self.name)
    }

    /// It cannot fail; the result lets it end a call.
    #[inline(always)]
    pub fn set(self, handle: H) -> Result<()> {
        // SAFETY: the place is that of a handle.
        unsafe { self.place.write(handle) };
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Handles<H> {
    first: *mut H,
    name: &'static str,
}

impl<H: Copy> Handles<H> {
    /// # Safety
    /// See the module above.
    #[inline(always)]
    pub unsafe fn new(first: *mut H, name: &'static str) -> Self {
        Self { first, name }
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> Result<HandleSlot<H>> {
        Ok(HandleSlot { place: present(self.first, self.name)?.wrapping_add(index), name: self.name })
    }
}
