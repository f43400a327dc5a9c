//! Windows for one-sided communication. Where all ranks can map a window, accesses are loads and stores; otherwise they
//! are active messages, or the network's own reads and writes.
//!
//! Read [`memory`] (what is mapped where), [`access`] (puts, gets and accumulates) and [`epoch`] (synchronisation)
//! first. [`lock`], [`updating`] and [`atomic`] serve both ways, [`fast_path`] only the first, and [`remote`] only the
//! second.

pub mod access;
mod arguments;
mod atomic;
mod control;
mod epoch;
mod fast_path;
pub mod lock;
mod memory;
pub(crate) mod regions;
mod remote;
mod tag;
mod updating;

use std::sync::Arc;

pub(crate) use epoch::Epoch;
use epoch::Epochs;
use memory::{Memory, Supply};
use mpi_base::{
    Attributes, Error, ErrorHandler, Group, Guarded, Info, Kind, Name, PROC_NULL, Reporter, Result, ensure, error,
    unless_fault,
};
use mpi_memory::Buffer;
use regions::Regions;
use remote::Remote;

use crate::communicator::Communicator;
use crate::memory_kinds::AssertedKinds;

const HINTS: &[(&str, &str)] = &[
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
];
const NONCONTIGUOUS: &str = "alloc_shared_noncontig";
const ALIGNMENT: &str = "mpi_minimum_memory_alignment";

/// How a window was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    /// By `MPI_Win_create`.
    Created,
    /// By `MPI_Win_allocate`.
    Allocated,
    /// By `MPI_Win_allocate_shared`.
    Shared,
    /// By `MPI_Win_create_dynamic`.
    Dynamic,
}

/// One rank's memory in a window.
#[derive(Clone, Copy)]
pub struct Exposure {
    /// Where it begins, in this process.
    pub base: *mut u8,
    /// Its bytes.
    pub size: usize,
    /// The bytes in a unit of displacement.
    pub unit: usize,
}

/// A window.
pub struct Window {
    /// Its own copy, so that its messages meet no others.
    pub(crate) comm: Arc<Communicator>,
    memory: Arc<Memory>,
    /// For the memory that this process does not map.
    remote: Option<Arc<Remote>>,
    epochs: Epochs,
    hints: Guarded<Info>,
    /// What its buffers are said to be.
    pub asserted_kinds: AssertedKinds,
    spaced: bool,
    /// How it was made.
    pub flavor: Flavor,
    /// Its handle and its error handler.
    pub reporter: Arc<Reporter>,
    /// Its name.
    pub name: Name,
    /// Its attributes.
    pub attributes: Attributes,
}

impl Window {
    /// Makes a window with `size` new bytes on this rank. If that fails on one rank, it does on all.
    pub fn allocate(comm: &Communicator, flavor: Flavor, size: i64, unit: i64, info: &Info) -> Result<Self> {
        let job = comm.job();
        let on_one_host = comm.group().peers().all(|peer| job.shares_host(peer));
        ensure!(
            on_one_host || flavor != Flavor::Shared,
            RmaShared,
            "comm spans hosts; split it by MPI_COMM_TYPE_SHARED"
        );
        let is_near = comm.is_near() || (on_one_host && comm.spans_jobs());
        let alignment = info.get(ALIGNMENT).and_then(|text| str::from_utf8(text).ok()?.trim().parse().ok());
        let alignment = alignment.filter(|asked: &usize| asked.is_power_of_two()).unwrap_or(1);
        let supply = if flavor == Flavor::Shared || is_near {
            Supply::Shared { spaced: flavor != Flavor::Shared || info.is_true(NONCONTIGUOUS), alignment }
        } else {
            Supply::Private { alignment }
        };
        Self::new(comm, flavor, (size, unit), supply, info)
    }

    /// Makes a window of the user's memory, which stays the window's until it is closed.
    pub fn create(comm: &Communicator, memory: &Buffer, size: i64, unit: i64, info: &Info) -> Result<Self> {
        let address = memory
            .location()
            .filter(|_| memory.len() as i64 >= size)
            .ok_or_else(|| error!(Base, "base is no block of that size"))?;
        let supply = Supply::Given { address: address.expose_provenance(), is_on_gpu: memory.is_on_gpu() };
        Self::new(comm, Flavor::Created, (size, unit), supply, info)
    }

    /// Makes a window that has no memory until some is attached. Its displacements are addresses.
    pub fn dynamic(comm: &Communicator, info: &Info) -> Result<Self> {
        Self::new(comm, Flavor::Dynamic, (0, 1), Supply::Attached, info)
    }

    /// The memory that is attached to a dynamic window.
    pub fn regions(&self) -> Result<&Regions> {
        self.memory
            .regions
            .as_ref()
            .ok_or_else(|| error!(RmaFlavor, "the window was not made by MPI_Win_create_dynamic"))
    }

