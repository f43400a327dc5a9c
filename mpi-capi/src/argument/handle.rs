//! Handles, places for them, and arrays of them.

use std::marker::PhantomData;
use std::sync::Arc;

use mpi_base::{Result, ensure};
use mpi_chapters::binding::{Datatype, Info};

use super::present;
use crate::abi::{self, Passed};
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

impl Handle<abi::Datatype> {
    /// The datatype, if it may be used to move data.
    #[inline]
    pub fn committed(self) -> Result<&'static Arc<Datatype>> {
        let datatype = self.get()?;
        ensure!(datatype.is_committed(), Type, "{} is not committed; call MPI_Type_commit first", self.name);
        Ok(datatype)
    }
}

impl Handle<abi::Info> {
    /// The hints of an argument that may be `MPI_INFO_NULL`.
    pub fn hints(self) -> Result<Info> {
        if self.raw == abi::INFO_NULL { Ok(Info::default()) } else { Ok(self.get()?.lock().clone()) }
    }
}

#[derive(Clone, Copy)]
pub struct HandleSlot<H> {
    /// Of the handle as C has it.
    place: *mut (),
    name: &'static str,
    kind: PhantomData<H>,
}

impl<H: Passed> HandleSlot<H> {
    /// # Safety
    /// See the module above.
    #[inline(always)]
    pub unsafe fn new(place: *mut H::InC, name: &'static str) -> Result<Self> {
        Ok(Self { place: present(place, name)?.cast(), name, kind: PhantomData })
    }

    #[inline(always)]
    pub fn handle(self) -> Handle<H> {
        // SAFETY: the place holds a handle.
        Handle::new(H::from_c(unsafe { self.place.cast::<H::InC>().read() }), self.name)
    }

    /// It cannot fail; the result lets it end a call.
    #[inline(always)]
    pub fn set(self, handle: H) -> Result<()> {
        // SAFETY: the place is that of a handle.
        unsafe { self.place.cast::<H::InC>().write(handle.to_c()) };
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Handles<H> {
    first: *mut (),
    name: &'static str,
    kind: PhantomData<H>,
}

impl<H: Passed> Handles<H> {
    /// # Safety
    /// See the module above.
    #[inline(always)]
    pub unsafe fn new(first: *mut H::InC, name: &'static str) -> Self {
        Self { first: first.cast(), name, kind: PhantomData }
    }

    pub fn address(self) -> usize {
        self.first.addr()
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> Result<HandleSlot<H>> {
        let place = present(self.first, self.name)?.cast::<H::InC>().wrapping_add(index);
        Ok(HandleSlot { place: place.cast(), name: self.name, kind: PhantomData })
    }
}
