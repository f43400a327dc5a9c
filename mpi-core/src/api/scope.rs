//! Operations that borrow their buffers.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::marker::PhantomData;

use mpi_chapters::communicator;
use mpi_chapters::point_to_point::SendMode;
use mpi_engine::{Outcome, OwnedRequest};

use super::element::{Element, sink, source, without_unwinding};
use super::{Communicator, Neighbor, Source, Status, pattern};
use crate::{Error, Result};

/// Starts operations on slices that outlive it. See [`Communicator::scope`].
pub struct Scope<'data> {
    comm: &'data communicator::Communicator,
    /// Those that have yet to be waited for.
    operations: RefCell<Vec<Option<OwnedRequest>>>,
    /// Keeps the lifetime from being shortened to that of a slice made inside the scope.
    invariant: PhantomData<&'data mut &'data ()>,
}

/// A receive in a [`Scope`]. Waiting for it gives its buffer back before the scope ends.
pub struct Receiving<'scope, 'data, T> {
    scope: &'scope Scope<'data>,
    index: usize,
    /// Not a reference, since the operation writes to it meanwhile.
    buffer: *mut [T],
}

impl Communicator<'_> {
    /// Calls `body`, and then waits for all the operations that it has started. If `body` fails or panics, those
    /// that have not been matched are cancelled. The rest still borrow their slices, so it waits for them, but no
    /// longer than until the ranks at their other ends are in any MPI call.
    ///
    /// ```
    /// mpi_core::run(|world| {
    ///     let (edge, mut halo) = ([1.5, 2.5], [0.0; 2]);
    ///     let (next, previous) = ((world.rank() + 1) % world.size(), (world.rank() + world.size() - 1) % world.size());
    ///     world.scope(|scope| {
    ///         scope.receive(&mut halo, previous, 0)?;
    ///         scope.send(&edge, next, 0)
    ///     })?;
    ///     assert_eq!(halo, edge);
    ///     Ok(())
    /// })
    /// # .map_err(|error: mpi_core::Error| error).unwrap();
    /// ```
    ///
    /// A buffer cannot be touched while it is in flight:
    ///
    /// ```compile_fail,E0506
    /// # fn exchange(world: &mpi_core::Communicator) -> mpi_core::Result<()> {
    /// let mut edge = [1.5];
    /// world.scope(|scope| {
    ///     scope.send(&edge, 0, 0)?;
    ///     edge[0] = 0.0;
    ///     Ok(())
    /// })
    /// # }
    /// ```
    ///
    /// Nor can it be one that ends before the scope does:
    ///
    /// ```compile_fail,E0597
    /// # fn exchange(world: &mpi_core::Communicator) -> mpi_core::Result<()> {
    /// world.scope(|scope| {
    ///     let edge = vec![1.5];
    ///     scope.send(&edge, 0, 0)
    /// })
    /// # }
    /// ```
    #[doc(alias = "MPI_Waitall")]
    pub fn scope<'data, T, E: From<Error>>(
        &'data self,
        body: impl FnOnce(&Scope<'data>) -> Result<T, E>,
    ) -> Result<T, E> {
        let scope = Scope { comm: &self.inner, operations: RefCell::default(), invariant: PhantomData };
        let value = body(&scope)?;
        let first_error =
            scope.operations.borrow_mut().iter_mut().fold(None, |first, each| first.or(finish(each).error));
        first_error.map_or(Ok(value), |error| Err(error.into()))
    }
}

fn finish(operation: &mut Option<OwnedRequest>) -> Outcome {
    without_unwinding(|| operation.take().map_or(Outcome::EMPTY, OwnedRequest::finish))
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        let operations = self.operations.get_mut();
        // A cancel fails only for a request that is not live.
        without_unwinding(|| operations.iter().flatten().for_each(|request| _ = request.id().cancel()));
        operations.iter_mut().for_each(|operation| drop(finish(operation)));
    }
}

impl<'data> Scope<'data> {
    /// Starts a send.
    pub fn send<T: Element>(&self, data: &'data [T], destination: impl Into<Neighbor>, tag: i32) -> Result<()> {
        let destination = destination.into().argument()?;
        // SAFETY: the borrow outlasts the scope, which nobody can forget, and whose drop ends the operation.
        let request = self.comm.start_send(SendMode::Standard, &unsafe { source(data) }, destination, tag)?;
        self.operations.borrow_mut().push(Some(request));
        Ok(())
    }

    /// Starts a receive into the start of `buffer`.
    pub fn receive<T: Element>(
        &self,
        buffer: &'data mut [T],
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<Receiving<'_, 'data, T>> {
        let ((source, tag), buffer) = (pattern(source, tag)?, std::ptr::from_mut(buffer));
        // SAFETY: the borrow outlasts the scope, which nobody can forget, and whose drop ends the operation.
        let request = self.comm.start_receive(unsafe { sink(buffer) }, source, tag)?;
        let mut operations = self.operations.borrow_mut();
        operations.push(Some(request));
        Ok(Receiving { scope: self, index: operations.len() - 1, buffer })
    }
}

impl<'data, T: Element> Receiving<'_, 'data, T> {
    /// Waits for the message, and gives the part of the buffer that it has filled.
    pub fn wait(self) -> Result<(&'data mut [T], Status)> {
        let status = Status::of::<T>(finish(&mut self.scope.operations.borrow_mut()[self.index]))?;
        // SAFETY: this is the borrow that `receive` took, and the operation is done with it.
        Ok((&mut unsafe { &mut *self.buffer }[..status.count], status))
    }
}
