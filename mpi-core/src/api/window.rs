//! Typed windows. Their memory is reached only by copies, each element of which is atomic, so no access can race.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use mpi_base::{Info, ensure, error};
use mpi_chapters::collective::Collective;
use mpi_chapters::window::access::Place;
use mpi_chapters::window::lock::Lock;
use mpi_chapters::window::{self, Flavor};
use mpi_engine::OwnedRequest;
use mpi_memory::{Buffer, Builtin, Datatype};

use super::collective::Reduction;
use super::element::{Element, basic, lend};
use super::{Communicator, dropped, nothing, rank_argument};
use crate::Result;

/// Elements on each rank that all ranks can read and write, within an [`Epoch`].
///
/// ```
/// mpi_core::run(|world| {
///     let mut window = world.allocate_window::<u64>(2)?;
///     let next = (world.rank() + 1) % world.size();
///     window.fence(|epoch| epoch.put(&[7, 8], next, 0))?;
///     let mut own = [0; 2];
///     window.lock(world.rank(), |epoch| epoch.get(&mut own, world.rank(), 0))?;
///     assert_eq!(own, [7, 8]);
///     window.close()
/// })
/// .unwrap();
/// ```
///
/// Others may write a rank's elements at any time, so even that rank never gets a slice of them. Dropping a window
/// does not wait for the other ranks, and may keep its memory for them until MPI ends; [`close`](Self::close) frees it.
#[doc(alias = "MPI_Win")]
pub struct Window<'job, T> {
    inner: window::Window,
    comm: Communicator<'job>,
    last_fence: FenceEnd,
    element: PhantomData<T>,
}

/// The barrier that ends a fence, while this rank has yet to wait for it.
#[derive(Default)]
struct FenceEnd(Option<OwnedRequest>);

impl FenceEnd {
    fn wait(&mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), |barrier| barrier.finish().into_result().map(drop))
    }
}

impl Drop for FenceEnd {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(dropped::leave_collective);
    }
}

/// Access to a [`Window`]. Its writes take effect in their order, and are complete when it ends.
///
/// ```compile_fail
/// mpi_core::run(|world| world.allocate_window::<u8>(1)?.fence(|epoch| Ok(epoch)).map(drop)).unwrap();
/// ```
pub struct Epoch<'window, T> {
    window: &'window window::Window,
    element: PhantomData<Cell<T>>,
}

impl<'job> Communicator<'job> {
    /// A window with `len` zeros on this rank. All ranks call it, with the same type.
    #[doc(alias = "MPI_Win_allocate")]
    pub fn allocate_window<T: Element>(&self, len: usize) -> Result<Window<'job, T>> {
        let (comm, unit) = (self.duplicate()?, size_of::<T>());
        // Atomic accesses of different widths to the same bytes would race.
        let mut types = [basic::<T>() as i32, -(basic::<T>() as i32)];
        comm.all_reduce_in_place(&mut types, Reduction::Max)?;
        ensure!(types[0] == -types[1], Type, "the ranks give the window different types of element");
        let size = i64::try_from(len.saturating_mul(unit)).unwrap_or(i64::MAX);
        let inner = window::Window::allocate(&comm.inner, Flavor::Allocated, size, unit as i64, &Info::default())?;
        Ok(Window { inner, comm, last_fence: FenceEnd::default(), element: PhantomData })
    }
}

impl<T: Element> Window<'_, T> {
    /// Runs `accesses` in an epoch that is open, and then closes that.
    fn within<R>(
        &self,
        accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>,
        close: impl Fn() -> Result<()>,
    ) -> Result<R> {
        let unwinding = scopeguard::guard((), |()| _ = close());
        let result = accesses(&Epoch { window: &self.inner, element: PhantomData });
        scopeguard::ScopeGuard::into_inner(unwinding);
        let closed = close();
        result.and_then(|value| closed.map(|()| value))
    }

    /// An epoch of all ranks together: it begins once all have come, and ends once the accesses of all are complete.
    ///
    /// If `accesses` fails or panics, this returns without waiting for the other ranks, which may be waiting for this
    /// one. The window's next epoch waits for them instead.
    #[doc(alias = "MPI_Win_fence")]
    pub fn fence<R>(&mut self, accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>) -> Result<R> {
        self.last_fence.wait()?;
        self.comm.barrier()?;
        let end = |window: &mut Self| -> Result<()> {
            window.last_fence.0 = Some(window.comm.inner.start(Collective::Barrier)?);
            Ok(())
        };
        let mut unwinding = scopeguard::guard(&mut *self, |window| _ = end(window));
        let result = unwinding.lock_all(accesses);
        let ended = end(scopeguard::ScopeGuard::into_inner(unwinding));
        let value = result?;
        ended.and_then(|()| self.last_fence.wait()).map(|()| value)
    }

    /// An epoch in which no other rank reaches the elements of `rank`, and this one reaches no others. Long slices
    /// move fastest in it.
    #[doc(alias = "MPI_Win_lock", alias = "MPI_Win_unlock")]
    pub fn lock<R>(&mut self, rank: usize, accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>) -> Result<R> {
        let rank = rank_argument(rank)?;
        self.last_fence.wait()?;
        self.inner.lock(Lock::Exclusive, rank)?;
        self.within(accesses, || self.inner.unlock(rank))
    }

    /// An epoch that reaches all ranks, and that other ranks may have at the same time.
    #[doc(alias = "MPI_Win_lock_all", alias = "MPI_Win_unlock_all")]
    pub fn lock_all<R>(&mut self, accesses: impl FnOnce(&Epoch<'_, T>) -> Result<R>) -> Result<R> {
        self.last_fence.wait()?;
        self.inner.lock_all(false)?;
        self.within(accesses, || self.inner.unlock_all())
    }

    /// Frees the window. All ranks call it.
    #[doc(alias = "MPI_Win_free")]
    pub fn close(mut self) -> Result<()> {
        self.last_fence.wait()?;
        self.inner.close()
    }
}

