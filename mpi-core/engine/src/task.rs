//! Operations of several steps that go on in the background, such as non-blocking collectives.
//!
//! They are futures, polled outside the engine. One that must wait names a [`Trigger`], and lies in the slot of its own
//! request until that fires. So a round of progress costs nothing for the tasks that have nothing to do.
//!
//! ```text
//! spawn ──> polled ──> ready: its request completes
//!            ^  └────> pending: parked on a request or a context ──> woken ──┐
//!            └───────────────────────────────────────────────────────────────┘
//! ```

use std::cell::Cell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use mpi_base::Result;

use crate::engine::{Engine, Inner, Tasks};
use crate::gate::Reason;
pub use crate::protocol::state::Trigger;
use crate::protocol::state::{State, Task};
use crate::request::{OwnedRequest, Request};
use crate::status::Outcome;

thread_local! {
    /// Set by the innermost future of a task as that returns `Pending`, and read straight after. A `Waker` could not
    /// do this job, since tasks are woken while the engine is borrowed.
    static TRIGGER: Cell<Trigger> = const { Cell::new(Trigger::Round) };
}

impl Trigger {
    /// What a future returns in order to wait for it.
    #[inline]
    pub(crate) fn pend<T>(self) -> Poll<T> {
        TRIGGER.set(self);
        Poll::Pending
    }
}

#[inline(always)]
pub(crate) fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// A future that is ready once `ready` gives a value. Until then, `ready` says when to ask again.
pub fn on<T>(mut ready: impl FnMut() -> ControlFlow<T, Trigger>) -> impl Future<Output = T> {
    std::future::poll_fn(move |_| match ready() {
        Break(value) => Poll::Ready(value),
        Continue(trigger) => trigger.pend(),
    })
}

/// A future that is ready once `ready` gives a value. It asks in every round of progress.
pub fn when<T>(mut ready: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
    on(move || ready().map_or(Continue(Trigger::Round), Break))
}

/// A request for a future that [`spawn_as`] will start. It never completes without one.
pub fn reserve(engine: &Engine) -> Result<OwnedRequest> {
    engine.operate(|engine| engine.protocol.requests.insert(State::Task(None))).map(OwnedRequest)
}

/// Starts a future, which completes a request from [`reserve`].
pub fn spawn_as(request: Request, future: impl Future<Output = Outcome> + Send + 'static) {
    let mut task: Task = Box::pin(future);
    match poll(task.as_mut()) {
        Some(outcome) => request.engine().with(|engine| engine.protocol.requests.complete(request, outcome)),
        None => request.engine().with(|engine| {
            engine.tasks.live += 1;
            engine.park(request, task, TRIGGER.get());
            if engine.protocol.requests.restless.back().is_some_and(|&(last, _)| last == request) {
                // A thread that sleeps has not looked at it yet.
                engine.wake_threads();
            }
        }),
    }
}

/// Starts a future that never ends, and that waits for messages. Calls make no progress just for its sake.
pub fn spawn_service(engine: &Engine, future: impl Future<Output = Outcome> + Send + 'static) -> Result<()> {
    spawn(engine, future)?.release().free()?;
    engine.with(|engine| engine.tasks.live -= 1);
    Ok(())
}

/// Starts a future, and gives the request that completes with it.
pub fn spawn(engine: &Engine, future: impl Future<Output = Outcome> + Send + 'static) -> Result<OwnedRequest> {
    spawn_with(engine, |_| future)
}

/// As [`spawn`], for a future that is made once its request is known.
#[inline(always)]
pub fn spawn_with<F>(engine: &Engine, make: impl FnOnce(Request) -> F) -> Result<OwnedRequest>
where
    F: Future<Output = Outcome> + Send + 'static,
{
    // Should the first poll unwind, an owner would wait for ever.
    let request = reserve(engine)?.release();
    spawn_as(request, make(request));
    Ok(OwnedRequest(request))
}

