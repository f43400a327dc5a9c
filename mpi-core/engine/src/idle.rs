//! What a thread does while its wait finds no progress to make: spin, then yield, then sleep.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use mpi_base::{Vigil, report};
use mpi_fabric::host::bell::Announcement;

use crate::engine::Engine;
use crate::gate::Reason;
use crate::observer::LongWait;
use crate::progress::{progress_until, serve};
use crate::protocol::state::Awaited;
use crate::{meter, task};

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

/// A thread that leaves the polling to another looks for itself after this long. Something but its event may end its wait,
/// and the other may only be sending.
const LONGEST_STANDBY: Duration = Duration::from_micros(100);
/// The same in rounds, for one that cannot say what it waits for.
const ROUNDS_PER_LOOK: u32 = 128;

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
    /// Whether the last round has moved anything.
    has_moved: bool,
    /// Whether the last step has left its progress to the next.
    has_paused: bool,
    stage: Stage,
    /// From the first sleep on.
    long_wait: Option<LongWait>,
    vigil: Vigil,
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
    pub fn step(&mut self, engine: &'static Engine, event: &Awaited) {
        if engine.is_shared() {
            return self.step_among_threads(engine, event);
        }
        if !std::mem::take(&mut self.has_paused) {
            self.pause(engine, engine.job().spins(), true);
            self.has_paused = self.look_first(engine, event);
            if self.has_paused {
                return;
            }
        }
        // Where the caller alone can tell, it looks after the first packet, and then after each batch.
        let may_stop = !self.has_moved || !matches!(event, Awaited::Nothing);
        self.has_moved = self.poll(engine, may_stop.then_some(event));
    }

    /// After a rest on a crowded host, other ranks have run. What they have posted may tell where their messages go, which saves
    /// a copy. So tasks look before anything is received. True if the caller is to do so too.
    #[inline(always)]
    fn look_first(&mut self, engine: &'static Engine, event: &Awaited) -> bool {
        if matches!(self.stage, Stage::Busy) || !engine.job().host.crowded {
            return false;
        }
        if engine.gate.has(Reason::Tasks) && task::poll_due(engine) {
            self.note_movement();
        }
        matches!(event, Awaited::Nothing)
    }

    /// Where threads take turns at an engine, one polls for all. The others keep away from its lock until their event
    /// has come, or the poller has gone.
    #[inline(never)]
    fn step_among_threads(&mut self, engine: &'static Engine, event: &Awaited) {
        let has_event = !matches!(event, Awaited::Nothing);
        if self.rounds > 0 {
            engine.end_turn();
        }
        if self.share_round(engine, !has_event && !self.rounds.is_multiple_of(ROUNDS_PER_LOOK)) {
            return;
        }
        let join = || engine.with(|inner| inner.waiters.join(&engine.roll, &mut inner.protocol, *event));
        let place = (has_event && self.is_spinning_or_yielding(engine)).then(join).flatten();
        engine.end_turn();
        let Some(place) = place else { return };
        let began = Instant::now();
        self.vigil = Vigil::default();
        while engine.roll.has(place)
            && engine.is_shared()
            && self.is_spinning_or_yielding(engine)
            && began.elapsed() < LONGEST_STANDBY
        {
            self.share_round(engine, true);
            engine.end_turn();
        }
    }

    /// Whether this thread has a CPU to itself, and is not on its way to sleep. Only then does it leave the polling to another.
    fn is_spinning_or_yielding(&self, engine: &Engine) -> bool {
        matches!(self.stage, Stage::Busy | Stage::Yielding(_)) && engine.yields.may_spin()
    }

    /// A round in which this thread polls, unless it `may_stand_by` and another does that. True if this one moves anything.
    fn share_round(&mut self, engine: &'static Engine, may_stand_by: bool) -> bool {
        let stands_by = may_stand_by && self.is_spinning_or_yielding(engine) && engine.is_attended(&mut self.vigil);
        // Threads may outnumber the CPUs where ranks do not.
        self.pause(engine, engine.job().spins() / 32, !stands_by);
        if stands_by && self.is_spinning_or_yielding(engine) {
            self.rounds = self.rounds.saturating_add(1);
            return false;
        }
        self.poll(engine, None)
    }

    /// Rests once a wait has spun for so many rounds. A thread that no longer `polls` takes the lock only on its way to sleep.
    #[inline(always)]
    fn pause(&mut self, engine: &'static Engine, spins: u32, polls: bool) {
        if !matches!(self.stage, Stage::Busy) || self.rounds > if engine.yields.may_spin() { spins } else { 0 } {
            self.stage = self.rest(engine, polls);
        }
        meter::note_round(self.rounds > 0);
    }

    #[inline(always)]
    fn note_movement(&mut self) {
        (self.rounds, self.stage, self.long_wait) = Default::default();
    }

    /// A round of progress. True if anything moved.
    #[inline(always)]
    fn poll(&mut self, engine: &'static Engine, event: Option<&Awaited>) -> bool {
        let moved = progress_until(engine, event);
        if moved {
            self.note_movement();
        } else {
            self.rounds = self.rounds.saturating_add(1);
            if self.has_slept() {
                // What tasks have just looked for is not what the caller is about to.
                engine.with(|engine| engine.protocol.requests.awaited = Awaited::Nothing);
            }
        }
        moved
    }

    fn rest(&mut self, engine: &'static Engine, polls: bool) -> Stage {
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
            Stage::Yielding(since) if polls && now - since > absent && fetch() => return Stage::Busy,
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
                host.give_cpu(|| sleep(announcement));
                return Stage::Woken;
            }
            stage => stage,
        };
        if host.crowded {
            if host.give_cpu(std::thread::yield_now) {
                engine.yields.note_hog();
            }
            return stage;
        }
        std::thread::yield_now();
        let time = now.elapsed();
        engine.yields.note(time);
        if matches!(self.stage, Stage::Busy) && Engine::has_had_threads() {
            engine.yields.note_first(time);
        }
        stage
    }
}
