//! The processes that have died, in a job that outlives them.
//!
//! `mpiexec` tells of the job's own ranks, and the end of a socket of those of other jobs. Neither ever takes a living
//! process for dead, unless it is cut off; and every survivor hears of every death.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Condvar, OnceLock};
use std::time::Duration;

use mpi_base::{Guarded, Peer};

/// How a process has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// In the midst of MPI.
    Died,
    /// It was of another job, and has ended MPI.
    Left,
}

static ARE_TOLERATED: AtomicBool = AtomicBool::new(false);
/// The length of the list, for a look that takes no lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// How many at its start are settled.
static SETTLED: AtomicUsize = AtomicUsize::new(0);
static ENDED: Guarded<Vec<(Peer, End)>> = Guarded::new(Vec::new());
static HAS_GROWN: Condvar = Condvar::new();
static DEAD: Guarded<BTreeSet<Peer>> = Guarded::new(BTreeSet::new());
static ABORTED_PART: OnceLock<Vec<Peer>> = OnceLock::new();

/// From now on, this process outlives others.
pub fn tolerate() {
    ARE_TOLERATED.store(true, Relaxed);
}

/// Whether it does.
#[inline]
pub fn are_tolerated() -> bool {
    ARE_TOLERATED.load(Relaxed)
}

/// Has the abort that follows end only some ranks of the job, this one among them.
pub fn confine_abort(ranks: Vec<Peer>) {
    ABORTED_PART.get_or_init(|| ranks);
}

/// The ranks that the abort which is under way is to end, unless that is all.
pub fn aborted_part() -> Option<&'static [Peer]> {
    ABORTED_PART.get().map(Vec::as_slice)
}

/// Adds a process to the list.
pub fn note(peer: Peer, end: End) {
    let mut ended = ENDED.lock();
    if end == End::Left || DEAD.lock().insert(peer) {
        ended.push((peer, end));
        COUNT.store(ended.len(), Release);
        HAS_GROWN.notify_all();
    }
}

/// How many processes the list has.
#[inline]
pub fn count() -> usize {
    COUNT.load(Acquire)
}

/// Sleeps until it has more than are `known`, or the time is up.
pub fn await_more(known: usize, time: Duration) {
    drop(HAS_GROWN.wait_timeout_while(ENDED.lock(), time, |ended| ended.len() <= known));
}

/// Those of the list after the first few, in the order in which this process has heard of them.
pub fn after(known: usize) -> Vec<(Peer, End)> {
    ENDED.lock().get(known..).unwrap_or_default().to_vec()
}

/// Notes that what was under way has had its time to end after the first few. Gives those that were not settled before.
pub fn settle(count: usize) -> HashSet<Peer> {
    ENDED.lock()[SETTLED.swap(count, AcqRel)..count].iter().map(|&(peer, _)| peer).collect()
}

/// Whether all are settled.
pub fn are_settled() -> bool {
    SETTLED.load(Acquire) == count()
}

/// Whether any process whose death is settled is `wanted`.
#[inline]
pub fn is_any_settled(wanted: impl Fn(Peer) -> bool) -> bool {
    let settled = SETTLED.load(Acquire);
    settled > 0 && ENDED.lock()[..settled].iter().any(|&(peer, end)| end == End::Died && wanted(peer))
}

/// How many processes are known to have died.
pub fn dead_count() -> usize {
    DEAD.lock().len()
}

/// Whether a process is known to have died.
pub fn is_dead(peer: Peer) -> bool {
    count() > 0 && DEAD.lock().contains(&peer)
}
