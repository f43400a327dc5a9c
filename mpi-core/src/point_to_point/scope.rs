//! Operations that borrow their buffers.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::mem::{replace, take};

use mpi_base::{Error, Result};
use mpi_engine::{OwnedRequest, finish_successes};

use super::{SendMode, start_receive, start_send, tag_of};
use crate::call::{RustCall, call, without_unwinding};
use crate::communicator::{Communicator, Untyped};
use crate::data::lend::{Staging, sink};
use crate::data::message::Message;
use crate::data::{Data, DataMut};
use crate::rank::{Neighbor, Source, pattern};
use crate::request::flight::finish;
use crate::status::{Expected, Status};

/// The most operations that a thread keeps the room for, between its scopes.
const MOST_SPARE: usize = 1 << 14;

struct Operation {
    request: OwnedRequest,
    expected: Expected,
    staging: Staging,
    location: &'static std::panic::Location<'static>,
    is_send: bool,
}

thread_local! {
    static SPARE: Cell<Vec<Operation>> = const { Cell::new(Vec::new()) };
}

/// Starts operations on data that outlives it. See [`Communicator::scope`].
pub struct Scope<'data> {
    comm: &'data Untyped,
    operations: RefCell<Vec<Operation>>,
    /// Keeps the lifetime from being shortened to that of a slice made inside the scope.
    invariant: PhantomData<&'data mut &'data ()>,
}

/// A receive in a [`Scope`]. Waiting for it gives its buffer back before the scope ends.
///
/// Forgetting it does not:
///
/// ```compile_fail,E0506
/// let (world, mut halo) = (mpi_core::world()?, [0.0]);
/// world.scope(|scope| {
///     std::mem::forget(scope.receive(&mut halo, 0, 0)?);
///     halo[0] = 1.5;
///     Ok::<_, mpi_core::Error>(())
/// })?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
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
    #[inline]
    pub fn scope<'data, T, E: From<Error>>(
        &'data self,
        body: impl FnOnce(&Scope<'data>) -> Result<T, E>,
    ) -> Result<T, E> {
        let operations = RefCell::new(SPARE.try_with(Cell::take).unwrap_or_default());
        let mut scope = Scope { comm: &self.inner, operations, invariant: PhantomData };
        let value = body(&scope)?;
        scope.finish_all()?;
        Ok(value)
    }
}

impl Operation {
    fn call(&self) -> RustCall {
        RustCall { name: if self.is_send { "Scope::send" } else { "Scope::receive" }, location: self.location }
    }

    #[inline(always)]
    fn finish(&mut self) -> Result<Status> {
        let outcome = finish(replace(&mut self.request, OwnedRequest::COMPLETE));
        let (status, staging) = (self.expected.conclude(outcome), take(&mut self.staging));
        status.and_then(|status| staging.settle().map(|()| status))
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        let mut operations = take(self.operations.get_mut());
        // A cancel fails only for a request that is not live.
        without_unwinding(|| operations.iter().for_each(|operation| _ = operation.request.id().cancel()));
        operations.drain(..).for_each(|operation| drop(finish(operation.request)));
        if operations.capacity() <= MOST_SPARE {
            // It fails in a thread that is ending.
            _ = SPARE.try_with(|spare| spare.set(operations));
        }
    }
}

impl<'data> Scope<'data> {
    /// Gives the first error.
    fn finish_all(&mut self) -> Result<()> {
        let mut first = Ok(());
        let mut note = |result: Result<Status>, operation: &Operation| match result {
            Err(error) if first.is_ok() => first = Err(error.with_call(operation.call())),
            _ => {}
        };
        let mut rest = &mut self.operations.get_mut()[..];
        while !rest.is_empty() {
            let ended = without_unwinding(|| {
                finish_successes(
                    rest,
                    |operation| operation.staging.is_none().then_some(&mut operation.request),
                    |operation, status| note(operation.expected.admit(status), operation),
                )
            });
            let Some((slow, others)) = rest[ended..].split_first_mut() else { break };
            note(slow.call().during(|| slow.finish()), slow);
            rest = others;
        }
        // They own nothing any more.
        self.operations.get_mut().drain(..).for_each(std::mem::forget);
        first
    }

    /// Starts a send.
    #[track_caller]
    #[inline]
    pub fn send<T: Message>(
        &self,
        data: &'data (impl Data<Item = T> + ?Sized),
        destination: impl Into<Neighbor>,
        tag: i32,
    ) -> Result<()> {
        let (destination, here) = (destination.into(), RustCall::here("Scope::send"));
        // SAFETY: the borrow outlasts the scope, which nobody can forget, and whose drop ends the operation.
        let bytes = unsafe { data.bytes() };
        let started = bytes.and_then(|bytes| {
            start_send(self.comm, SendMode::Standard, &bytes, destination.argument()?, tag_of::<T>(tag))
        });
        let request = started.map_err(|error| error.with_call(here))?;
        if !request.has_ended() {
            let (expected, staging) = (Expected::of::<T>(), Staging::default());
            self.operations.borrow_mut().push(Operation {
                request,
                expected,
                staging,
                location: here.location,
                is_send: true,
            });
        }
        Ok(())
    }

    /// Gives the index of the operation.
    ///
    /// # Safety
    /// Nothing else uses the data until the operation has been finished, or the scope has ended.
    #[track_caller]
    #[inline(always)]
    unsafe fn post<D: DataMut + ?Sized>(&self, buffer: &mut D, source: Source, tag: Option<i32>) -> Result<usize> {
        let here = RustCall::here("Scope::receive");
        let start = |(bytes, staging)| Ok((start_receive(self.comm, bytes, pattern(source, tag)?)?, staging));
        // SAFETY: the caller's promise, and nobody can forget the scope, whose drop ends the operation.
        let (request, staging) = unsafe { sink(buffer) }.and_then(start).map_err(|error| error.with_call(here))?;
        let (mut operations, expected) = (self.operations.borrow_mut(), Expected::of::<D::Item>());
        operations.push(Operation { request, expected, staging, location: here.location, is_send: false });
        Ok(operations.len() - 1)
    }

    /// Starts a receive into the start of `buffer`.
    #[track_caller]
    #[inline(always)]
    pub fn receive<T: Message>(
        &self,
        buffer: &'data mut [T],
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<Receiving<'_, 'data, T>> {
        let buffer = std::ptr::from_mut(buffer);
        // SAFETY: the borrow outlasts the scope, and only a wait for the operation gives it back.
        let index = unsafe { self.post(&mut *buffer, source.into(), tag.into()) }?;
        Ok(Receiving { scope: self, index, buffer })
    }

    /// Starts a receive into a view, which is filled when the scope ends.
    #[track_caller]
    pub fn receive_view(
        &self,
        view: &'data mut (impl DataMut + ?Sized),
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<()> {
        // SAFETY: the borrow outlasts the scope.
        unsafe { self.post(view, source.into(), tag.into()) }.map(drop)
    }
}

impl<'data, T: Message> Receiving<'_, 'data, T> {
    /// Waits for the message, and gives the part of the buffer that it has filled.
    #[track_caller]
    pub fn wait(self) -> Result<(&'data mut [T], Status)> {
        let status = call("wait", || self.scope.operations.borrow_mut()[self.index].finish())?;
        // SAFETY: this is the borrow that `receive` took, and the operation is done with it.
        Ok((&mut unsafe { &mut *self.buffer }[..status.count], status))
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Receiving<'_, '_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Receiving").finish_non_exhaustive()
    }
}
