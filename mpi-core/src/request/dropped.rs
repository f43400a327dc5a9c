//! Operations that go on after their owner has been dropped.
//!
//! A destructor cannot tell whether an error is on its way out. If it waited for another rank, that rank might be
//! waiting for this one, and the error would never be reported.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use mpi_base::Guarded;
use mpi_engine::{Engine, OwnedRequest, wait};

/// The bytes that one thread's dropped operations may hold before it waits for them to start another send.
const MOST_HELD: usize = 64 << 20;
/// What an operation holds beside its buffer, near enough.
const OVERHEAD: usize = 256;

/// Those of one thread, oldest first. A thread waits only for its own, since it cannot know what the others wait for.
struct Dropped {
    thread: ThreadId,
    operations: VecDeque<(OwnedRequest, usize, Box<dyn Send>)>,
    held: usize,
}

static HOLDS_ANY: AtomicBool = AtomicBool::new(false);
static DROPPED: Guarded<Vec<Dropped>> = Guarded::new(Vec::new());
/// Collectives that have been started and left, which other ranks need this one to finish.
static COLLECTIVES: Guarded<Vec<(OwnedRequest, Box<dyn Send>)>> = Guarded::new(Vec::new());

impl Dropped {
    /// Frees the buffers of the oldest operations, as far as those are complete.
    fn reap_oldest(&mut self) {
        while let Some((request, bytes, _)) = self.operations.front_mut()
            && request.try_finish().is_some()
        {
            self.held -= *bytes;
            self.operations.pop_front();
        }
    }

    fn reap_all(&mut self) {
        self.operations.retain_mut(|(request, ..)| request.try_finish().is_none());
        self.held = self.operations.iter().map(|&(_, bytes, _)| bytes).sum();
    }
}

/// Keeps what an operation uses, which has so many bytes, until that is complete.
pub(crate) fn keep(request: OwnedRequest, bytes: usize, used: Box<dyn Send>) {
    let (thread, mut all) = (thread::current().id(), DROPPED.lock());
    let index = all.iter().position(|each| each.thread == thread).unwrap_or_else(|| {
        all.push(Dropped { thread, operations: VecDeque::new(), held: 0 });
        all.len() - 1
    });
    let bytes = OVERHEAD + bytes;
    all[index].operations.push_back((request, bytes, used));
    all[index].held += bytes;
    HOLDS_ANY.store(true, Relaxed);
}

/// Frees what is complete. That is all that a receive does, since dropped sends may be waiting for it.
#[inline]
pub(crate) fn reap() {
    if HOLDS_ANY.load(Relaxed) {
        held_after(Dropped::reap_oldest);
    }
}

/// For a send: the same, and waits while this thread's dropped operations hold too much.
#[inline]
pub(crate) fn make_room() {
    if HOLDS_ANY.load(Relaxed) {
        reap_and_wait();
    }
}

/// Reaps those of each thread, and gives the bytes that this one's still hold.
fn held_after(reap: fn(&mut Dropped)) -> usize {
    let (thread, mut all) = (thread::current().id(), DROPPED.lock());
    all.iter_mut().for_each(reap);
    all.retain(|each| !each.operations.is_empty());
    HOLDS_ANY.store(!all.is_empty(), Relaxed);
    all.iter().find(|each| each.thread == thread).map_or(0, |each| each.held)
}

fn reap_and_wait() {
    if held_after(Dropped::reap_oldest) > MOST_HELD {
        wait::until(Engine::nearest(), || (held_after(Dropped::reap_all) <= MOST_HELD / 2).then_some(()));
    }
}

/// Leaves a collective, and what it uses, to [`finish_collectives`].
pub(crate) fn leave_collective(request: OwnedRequest, used: Box<dyn Send>) {
    let mut left = COLLECTIVES.lock();
    // Looking only as the list would grow keeps the time linear.
    let mut ended = Vec::new();
    if left.len() == left.capacity() {
        ended.extend(left.extract_if(.., |(request, _)| request.try_finish().is_some()));
        let live = left.len();
        left.reserve(live);
    }
    left.push((request, used));
    // A closure that reduces may own anything, and so must not be dropped under the lock.
    drop(left);
}

pub(crate) fn finish_collectives() {
    let left = std::mem::take(&mut *COLLECTIVES.lock());
    left.into_iter().for_each(|(request, _used)| drop(request.finish()));
}