impl Inner {
    /// Keeps the gate closed for just as long as a round of progress has a task to poll, or a thread is polling one.
    fn update_gate(&self) {
        let (Tasks { running, gate, .. }, requests) = (&self.tasks, &self.protocol.requests);
        gate.set(Reason::Tasks, !requests.woken.is_empty() || !requests.restless.is_empty() || *running > 0);
    }

    fn end_turn(&mut self) {
        self.tasks.running -= 1;
        self.update_gate();
    }

    /// Puts a pending task away. Its trigger may have fired since it looked, if another thread has made progress.
    fn park(&mut self, request: Request, task: Task, trigger: Trigger) {
        self.protocol.requests.replace(request, State::Task(Some(task)));
        let is_parked = match trigger {
            Trigger::Round | Trigger::Watch { .. } => false,
            Trigger::Completion(awaited) => self.protocol.requests.wake_on_completion(awaited, request),
            Trigger::Arrival { context, least_tag } => self.protocol.wake_on_arrival(context, least_tag, request),
        };
        if !is_parked {
            self.protocol.requests.restless.push_back((request, trigger));
            self.tasks.gate.close(Reason::Tasks);
        }
    }

    /// Takes out the next task that was woken, or else the next that is polled in every round.
    fn next_task(&mut self, woken: bool) -> Option<(Request, Task)> {
        let requests = &mut self.protocol.requests;
        let request = if woken { requests.woken.pop_front()? } else { requests.restless.pop_front()?.0 };
        let Some(State::Task(slot)) = requests.get(request) else { return None };
        let task = slot.take()?;
        self.tasks.running += 1;
        Some((request, task))
    }
}

/// Polls a task that has been taken out, and again up to `looks` times while it watches shared memory. True if it has
/// ended, or says that it has moved.
fn run(engine: &Engine, request: Request, task: Task, mut looks: u32) -> bool {
    // A user's operation may throw. Its task can then never go on, but the others must.
    let mut task = scopeguard::guard(task, |_| engine.with(Inner::end_turn));
    let mut outcome = poll(task.as_mut());
    while outcome.is_none() && looks > 0 && matches!(TRIGGER.get(), Trigger::Watch { .. }) {
        looks -= 1;
        outcome = poll(task.as_mut());
    }
    let task = scopeguard::ScopeGuard::into_inner(task);
    let Some(outcome) = outcome else {
        let trigger = TRIGGER.get();
        engine.with(|engine| {
            engine.end_turn();
            engine.park(request, task, trigger);
        });
        return matches!(trigger, Trigger::Watch { has_moved: true, .. });
    };
    // What it owns may need the engine in order to go.
    drop(task);
    engine.with(|engine| {
        engine.end_turn();
        engine.tasks.live -= 1;
        engine.protocol.requests.complete(request, outcome);
        engine.wake_threads();
    });
    true
}

/// For a call that waits for a request: if that is the one task that watches shared memory, polls just that for a moment.
#[inline]
pub(crate) fn glance_at(request: Request) {
    let engine = request.engine();
    let alone = engine.with(|engine| {
        let restless = &engine.protocol.requests.restless;
        (restless.len() == 1 && restless[0].0 == request).then(|| engine.next_task(false))?
    });
    if let Some((_, task)) = alone {
        run(engine, request, task, engine.job().spins().min(64));
    }
}

/// Polls the tasks that are due now. True if any moved, or if another thread has one and so may leave work behind.
#[inline(never)]
pub(crate) fn poll_due(engine: &Engine) -> bool {
    let (woken, restless, is_shared) = engine.with(|engine| {
        (engine.protocol.requests.woken.len(), engine.protocol.requests.restless.len(), engine.tasks.running > 0)
    });
    let mut moved = woken > 0 || is_shared;
    for turn in 0..woken + restless {
        if let Some((request, task)) = engine.with(|engine| engine.next_task(turn < woken)) {
            moved |= run(engine, request, task, 0);
        }
    }
    let has_woken = engine.with(|engine| {
        engine.update_gate();
        !engine.protocol.requests.woken.is_empty()
    });
    moved || has_woken
}