/// A copy that an access may keep for as long as it lasts.
fn owned<T: Element>(data: &[T]) -> Result<Buffer> {
    lend(data, nothing(), |data, _| data.duplicate())
}

impl<T: Element> Epoch<'_, T> {
    fn place(rank: usize, index: usize, count: usize) -> Result<Place<'static>> {
        let displacement = index.try_into().map_err(|_| error!(RmaRange, "no window has an element {index}"))?;
        Ok(Place { rank: rank_argument(rank)?, displacement, count, map: &Datatype::predefined(basic::<T>()).map })
    }

    /// Fills `old` by an access that gives the elements' old values.
    fn fetch(&self, old: &mut [T], place: Place<'_>, access: impl FnOnce(&Buffer) -> Result<()>) -> Result<()> {
        let result = Buffer::scratch(size_of_val(old))?;
        access(&result)?;
        self.window.flush(Some(place.rank), true)?;
        lend(nothing(), old, |_, old| result.copy_to(&old));
        Ok(())
    }

    /// Writes the elements of `rank` from `index` on.
    #[doc(alias = "MPI_Put")]
    pub fn put(&self, data: &[T], rank: usize, index: usize) -> Result<()> {
        self.window.accumulate(&owned(data)?, None, Self::place(rank, index, data.len())?, Builtin::Replace)
    }

    /// Reads the elements of `rank` from `index` on.
    #[doc(alias = "MPI_Get")]
    pub fn get(&self, buffer: &mut [T], rank: usize, index: usize) -> Result<()> {
        let place = Self::place(rank, index, buffer.len())?;
        self.fetch(buffer, place, |result| self.window.accumulate(&Buffer::EMPTY, Some(result), place, Builtin::NoOp))
    }

    /// Combines `data` into the elements of `rank` from `index` on.
    #[doc(alias = "MPI_Accumulate")]
    pub fn accumulate(&self, data: &[T], reduction: Reduction, rank: usize, index: usize) -> Result<()> {
        self.window.accumulate(&owned(data)?, None, Self::place(rank, index, data.len())?, reduction.builtin())
    }

    /// Combines `value` into one element, and gives what that was.
    #[doc(alias = "MPI_Fetch_and_op")]
    pub fn fetch_and_op(&self, value: T, reduction: Reduction, rank: usize, index: usize) -> Result<T> {
        let (place, value, mut old) = (Self::place(rank, index, 1)?, owned(&[value])?, [T::default()]);
        self.fetch(&mut old, place, |old| self.window.accumulate(&value, Some(old), place, reduction.builtin()))?;
        Ok(old[0])
    }

    /// Sets one element to `new` if it is `expected`, and gives what it was. Only for integers.
    #[doc(alias = "MPI_Compare_and_swap")]
    pub fn compare_and_swap(&self, expected: T, new: T, rank: usize, index: usize) -> Result<T> {
        let (place, mut old) = (Self::place(rank, index, 1)?, [T::default()]);
        let (new, expected) = (owned(&[new])?, owned(&[expected])?);
        self.fetch(&mut old, place, |old| self.window.compare_and_swap([&new, &expected, old], basic::<T>(), place))?;
        Ok(old[0])
    }

    /// Waits until the writes so far have reached their ranks.
    #[doc(alias = "MPI_Win_flush_all")]
    pub fn flush(&self) -> Result<()> {
        self.window.flush(None, false)
    }
}

impl<T> fmt::Debug for Window<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Window").field("comm", &self.comm).finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Epoch<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Epoch").finish_non_exhaustive()
    }
}
