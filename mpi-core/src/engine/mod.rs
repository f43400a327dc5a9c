//! The state of all communication in the process, behind one lock.
//!
//! No user code runs, and nothing sleeps, while the engine is borrowed.

pub(crate) mod lock;
pub(crate) mod task;
pub(crate) mod wait;

use lock::BiasedLock;
use task::Tasks;

use crate::job::Job;
use crate::protocol::Protocol;
use crate::transport::links::Links;
use crate::transport::network::Network;

pub(crate) struct Engine {
    pub job: &'static Job,
    pub transport: Links,
    pub protocol: Protocol,
    pub tasks: Tasks,
}

static ENGINE: BiasedLock<Option<Engine>> = BiasedLock::new(None);

/// Makes the engine, which then lives as long as the process.
pub(crate) fn start(job: &'static Job, network: Option<Network>) {
    let (transport, protocol) = (Links::new(job, network), Protocol::new(job));
    *ENGINE.lock() = Some(Engine { job, transport, protocol, tasks: Tasks::default() });
}

/// Closes the network, if there is one, once all ranks have come to do the same.
pub(crate) fn close_network() -> crate::Result<()> {
    with(|engine| engine.transport.network.take()).map_or(Ok(()), |network| network.close())
}

/// Borrows the engine. Whatever leads here is made from a communicator, so the engine exists.
#[inline(always)]
pub(crate) fn with<R>(work: impl FnOnce(&mut Engine) -> R) -> R {
    work(ENGINE.lock().as_mut().expect("MPI has been initialised"))
}

/// As [`with`], at any time.
pub(crate) fn if_started<R>(work: impl FnOnce(&mut Engine) -> R) -> Option<R> {
    ENGINE.lock().as_mut().map(work)
}

impl Engine {
    /// Wakes the other threads of this process, after a change that no packet tells them of.
    pub fn wake_threads(&self) {
        self.job.host.wake_own();
    }

    /// Whether a waiting thread may keep the engine while it polls: no other thread or task needs it.
    #[inline(always)]
    pub fn may_linger(&self) -> bool {
        self.tasks.is_empty() && self.protocol.is_idle() && !ENGINE.is_shared()
    }
}
