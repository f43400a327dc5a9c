//! An engine: transports, the protocol and tasks, behind one lock. No user code runs, and nothing sleeps, while it is locked.
//!
//! Every process has a *first* engine, which alone has the network and the sockets. Where threads may call MPI at once and
//! have CPUs to do so, there are *side* engines too. Each has its own inbox, and serves some of the communicators.

mod checking;
pub mod faults;
mod messages;
pub mod polling;
mod rma;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use mpi_base::{BiasedGuard, BiasedLock, Vigil};
use mpi_fabric::host::layout::MOST_ENGINES;
use mpi_fabric::job::Job;
use mpi_fabric::transport::links::Links;
use mpi_fabric::transport::network::Network;
use mpi_fabric::transport::{Traffic, Way, shm};

use crate::events::Events;
use crate::gate::{Gate, Reason};
use crate::observer::Observer;
use crate::protocol::Protocol;
use crate::request::Request;
use crate::waiters::{Roll, Waiters};
use crate::yields::Yields;

/// What moves the messages of the communicators that name it.
pub struct Engine {
    inner: BiasedLock<Inner>,
    number: usize,
    pub(crate) gate: Gate,
    /// How often its countdown has run out; wrapping. It stands still while no thread is in MPI for it.
    ticks: AtomicU32,
    pub(crate) yields: Yields,
    pub(crate) roll: Roll,
    /// Whether packets may come from anywhere but shared memory.
    pub(crate) reaches_far: AtomicBool,
    /// It may be a provisional one, in which the rank reaches only itself.
    first_job: &'static Job,
    /// The job that has taken the place of a provisional one.
    pub(crate) next_job: OnceLock<&'static Job>,
    pub(crate) observer: &'static dyn Observer,
}

/// What the lock guards.
pub(crate) struct Inner {
    pub job: &'static Job,
    pub transport: Links,
    pub protocol: Protocol,
    pub tasks: Tasks,
    /// The waits and the rounds of progress until the next tick. At zero, no fast path waits until a round has ticked.
    pub countdown: u8,
    /// How often a fast path may poll. Each round of progress brings it up to date.
    pub patience: u32,
    /// By the number of a sibling: its ticks, and since when it has had that many.
    pub sightings: [Option<(u32, Instant)>; MOST_ENGINES],
    /// How many tests have failed, wrapping.
    pub polls: u32,
    pub waiters: Waiters,
}

pub(crate) struct Tasks {
    /// How many have begun and not ended.
    pub live: usize,
    /// How many are being polled, each by some thread.
    pub running: u32,
    pub gate: Gate,
}

static ENGINES: [OnceLock<Engine>; MOST_ENGINES] = [const { OnceLock::new() }; MOST_ENGINES];
static HAS_SIBLINGS: AtomicBool = AtomicBool::new(false);

/// Has this thread give up its biases as it ends.
fn resign_at_exit() {
    struct Resignation;
    impl Drop for Resignation {
        fn drop(&mut self) {
            Engine::all().for_each(|engine| engine.inner.resign());
        }
    }
    thread_local!(static AT_EXIT: Resignation = const { Resignation });
    // It fails in a thread that is ending. The next thread then takes the bias by force.
    _ = AT_EXIT.try_with(|_| {});
}

impl Engine {
    fn new(number: usize, job: &'static Job, network: Option<Network>, observer: &'static dyn Observer) -> Self {
        let (gate, transport) = (Gate::default(), Links::new(job, number, network));
        let reaches_far = AtomicBool::new(transport.reaches_far());
        let inner = BiasedLock::new(Inner {
            job,
            transport,
            protocol: Protocol::new(job, number, gate.clone()),
            tasks: Tasks { live: 0, running: 0, gate: gate.clone() },
            countdown: u8::MAX,
            patience: job.polls(),
            sightings: [None; _],
            polls: 0,
            waiters: Waiters::default(),
        });
        let (ticks, yields, roll, next_job) = Default::default();
        Self { inner, number, gate, ticks, yields, roll, reaches_far, first_job: job, next_job, observer }
    }