    fn new(comm: &Communicator, flavor: Flavor, (size, unit): (i64, i64), supply: Supply, info: &Info) -> Result<Self> {
        comm.require_intra()?;
        let comm = comm.duplicate_privately()?;
        let spaced = !matches!(supply, Supply::Shared { spaced: false, .. });
        let memory = Arc::new(Memory::allocate(&comm, size, unit, supply)?);
        let window = Self {
            remote: (!memory.is_shared).then(|| Remote::start(&comm, &memory)).transpose()?,
            memory,
            epochs: Epochs::new(comm.size()),
            comm,
            hints: Guarded::default(),
            asserted_kinds: AssertedKinds::default(),
            spaced,
            flavor,
            reporter: Reporter::new(Kind::Window, ErrorHandler::fatal().clone()),
            name: Name::default(),
            attributes: Attributes::default(),
        };
        window.set_hints(info);
        Ok(window)
    }

    /// Its ranks.
    pub fn group(&self) -> &Group {
        self.comm.group()
    }

    /// The index of a rank that a call names; `None` for `PROC_NULL`.
    #[inline(always)]
    fn target(&self, rank: i32) -> Result<Option<usize>> {
        match rank {
            _ if (rank as usize) < self.comm.size() => Ok(Some(rank as usize)),
            PROC_NULL => Ok(None),
            _ => Err(error!(Rank, "the target rank is {rank}, but the window has ranks 0 to {}", self.comm.size() - 1)),
        }
    }

    /// The bytes in a target's unit of displacement.
    pub(crate) fn unit_at(&self, target: usize) -> usize {
        self.memory.of(target).unit
    }

    /// This rank's memory.
    pub fn own(&self) -> Exposure {
        self.memory.of(self.comm.rank())
    }

    /// The memory of a rank; for `PROC_NULL`, that of the first rank that has any. It is empty if it is not mapped.
    pub fn shared(&self, rank: i32) -> Result<Exposure> {
        let first = || (0..self.comm.size()).find(|&rank| self.memory.of(rank).size > 0).unwrap_or(0);
        let rank = self.target(rank)?.unwrap_or_else(first);
        let memory = self.memory.of(rank);
        // Where the ranks' memory is not contiguous, one that has none has no place in it either.
        let has_place = self.memory.maps(rank) && (memory.size > 0 || !self.spaced);
        Ok(if has_place { memory } else { Exposure { base: std::ptr::null_mut(), size: 0, ..memory } })
    }

    /// The hints in use.
    pub fn hints(&self) -> Info {
        let mut hints = self.hints.lock().over_defaults(HINTS);
        hints.set(NONCONTIGUOUS, self.spaced.to_string());
        if self.memory.alignment > 1 {
            hints.set(ALIGNMENT, self.memory.alignment.to_string());
        }
        self.asserted_kinds.tell(&mut hints);
        hints
    }

    /// Takes on the hints that it knows among these.
    pub fn set_hints(&self, info: &Info) {
        self.hints.lock().adopt(info, HINTS);
        self.asserted_kinds.adopt(info);
    }

    /// Does what must be done before its handle goes, and waits until all ranks have. After a death it waits for none.
    pub fn close(&self) -> Result<()> {
        unless_fault(self.require_no_epoch())?;
        self.attributes.clear(self.reporter.label.get())?;
        unless_fault(self.guard(|| self.flush_and_barrier()).map(|()| self.memory.note_unused()))?;
        self.remote.as_ref().map_or(Ok(()), |remote| remote.stop())
    }

    /// Runs a call, unless a rank has died. If one has by its end, no transfer uses the program's buffers any more.
    #[inline(always)]
    fn guard<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        self.comm.condition().check().and_then(|()| call()).inspect_err(|error| self.settle_after(error))
    }

    #[cold]
    fn settle_after(&self, error: &Error) {
        if error.is_fault() {
            self.comm.engine().break_collectives_of(&self.comm.lease);
            self.remote.iter().for_each(|remote| remote.await_transfers());
        }
    }

    /// Reports an access that has missed the memory of a dynamic window, which only its target can tell.
    #[inline(always)]
    fn report_misses(&self) -> Result<()> {
        match &self.remote {
            Some(remote) if self.flavor == Flavor::Dynamic => remote.take_misses(),
            _ => Ok(()),
        }
    }

    /// Completes the accesses of all ranks, which all call it.
    fn flush_and_barrier(&self) -> Result<()> {
        self.complete_accesses(false)?;
        self.comm.barrier()
    }

    /// Completes the accesses that are messages: here and, unless it is only `local`, at their targets.
    #[inline(always)]
    fn complete_accesses(&self, local: bool) -> Result<()> {
        self.remote.as_ref().map_or(Ok(()), |remote| remote.flush_all(local))
    }

    /// The same for one target. True if any transfer was still open. Only progress ends one, and that serves the other ranks too.
    #[inline(always)]
    fn complete_accesses_to(&self, target: usize, local: bool) -> Result<bool> {
        self.remote.as_ref().map_or(Ok(false), |remote| remote.flush(target, local))
    }
}
