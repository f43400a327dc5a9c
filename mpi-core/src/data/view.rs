//! Borrowed items that are no slice: scattered ones, and those on a GPU.

use std::fmt;
use std::marker::PhantomData;

use mpi_base::Result;
use mpi_memory::Buffer;

use super::message::{Message, size_of_item};
use super::selection::Selection;
use super::{Data, DataMut, sealed};
use crate::call::call;

/// Items to send, from [`Selection::of`].
///
/// ```compile_fail,E0505
/// let table = vec![1, 2, 3, 4];
/// let column = mpi_core::Selection::strided(0, 2, 2)?.of(&table)?;
/// drop(table);
/// mpi_core::world()?.send(&column, 0, 0)?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[derive(Clone)]
pub struct View<'a, T>(Buffer, PhantomData<&'a [T]>);

/// Items to receive into, from [`Selection::of_mut`].
///
/// ```compile_fail,E0502
/// let (mut table, column) = ([1, 2, 3, 4], mpi_core::Selection::strided(0, 2, 2)?);
/// let mut halo = column.of_mut(&mut table)?;
/// mpi_core::world()?.send_receive(&table, 0, &mut halo, 0, 0)?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
pub struct ViewMut<'a, T>(Buffer, PhantomData<&'a mut [T]>);

impl<T: Message> Selection<T> {
    /// # Safety
    /// As for [`Buffer::from_raw`], for the items of the slice.
    unsafe fn bytes_of(&self, slice: *mut [T]) -> Result<Buffer> {
        self.require_within(slice.len())?;
        // SAFETY: the map names only the data of items in its span.
        unsafe { Buffer::typed(slice.cast(), 1, &self.map) }
    }

    /// These items of a slice. It fails if that is too short.
    #[track_caller]
    pub fn of<'a>(&self, slice: &'a [T]) -> Result<View<'a, T>> {
        // SAFETY: the view borrows the slice, and lends its buffer only to be read.
        call("Selection::of", || Ok(View(unsafe { self.bytes_of(std::ptr::from_ref(slice).cast_mut()) }?, PhantomData)))
    }

    /// The same, to receive into. An item that is selected twice gets either of its values.
    #[track_caller]
    pub fn of_mut<'a>(&self, slice: &'a mut [T]) -> Result<ViewMut<'a, T>> {
        // SAFETY: the view borrows the slice for itself.
        call("Selection::of_mut", || Ok(ViewMut(unsafe { self.bytes_of(slice) }?, PhantomData)))
    }
}

#[cfg(feature = "gpu")]
impl<T: super::message::Element> Selection<T> {
    /// # Safety
    /// As for [`Buffer::from_raw`], for the memory.
    unsafe fn bytes_on(&self, memory: &gpu_safe::DeviceMemory) -> Result<Buffer> {
        use gpu_safe::Memory;
        let items = std::ptr::slice_from_raw_parts_mut(memory.address().cast(), memory.size() / size_of::<T>());
        // SAFETY: the caller vouches for the memory, and a buffer that has been located never touches a GPU's.
        let buffer = unsafe { self.bytes_of(items) }?.located()?;
        mpi_base::ensure!(buffer.is_on_gpu() || buffer.is_empty(), Buffer, "the memory is not that of a known driver");
        Ok(buffer)
    }

    /// These items of a GPU's memory. The work that writes them must have ended before a call gets the view.
    #[track_caller]
    pub fn on_device<'a>(&self, memory: &'a gpu_safe::DeviceMemory) -> Result<View<'a, T>> {
        // SAFETY: the view borrows the memory, and lends its buffer only to be read.
        call("Selection::on_device", || Ok(View(unsafe { self.bytes_on(memory) }?, PhantomData)))
    }

    /// The same, to receive into.
    #[track_caller]
    pub fn on_device_mut<'a>(&self, memory: &'a mut gpu_safe::DeviceMemory) -> Result<ViewMut<'a, T>> {
        // SAFETY: the view borrows the memory for itself.
        call("Selection::on_device_mut", || Ok(ViewMut(unsafe { self.bytes_on(memory) }?, PhantomData)))
    }
}

macro_rules! views {
    ($($view:ident)*) => {$(
        impl<T: Message> $view<'_, T> {
            /// How many items it has.
            pub fn count(&self) -> usize {
                self.0.len() / size_of_item::<T>()
            }
        }

        impl<T> sealed::Readable for $view<'_, T> {
            #[inline(always)]
            unsafe fn bytes(&self) -> Result<Buffer> {
                Ok(self.0.clone())
            }
        }

        impl<T: Message> Data for $view<'_, T> {
            type Item = T;
        }

        impl<T: Message> fmt::Debug for $view<'_, T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_struct(stringify!($view)).field("count", &self.count()).finish_non_exhaustive()
            }
        }
    )*};
}

views!(View ViewMut);

impl<T> sealed::Writable for ViewMut<'_, T> {
    #[inline(always)]
    unsafe fn bytes_mut(&mut self) -> Result<Buffer> {
        Ok(self.0.clone())
    }
}

impl<T: Message> DataMut for ViewMut<'_, T> {}
