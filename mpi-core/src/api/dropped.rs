//! Operations that go on after their owner has been dropped.
//!
//! A destructor cannot tell whether an error is on its way out. If it waited for another rank, that rank might be
//! waiting for this one, and the error would never be reported.

use std::collections::VecDeque;
use std::thread::{self, ThreadId};

use mpi_base::Guarded;
use mpi_engine::{Engine, OwnedRequest, wait};

use super::element::Element;

/// The bytes that one thread's dropped operations may hold before it waits for them to start another.
const MOST_HELD: usize = 64 << 20;
/// What an operation holds beside its buffer, near enough.
const OVERHEAD: usize = 256;

/// Those of one thread, oldest first. A thread waits only for its own, since it cannot know what the others wait for.
struct Dropped {
    thread: ThreadId,
    operations: VecDeque<(OwnedRequest, usize, Box<dyn Send>)>,
    held: usize,
}

static DROPPED: Guarded<Vec<Dropped>> = Guarded::new(Vec::new());
/// Collectives that have been started and left, which other ranks need this one to finish.
static COLLECTIVES: Guarded<Vec<OwnedRequest>> = Guarded::new(Vec::new());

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

/// Keeps the buffer of an operation until that is complete.
pub(super) fn keep<T: Element>(request: OwnedRequest, buffer: Vec<T>) {
    let (thread, mut all) = (thread::current().id(), DROPPED.lock());
    let index = all.iter().position(|each| each.thread == thread).unwrap_or_else(|| {
        all.push(Dropped { thread, operations: VecDeque::new(), held: 0 });
        all.len() - 1
    });
    let bytes = OVERHEAD + buffer.capacity() * size_of::<T>();
    all[index].operations.push_back((request, bytes, Box::new(buffer)));
    all[index].held += bytes;
}

/// Frees what is complete, and waits while this thread's dropped operations hold too much.
pub(super) fn make_room() {
    let holds_more_than = |bytes: usize, reap: fn(&mut Dropped)| {
        let mut all = DROPPED.lock();
        all.iter_mut().for_each(reap);
        all.retain(|each| !each.operations.is_empty());
        all.iter().any(|each| each.held > bytes && each.thread == thread::current().id())
    };
    if holds_more_than(MOST_HELD, Dropped::reap_oldest) {
        wait::until(Engine::nearest(), || (!holds_more_than(MOST_HELD / 2, Dropped::reap_all)).then_some(()));
    }
}

/// Leaves a collective to [`finish_collectives`].
pub(super) fn leave_collective(request: OwnedRequest) {
    let mut left = COLLECTIVES.lock();
    left.retain_mut(|request| request.try_finish().is_none());
    left.push(request);
}

pub(super) fn finish_collectives() {
    let left = std::mem::take(&mut *COLLECTIVES.lock());
    left.into_iter().for_each(|request| drop(request.finish()));
}
