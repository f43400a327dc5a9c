//! Integers, in whichever of C's three widths the form of the call has them.

use std::ffi::{c_int, c_void};

use mpi_base::{Result, ensure};
use mpi_chapters::binding::Buffer;

use super::present;
use crate::abi;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Int,
    Address,
    Count,
}

pub trait Integer: Copy {
    const WIDTH: Width;
    fn widen(self) -> i64;
}

macro_rules! integers {
    ($($type:ty => $width:ident),*) => {$(
        impl Integer for $type {
            const WIDTH: Width = Width::$width;

            #[inline(always)]
            fn widen(self) -> i64 {
                self as i64
            }
        }
    )*};
}
integers!(c_int => Int, isize => Address, i64 => Count, usize => Address, bool => Int);

/// The length of an array, from an `int` argument.
#[inline(always)]
pub fn length(value: c_int, name: &str) -> Result<usize> {
    ensure!(value >= 0, Arg, "{name} is {value}, which is negative");
    Ok(value as usize)
}

#[derive(Clone, Copy)]
pub struct Number {
    pub value: i64,
    pub width: Width,
    pub name: &'static str,
}

impl Number {
    #[inline(always)]
    pub fn new<T: Integer>(value: T, name: &'static str) -> Self {
        Self { value: value.widen(), width: T::WIDTH, name }
    }

    /// The value as a number of elements.
    #[inline(always)]
    pub fn count(self) -> Result<usize> {
        let Self { value, name, .. } = self;
        if value < 0 {
            return Err(negative(name, value));
        }
        Ok(value as usize)
    }

    /// The value as a size in bytes, or as the length of a block.
    pub fn size(self) -> Result<usize> {
        ensure!(self.value >= 0, Arg, "{} is {}, which is negative", self.name, self.value);
        Ok(self.value as usize)
    }
}

#[cold]
fn negative(name: &str, value: i64) -> mpi_base::Error {
    mpi_base::error!(Count, "{name} is {value}, which is negative")
}

/// An array of integers.
#[derive(Clone, Copy)]
pub struct Numbers {
    first: *mut c_void,
    pub width: Width,
    holds_ranks: bool,
    name: &'static str,
}

impl Numbers {
    /// # Safety
    /// See the module above.
    #[inline(always)]
    pub unsafe fn new<T: Integer>(first: *mut T, name: &'static str) -> Self {
        Self { first: first.cast(), width: T::WIDTH, holds_ranks: false, name }
    }

    /// Makes it convert the special ranks, such as `MPI_PROC_NULL`, between the ABI's values and the core's.
    #[inline(always)]
    pub fn of_ranks(self) -> Self {
        Self { holds_ranks: true, ..self }
    }

    /// Whether it is one of the ABI's special addresses.
    pub fn is(self, constant: usize) -> bool {
        self.first.addr() == constant
    }

    #[inline(always)]
    fn at(self, index: usize) -> Result<Slot> {
        let size = if self.width == Width::Int { size_of::<c_int>() } else { size_of::<i64>() };
        let place = present(self.first, self.name)?.wrapping_byte_add(index * size);
        Ok(Slot { place, width: self.width, holds_rank: self.holds_ranks })
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Result<Number> {
        Ok(Number { value: self.at(index)?.get(), width: self.width, name: self.name })
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: impl Integer) -> Result<()> {
        self.at(index)?.set(value)
    }

    /// The first `len` elements of an array of `int`.
    pub fn ints(self, len: usize) -> Result<Vec<c_int>> {
        (0..len).map(|index| Ok(self.at(index)?.get() as c_int)).collect()
    }

    pub fn write(self, values: impl IntoIterator<Item = impl Integer>) -> Result<()> {
        values.into_iter().enumerate().try_for_each(|(index, value)| self.set(index, value))
    }
}

/// An array with the argument that gives its length.
#[derive(Clone, Copy)]
pub struct Counted<A = Numbers> {
    pub array: A,
    pub length: Number,
}

impl Counted {
    pub fn ints(self) -> Result<Vec<c_int>> {
        self.array.ints(self.length.size()?)
    }

    /// Writes as many values as there is room for.
    pub fn fill(self, values: impl IntoIterator<Item = impl Integer>) -> Result<()> {
        self.array.write(values.into_iter().take(self.length.size()?))
    }
}

/// The place of one integer.
#[derive(Clone, Copy)]
pub struct Slot {
    place: *mut c_void,
    width: Width,
    holds_rank: bool,
}

impl Slot {
    /// # Safety
    /// See the module above.
    #[inline(always)]
    pub unsafe fn new<T: Integer>(place: *mut T, name: &'static str) -> Result<Self> {
        Ok(Self { place: present(place, name)?.cast(), width: T::WIDTH, holds_rank: false })
    }

    /// Its memory, for an operation that reads and writes it later.
    pub fn as_buffer(self) -> Buffer {
        let len = if self.width == Width::Int { size_of::<c_int>() } else { size_of::<i64>() };
        // SAFETY: it is an integer of that width, which the caller of MPI keeps until the operation is complete.
        unsafe { Buffer::from_raw(self.place.cast(), len) }
    }

    /// As [`Numbers::of_ranks`].
    #[inline(always)]
    pub fn of_ranks(self) -> Self {
        Self { holds_rank: true, ..self }
    }

    #[inline(always)]
    pub fn get(self) -> i64 {
        // SAFETY: the place holds an integer of this width.
        unsafe {
            if self.width == Width::Int {
                let value = self.place.cast::<c_int>().read();
                if self.holds_rank { abi::rank_from_c(value) } else { value }.into()
            } else {
                self.place.cast::<i64>().read()
            }
        }
    }

    /// Stores a value, or `MPI_UNDEFINED` if it does not fit. It cannot fail; the result lets it end a call.
    #[inline(always)]
    pub fn set(self, value: impl Integer) -> Result<()> {
        // SAFETY: the place is that of an integer of this width.
        unsafe {
            match self.width {
                Width::Int => {
                    let value = value.widen().try_into().unwrap_or(abi::UNDEFINED);
                    self.place.cast::<c_int>().write(if self.holds_rank { abi::rank_to_c(value) } else { value });
                }
                Width::Address | Width::Count => self.place.cast::<i64>().write(value.widen()),
            }
        }
        Ok(())
    }

    /// Stores a value, or `MPI_UNDEFINED` for none.
    #[inline(always)]
    pub fn set_optional(self, value: Option<impl Integer>) -> Result<()> {
        self.set(value.map_or(abi::UNDEFINED.into(), Integer::widen))
    }
}
