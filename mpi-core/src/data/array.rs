//! The arrays and views of `ndarray` as data. Their items travel in logical order, whatever their strides.

use std::sync::Arc;

use mpi_base::Result;
use mpi_memory::{Buffer, TypeMap};
use ndarray::{ArrayBase, ArrayRef, Dimension};

use super::message::Message;
use super::sealed::{Readable, Writable};
use super::{Data, DataMut, row};

/// # Safety
/// As for [`Buffer::from_raw`], for the items of the array, whose first lies at `base`.
unsafe fn bytes_of<T: Message>(base: *mut T, array: &ArrayRef<T, impl Dimension>) -> Result<Buffer> {
    if array.is_standard_layout() {
        // SAFETY: the items lie in a row.
        return unsafe { row(base, array.len()) };
    }
    // The stride of an axis of one item may be any number.
    let mut axes = array.shape().iter().zip(array.strides()).rev().filter(|(len, _)| **len != 1);
    let map = axes.try_fold(TypeMap::clone(T::LAYOUT.map()?), |inner, (&len, &stride)| {
        inner.vector(len, 1, stride * size_of::<T>() as isize)
    })?;
    // SAFETY: the map names the data of just the array's items.
    unsafe { Buffer::typed(base.cast(), 1, &Arc::new(map)) }
}

impl<T: Message, D: Dimension> Readable for ArrayRef<T, D> {
    unsafe fn bytes(&self) -> Result<Buffer> {
        // SAFETY: the caller only reads the items, while they are borrowed.
        unsafe { bytes_of(self.as_ptr().cast_mut(), self) }
    }
}

impl<T: Message, D: Dimension> Writable for ArrayRef<T, D> {
    unsafe fn bytes_mut(&mut self) -> Result<Buffer> {
        // SAFETY: the caller has the items to itself while they are borrowed.
        unsafe { bytes_of(self.as_mut_ptr(), self) }
    }
}

impl<T: Message, D: Dimension> Data for ArrayRef<T, D> {
    type Item = T;
}

impl<T: Message, D: Dimension> DataMut for ArrayRef<T, D> {}

impl<T: Message, S: ndarray::Data<Elem = T>, D: Dimension> Readable for ArrayBase<S, D, T> {
    unsafe fn bytes(&self) -> Result<Buffer> {
        // SAFETY: the items are borrowed for as long as the array is.
        unsafe { (**self).bytes() }
    }
}

impl<T: Message, S: ndarray::DataMut<Elem = T>, D: Dimension> Writable for ArrayBase<S, D, T> {
    unsafe fn bytes_mut(&mut self) -> Result<Buffer> {
        // SAFETY: the same, and an array that shares its items makes them its own as it derefs.
        unsafe { (**self).bytes_mut() }
    }
}

impl<T: Message, S: ndarray::Data<Elem = T>, D: Dimension> Data for ArrayBase<S, D, T> {
    type Item = T;
}

impl<T: Message, S: ndarray::DataMut<Elem = T>, D: Dimension> DataMut for ArrayBase<S, D, T> {}
