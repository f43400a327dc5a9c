//! The types that a message may hold.

#![allow(unsafe_code)]

use std::alloc;
use std::marker::PhantomData;
use std::mem::offset_of;

use mpi_base::{Result, error};
use mpi_memory::Basic;
use num_complex::Complex;

use super::layout::{Field, Layout};

/// A type whose values can be sent: a number, [`Complex`], `bool` or `char`; an array or a tuple of such; or a struct
/// or an enum that [derives](macro@crate::Message) it.
///
/// No padding is sent. A received `bool`, `char` or enum is checked before the program can see it.
///
/// # Safety
/// Do not implement it by hand. The derive macro describes each field of the type, whose values are then just those
/// that have valid fields.
#[doc(alias = "MPI_Datatype", alias = "MPI_Type_contiguous", alias = "MPI_Type_create_resized")]
pub unsafe trait Message: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const LAYOUT: &'static Layout;

    /// The bytes that one value takes in a message or a file. `size_of` gives its extent in memory.
    #[doc(alias = "MPI_Type_size", alias = "MPI_Type_get_extent", alias = "MPI_File_get_type_extent")]
    const PACKED_SIZE: usize = Self::LAYOUT.packed_size;
}

pub(crate) mod sealed {
    pub trait Number {
        const BASIC: mpi_memory::Basic;
    }
}

/// A primitive number of up to 64 bits, which one instruction reads or writes whole. Windows hold these.
pub trait Element: sealed::Number + Message + Default {}

macro_rules! leaves {
    ($($type:ty => $layout:expr,)*) => {$(
        // SAFETY: the layout has the size of the type, and takes just the bytes that are values of it.
        unsafe impl Message for $type {
            const LAYOUT: &'static Layout = &$layout;
        }

        const _: () = assert!(size_of::<$type>() == <$type>::PACKED_SIZE);
    )*};
}

macro_rules! elements {
    ($($type:ty => $basic:ident $name:literal),*) => {$(
        leaves!($type => Layout::number(Basic::$basic, $name),);

        impl sealed::Number for $type {
            const BASIC: Basic = Basic::$basic;
        }

        impl Element for $type {}
    )*};
}

elements!(i8 => Int8 "i8", i16 => Int16 "i16", i32 => Int32 "i32", i64 => Int64 "i64", isize => Int64 "i64");
elements!(u8 => Uint8 "u8", u16 => Uint16 "u16", u32 => Uint32 "u32", u64 => Uint64 "u64", usize => Uint64 "u64");
elements!(f32 => Float "f32", f64 => Double "f64");
leaves! {
    i128 => Layout::number(Basic::Integer16, "i128"),
    u128 => Layout::U128,
    Complex<f32> => Layout::number(Basic::CFloatComplex, "Complex<f32>"),
    Complex<f64> => Layout::number(Basic::CDoubleComplex, "Complex<f64>"),
    bool => Layout::BOOL,
    char => Layout::CHAR,
    () => Layout::structure(0, &[]),
}

// SAFETY: it has no bytes.
unsafe impl<T: Send + Sync + 'static> Message for PhantomData<T> {
    const LAYOUT: &'static Layout = <()>::LAYOUT;
}

// SAFETY: the items of an array lie side by side.
unsafe impl<T: Message, const N: usize> Message for [T; N] {
    const LAYOUT: &'static Layout = &Layout::array(T::LAYOUT, N);
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),*))*) => {$(
        // SAFETY: these are all the fields, where the compiler has put them.
        unsafe impl<$($type: Message),*> Message for ($($type,)*) {
            const LAYOUT: &'static Layout = &Layout::structure(
                size_of::<Self>(),
                const { &[$(Field { offset: offset_of!(Self, $index), layout: $type::LAYOUT }),*] },
            );
        }
    )*};
}

tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));
tuples!((A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7));

/// The packed size of a type that is sent by itself. Values with no bytes could not be counted.
#[inline(always)]
pub(crate) const fn size_of_item<T: Message>() -> usize {
    const { assert!(T::LAYOUT.packed_size > 0, "a type with no data cannot be sent; send an empty slice of u8") };
    T::LAYOUT.packed_size
}

/// So many values for an operation to overwrite: zeros, and the first variants of enums.
pub(crate) fn blank<T: Message>(len: usize) -> Result<Vec<T>> {
    let exhausted = || error!(NoMem, "cannot allocate {len} values of {} bytes", size_of_item::<T>());
    let memory = alloc::Layout::array::<T>(len).map_err(|_| exhausted())?;
    if memory.size() == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the size is not zero.
    let base = std::ptr::NonNull::new(unsafe { alloc::alloc_zeroed(memory) }).ok_or_else(exhausted)?.as_ptr();
    if !T::LAYOUT.takes_any_bits {
        // SAFETY: these are the new bytes, which are all initialised.
        let bytes = unsafe { std::slice::from_raw_parts_mut(base, memory.size()) };
        bytes.chunks_exact_mut(size_of::<T>()).for_each(|value| T::LAYOUT.mend_zeros(value));
    }
    // SAFETY: the global allocator has given the memory for just so many values, and each is valid now.
    Ok(unsafe { Vec::from_raw_parts(base.cast(), len, len) })
}
