//! The synchronisation of one-sided calls.
//!
//! An access to mapped memory is complete when its call returns, so closing an epoch has only to order memory and tell
//! the others. Accesses that are messages are flushed first.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::*, fence};

use mpi_base::{Group, Guarded, Result, ensure, error};
use mpi_engine::Engine;
use mpi_engine::{OwnedRequest, Request, wait};
use mpi_memory::Buffer;

use super::Window;
use super::lock::Lock;
use super::remote::Remote;
use super::tag::{COMPLETED, POSTED, signal};

/// Of this many calls that a program may poll with, one makes progress and lets other ranks run.
const POLLS_PER_TURN: u32 = 32;

/// What this rank may do at a target.
const CLOSED: u8 = 0;
const STARTED: u8 = 1;
const SHARED: u8 = 2;
const EXCLUSIVE: u8 = 3;
/// Locked on the user's word that no other lock conflicts.
const UNCHECKED: u8 = 4;

pub(super) struct Epochs {
    targets: Box<[AtomicU8]>,
    /// How many targets are locked one by one.
    locked: AtomicU32,
    all_locked: AtomicBool,
    /// A fence begins an epoch only if an access follows it. The first of those moves the flag to `fenced`.
    follows_fence: AtomicBool,
    fenced: AtomicBool,
    /// The targets of an open `MPI_Win_start`.
    started: Guarded<Option<Vec<usize>>>,
    /// The completions that an open `MPI_Win_post` has yet to get.
    posted: Guarded<Option<Vec<OwnedRequest>>>,
    /// Whether each of those two is open. Their locks would make a fence wait for its puts to leave the core.
    is_started: AtomicBool,
    is_posted: AtomicBool,
    polls: AtomicU32,
}

impl Epochs {
    pub fn new(size: usize) -> Self {
        Self {
            targets: (0..size).map(|_| AtomicU8::new(CLOSED)).collect(),
            locked: AtomicU32::new(0),
            all_locked: AtomicBool::new(false),
            follows_fence: AtomicBool::new(false),
            fenced: AtomicBool::new(false),
            started: Guarded::default(),
            posted: Guarded::default(),
            is_started: AtomicBool::new(false),
            is_posted: AtomicBool::new(false),
            polls: AtomicU32::new(0),
        }
    }

    /// Whether an access to a target is in an epoch, which it may itself begin.
    #[inline(always)]
    pub fn admits(&self, target: usize) -> bool {
        let Some(state) = self.targets.get(target) else { return false };
        if state.load(Relaxed) != CLOSED || self.fenced.load(Relaxed) {
            return true;
        }
        let begins = self.follows_fence.load(Relaxed);
        if begins {
            self.fenced.store(true, Relaxed);
        }
        begins
    }

    #[inline(always)]
    pub fn is_locked(&self, target: usize) -> bool {
        self.targets.get(target).is_some_and(|state| state.load(Relaxed) >= SHARED)
    }

    #[inline(always)]
    pub fn require_open(&self, target: usize) -> Result<()> {
        ensure!(
            self.admits(target),
            RmaSync,
            "no epoch is open to rank {target}; lock it, or call MPI_Win_fence or MPI_Win_start"
        );
        Ok(())
    }

    fn leave_fence_epoch(&self, may_begin_another: bool) {
        self.follows_fence.store(may_begin_another, Relaxed);
        self.fenced.store(false, Relaxed);
    }

    #[inline(always)]
    pub fn require_locked(&self, target: usize) -> Result<()> {
        ensure!(self.is_locked(target), RmaSync, "rank {target} is not locked");
        Ok(())
    }

    /// Whether no other rank can be at a target.
    #[inline]
    pub fn excludes_others(&self, target: usize) -> bool {
        self.targets[target].load(Relaxed) == EXCLUSIVE
    }

    /// Counts a call that a program may poll with, and now and then lets the other ranks have their turn.
    #[inline(always)]
    pub fn count_poll(&self) {
        let polls = self.polls.load(Relaxed).wrapping_add(1);
        self.polls.store(polls, Relaxed);
        if polls.is_multiple_of(POLLS_PER_TURN) {
            wait::take_turn(Engine::first());
        }
    }

    fn is_passive(&self) -> bool {
        self.all_locked.load(Relaxed) || self.locked.load(Relaxed) > 0
    }

    fn require_no_access(&self) -> Result<()> {
        ensure!(!self.is_passive(), RmaSync, "a lock is still held; unlock it first");
        ensure!(!self.is_started.load(Relaxed), RmaSync, "an MPI_Win_start is still open; call MPI_Win_complete first");
        Ok(())
    }

    pub fn require_closed(&self) -> Result<()> {
        ensure!(!self.is_posted.load(Relaxed), RmaSync, "an MPI_Win_post is still open; call MPI_Win_wait first");
        self.require_no_access()
    }
}

/// The kind of epoch that an access is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Epoch {
    Fence,
    Started,
    Shared,
    Exclusive,
}

