//! Notices a cut link or a dead rank, which look to a waiting rank just as a slow peer does.
//!
//! The first rank of each host keeps a thread. It sends signs of life to the next host, and
//! ends the job when those of the previous one stop. It also stands in for launchers that let a job outlive a rank.

mod ring;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use mpi_base::peer::Peer;
use mpi_base::{digest, report};
pub(super) use ring::Inbound;
use ring::{Heard, Outbound, Password};
use rustix::process::{Pid, test_kill_process};

use super::directory::Directory;
use super::fault::Fault;
use crate::bootstrap::ancestors::abort_cut_off;
use crate::job::Job;

const TICK: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long a death is left to the launcher, which knows its cause.
const LAUNCHER_GRACE: Duration = Duration::from_secs(3);

/// Dropping it stops the thread.
pub(super) struct Watch(Option<(Sender<()>, JoinHandle<()>)>);

/// Time is counted in ticks, so that a job that is suspended as a whole does not take that for silence.
struct Watcher {
    inbound: Inbound,
    outbound: Option<Outbound>,
    password: Password,
    timeout: Duration,
    /// Its description, since the launcher may be out of reach by the time that it is needed.
    previous: String,
    neighbors: Vec<(Peer, Pid)>,
    silence: Duration,
    /// Since the last sign went.
    pause: Duration,
    /// Since the neighbours were last looked at.
    unchecked: Duration,
    /// Once this rank has begun to close, others may leave.
    closing: bool,
}

impl Watch {
    pub fn start(
        inbound: Inbound,
        directory: Directory,
        job: &Job,
        key: u64,
        timeout: Duration,
    ) -> Result<Self, Fault> {
        let no_thread = |cause| Fault::new(None, format!("cannot start a thread: {cause}"));
        let leaders = job.leaders();
        let place = leaders.iter().position(|&leader| leader == job.rank).unwrap_or(0);
        let [next, previous] = [1, leaders.len() - 1].map(|away| leaders[(place + away) % leaders.len()]);
        let password_of = |rank: Peer| digest((key, "watch", rank)).to_le_bytes();
        let previous = directory.describe(previous);
        let call = |address| Outbound::call(address, password_of(next));
        let address = Some(directory.card(next)?.watch).filter(|address| !address.is_empty());
        let outbound = address.map(call).transpose().map_err(no_thread)?;
        // A rank in another PID namespace cannot be watched.
        let visible = |(index, peer)| Some((peer, job.host.pid(index).filter(|&pid| test_kill_process(pid).is_ok())?));
        let neighbors = job.neighbors.peers().enumerate().filter_map(visible).collect();
        let mut watcher = Watcher {
            inbound,
            outbound,
            password: password_of(job.rank),
            timeout,
            previous,
            neighbors,
            silence: Duration::ZERO,
            pause: Duration::ZERO,
            unchecked: Duration::ZERO,
            closing: false,
        };
        let (close, closing_begun) = mpsc::channel();
        let watch = move || loop {
            match closing_begun.recv_timeout(TICK) {
                Ok(()) => watcher.closing = true,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    if let Some(news) = watcher.tick() {
                        abort_cut_off(&format!("{} {news}", report::whereabouts()));
                    }
                }
            }
        };
        let thread = mpi_base::system::start_thread("watch", watch);
        Ok(Self(Some((close, thread.map_err(no_thread)?))))
    }

    pub fn begin_closing(&self) {
        if let Some((close, _)) = &self.0 {
            _ = close.send(());
        }
    }
}

impl Watcher {
    /// Why the job must end, if it must.
    fn tick(&mut self) -> Option<String> {
        let Self { previous, timeout, .. } = self;
        self.pause += TICK;
        if self.pause >= LONGEST_PAUSE.min(*timeout / 10) {
            self.outbound.iter_mut().for_each(Outbound::send_sign);
            self.pause = Duration::ZERO;
        }
        let heard = self.inbound.listen(self.password);
        self.silence = if matches!(heard, Heard::Silence | Heard::End) { self.silence + TICK } else { Duration::ZERO };
        if heard == Heard::Silence && self.silence > *timeout {
            let advice = "That host or its link is down. If the rank is only stopped, raise KEEL_NETWORK_TIMEOUT.";
            return Some(format!("has not heard from {previous} for {timeout:?}.\n      {advice}"));
        }
        if self.closing {
            return None;
        }
        let far = (heard == Heard::End && self.silence > LONGEST_PAUSE + LAUNCHER_GRACE).then(|| previous.clone());
        let dead = far.or_else(|| self.dead_neighbor().map(|peer| format!("rank {peer} of its host")));
        dead.map(|peer| format!("has lost {peer}, which has ended without MPI_Finalize."))
    }

    fn dead_neighbor(&mut self) -> Option<Peer> {
        self.unchecked += TICK;
        if self.unchecked < LAUNCHER_GRACE {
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
