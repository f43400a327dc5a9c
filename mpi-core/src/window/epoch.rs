//! The accesses to a window.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use mpi_base::{Result, error};
use mpi_chapters::window::access::Place;
use mpi_chapters::window::{self, Flavor};
use mpi_memory::{Buffer, Builtin, Datatype};

use crate::call::{RustCall, call, resume};
use crate::collective::reduction::Reduction;
use crate::data::lend::{copy_from, copy_of, lend, lend_mut};
use crate::data::message::{Element, blank};
use crate::data::{Data, DataMut};
use crate::rank::rank_argument;
use crate::request::flight::{Fate, Flight};
use crate::request::pending::Pending;

/// Access to a [`Window`](crate::Window). Its writes take effect in their order, and are complete when it ends.
///
/// ```compile_fail
/// mpi_core::run(|world| world.allocate_window::<u8>(1)?.fence(|epoch| Ok(epoch)).map(drop)).unwrap();
/// ```
///
/// Nor does an access outlast it:
///
/// ```compile_fail
/// let mut window = mpi_core::world()?.allocate_window::<u8>(1)?;
/// let getting = window.lock(0, |epoch| epoch.start_get(1, 0, 0))?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
///
/// One thread has it at a time:
///
/// ```compile_fail,E0277
/// let mut window = mpi_core::world()?.allocate_window::<u8>(1)?;
/// window.lock(0, |epoch| std::thread::scope(|threads| threads.spawn(|| epoch.flush()).join().unwrap()))?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
pub struct Epoch<'window, T> {
    pub(super) window: &'window window::Window,
    pub(super) element: PhantomData<Cell<T>>,
}

