//! The engine: the transports, the protocol and the tasks of a process, behind one lock.
//!
//! No user code runs, and nothing sleeps, while it is locked.

mod messages;

use std::collections::VecDeque;
use std::sync::OnceLock;

use mpi_base::lock::biased::BiasedLock;
use mpi_fabric::job::Job;
use mpi_fabric::transport::links::Links;
use mpi_fabric::transport::network::Network;
use mpi_fabric::transport::{Traffic, Way};

use crate::events::Events;
use crate::gate::{Gate, Reason};
use crate::observer::Observer;
use crate::protocol::Protocol;
use crate::request::Request;

/// What moves the messages of the communicators that name it.
pub struct Engine {
    inner: BiasedLock<Inner>,
    gate: Gate,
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
    /// Where the last searches of long arrays of requests have stopped, by a hash of their addresses.
    pub bookmarks: [usize; 16],
    /// How many tests have failed, wrapping.
    pub polls: u32,
}

pub(crate) struct Tasks {
    /// How many have begun and not ended.
    pub live: usize,
    /// Those that are polled in every round.
    pub restless: VecDeque<Request>,
    /// How many are being polled, each by some thread.
    pub running: u32,
    pub gate: Gate,
}

static ENGINE: OnceLock<Engine> = OnceLock::new();

/// Locks the engine that requests, tasks and waits belong to.
#[inline(always)]
pub(crate) fn with<R>(work: impl FnOnce(&mut Inner) -> R) -> R {
    Engine::current().with(work)
}

impl Engine {
    /// Makes the engine of this process, which then lives as long as that.
    pub fn start(job: &'static Job, network: Option<Network>, observer: &'static dyn Observer) -> &'static Self {
        ENGINE.get_or_init(|| {
            let gate = Gate::default();
            let inner = Inner {
                job,
                transport: Links::new(job, network),
                protocol: Protocol::new(job, gate.clone()),
                tasks: Tasks { live: 0, restless: VecDeque::new(), running: 0, gate: gate.clone() },
                bookmarks: [0; _],
                polls: 0,
            };
            Self { inner: BiasedLock::new(inner), gate, first_job: job, next_job: OnceLock::new(), observer }
        })
    }

    /// The engine of this process, once MPI has started.
    #[inline(always)]
    pub fn started() -> Option<&'static Self> {
        ENGINE.get()
    }

    /// The same, for code that is reached only from a communicator, a session or a request.
    #[inline(always)]
    pub fn current() -> &'static Self {
        Self::started().expect("MPI has been initialised")
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut Inner) -> R) -> R {
        work(&mut self.inner.lock())
    }

    /// Whether fast paths may run. One that needs no more of the engine, as in memory that ranks share, asks just this.
    #[inline(always)]
    pub fn is_gate_open(&self) -> bool {
        self.gate.is_open()
    }

    /// The way into any other fast path. It does nothing once a second thread has called MPI, or while the gate is closed.
    #[inline(always)]
    pub(crate) fn fast_path<R>(&self, work: impl FnOnce(&mut Inner) -> Option<R>) -> Option<R> {
        let mut inner = self.inner.lock_if_owner()?;
        if self.is_gate_open() { work(&mut inner) } else { None }
    }

    /// The job that it works in.
    #[inline(always)]
    pub fn job(&self) -> &'static Job {
        self.next_job.get().unwrap_or(&self.first_job)
    }

    /// Whether more than one thread has used it.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.inner.is_shared()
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

    /// What has gone each way, in the order of [`Way::ALL`].
    pub fn traffic(&self) -> [Traffic; Way::ALL.len()] {
        self.with(|engine| Way::ALL.map(|way| engine.transport.traffic(way)))
    }

    /// Whether [`take_events`](Self::take_events) would give any.
    #[inline(always)]
    pub fn has_events(&self) -> bool {
        self.gate.has(Reason::Events)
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