impl Window {
    /// That of an access to a target which has just been made.
    pub(crate) fn epoch_at(&self, target: usize) -> Epoch {
        match self.epochs.targets[target].load(Relaxed) {
            CLOSED => Epoch::Fence,
            STARTED => Epoch::Started,
            EXCLUSIVE => Epoch::Exclusive,
            _ => Epoch::Shared,
        }
    }

    /// Refuses what a fence would.
    pub(crate) fn require_only_fences(&self) -> Result<()> {
        self.guard(|| self.epochs.require_closed())
    }

    /// Refuses a window that cannot be freed in the usual way.
    pub(crate) fn require_no_epoch(&self) -> Result<()> {
        self.comm.condition().check()?;
        let is_fenced = self.epochs.fenced.load(Relaxed);
        ensure!(!is_fenced, RmaSync, "the accesses since the last fence are not complete; call MPI_Win_fence first");
        self.epochs.require_closed()
    }

    /// Ends one fence epoch on all ranks and, unless it is the `last`, begins another.
    pub fn fence(&self, last: bool) -> Result<()> {
        self.guard(|| {
            self.epochs.require_closed()?;
            self.epochs.leave_fence_epoch(!last);
            match &self.remote {
                Some(remote) if remote.counts_messages() => remote.fence()?,
                _ => self.flush_and_barrier()?,
            }
            self.report_misses()
        })
    }

    /// Exposes this rank's memory to a group. If it is `unchecked`, they know already.
    pub fn post(&self, group: &Group, unchecked: bool) -> Result<()> {
        self.guard(|| {
            let origins = group.ranks_in(self.group())?;
            let mut posted = self.epochs.posted.lock();
            ensure!(posted.is_none(), RmaSync, "an MPI_Win_post is already open; call MPI_Win_wait first");
            let expect = |&origin: &usize| self.comm.start_receive(Buffer::EMPTY, origin as i32, COMPLETED);
            *posted = Some(origins.iter().map(expect).collect::<Result<_>>()?);
            self.epochs.is_posted.store(true, Relaxed);
            if unchecked {
                Ok(())
            } else {
                origins.iter().try_for_each(|&origin| signal(&self.comm, origin as i32, POSTED))
            }
        })
    }

    /// Opens access to a group, once all of it has posted.
    pub fn start(&self, group: &Group, unchecked: bool) -> Result<()> {
        self.guard(|| {
            let targets = group.ranks_in(self.group())?;
            self.epochs.require_no_access()?;
            self.epochs.leave_fence_epoch(false);
            for &target in &targets {
                if !unchecked {
                    self.comm.receive(&Buffer::EMPTY, target as i32, POSTED)?.into_result()?;
                }
                self.epochs.targets[target].store(STARTED, Relaxed);
            }
            self.epochs.is_started.store(true, Relaxed);
            *self.epochs.started.lock() = Some(targets);
            Ok(())
        })
    }

    /// Closes what [`start`](Self::start) opened.
    pub fn complete(&self) -> Result<()> {
        self.guard(|| {
            let targets =
                self.epochs.started.lock().take().ok_or_else(|| error!(RmaSync, "no MPI_Win_start is open"))?;
            self.epochs.is_started.store(false, Relaxed);
            // Only a reply tells that no access to a dynamic window has missed.
            self.complete_accesses(self.memory.regions.is_none())?;
            for target in targets {
                self.epochs.targets[target].store(CLOSED, Relaxed);
                match &self.remote {
                    Some(remote) => remote.complete(target)?,
                    None => signal(&self.comm, target as i32, COMPLETED)?,
                }
            }
            self.report_misses()
        })
    }

    /// Closes what [`post`](Self::post) opened, once all of the group has completed. False if it is not `blocking`
    /// and they have not.
    pub fn end_exposure(&self, blocking: bool) -> Result<bool> {
        self.guard(|| {
            ensure!(self.epochs.is_posted.load(Relaxed), RmaSync, "no MPI_Win_post is open");
            let mut failure = None;
            if blocking {
                let last = self.epochs.posted.lock().iter().flatten().last().map(OwnedRequest::id);
                last.into_iter().for_each(Request::poll_briefly);
            }
            let ended = || {
                let mut posted = self.epochs.posted.lock();
                if let Some(awaited) = &mut *posted {
                    awaited.retain_mut(|request| {
                        let Some(outcome) = request.try_finish() else { return true };
                        failure = failure.take().or(outcome.error);
                        false
                    });
                }
                posted.take_if(|awaited| awaited.is_empty());
                self.epochs.is_posted.store(posted.is_some(), Relaxed);
                posted.is_none().then_some(())
            };
            let has_ended = wait::until_or_once(self.comm.engine(), blocking, ended).is_some();
            failure.map_or(Ok(has_ended), Err)
        })
    }

    /// What asks the targets for their locks, unless this rank takes those itself.
    fn lock_messages(&self) -> Option<&Remote> {
        self.remote.as_deref().filter(|_| !self.memory.has_all_controls)
    }