impl<T: Element> Epoch<'_, T> {
    #[inline(always)]
    fn place(&self, rank: usize, index: usize, bytes: usize) -> Result<Place<'static>> {
        // The displacements of a dynamic window are addresses.
        let unit = if self.window.flavor == Flavor::Dynamic { size_of::<T>() } else { 1 };
        let displacement = index.checked_mul(unit).and_then(|it| it.try_into().ok());
        let displacement = displacement.ok_or_else(|| error!(RmaRange, "no window has an element {index}"))?;
        Ok(Place {
            rank: rank_argument(rank)?,
            displacement,
            count: bytes / size_of::<T>(),
            map: &Datatype::predefined(T::BASIC).map,
        })
    }

    /// Every access is an accumulate, so that each element is read and written whole. Its buffers are copies, which it
    /// may keep for as long as it lasts.
    fn access(&self, data: &Buffer, old: Option<&Buffer>, operation: Builtin, rank: usize, index: usize) -> Result<()> {
        self.window.accumulate(data, old, self.place(rank, index, old.unwrap_or(data).len())?, operation)
    }

    /// Fills `old` by an access that gives the elements' old values.
    fn fetch(
        &self,
        old: &mut (impl DataMut<Item = T> + ?Sized),
        rank: usize,
        access: impl FnOnce(&Buffer) -> Result<()>,
    ) -> Result<()> {
        lend_mut(old, |old| {
            let copy = Buffer::scratch(old.len())?;
            access(&copy)?;
            self.window.flush(Some(rank_argument(rank)?), true)?;
            copy.copy_to(&old);
            Ok(())
        })
    }

    /// Starts an access, which gives the old values of `fetched` elements.
    #[track_caller]
    fn start(
        &self,
        name: &'static str,
        data: &(impl Data<Item = T> + ?Sized),
        fetched: Option<usize>,
        (operation, rank, index): (Builtin, usize, usize),
    ) -> Result<Pending<'_, Vec<T>>> {
        let here = RustCall::here(name);
        resume(here, || {
            let (data, mut values) = (copy_of(data)?, blank::<T>(fetched.unwrap_or(0))?);
            let old = fetched.map(|_| copy_of(&values)).transpose()?;
            let request = self
                .window
                .requested(rank_argument(rank)?, || self.access(&data, old.as_ref(), operation, rank, index))?;
            Ok(Pending::new(Flight::new(request, Fate::Local, here), move |outcome| {
                outcome.into_result()?;
                old.map_or(Ok(()), |old| copy_from(&old, &mut values)).map(|()| values)
            }))
        })
    }

    /// Writes the elements of `rank` from `index` on.
    #[doc(alias = "MPI_Put")]
    #[track_caller]
    pub fn put(&self, data: &(impl Data<Item = T> + ?Sized), rank: usize, index: usize) -> Result<()> {
        call("put", || self.access(&copy_of(data)?, None, Builtin::Replace, rank, index))
    }

    /// Reads the elements of `rank` from `index` on.
    #[doc(alias = "MPI_Get")]
    #[track_caller]
    pub fn get(&self, buffer: &mut (impl DataMut<Item = T> + ?Sized), rank: usize, index: usize) -> Result<()> {
        call("get", || {
            self.fetch(buffer, rank, |old| self.access(&Buffer::EMPTY, Some(old), Builtin::NoOp, rank, index))
        })
    }

    /// Combines `data` into the elements of `rank` from `index` on.
    #[doc(alias = "MPI_Accumulate")]
    #[track_caller]
    pub fn accumulate(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        reduction: Reduction,
        rank: usize,
        index: usize,
    ) -> Result<()> {
        call("accumulate", || self.access(&copy_of(data)?, None, reduction.builtin(), rank, index))
    }

    /// The same, and leaves in `data` what the elements were.
    #[doc(alias = "MPI_Get_accumulate")]
    #[track_caller]
    pub fn get_accumulate(
        &self,
        data: &mut (impl DataMut<Item = T> + ?Sized),
        reduction: Reduction,
        rank: usize,
        index: usize,
    ) -> Result<()> {
        call("get_accumulate", || {
            let new = copy_of(data)?;
            self.fetch(data, rank, |old| self.access(&new, Some(old), reduction.builtin(), rank, index))
        })
    }

    /// Combines `value` into one element, and gives what that was.
    #[doc(alias = "MPI_Fetch_and_op")]
    #[track_caller]
    #[inline]
    pub fn fetch_and_op(&self, value: T, reduction: Reduction, rank: usize, index: usize) -> Result<T> {
        let mut old = [value];
        let fast = |value: Buffer, old: Buffer| {
            let (buffers, rank) = ([value.as_contiguous()?, old.as_contiguous()?], rank.try_into().ok()?);
            self.window.fetch_fast(buffers, (reduction.builtin(), T::BASIC), rank, index.try_into().ok()?)
        };
        if lend(&[value], |value| lend_mut(&mut old, |old| Ok(fast(value, old))))?.is_none() {
            call("fetch_and_op", || self.get_accumulate(&mut old, reduction, rank, index))?;
        }
        Ok(old[0])
    }

    /// Sets one element to `new` if it is `expected`, and gives what it was. Only for integers.
    #[doc(alias = "MPI_Compare_and_swap")]
    #[track_caller]
    pub fn compare_and_swap(&self, expected: T, new: T, rank: usize, index: usize) -> Result<T> {
        call("compare_and_swap", || {
            let (place, mut old) = (self.place(rank, index, size_of::<T>())?, [T::default()]);
            let (new, expected) = (copy_of(&[new])?, copy_of(&[expected])?);
            self.fetch(&mut old, rank, |old| self.window.compare_and_swap([&new, &expected, old], T::BASIC, place))?;
            Ok(old[0])
        })
    }

    /// Starts a [`get`](Self::get) of so many elements. Unlike that, many can be under way at once.
    #[doc(alias = "MPI_Rget")]
    #[track_caller]
    pub fn start_get(&self, count: usize, rank: usize, index: usize) -> Result<Pending<'_, Vec<T>>> {
        self.start("start_get", &[], Some(count), (Builtin::NoOp, rank, index))
    }

    /// Starts a [`get_accumulate`](Self::get_accumulate), which gives what the elements were.
    #[doc(alias = "MPI_Rget_accumulate")]
    #[track_caller]
    pub fn start_get_accumulate(
        &self,
        data: &[T],
        reduction: Reduction,
        rank: usize,
        index: usize,
    ) -> Result<Pending<'_, Vec<T>>> {
        self.start("start_get_accumulate", data, Some(data.len()), (reduction.builtin(), rank, index))
    }

    /// Waits until the writes so far have reached their ranks.
    #[doc(alias = "MPI_Win_flush_all")]
    #[track_caller]
    pub fn flush(&self) -> Result<()> {
        call("flush", || self.window.flush(None, false))
    }

    /// Waits until those to one rank have.
    #[doc(alias = "MPI_Win_flush")]
    #[track_caller]
    pub fn flush_to(&self, rank: usize) -> Result<()> {
        call("flush_to", || self.window.flush(Some(rank_argument(rank)?), false))
    }

    /// Waits until the copies that the writes so far have made are free: those to one rank, or with `None` to all.
    #[doc(alias = "MPI_Win_flush_local", alias = "MPI_Win_flush_local_all")]
    #[track_caller]
    pub fn flush_local(&self, rank: impl Into<Option<usize>>) -> Result<()> {
        let rank = rank.into();
        call("flush_local", || self.window.flush(rank.map(rank_argument).transpose()?, true))
    }
}

impl<T> fmt::Debug for Epoch<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Epoch").finish_non_exhaustive()
    }
}