    /// Makes the first engine of this process, which then lives as long as that.
    pub fn start(job: &'static Job, network: Option<Network>, observer: &'static dyn Observer) -> &'static Self {
        let engine = ENGINES[0].get_or_init(|| Self::new(0, job, network, observer));
        engine.operate(|_| {});
        engine
    }

    /// A side engine, from 1 to [`Job::side_engines`]. It is made at its first use.
    pub fn side(number: usize) -> &'static Self {
        ENGINES[number].get_or_init(|| {
            let first = Self::first();
            HAS_SIBLINGS.store(true, Relaxed);
            Self::new(number, first.job(), None, first.observer)
        })
    }

    /// The engine with a number, if it has been made. The first is once MPI has started.
    #[inline(always)]
    pub fn if_started(number: usize) -> Option<&'static Self> {
        ENGINES.get(number)?.get()
    }

    /// The first engine, for code that is reached only from a communicator, a session or a request.
    #[inline(always)]
    pub fn first() -> &'static Self {
        Self::if_started(0).expect("MPI has been initialised")
    }

    /// For a call that needs no engine in particular: one that no other thread owns, if there is any.
    #[inline]
    pub fn nearest() -> &'static Self {
        let at_hand = || Self::all().find(|engine| engine.inner.lock_if_owner().is_some());
        Self::has_siblings().then(at_hand).flatten().unwrap_or_else(Self::first)
    }

    /// Those that have been made.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        ENGINES[..if Self::has_siblings() { MOST_ENGINES } else { 1 }].iter().filter_map(OnceLock::get)
    }

    /// Whether the process has more than one.
    #[inline(always)]
    pub(crate) fn has_siblings() -> bool {
        HAS_SIBLINGS.load(Relaxed)
    }

    pub(crate) fn siblings(&self) -> impl Iterator<Item = &'static Self> {
        Self::all().filter(|other| other.number != self.number)
    }

    /// Zero for the first.
    #[inline(always)]
    pub fn number(&self) -> usize {
        self.number
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> BiasedGuard<'_, Inner> {
        self.inner.lock()
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut Inner) -> R) -> R {
        work(&mut self.lock())
    }

    /// As [`with`](Self::with), to start an operation. A thread that alone does so gets the bias of the lock.
    #[inline(always)]
    pub(crate) fn operate<R>(&self, work: impl FnOnce(&mut Inner) -> R) -> R {
        work(&mut self.inner.lock_for_operation(resign_at_exit))
    }

    /// Whether fast paths may run. One that needs no more of the engine, as in memory that ranks share, asks just this.
    #[inline(always)]
    pub fn is_gate_open(&self) -> bool {
        self.gate.is_open()
    }

    /// The way into any other fast path. It does nothing unless this thread gets the lock at once and the gate is open.
    #[inline(always)]
    pub(crate) fn fast_path<R>(&self, work: impl FnOnce(&mut Inner) -> Option<R>) -> Option<R> {
        let mut inner = self.inner.lock_at_once()?;
        if self.is_gate_open() { work(&mut inner) } else { None }
    }

    /// As [`fast_path`](Self::fast_path), for one that waits. It is told how often it may poll.
    #[inline(always)]
    pub(crate) fn fast_wait<R>(&self, work: impl FnOnce(&mut Inner, u32) -> Option<R>) -> Option<R> {
        self.fast_path(
            #[inline(always)]
            |inner| {
                inner.countdown = inner.countdown.checked_sub(1)?;
                work(inner, inner.patience)
            },
        )
    }

    /// The job that it works in.
    #[inline(always)]
    pub fn job(&self) -> &'static Job {
        self.next_job.get().unwrap_or(&self.first_job)
    }

    /// Whether threads now take turns at it.
    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.inner.is_shared()
    }

    /// Whether another thread is at work in it.
    pub(crate) fn is_attended(&self, vigil: &mut Vigil) -> bool {
        self.inner.is_attended(vigil)
    }

    /// Lets other threads in at once, since this one has found nothing to do.
    pub(crate) fn end_turn(&self) {
        self.inner.end_turn();
    }

    /// Whether more than one thread of the process has used any.
    pub fn has_had_threads() -> bool {
        Self::all().any(|engine| engine.inner.was_shared())
    }

    /// Whether this thread can lock it without getting in the way of another.
    pub(crate) fn is_at_hand(&self) -> bool {
        self.inner.is_at_hand()
    }

    /// False if a round of progress would have nothing to do. It takes no lock.
    pub(crate) fn may_have_work(&self) -> bool {
        self.gate.has_any([Reason::Replies, Reason::Backlog, Reason::Tasks])
            || self.reaches_far.load(Relaxed)
            || shm::has_packet(self.job().host, self.number)
    }

    pub(crate) fn ticks(&self) -> u32 {
        self.ticks.load(Relaxed)
    }

    pub(crate) fn note_tick(&self) {
        self.ticks.store(self.ticks().wrapping_add(1), Relaxed);
    }

    /// Wakes the other threads of this process, after a change that no packet tells them of.
    pub fn wake_threads(&self) {
        // The lock orders the change before the look at the bell.
        self.with(|engine| engine.wake_threads());
    }

    /// Lends the protocol to a question about what is under way.
    pub fn inspect<R>(&self, ask: impl FnOnce(&Protocol) -> R) -> R {
        self.with(|engine| ask(&engine.protocol))
    }

    /// What has gone each way through all engines, in the order of [`Way::ALL`].
    pub fn traffic() -> [Traffic; Way::ALL.len()] {
        Way::ALL.map(|way| Self::all().map(|engine| engine.with(|engine| engine.transport.traffic(way))).sum())
    }

    /// Whether [`take_events`](Self::take_events) would give any.
    #[inline(always)]
    pub fn has_events(&self) -> bool {
        self.gate.has(Reason::Events)
    }

    /// Tells the observer of the events that wait, which may run callbacks of the user.
    #[inline(always)]
    pub fn deliver_events(&self) {
        if self.has_events() {
            self.observer.on_events();
        }
    }

    /// What has happened since the last call.
    pub fn take_events(&self) -> Events {
        self.with(|engine| engine.protocol.take_events())
    }
}

impl Inner {
    pub fn wake_threads(&self) {
        self.job.host.wake_own();
    }
}

impl Request {
    /// The engine that it belongs to. If its number names none, the first will not know it.
    #[inline(always)]
    pub fn engine(self) -> &'static Engine {
        match self.side_engine() {
            None => Engine::first(),
            Some(_) if self == Self::COMPLETE => Engine::nearest(),
            Some(number) => Engine::if_started(number).unwrap_or_else(Engine::first),
        }
    }
}
