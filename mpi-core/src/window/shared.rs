//! Memory that the ranks of a host read and write as slices.

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;

use mpi_base::{Result, ensure};
use mpi_chapters::window::{self, Flavor};

use super::bytes_of;
use crate::call::call;
use crate::collective::reduction::Reduction;
use crate::communicator::Communicator;
use crate::data::message::Element;

/// Elements of each rank of one host, which all can read in place: one copy of a large table serves them all.
///
/// All ranks go through the same *phases*, in each of which either every rank writes its own part, or all read all. A
/// phase begins once every rank has left the one before.
///
/// ```
/// let host = mpi_core::world()?.split_by(mpi_core::Hardware::Host, 0)?.expect("every rank is on a host");
/// let mut table = host.allocate_shared::<u32>(if host.rank() == 0 { 1000 } else { 0 })?;
/// table.write(|own| own.fill(7))?;
/// assert_eq!(table.read(|parts| parts[0][999])?, 7);
/// table.close()?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
///
/// No slice outlasts its phase:
///
/// ```compile_fail
/// let mut table = mpi_core::world()?.allocate_shared::<u32>(1)?;
/// let kept = table.read(|parts| parts[0])?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
pub struct SharedWindow<'job, T> {
    inner: window::Window,
    comm: Communicator<'job>,
    element: PhantomData<T>,
}

#[derive(Clone, Copy)]
enum Phase {
    Write = 1,
    Read = 2,
    Close = 4,
}

impl<'job> Communicator<'job> {
    /// A shared window with `len` zeros of this rank's. All ranks call it, with the same type. They must be on one host,
    /// as [`split_by`](Self::split_by) can make them.
    #[doc(alias = "MPI_Win_allocate_shared")]
    #[track_caller]
    pub fn allocate_shared<T: Element>(&self, len: usize) -> Result<SharedWindow<'job, T>> {
        call("allocate_shared", || {
            let comm = self.for_window::<T>(Flavor::Shared)?;
            let inner = window::Window::allocate(
                &comm.inner,
                Flavor::Shared,
                bytes_of::<T>(len),
                bytes_of::<T>(1),
                &Default::default(),
            )?;
            Ok(SharedWindow { inner, comm, element: PhantomData })
        })
    }
}

impl<T: Element> SharedWindow<'_, T> {
    /// Waits until all ranks have left their last phase, and fails unless all come for the same.
    fn enter(&mut self, phase: Phase) -> Result<()> {
        self.inner.synchronize();
        let all = self.comm.all_reduce_value(phase as u8, Reduction::BitOr)?;
        self.inner.synchronize();
        ensure!(all == phase as u8, NotSame, "the ranks of a shared window must all write, all read or all close");
        Ok(())
    }

    /// The parts are whole elements from the start of a page on, so each is aligned.
    fn part(&self, rank: usize) -> Result<*mut [T]> {
        let part = self.inner.shared(rank as i32)?;
        let base = if part.size == 0 { std::ptr::dangling_mut() } else { part.base.cast() };
        Ok(std::ptr::slice_from_raw_parts_mut(base, part.size / size_of::<T>()))
    }

    /// A phase in which each rank has its own part. All ranks call it.
    #[doc(alias = "MPI_Win_sync")]
    #[track_caller]
    pub fn write<R>(&mut self, work: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let own = call("write", || self.enter(Phase::Write).and_then(|()| self.part(self.comm.rank())))?;
        // SAFETY: no other rank touches this part before this one has entered another phase, which needs `self`.
        Ok(work(unsafe { &mut *own }))
    }

    /// A phase in which each rank has the parts of all, by their ranks. All ranks call it.
    #[doc(alias = "MPI_Win_shared_query")]
    #[track_caller]
    pub fn read<R>(&mut self, work: impl FnOnce(&[&[T]]) -> R) -> Result<R> {
        let parts = call("read", || {
            self.enter(Phase::Read)?;
            // SAFETY: no rank writes before this one has entered another phase, which needs `self`.
            (0..self.comm.size()).map(|rank| Ok(unsafe { &*self.part(rank)? })).collect::<Result<Vec<_>>>()
        })?;
        Ok(work(&parts))
    }

    /// Frees it. All ranks call it. Dropping it waits for no other rank, and frees the memory with the last.
    #[track_caller]
    pub fn close(mut self) -> Result<()> {
        call("close", || self.enter(Phase::Close).and_then(|()| self.inner.close()))
    }
}

impl<T> fmt::Debug for SharedWindow<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SharedWindow").field("comm", &self.comm).finish_non_exhaustive()
    }
}
