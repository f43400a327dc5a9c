//! What a thread does while its wait finds no progress to make: spin, then yield, then sleep.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use mpi_base::report;
use mpi_fabric::host::bell::Announcement;

use crate::engine::Engine;
use crate::gate::Reason;
use crate::meter;
use crate::observer::LongWait;
use crate::progress::{progress, serve};
use crate::protocol::state::Awaited;

/// How long to yield before sleeping. A wake-up costs about 50 µs, which is little beside this.
const YIELD_ROOMY: Duration = Duration::from_millis(5);
/// The same with more ranks than CPUs, where every yield takes time from a rank that has work.
const YIELD_CROWDED: Duration = Duration::from_micros(500);
/// How long to poll between announcing a sleep and sleeping; see `sync::waker_fence`.
pub(crate) const DROWSY: Duration = Duration::from_micros(20);
/// How long a matched sender may keep silent before its data is fetched from it.
const ABSENT_ROOMY: Duration = Duration::from_micros(30);
/// The same where it may just be waiting for its turn at a CPU. That is less than `YIELD_CROWDED`.
const ABSENT_CROWDED: Duration = Duration::from_micros(300);

/// Where threads take turns at an engine, one that waits leaves its lock alone in all but one of this many idle rounds.
const ROUNDS_PER_LOCK: u32 = 16;

/// Says that this thread is about to sleep, and asks to be woken when there is room for what any engine has to send.
pub(crate) fn announce(engine: &'static Engine) -> Announcement {
    let announcement = engine.job().host.own_bell().announce();
    for engine in Engine::all().filter(|engine| engine.gate.has(Reason::Backlog)) {
        engine.with(|engine| engine.protocol.await_room(&mut engine.transport));
    }
    announcement
}

/// Sleeps until there is something for any engine. It may return early.
pub(crate) fn sleep(announcement: Announcement) {
    let (first, host) = (Engine::first(), Engine::first().job().host);
    if !first.reaches_far.load(Relaxed) {
        return host.own_bell().sleep(announcement, host.longest_sleep());
    }
    match first.with(|engine| engine.transport.prepare_sleep()) {
        Some(rest) => rest.take(host, announcement),
        None => std::thread::yield_now(),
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
pub(crate) struct Idle {
    /// The rounds since anything moved.
    rounds: u32,
    stage: Stage,
    /// From the first sleep on.
    long_wait: Option<LongWait>,
}

impl Idle {
    /// Whether the next step may have to say what the wait is for.
    #[inline(always)]
    pub fn has_slept(&self) -> bool {
        matches!(self.stage, Stage::Woken)
    }

    /// Rests as much as the rounds so far call for, and makes progress. The caller looks for its event between steps,
    /// so it has always looked since the last progress when a rest begins.
    #[inline(never)]
    pub fn step(&mut self, engine: &'static Engine) {
        let (job, is_shared) = (engine.job(), engine.is_shared());
        // Threads may outnumber the CPUs where ranks do not.
        let spins = if is_shared { job.spins() / 32 } else { job.spins() };
        if !matches!(self.stage, Stage::Busy) || self.rounds > if engine.yields.may_spin() { spins } else { 0 } {
            self.stage = self.rest(engine);
        }
        meter::note_round(self.rounds > 0);
        let is_spared = is_shared
            && !self.rounds.is_multiple_of(ROUNDS_PER_LOCK)
            && !engine.may_have_work()
            && !engine.has_events();
        if !is_spared && progress(engine) {
            (self.rounds, self.stage, self.long_wait) = Default::default();
        } else {
            self.rounds = self.rounds.saturating_add(1);
            if self.has_slept() {
                // What tasks have just looked for is not what the caller is about to.
                engine.with(|engine| engine.protocol.requests.awaited = Awaited::Nothing);
            }
        }
    }

    fn rest(&mut self, engine: &'static Engine) -> Stage {
        let (now, host) = (Instant::now(), engine.job().host);
        let announce = || Stage::Drowsy(announce(engine), Instant::now());
        let fetch = || engine.with(|engine| engine.protocol.fetch_from_absent(&mut engine.transport));
        let (absent, yielding) =
            if host.crowded { (ABSENT_CROWDED, YIELD_CROWDED) } else { (ABSENT_ROOMY, YIELD_ROOMY) };
        let stage = match self.stage {
            Stage::Busy if !engine.yields.may_yield() => {
                engine.yields.count_wait();
                return if fetch() { Stage::Busy } else { announce() };
            }
            Stage::Busy => {
                engine.yields.count_wait();
                Stage::Yielding(now)
            }
            Stage::Drowsy(_, since) if now - since <= DROWSY && !engine.yields.may_yield() => return self.stage,
            Stage::Yielding(since) if now - since > absent && fetch() => return Stage::Busy,
            Stage::Yielding(since) if now - since > yielding => return announce(),
            Stage::Woken => {
                let wait = self.long_wait.get_or_insert(LongWait {
                    engine: engine.number(),
                    since: now,
                    last_look: None,
                    has_reported: false,
                });
                engine.observer.on_long_wait(wait, now);
                return announce();
            }
            Stage::Drowsy(announcement, since) if now - since > DROWSY => return Stage::LastLook(announcement),
            Stage::LastLook(_) if host.is_aborting() => report::follow_abort(),
            Stage::LastLook(announcement) => {
                // If the bell has rung, there will be no sleep, and another thread may be at work.
                if !host.own_bell().has_rung(announcement) && engine.siblings().any(serve) {
                    self.long_wait = None;
                    return Stage::Busy;
                }
                sleep(announcement);
                return Stage::Woken;
            }
            stage => stage,
        };
        std::thread::yield_now();
        let time = now.elapsed();
        engine.yields.note(time, host.crowded);
        if matches!(self.stage, Stage::Busy) && !host.crowded && Engine::has_had_threads() {
            engine.yields.note_first(time);
        }
        stage
    }
}
