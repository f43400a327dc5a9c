//! Making progress, and what to do while there is none: spin, then yield, then sleep.

use std::ops::ControlFlow;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use mpi_base::report;
use mpi_fabric::host::Host;
use mpi_fabric::host::bell::Announcement;

use crate::engine::{Engine, Inner, with};
use crate::gate::Reason;
use crate::observer::LongWait;
use crate::protocol::Protocol;
use crate::protocol::pending::Transfer;
use crate::protocol::state::Awaited;
use crate::task;

/// How long to yield before sleeping. A wake-up costs about 50 µs, which is little beside this.
const YIELD_ROOMY: Duration = Duration::from_millis(5);
/// The same with more ranks than CPUs, where every yield takes time from a rank that has work.
const YIELD_CROWDED: Duration = Duration::from_micros(500);
/// How long to poll between announcing a sleep and sleeping; see `sync::waker_fence`.
const DROWSY: Duration = Duration::from_micros(20);
/// How long a matched sender may keep silent before its data is fetched from it.
const ABSENT_ROOMY: Duration = Duration::from_micros(30);
/// The same where it may just be waiting for its turn at a CPU. That is less than `YIELD_CROWDED`.
const ABSENT_CROWDED: Duration = Duration::from_micros(300);

/// A yield that takes this long has gone to some other program, which keeps the CPU for a whole time slice. A rank
/// that sleeps gets it back sooner, so the next waits do that at once.
const SLOW_YIELD: Duration = Duration::from_millis(1);
const WAITS_WITHOUT_YIELDING: u32 = 200;
/// How many of those waits are left.
static SLOW_YIELDS: AtomicU32 = AtomicU32::new(0);

/// Of this many tests that fail, one looks whether `mpiexec` asks what for.
const POLLS_PER_ANSWER: u32 = 1024;

static WAITS_OUTSIDE: AtomicBool = AtomicBool::new(false);

/// Tells that something waits for a timer, or for a process that is no rank; so the job is not deadlocked.
pub fn note_outside_wait() {
    WAITS_OUTSIDE.store(true, Relaxed);
}

/// Whether that has been told since the last call.
pub fn take_outside_wait() -> bool {
    WAITS_OUTSIDE.swap(false, Relaxed)
}

/// One round of progress. True if anything moved.
#[inline]
pub fn progress() -> bool {
    let engine = Engine::current();
    if engine.has_events() {
        engine.observer.on_events();
    }
    let (moved, has_tasks) =
        engine.with(|engine| (engine.protocol.progress(&mut engine.transport), engine.tasks.gate.has(Reason::Tasks)));
    (has_tasks && task::poll_due()) | moved
}

/// Makes progress until `ready` gives a value.
#[inline(always)]
pub fn until<T>(ready: impl FnMut() -> Option<T>) -> T {
    until_noting(ready, || None)
}

/// As [`until`]. For an event that is no request, `note` tells a report what it is.
#[inline(always)]
pub fn until_noting<T>(mut ready: impl FnMut() -> Option<T>, note: impl Fn() -> Option<Awaited>) -> T {
    let mut idle = Idle::default();
    loop {
        if let Some(value) = ready() {
            return value;
        }
        if let Some(awaited) = matches!(idle.stage, Stage::Woken).then(&note).flatten() {
            with(|engine| engine.protocol.requests.awaited = awaited);
        }
        idle.step();
    }
}

/// Runs a future to its end, with general progress while it waits.
#[inline]
pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    until(|| task::poll(future.as_mut()))
}

/// Makes progress until something `holds` of the protocol.
pub fn for_protocol(holds: impl Fn(&Protocol) -> bool) {
    until(|| Engine::current().inspect(&holds).then_some(()));
}

/// Makes progress until each send or receive that is now under way has ended, or is not `wanted`.
pub fn for_transfers(wanted: impl Fn(Transfer) -> bool) {
    let all: Vec<_> = with(|engine| engine.protocol.transfers().filter(|&(_, transfer)| wanted(transfer)).collect());
    for (request, _) in all {
        let has_ended = |engine: &mut Inner| {
            engine.protocol.requests.awaited = Awaited::Request(request);
            !engine.protocol.transfer(request).is_some_and(&wanted)
        };
        until(|| with(has_ended).then_some(()));
    }
}

/// Makes progress once, and gives what `ready` then gives. The caller is likely to loop, so failing gives way.
#[inline]
pub fn once<T>(mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    if let Some(value) = ready() {
        // Other ranks may be waiting for a window's service, while the program polls for what is there already.
        if Engine::started().is_some_and(|engine| engine.with(|engine| engine.tasks.live > 0)) {
            progress();
        }
        return Some(value);
    }
    let moved = progress();
    let value = ready();
    if value.is_none() && !moved {
        give_way();
    }
    value
}

/// As [`until`], for an event outside MPI. It naps between looks, and the nap ends once one of the files is readable.
pub fn beside<T>(mut ready: impl FnMut() -> ControlFlow<T, Vec<Arc<OwnedFd>>>) -> T {
    const NAP: Duration = Duration::from_millis(2);
    loop {
        match ready() {
            ControlFlow::Break(value) => return value,
            ControlFlow::Continue(files) => _ = progress() || mpi_base::system::is_readable(&files, NAP),
        }
    }
}

