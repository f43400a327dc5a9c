//! The shared file pointer. Wherever it can, it moves without the help of any other rank.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use rustix::fs::{Access, access};

use super::AccessMode;
use super::concord::agree;
use super::storage::{self, Storage};
use crate::buffer::Buffer;
use crate::collective::census::{decode, encode, gather};
use crate::communicator::Communicator;
use crate::datatype::{Basic, Datatype};
use crate::object::info::Info;
use crate::reduction::Builtin;
use crate::window::access::Place;
use crate::window::{Flavor, Window};
use crate::{Result, system};

const WORD: usize = size_of::<i64>();

pub(super) enum SharedPointer {
    /// There is one rank.
    Private(AtomicI64),
    /// A word of rank 0's. It is shared memory on one host; across hosts, rank 0 must make progress.
    Window(Box<Window>),
    /// A word in a hidden file, under a lock.
    Beside(Box<Sidecar>),
}

/// The hidden file is made when the pointer first moves, which in most programs is never.
pub(super) struct Sidecar {
    path: PathBuf,
    storage: OnceLock<Storage>,
    /// Whether this rank may have moved the pointer from 0.
    moved: AtomicBool,
}

impl Sidecar {
    fn update(&self, change: impl FnOnce(i64) -> i64) -> Result<i64> {
        let storage = match self.storage.get() {
            Some(storage) => storage,
            None => {
                let mode = AccessMode { read_write: true, create: true, ..AccessMode::default() };
                let opened = Storage::open(&self.path, mode, &Info::default(), false)?;
                self.storage.get_or_init(|| opened)
            }
        };
        let (word, _held) = (Buffer::scratch(WORD)?, storage.lock(0..WORD as i64, true)?);
        storage.read_padded(0, &word)?;
        let [old] = decode::<i64, 1>(&word)[0];
        let new = change(old);
        if new != old {
            self.moved.store(true, Relaxed);
            storage.write(0, &encode(&[new])?)?;
        }
        Ok(old)
    }
}

impl SharedPointer {
    /// A pointer at 0, for the file at an absolute path. All ranks call it.
    pub fn new(comm: &Communicator, path: &Path, storage: &Storage) -> Result<Self> {
        if comm.size() == 1 {
            return Ok(Self::Private(AtomicI64::new(0)));
        }
        let folder = path.parent().unwrap_or(path);
        let has_room = || storage.require_locks().is_ok() && access(folder, Access::WRITE_OK).is_ok();
        // The process number stands in, if the kernel has no random bytes to give.
        let cookie = system::random().map_or(std::process::id().into(), u64::cast_signed);
        let ranks = gather(comm, [cookie, (!comm.is_near() && has_room()).into()])?;
        let wants_window = ranks.iter().any(|&[_, wants_file]| wants_file == 0);
        let size = if comm.rank() == 0 { WORD as i64 } else { 0 };
        // The memory of a new window is zero. A limit that denies it, which it does to all ranks, leaves the file.
        if let Some(Ok(window)) =
            wants_window.then(|| Window::allocate(comm, Flavor::Allocated, size, 1, &Info::default()))
        {
            return window.lock_all(true).map(|()| Self::Window(Box::new(window)));
        }
        let path = folder.join(format!(".keel-pointer-{:016x}", ranks[0][0]));
        Ok(Self::Beside(Box::new(Sidecar { path, storage: OnceLock::new(), moved: false.into() })))
    }

    /// Adds to the pointer, or replaces it. Gives its old value.
    fn update(&self, operation: Builtin, operand: i64) -> Result<i64> {
        let adds = matches!(operation, Builtin::Sum);
        match self {
            Self::Private(word) if adds => Ok(word.fetch_add(operand, Relaxed)),
            Self::Private(word) => Ok(word.swap(operand, Relaxed)),
            Self::Beside(sidecar) => sidecar.update(|old| if adds { old.wrapping_add(operand) } else { operand }),
            Self::Window(window) => {
                let (operand, old) = (encode(&[operand])?, Buffer::scratch(WORD)?);
                let place = Place { rank: 0, displacement: 0, count: 1, map: &Datatype::predefined(Basic::Int64).map };
                window.accumulate(&operand, Some(&old), place, operation)?;
                window.flush(Some(0), false)?;
                Ok(decode::<i64, 1>(&old)[0][0])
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
        let moved = !matches!(self, Self::Beside(sidecar) if !sidecar.moved.swap(false, Relaxed));
        let is_due = gather::<i64, _>(comm, [moved.into()])?.contains(&[1]) || position != 0;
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
            Self::Private(_) => Ok(()),
            Self::Window(window) => window.unlock_all().and_then(|()| window.close()),
            Self::Beside(sidecar) => {
                // Every rank that has used it tries, since a host may not yet see another's new file.
                if sidecar.storage.get().is_some() {
                    _ = storage::delete(&sidecar.path);
                }
                agree(comm, Ok(()))
            }
        }
    }
}
