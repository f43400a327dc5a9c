//! The loops that wait: each makes progress on an engine, and looks for its event in between.

use std::ops::ControlFlow;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use mpi_fabric::job::Job;

use crate::engine::polling::POLLS_PER_ANSWER;
use crate::engine::{Engine, Inner};
use crate::idle::Idle;
use crate::matching::Envelope;
use crate::progress::progress_until;
pub use crate::progress::{progress, progress_everywhere};
use crate::protocol::Protocol;
use crate::protocol::pending::Transfer;
use crate::protocol::state::Awaited;
use crate::request::Request;
use crate::{meter, task};

static WAITS_OUTSIDE: AtomicBool = AtomicBool::new(false);

/// Tells that something waits for a timer, or for a process that is no rank; so the job is not deadlocked.
pub fn note_outside_wait() {
    WAITS_OUTSIDE.store(true, Relaxed);
}

/// Whether that has been told since the last call.
pub fn take_outside_wait() -> bool {
    WAITS_OUTSIDE.swap(false, Relaxed)
}

/// Makes progress until `ready` gives a value.
#[inline(always)]
pub fn until<T>(engine: &'static Engine, ready: impl FnMut() -> Option<T>) -> T {
    until_noting(engine, ready, || None)
}

/// As [`until`]. For an event that is no request, `note` tells a report which message it stands for.
#[inline(always)]
pub fn until_noting<T>(
    engine: &'static Engine,
    ready: impl FnMut() -> Option<T>,
    note: impl Fn() -> Option<Envelope>,
) -> T {
    wait(engine, Awaited::Nothing, ready, note)
}

/// As [`until`], where `ready` is not likely to give a value before a request is complete.
#[inline(always)]
pub(crate) fn for_request<T>(request: Request, ready: impl FnMut() -> Option<T>) -> T {
    wait(request.engine(), Awaited::Request(request), ready, || None)
}

/// The same before there is an unexpected message that a pattern accepts.
#[inline(always)]
pub fn for_message<T>(engine: &'static Engine, pattern: Envelope, ready: impl FnMut() -> Option<T>) -> T {
    wait(engine, Awaited::Message(pattern), ready, || None)
}

#[inline(always)]
fn wait<T>(
    engine: &'static Engine,
    event: Awaited,
    mut ready: impl FnMut() -> Option<T>,
    note: impl Fn() -> Option<Envelope>,
) -> T {
    let mut idle = Idle::default();
    loop {
        if let Some(value) = ready() {
            return value;
        }
        if let Some(awaited) = idle.has_slept().then(&note).flatten() {
            engine.with(|engine| engine.protocol.requests.awaited = Awaited::Message(awaited));
        }
        idle.step(engine, &event);
    }
}

/// A wait whose caller looks for its event between the steps, and may run any code there.
#[derive(Default)]
pub struct Stepwise(Idle);

impl Stepwise {
    /// Rests as much as the steps so far call for, and makes progress. Before MPI has started it only naps.
    pub fn step(&mut self) {
        match Engine::if_started(0) {
            Some(_) => self.0.step(Engine::nearest(), &Awaited::Nothing),
            None => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

/// Runs a future to its end, with general progress while it waits.
#[inline(always)]
pub fn block_on<F: Future>(engine: &'static Engine, future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    until(engine, || task::poll(future.as_mut()))
}

/// Makes progress until something `holds` of the protocol of each engine.
pub fn for_protocol(holds: impl Fn(&Protocol) -> bool) {
    Engine::all().for_each(|engine| until(engine, || engine.inspect(&holds).then_some(())));
}

/// Makes progress until each send or receive that an engine now has under way has ended, or is not `wanted`.
pub fn for_transfers(engine: &'static Engine, wanted: impl Fn(Transfer) -> bool) {
    let all: Vec<_> =
        engine.inspect(|protocol| protocol.transfers().filter(|&(_, transfer)| wanted(transfer)).collect());
    for (request, _) in all {
        let has_ended = |engine: &mut Inner| {
            engine.protocol.requests.awaited = Awaited::Request(request);
            !engine.protocol.transfer(request).is_some_and(&wanted)
        };
        until(engine, || engine.with(has_ended).then_some(()));
    }
}

/// Makes progress once, and gives what `ready` then gives. The caller is likely to loop, so failing gives way.
#[inline]
pub fn once<T>(engine: &'static Engine, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    if let Some(value) = ready() {
        // Other ranks may be waiting for a window's service, while the program polls for what is there already.
        if Engine::has_siblings() || engine.with(|engine| engine.tasks.live > 0) {
            progress(engine);
        }
        return Some(value);
    }
    let moved = progress_until(engine, Some(&Awaited::Nothing));
    // A look at requests of other engines serves those.
    if let Some(value) = (moved || Engine::has_siblings()).then(&mut ready).flatten() {
        return Some(value);
    }
    if moved {
        return progress(engine).then(ready).flatten();
    }
    meter::note_poll_in_vain();
    give_way(engine);
    None
}

/// As [`until`], for an event outside MPI. It naps between looks, and the nap ends once one of the files is readable.
pub fn beside<T>(mut ready: impl FnMut() -> ControlFlow<T, Vec<Arc<OwnedFd>>>) -> T {
    const NAP: Duration = Duration::from_millis(2);
    loop {
        match ready() {
            ControlFlow::Break(value) => return value,
            ControlFlow::Continue(files) => _ = progress_everywhere() || mpi_base::system::is_readable(&files, NAP),
        }
    }
}

/// [`until`] for a `blocking` call, and [`once`] for any other.
pub fn until_or_once<T>(engine: &'static Engine, blocking: bool, ready: impl FnMut() -> Option<T>) -> Option<T> {
    if blocking { Some(until(engine, ready)) } else { once(engine, ready) }
}

/// For a call that a program may repeat while it waits for another rank: lets that rank run.
pub fn give_way(engine: &Engine) {
    let (crowded, polls) = engine.with(|engine| {
        engine.protocol.count_idle_call(&mut engine.transport);
        engine.polls = engine.polls.wrapping_add(1);
        (engine.job.host.crowded || engine.job.host.is_really_crowded(), engine.polls)
    });
    if polls.is_multiple_of(POLLS_PER_ANSWER) {
        engine.observer.on_polling(engine.number());
    }
    if crowded || engine.is_shared() {
        engine.end_turn();
        engine.job().host.give_cpu(std::thread::yield_now);
    }
}

/// Polls shared memory that another rank will write, for a moment. That notices the change sooner than [`until`] would.
#[inline(always)]
pub fn glance(job: &Job, is_ready: impl Fn() -> bool) -> bool {
    for _ in 0..128 {
        if is_ready() {
            return true;
        }
        if job.spins() == 0 {
            break;
        }
        // Looks in close succession take the line away from the rank that is about to write it.
        std::hint::spin_loop();
    }
    false
}

/// For a call that waits for nothing, and that a program may yet poll with: makes progress, or gives way.
#[inline(never)]
pub fn take_turn(engine: &'static Engine) {
    if !progress(engine) {
        give_way(engine);
    }
}