    fn acquire(&self, targets: Range<usize>, lock: Lock) -> Result<()> {
        match self.lock_messages() {
            _ if lock == Lock::Unchecked => {}
            Some(remote) => remote.lock(targets.clone(), lock)?,
            None => {
                let acquire = |target| lock.acquire(self.memory.control(target), self.comm.condition());
                targets.clone().try_for_each(acquire)?;
            }
        }
        let held = match lock {
            Lock::Shared => SHARED,
            Lock::Exclusive => EXCLUSIVE,
            Lock::Unchecked => UNCHECKED,
        };
        self.epochs.targets[targets].iter().for_each(|state| state.store(held, Relaxed));
        Ok(())
    }

    /// Releases locks that were taken together.
    fn release(&self, targets: Range<usize>) -> Result<()> {
        let lock = match self.epochs.targets[targets.start].load(Relaxed) {
            SHARED => Lock::Shared,
            EXCLUSIVE => Lock::Exclusive,
            _ => Lock::Unchecked,
        };
        self.epochs.targets[targets.clone()].iter().for_each(|state| state.store(CLOSED, Relaxed));
        match self.lock_messages().filter(|_| lock != Lock::Unchecked) {
            Some(remote) => remote.unlock(targets, lock)?,
            None => {
                match targets.len() {
                    1 => _ = self.complete_accesses_to(targets.start, false)?,
                    _ => self.complete_accesses(false)?,
                }
                let is_awaited = targets.fold(false, |any, target| any | lock.release(self.memory.control(target)));
                if is_awaited {
                    self.comm.wake_all();
                    // A rank that locks again at once would keep the lock from those that share its CPU.
                    wait::give_way(self.comm.engine());
                }
            }
        }
        self.count_poll();
        self.report_misses()
    }

    /// For a call that ends a look at the window. Where accesses are messages, none is seen until it has been served.
    #[inline(always)]
    fn count_poll(&self) {
        if self.remote.is_some() { wait::take_turn(self.comm.engine()) } else { self.epochs.count_poll() }
    }

    /// Opens passive access to a rank, once it has the lock.
    pub fn lock(&self, lock: Lock, rank: i32) -> Result<()> {
        self.guard(|| {
            let Some(target) = self.target(rank)? else { return Ok(()) };
            ensure!(self.epochs.targets[target].load(Relaxed) < SHARED, RmaSync, "rank {rank} is already locked");
            ensure!(!self.epochs.is_started.load(Relaxed), RmaSync, "an MPI_Win_start is still open");
            self.epochs.leave_fence_epoch(false);
            self.acquire(target..target + 1, lock)?;
            self.epochs.locked.fetch_add(1, Relaxed);
            Ok(())
        })
    }

    /// Closes what [`lock`](Self::lock) opened.
    pub fn unlock(&self, rank: i32) -> Result<()> {
        self.guard(|| {
            let Some(target) = self.target(rank)? else { return Ok(()) };
            self.epochs.require_locked(target)?;
            ensure!(!self.epochs.all_locked.load(Relaxed), RmaSync, "all ranks are locked; call MPI_Win_unlock_all");
            self.epochs.locked.fetch_sub(1, Relaxed);
            self.release(target..target + 1)
        })
    }

    /// Opens shared passive access to all ranks.
    pub fn lock_all(&self, unchecked: bool) -> Result<()> {
        self.guard(|| {
            self.epochs.require_no_access()?;
            self.epochs.leave_fence_epoch(false);
            self.acquire(0..self.comm.size(), if unchecked { Lock::Unchecked } else { Lock::Shared })?;
            self.epochs.all_locked.store(true, Relaxed);
            Ok(())
        })
    }

    /// Closes what [`lock_all`](Self::lock_all) opened.
    pub fn unlock_all(&self) -> Result<()> {
        self.guard(|| {
            ensure!(self.epochs.all_locked.swap(false, Relaxed), RmaSync, "no MPI_Win_lock_all is open");
            self.release(0..self.comm.size())
        })
    }

    /// Completes the accesses so far to a rank, or else to all; if it is `local`, only as far as their buffers go.
    #[inline(always)]
    pub fn flush(&self, rank: Option<i32>, local: bool) -> Result<()> {
        self.guard(|| {
            match rank.map(|rank| self.target(rank)).transpose()? {
                Some(Some(target)) => {
                    self.epochs.require_locked(target)?;
                    if self.complete_accesses_to(target, local)? {
                        fence(SeqCst);
                        return self.report_misses();
                    }
                }
                Some(None) => {}
                None => {
                    ensure!(self.epochs.is_passive(), RmaSync, "no rank is locked");
                    self.complete_accesses(local)?;
                }
            }
            self.synchronize();
            self.report_misses()
        })
    }

    /// Orders this rank's loads and stores with those of the others.
    #[inline(always)]
    pub fn synchronize(&self) {
        fence(SeqCst);
        self.count_poll();
    }
}
