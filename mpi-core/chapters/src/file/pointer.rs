//! The shared file pointer. Wherever it can, it moves without the help of any other rank.

use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use mpi_base::{Error, Info, Result, unless_fault};
use mpi_memory::{Basic, Buffer, Builtin, Datatype};

use super::sidecar::Sidecar;
use super::storage::Storage;
use crate::collective::agreement::agree;
use crate::collective::census::is_true_anywhere;
use crate::communicator::Communicator;
use crate::window::access::Place;
use crate::window::{Flavor, Window};

const WORD: usize = size_of::<i64>();

pub(super) enum SharedPointer {
    /// There is one rank.
    Private(AtomicI64),
    /// A word of rank 0's. It is shared memory on one host; across hosts, rank 0 must make progress.
    Window(Box<Window>),
    /// A word in a hidden file, under a lock.
    Beside(Box<Sidecar>),
    /// Neither could be had. The file serves all the same, until the pointer is used.
    Missing(Error),
}

impl SharedPointer {
    /// A pointer at 0, for the file that this rank has opened at a path. All ranks call it.
    pub fn new(comm: &Communicator, path: &Path, storage: &Storage) -> Result<Self> {
        if comm.size() == 1 {
            return Ok(Self::Private(AtomicI64::new(0)));
        }
        let beside = || Sidecar::new(comm, path, storage).map(|found| found.map(Box::new).map(Self::Beside));
        let is_near = is_true_anywhere(comm, comm.is_near())?;
        if !is_near && let Some(pointer) = beside()? {
            return Ok(pointer);
        }
        let size = if comm.rank() == 0 { WORD as i64 } else { 0 };
        // The memory of a new window is zero. A limit that denies it does so to all ranks.
        match Window::allocate(comm, Flavor::Allocated, size, 1, &Info::default()) {
            Ok(window) => window.lock_all(true).map(|()| Self::Window(Box::new(window))),
            Err(error) => Ok(beside()?.unwrap_or(Self::Missing(error))),
        }
    }

    /// Adds to the pointer, or replaces it. Gives its old value.
    fn update(&self, operation: Builtin, operand: i64) -> Result<i64> {
        let adds = matches!(operation, Builtin::Sum);
        match self {
            Self::Private(word) if adds => Ok(word.fetch_add(operand, Relaxed)),
            Self::Private(word) => Ok(word.swap(operand, Relaxed)),
            Self::Beside(sidecar) => sidecar.update(|old| if adds { old.wrapping_add(operand) } else { operand }),
            Self::Missing(error) => Err(error.clone()),
            Self::Window(window) => {
                let (operand, old) = (Buffer::holding(&operand)?, Buffer::scratch(WORD)?);
                let place = Place { rank: 0, displacement: 0, count: 1, map: &Datatype::predefined(Basic::Int64).map };
                window.accumulate(&operand, Some(&old), place, operation)?;
                window.flush(Some(0), false)?;
                Ok(old.load(0))
            }
        }
    }

    /// Moves it on, and gives where it was.
    pub fn advance(&self, etypes: i64) -> Result<i64> {
        self.update(Builtin::Sum, etypes)
    }

    pub fn get(&self) -> Result<i64> {
        self.advance(0)
    }

    /// Sets it to rank 0's `position`, after all that any rank did before and before all that any does next.
    pub fn reset(&self, comm: &Communicator, position: i64) -> Result<()> {
        let moved = match self {
            Self::Private(_) | Self::Window(_) => true,
            Self::Beside(sidecar) => sidecar.moved.swap(false, Relaxed),
            Self::Missing(_) => false,
        };
        let is_due = is_true_anywhere(comm, moved)? || position != 0;
        let sets = comm.rank() == 0 && is_due;
        let set = sets.then(|| self.update(Builtin::Replace, position)).transpose();
        if let Self::Beside(sidecar) = self {
            sidecar.moved.store(position != 0 || set.is_err(), Relaxed);
        }
        agree(comm, set).map(drop)
    }

    /// All ranks call it, once they have all finished with the pointer.
    pub fn close(&self, comm: &Communicator) -> Result<()> {
        match self {
            Self::Private(_) | Self::Missing(_) => Ok(()),
            Self::Window(window) => unless_fault(window.unlock_all()).and_then(|()| window.close()),
            Self::Beside(sidecar) => {
                sidecar.delete();
                agree(comm, Ok(()))
            }
        }
    }
}
