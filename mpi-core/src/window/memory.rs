//! Windows of the program's own vectors.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;

use mpi_base::{Result, ensure, error};
use mpi_chapters::window::{self, Flavor};
use mpi_memory::Buffer;

use super::{End, Window, bytes_of};
use crate::call::call;
use crate::communicator::Communicator;
use crate::data::message::Element;
use crate::data::sealed::Writable;

/// The vectors by their addresses. Other ranks may reach them until the window is closed, so dropping this frees none.
pub(super) struct Given<T>(BTreeMap<usize, ManuallyDrop<Vec<T>>>);

impl<T> Default for Given<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Element> Given<T> {
    /// Keeps a vector if `expose` takes its memory. Gives its address, too.
    fn keep<R>(&mut self, mut elements: Vec<T>, expose: impl FnOnce(&Buffer) -> Result<R>) -> Result<(R, usize)> {
        // Even one with no elements needs an address of its own.
        elements.reserve_exact(usize::from(elements.capacity() == 0));
        let address = elements.as_ptr().addr();
        // SAFETY: nothing else uses the vector, or frees it, until no rank can reach it. Any bits make an element.
        match unsafe { elements.bytes_mut() }.and_then(|memory| expose(&memory)) {
            Ok(value) => {
                self.0.insert(address, ManuallyDrop::new(elements));
                Ok((value, address))
            }
            Err(error) => Err(error.with_buffer(elements)),
        }
    }
}

impl<'job> Communicator<'job> {
    /// A window of a vector on each rank, which [`Window::into_vec`] gives back. All ranks call it, with the same type.
    /// Within a host, an [allocated](Self::allocate_window) one is faster.
    #[doc(alias = "MPI_Win_create")]
    #[track_caller]
    pub fn create_window<T: Element>(&self, elements: Vec<T>) -> Result<Window<'job, T>> {
        call("create_window", || {
            let (comm, size, mut given) =
                (self.for_window::<T>(Flavor::Created)?, bytes_of::<T>(elements.len()), Given::default());
            let create = |memory: &Buffer| {
                window::Window::create(&comm.inner, memory, size, bytes_of::<T>(1), &Default::default())
            };
            let (inner, _) = given.keep(elements, create)?;
            Ok(Window { inner, comm, last_end: End::default(), given })
        })
    }

    /// A window that has no elements until ranks [attach](Window::attach) some. All ranks call it, with the same type.
    #[doc(alias = "MPI_Win_create_dynamic")]
    #[track_caller]
    pub fn dynamic_window<T: Element>(&self) -> Result<Window<'job, T>> {
        call("dynamic_window", || {
            let comm = self.for_window::<T>(Flavor::Dynamic)?;
            let inner = window::Window::dynamic(&comm.inner, &Default::default())?;
            Ok(Window { inner, comm, last_end: End::default(), given: Given::default() })
        })
    }
}

impl<T: Element> Window<'_, T> {
    /// Adds a vector to this rank's part of a dynamic window. It gives the index of its first element, to tell the others.
    #[doc(alias = "MPI_Win_attach")]
    #[track_caller]
    pub fn attach(&mut self, elements: Vec<T>) -> Result<usize> {
        call("attach", || {
            let ((), address) = self.given.keep(elements, |memory| self.inner.regions()?.attach(memory))?;
            Ok(address / size_of::<T>())
        })
    }

    /// Takes back the vector that begins at an index. It waits until no other rank has an epoch that reaches this one.
    #[doc(alias = "MPI_Win_detach")]
    #[track_caller]
    pub fn detach(&mut self, index: usize) -> Result<Vec<T>> {
        call("detach", || {
            let (address, rank) = (index.saturating_mul(size_of::<T>()), self.comm.rank());
            let unknown = || error!(Base, "no vector is attached at the index {index}");
            ensure!(self.inner.regions().is_ok() && self.given.0.contains_key(&address), Base, "{}", unknown());
            // A lock is released only once the accesses under it have ended at their target.
            self.lock(rank, |epoch| epoch.window.regions()?.detach(address))?;
            self.given.0.remove(&address).map(ManuallyDrop::into_inner).ok_or_else(unknown)
        })
    }

    /// Closes it.
    pub(super) fn into_vectors(mut self) -> Result<Vec<Vec<T>>> {
        self.last_end.wait()?;
        self.inner.close()?;
        Ok(self.given.0.into_values().map(ManuallyDrop::into_inner).collect())
    }

    /// As [`close`](Self::close), and gives back the vector that [`create_window`](Communicator::create_window) has taken.
    #[track_caller]
    pub fn into_vec(self) -> Result<Vec<T>> {
        call("into_vec", || {
            let is_created = self.inner.flavor == Flavor::Created;
            let vector = self.into_vectors()?.pop().filter(|_| is_created);
            vector.ok_or_else(|| error!(RmaFlavor, "the window, which is closed now, was not made of a vector"))
        })
    }
}
