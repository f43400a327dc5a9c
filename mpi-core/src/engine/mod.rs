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
    /// How many tests have failed, wrapping.
    polls: u32,
}

static ENGINE: BiasedLock<Option<Engine>> = BiasedLock::new(None);

/// Makes the engine, which then lives as long as the process.
pub(crate) fn start(job: &'static Job, network: Option<Network>) {
    let (transport, protocol) = (Links::new(job, network), Protocol::new(job));
    *ENGINE.lock() = Some(Engine { job, transport, protocol, tasks: Tasks::default(), polls: 0 });
}

/// Moves the engine from a provisional job to the real one, at a moment when this rank has no packet under way to
/// itself. `announce` runs at that moment.
pub(crate) fn move_to(job: Job, mut network: Option<Network>, announce: impl Fn(Job) -> &'static Job) {
    let mut job = Some(job);
    wait::for_engine(|engine| {
        let is_quiet = !engine.protocol.progress(&mut engine.transport) && engine.protocol.is_idle();
        let Some(job) = job.take_if(|_| is_quiet).map(&announce) else { return false };
        engine.wake_threads();
        (engine.job, engine.transport) = (job, Links::new(job, network.take()).succeed(&engine.transport));
        engine.protocol.move_to(job, &mut engine.transport);
        true
    });
}

/// Gives the engine a network in place of one that has been closed.
pub(crate) fn reopen_network(network: Network) {
    with(|engine| {
        engine.transport.network = Some(Box::new(network));
        engine.protocol.move_to(engine.job, &mut engine.transport);
    });
}

pub(crate) fn has_network() -> bool {
    with(|engine| engine.transport.network.is_some())
}

/// Closes the network, if there is one, once all ranks have come to do the same.
pub(crate) fn close_network() -> crate::Result<()> {
    with(|engine| engine.transport.network.take()).map_or(Ok(()), |network| network.close())
}

/// Takes leave of the processes of other jobs.
pub(crate) fn close_sockets() {
    if with(|engine| engine.transport.sockets.as_mut().map(|sockets| sockets.countdown = 0).is_some()) {
        // A caller that has not been taken yet is owed a goodbye too.
        while wait::progress() {}
        with(|engine| engine.transport.sockets.iter_mut().for_each(|sockets| sockets.say_goodbye()));
        wait::until(|| with(|engine| engine.is_drained().then(|| engine.transport.sockets = None)));
    }
}

/// Borrows the engine. Whatever leads here is made from a communicator, so the engine exists.
#[inline(always)]
pub(crate) fn with<R>(work: impl FnOnce(&mut Engine) -> R) -> R {
    work(ENGINE.lock().as_mut().expect("MPI has been initialised"))
}

/// As [`with`], for a short cut: it does nothing once a second thread has called MPI.
#[inline(always)]
pub(crate) fn alone<R>(work: impl FnOnce(&mut Engine) -> Option<R>) -> Option<R> {
    work(ENGINE.lock_if_owner()?.as_mut()?)
}

/// Whether more than one thread has called MPI.
pub(crate) fn is_shared() -> bool {
    ENGINE.is_shared()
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

    /// Whether all that has been sent has left this process.
    pub fn is_drained(&self) -> bool {
        self.protocol.is_idle() && self.transport.sockets.as_ref().is_none_or(|sockets| !sockets.has_backlog())
    }

    /// Whether a thread that has the engine [`alone`] may keep it while it polls: nothing else waits to be done.
    #[inline(always)]
    pub fn may_linger(&self) -> bool {
        !self.has_task_work() && self.protocol.is_idle() && !crate::meter::has_events()
    }
}
