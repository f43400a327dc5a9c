//! Untyped pointers: buffers, values that MPI keeps for the user, and callbacks.

use std::ffi::{c_int, c_void};

use mpi_base::{Result, ensure};
use mpi_chapters::binding::{Basic, Buffer, Datatype};

use super::{FIRST_ADDRESS, is_memory, missing, present, section};
use crate::abi;

#[derive(Clone, Copy)]
pub struct Address {
    pointer: *mut u8,
    name: &'static str,
}

impl Address {
    /// # Safety
    /// See the module above.
    #[inline(always)]
    pub unsafe fn new(pointer: *mut c_void, name: &'static str) -> Self {
        Self { pointer: pointer.cast(), name }
    }

    #[inline(always)]
    pub fn value(self) -> usize {
        self.pointer.expose_provenance()
    }

    #[inline(always)]
    pub fn pointer<T>(self) -> *mut T {
        self.pointer.cast()
    }

    /// Whether it is neither one of the ABI's special addresses nor an array section, whose highest bit is set.
    #[inline(always)]
    pub(super) fn is_ordinary(self) -> bool {
        self.value() as isize >= FIRST_ADDRESS as isize
    }

    /// The address some bytes further on, if this is an ordinary one.
    #[inline(always)]
    pub(super) fn moved(self, offset: isize) -> Option<Self> {
        self.is_ordinary().then(|| Self { pointer: self.pointer.wrapping_offset(offset), ..self })
    }

    /// The buffer of `count` values that begin `offset` bytes further on.
    #[inline(never)]
    pub fn values(self, offset: isize, count: usize, datatype: &Datatype) -> Result<Buffer> {
        if count > 0 && datatype.map.size() > 0 {
            if section::is_section(self.value()) {
                // SAFETY: it is a buffer argument that stands for a section.
                return unsafe { section::select(self.pointer, offset, count, &datatype.map) }?.located();
            }
            self.require_memory(offset.wrapping_add(datatype.map.true_bounds().0))?;
        }
        // SAFETY: the caller of MPI vouches for these values.
        unsafe { Buffer::typed(self.pointer.wrapping_offset(offset), count, &datatype.map) }?.located()
    }

    /// The buffer of `len` bytes.
    pub fn bytes(self, len: usize) -> Result<Buffer> {
        if !self.is_ordinary() {
            return self.values(0, len, Datatype::predefined(Basic::Byte));
        }
        // SAFETY: the caller of MPI vouches for these bytes.
        unsafe { Buffer::from_raw(self.pointer, len) }.located()
    }

    /// Refuses data that would begin at a special address. `MPI_BOTTOM` is right with an absolute displacement.
    fn require_memory(self, displacement: isize) -> Result<()> {
        let name = self.name;
        ensure!(self.value() != abi::IN_PLACE, Buffer, "{name} is MPI_IN_PLACE, which it cannot be here");
        let start = self.value().wrapping_add_signed(displacement);
        ensure!(is_memory(start), Buffer, "{name} is a null pointer, but the count is not 0");
        Ok(())
    }

    /// Refuses a null pointer as the place for a result.
    pub fn place(self) -> Result<impl FnOnce(usize)> {
        let place = present(self.pointer, self.name)?.cast::<usize>();
        // SAFETY: the standard has this argument point to a pointer.
        Ok(move |value| unsafe { place.write(value) })
    }

    /// An array of triples of `int`.
    pub fn triples(self, len: usize) -> Result<Vec<[c_int; 3]>> {
        // SAFETY: the array has `len` triples.
        (0..len)
            .map(|index| Ok(unsafe { present(self.pointer, self.name)?.cast::<[c_int; 3]>().add(index).read() }))
            .collect()
    }
}

/// A user's function, or one of the ABI's constants for one.
#[derive(Clone, Copy)]
pub struct Callback {
    pub address: usize,
    /// Whether it was given to a `_c` form.
    pub large: bool,
    name: &'static str,
}

impl Callback {
    /// # Safety
    /// It is a constant, or a function of the type that the standard gives the argument.
    pub unsafe fn new(function: *mut c_void, name: &'static str, large: bool) -> Self {
        Self { address: function.expose_provenance(), large, name }
    }

    /// The function.
    ///
    /// # Safety
    /// `F` is the type of function pointer that the standard gives the argument.
    pub unsafe fn function<F: Copy>(self) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        if !is_memory(self.address) {
            return Err(missing(self.name));
        }
        // SAFETY: it is not null, and the caller vouches for the type.
        Ok(unsafe { std::mem::transmute_copy(&std::ptr::with_exposed_provenance::<c_void>(self.address)) })
    }

    /// What a code that the function has returned means.
    pub fn check_code(self, code: c_int) -> Result<()> {
        let cause = || format!("the function given as {} returned the error code", self.name);
        if code == abi::SUCCESS { Ok(()) } else { Err(mpi_base::Error::from_code(code, &cause())) }
    }
}
