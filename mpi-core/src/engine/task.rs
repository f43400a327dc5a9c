//! Operations of several steps that go on in the background, such as non-blocking collectives.
//!
//! They are futures, polled outside the engine. There are no wakers: every round of progress polls them all.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use super::{wait, with};
use crate::request::slab::State;
use crate::request::{Outcome, Request};

pub(super) struct Task {
    request: Request,
    future: Pin<Box<dyn Future<Output = Outcome> + Send>>,
}

#[derive(Default)]
pub(crate) struct Tasks {
    waiting: Vec<Task>,
    /// How many threads are polling tasks that they took from here.
    pollers: u32,
}

impl Tasks {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.pollers == 0
    }
}

#[inline(always)]
fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// A future that is ready once `ready` gives a value.
pub(crate) fn when<T>(mut ready: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
    std::future::poll_fn(move |_| ready().map_or(Poll::Pending, Poll::Ready))
}

/// Runs a future to its end, with general progress while it waits.
#[inline]
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    wait::until(|| poll(future.as_mut()))
}

/// Starts a future, and gives the request that completes with it.
pub(crate) fn spawn(future: impl Future<Output = Outcome> + Send + 'static) -> crate::Result<Request> {
    let request = with(|engine| engine.protocol.requests.insert(State::Task))?;
    let mut future = Box::pin(future);
    match poll(future.as_mut()) {
        Some(outcome) => with(|engine| engine.protocol.requests.complete(request, outcome)),
        None => with(|engine| engine.tasks.waiting.push(Task { request, future })),
    }
    Ok(request)
}

/// Polls every task. True if one ended, or if another thread has some and so may leave work behind.
#[inline(never)]
pub(super) fn poll_all() -> bool {
    let (tasks, shared) = with(|engine| {
        engine.tasks.pollers += 1;
        (std::mem::take(&mut engine.tasks.waiting), engine.tasks.pollers > 1)
    });
    // A user's operation may throw, and the other tasks must outlive that.
    let mut tasks = scopeguard::guard(tasks, |mut tasks| {
        with(|engine| {
            engine.tasks.pollers -= 1;
            tasks.append(&mut engine.tasks.waiting);
            engine.tasks.waiting = tasks;
        });
    });
    let before = tasks.len();
    tasks.retain_mut(|task| {
        let Some(outcome) = poll(task.future.as_mut()) else { return true };
        with(|engine| {
            engine.protocol.requests.complete(task.request, outcome);
            engine.wake_threads();
        });
        false
    });
    shared || tasks.len() < before
}