/// [`until`] for a `blocking` call, and [`once`] for any other.
pub fn until_or_once<T>(blocking: bool, ready: impl FnMut() -> Option<T>) -> Option<T> {
    if blocking { Some(until(ready)) } else { once(ready) }
}

/// For a call that a program may repeat while it waits for another rank: lets that rank run.
pub fn give_way() {
    let (crowded, polls) = with(|engine| {
        engine.protocol.count_idle_call(&mut engine.transport);
        engine.polls = engine.polls.wrapping_add(1);
        (engine.job.host.crowded || engine.job.host.is_really_crowded(), engine.polls)
    });
    if polls.is_multiple_of(POLLS_PER_ANSWER) {
        Engine::current().observer.on_polling();
    }
    if crowded || Engine::current().is_shared() {
        std::thread::yield_now();
    }
}

#[derive(Clone, Copy, Default)]
enum Stage {
    #[default]
    Busy,
    Yielding(Instant),
    /// A sleep was announced at this time.
    Drowsy(Announcement, Instant),
    /// One more look, and then the sleep.
    LastLook(Announcement),
    /// A sleep has ended. Unless something moves, it was for nothing, or for another thread.
    Woken,
}

#[derive(Default)]
struct Idle {
    /// The rounds since anything moved.
    rounds: u32,
    stage: Stage,
    /// From the first sleep on.
    long_wait: Option<LongWait>,
}

impl Idle {
    /// Rests as much as the rounds so far call for, and makes progress. The caller looks for its event between steps,
    /// so it has always looked since the last progress when a rest begins.
    #[inline(never)]
    fn step(&mut self) {
        let engine = Engine::current();
        let job = engine.job();
        // Threads may outnumber the CPUs where ranks do not.
        if self.rounds > if engine.is_shared() { job.spins() / 32 } else { job.spins() } {
            self.stage = self.rest(job.host);
        }
        if progress() {
            (self.rounds, self.stage, self.long_wait) = Default::default();
        } else {
            self.rounds = self.rounds.saturating_add(1);
            if matches!(self.stage, Stage::Woken) {
                // What tasks have just looked for is not what the caller is about to.
                with(|engine| engine.protocol.requests.awaited = Awaited::Nothing);
            }
        }
    }

    fn rest(&mut self, host: &Host) -> Stage {
        let (now, bell) = (Instant::now(), host.own_bell());
        let announce = || {
            let announcement = bell.announce();
            with(|engine| engine.protocol.await_room(&mut engine.transport));
            Stage::Drowsy(announcement, Instant::now())
        };
        let fetch = || with(|engine| engine.protocol.fetch_from_absent(&mut engine.transport));
        let (absent, yielding) =
            if host.crowded { (ABSENT_CROWDED, YIELD_CROWDED) } else { (ABSENT_ROOMY, YIELD_ROOMY) };
        let stage = match self.stage {
            Stage::Busy if SLOW_YIELDS.load(Relaxed) > 0 => {
                SLOW_YIELDS.store(SLOW_YIELDS.load(Relaxed).saturating_sub(1), Relaxed);
                return if fetch() { Stage::Busy } else { announce() };
            }
            Stage::Busy => Stage::Yielding(now),
            Stage::Drowsy(_, since) if now - since <= DROWSY && SLOW_YIELDS.load(Relaxed) > 0 => return self.stage,
            Stage::Yielding(since) if now - since > absent && fetch() => return Stage::Busy,
            Stage::Yielding(since) if now - since > yielding => return announce(),
            Stage::Woken => {
                let wait = self.long_wait.get_or_insert(LongWait { since: now, last_look: None, has_reported: false });
                Engine::current().observer.on_long_wait(wait, now);
                return announce();
            }
            Stage::Drowsy(announcement, since) if now - since > DROWSY => return Stage::LastLook(announcement),
            Stage::LastLook(_) if host.is_aborting() => report::follow_abort(),
            Stage::LastLook(announcement) => {
                match with(|engine| engine.transport.prepare_sleep()) {
                    Some(rest) => rest.take(host, announcement),
                    None => std::thread::yield_now(),
                }
                return Stage::Woken;
            }
            stage => stage,
        };
        std::thread::yield_now();
        if !host.crowded && now.elapsed() > SLOW_YIELD {
            SLOW_YIELDS.store(WAITS_WITHOUT_YIELDING, Relaxed);
        }
        stage
    }
}

/// Polls a word in shared memory that another rank will set, for a moment and while CPUs are free. That notices the
/// change sooner than [`until`] would.
#[inline(always)]
pub fn glance<T>(host: &Host, ready: impl Fn() -> Option<T>) -> Option<T> {
    let polls = if host.crowded { 0 } else { 128 };
    for _ in 0..polls {
        if let Some(value) = ready() {
            return Some(value);
        }
        // Looks in close succession take the line away from the rank that is about to write it.
        std::hint::spin_loop();
    }
    ready()
}

/// For a call that waits for nothing, and that a program may yet poll with: makes progress, or gives way.
#[inline(never)]
pub fn take_turn() {
    if !progress() {
        give_way();
    }
}
