//! What calls send from and receive into.

#![allow(unsafe_code)]

#[cfg(feature = "ndarray")]
mod array;
pub(crate) mod layout;
pub(crate) mod lend;
pub(crate) mod message;
pub(crate) mod pack;
pub(crate) mod selection;
pub(crate) mod view;

use std::borrow::Cow;
use std::cell::{Ref, RefMut};
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

use message::{Message, size_of_item};
use mpi_base::Result;
use mpi_memory::Buffer;

pub(crate) mod sealed {
    use super::{Buffer, Result};

    pub trait Readable {
        /// The packed bytes of its items.
        ///
        /// # Safety
        /// The buffer is only read, and only while `self` stays borrowed.
        unsafe fn bytes(&self) -> Result<Buffer>;
    }

    pub trait Writable {
        /// The same, to write.
        ///
        /// # Safety
        /// The buffer is used only while `self` stays borrowed, and gets only valid items.
        unsafe fn bytes_mut(&mut self) -> Result<Buffer>;
    }
}

/// Items to send: a slice, an array, a `Vec`, a string's bytes, a [`View`](crate::View), or with that feature an
/// `ndarray`; or one of the standard library's pointers or guards to such.
///
/// Only the items count, so one rank may send a column that another receives into a slice.
pub trait Data: sealed::Readable {
    /// The type of the items.
    type Item: Message;
}

/// Items to receive into: any [`Data`] but a string, a shared pointer or a [`View`](crate::View); or a
/// [`ViewMut`](crate::ViewMut).
///
/// ```compile_fail,E0277
/// let mut text = String::from("room");
/// mpi_core::world().unwrap().receive(&mut text, 0, 0);
/// ```
pub trait DataMut: Data + sealed::Writable {}

/// # Safety
/// As for [`Buffer::from_raw`], for `len` items from `base` on.
#[inline(always)]
unsafe fn row<T: Message>(base: *mut T, len: usize) -> Result<Buffer> {
    // SAFETY: the caller's promise covers the items, and a map names no byte outside its value.
    unsafe {
        if T::LAYOUT.is_dense {
            Ok(Buffer::from_raw(base.cast(), len * size_of_item::<T>()))
        } else {
            Buffer::typed(base.cast(), len, T::LAYOUT.map()?)
        }
    }
}

impl<T: Message> sealed::Readable for [T] {
    #[inline(always)]
    unsafe fn bytes(&self) -> Result<Buffer> {
        // SAFETY: the caller only reads the items, while they are borrowed.
        unsafe { row(self.as_ptr().cast_mut(), self.len()) }
    }
}

impl<T: Message> sealed::Writable for [T] {
    #[inline(always)]
    unsafe fn bytes_mut(&mut self) -> Result<Buffer> {
        // SAFETY: the caller has the items to itself while they are borrowed.
        unsafe { row(self.as_mut_ptr(), self.len()) }
    }
}

impl<T: Message> Data for [T] {
    type Item = T;
}

impl<T: Message> DataMut for [T] {}

// A request keeps the pointer to its vector while it lends the items in between. A pointer that came through a slice would
// end with the next loan, so these take the vector's own.
impl<T: Message> sealed::Readable for Vec<T> {
    #[inline(always)]
    unsafe fn bytes(&self) -> Result<Buffer> {
        // SAFETY: the caller only reads the items, while nothing writes them.
        unsafe { row(self.as_ptr().cast_mut(), self.len()) }
    }
}

impl<T: Message> sealed::Writable for Vec<T> {
    #[inline(always)]
    unsafe fn bytes_mut(&mut self) -> Result<Buffer> {
        // SAFETY: the caller has the items to itself while it uses them.
        unsafe { row(self.as_mut_ptr(), self.len()) }
    }
}

impl<T: Message> Data for Vec<T> {
    type Item = T;
}

impl<T: Message> DataMut for Vec<T> {}

/// Makes data of what leads to other data, whose address stays the same while it is borrowed.
macro_rules! forward {
    ($([$($generics:tt)*] $type:ty => $item:ty, |$it:ident| $inner:expr;)*) => {$(
        impl<$($generics)*> sealed::Readable for $type {
            #[inline(always)]
            unsafe fn bytes(&self) -> Result<Buffer> {
                let $it = self;
                // SAFETY: the inner data is borrowed for as long as this is.
                unsafe { $inner.bytes() }
            }
        }

        impl<$($generics)*> Data for $type {
            type Item = $item;
        }
    )*};
}

/// As `forward`, for what derefs or indexes to data that can be written.
macro_rules! forward_mut {
    ($([$($generics:tt)*] $type:ty, |$it:ident| $inner:expr;)*) => {$(
        impl<$($generics)*> sealed::Writable for $type {
            #[inline(always)]
            unsafe fn bytes_mut(&mut self) -> Result<Buffer> {
                let $it = self;
                // SAFETY: the inner data is borrowed for as long as this is.
                unsafe { $inner.bytes_mut() }
            }
        }

        impl<$($generics)*> DataMut for $type {}
    )*};
}

forward! {
    [T: Message, const N: usize] [T; N] => T, |it| it[..];
    [T: Message] Cow<'_, [T]> => T, |it| it[..];
    [] str => u8, |it| it.as_bytes()[..];
    [] String => u8, |it| it.as_bytes()[..];
    [D: Data + ?Sized] &D => D::Item, |it| (**it);
    [D: Data + ?Sized] &mut D => D::Item, |it| (**it);
    [D: Data + ?Sized] Box<D> => D::Item, |it| (**it);
    [D: Data + ?Sized] Rc<D> => D::Item, |it| (**it);
    [D: Data + ?Sized] Arc<D> => D::Item, |it| (**it);
    [D: Data + ?Sized] Ref<'_, D> => D::Item, |it| (**it);
    [D: Data + ?Sized] RefMut<'_, D> => D::Item, |it| (**it);
    [D: Data + ?Sized] MutexGuard<'_, D> => D::Item, |it| (**it);
    [D: Data + ?Sized] RwLockReadGuard<'_, D> => D::Item, |it| (**it);
    [D: Data + ?Sized] RwLockWriteGuard<'_, D> => D::Item, |it| (**it);
}

forward_mut! {
    [T: Message, const N: usize] [T; N], |it| it[..];
    [D: DataMut + ?Sized] &mut D, |it| (**it);
    [D: DataMut + ?Sized] Box<D>, |it| (**it);
    [D: DataMut + ?Sized] RefMut<'_, D>, |it| (**it);
    [D: DataMut + ?Sized] MutexGuard<'_, D>, |it| (**it);
    [D: DataMut + ?Sized] RwLockWriteGuard<'_, D>, |it| (**it);
}
