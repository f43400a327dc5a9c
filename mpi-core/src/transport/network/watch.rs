//! Notices a cut link or a dead rank, which look to a waiting rank just as a slow peer does.
//!
//! The first rank of each host keeps a thread with a wire of its own. It sends signs of life to the next host, and
//! ends the job when those of the previous one stop. It also stands in for launchers that let a job outlive a rank.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::{Pid, test_kill_process};

use super::directory::Directory;
use super::wire::{Event, Fault, Wire};
use crate::job::Job;
use crate::runtime;
use crate::transport::Peer;

const TICK: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long a death is left to the launcher, which knows its cause.
const MOURNING: Duration = Duration::from_secs(3);

/// What the first rank of the job has decided for all watches.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub key: u64,
    pub timeout: Duration,
    /// Whether a peer that has been reached refuses a frame only if it is dead, as over TCP.
    pub refusal_is_death: bool,
}

/// Dropping it stops the thread.
pub(super) struct Watch(Option<(Sender<()>, JoinHandle<()>)>);

/// Time is counted in ticks, so that a job that is suspended as a whole does not take that for silence.
struct Watcher {
    wire: Box<dyn Wire>,
    terms: Terms,
    /// Each with its description, since the launcher may be out of reach by the time that one is needed.
    next: Option<(Peer, String)>,
    previous: Option<String>,
    neighbors: Vec<(Peer, Pid)>,
    silence: Duration,
    /// Since the last sign went, once one has.
    pause: Option<Duration>,
    /// Since the neighbours were last looked at.
    unchecked: Duration,
    /// Once this rank has begun to close, others may leave.
    closing: bool,
}

impl Watch {
    pub fn start(mut wire: Box<dyn Wire>, directory: Directory, job: &Job, terms: Terms) -> Result<Self, Fault> {
        let (directory, leaders) = (Directory { channel: 1, ..directory }, job.leaders());
        let place = leaders.iter().position(|&leader| leader == job.rank).unwrap_or(0);
        let other = |away: usize| {
            let peer = leaders[(place + away) % leaders.len()];
            directory.address(peer).map(|address| (!address.is_empty()).then(|| (peer, directory.describe(peer))))
        };
        let (next, previous) = (other(1)?, other(leaders.len() - 1)?.map(|(_, name)| name));
        // A rank in another PID namespace cannot be watched.
        let visible = |(index, peer)| Some((peer, job.host.pid(index).filter(|&pid| test_kill_process(pid).is_ok())?));
        let neighbors = job.neighbors.peers().enumerate().filter_map(visible).collect();
        wire.connect(directory)?;
        let (silence, pause, unchecked, closing) = Default::default();
        let mut watcher = Watcher { wire, terms, next, previous, neighbors, silence, pause, unchecked, closing };
        let (close, orders) = mpsc::channel();
        let watch = move || loop {
            match orders.recv_timeout(TICK) {
                Ok(()) => watcher.closing = true,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    if let Some(news) = watcher.tick() {
                        runtime::abort_cut_off(&format!("{} {news}", runtime::whereabouts()));
                    }
                }
            }
        };
        let thread = crate::system::start_thread("watch", watch);
        Ok(Self(Some((close, thread.map_err(|cause| Fault::new(None, format!("cannot start a thread: {cause}")))?))))
    }

    pub fn begin_closing(&self) {
        self.0.iter().for_each(|(close, _)| _ = close.send(()));
    }
}

impl Watcher {
    /// Why the job must end, if it must.
    fn tick(&mut self) -> Option<String> {
        let Terms { key, timeout, refusal_is_death } = self.terms;
        (self.silence, self.pause) = (self.silence + TICK, self.pause.map(|pause| pause + TICK));
        let due = LONGEST_PAUSE.min(timeout / 10);
        if let Some((next, _)) = self.next.as_ref().filter(|_| self.pause.is_none_or(|pause| pause >= due))
            && self.wire.try_send(*next, 8, &mut |frame| frame.copy_from_slice(&key.to_le_bytes())).unwrap_or(false)
        {
            self.pause = Some(Duration::ZERO);
        }
        let mut hear = |event: Event<'_>| {
            if matches!(event, Event::Frame(frame) if frame == key.to_le_bytes()) {
                self.silence = Duration::ZERO;
            }
        };
        // A fault here is left to show as silence or as a refusal.
        while self.wire.poll(&mut hear).unwrap_or(false) {}

        if let Some(peer) = self.previous.as_ref().filter(|_| self.silence > timeout) {
            let advice = "That host or its link is down. If the rank is only stopped, raise KEEL_NETWORK_TIMEOUT.";
            return Some(format!("has not heard from {peer} for {timeout:?}.\n      {advice}"));
        }
        if self.closing {
            return None;
        }
        let refuses = refusal_is_death && self.pause.is_some_and(|pause| pause > due + MOURNING);
        let far = self.next.as_ref().filter(|_| refuses).map(|(_, name)| name.clone());
        let dead = far.or_else(|| self.dead_neighbor().map(|peer| format!("rank {peer} of its host")));
        dead.map(|peer| format!("has lost {peer}, which has ended without MPI_Finalize."))
    }

    fn dead_neighbor(&mut self) -> Option<Peer> {
        self.unchecked += TICK;
        if self.unchecked < MOURNING {
            return None;
        }
        self.unchecked = Duration::ZERO;
        let &(peer, _) = self.neighbors.iter().find(|(_, pid)| test_kill_process(*pid).is_err())?;
        std::thread::sleep(LONGEST_PAUSE);
        Some(peer)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((close, thread)) = self.0.take() {
            drop(close);
            _ = thread.join();
        }
    }
}
