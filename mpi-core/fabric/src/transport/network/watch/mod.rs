//! Notices a cut link or a dead rank, which look to a waiting rank just as a slow peer does.
//!
//! The first rank of each host keeps a thread. It sends signs of life to the next host, and ends the job when those of
//! the previous one stop. It stands in for launchers that let a job outlive a rank, and passes a token round the hosts.

mod ring;

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mpi_base::peer::Peer;
use mpi_base::{digest, open_files, report, system};
pub(super) use ring::Inbound;
use ring::Outbound;
use rustix::process::{Pid, test_kill_process};

use super::directory::Directory;
use super::fault::Fault;
use super::interface::Interfaces;
use crate::deaths;
use crate::job::Job;

const TICK: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long a death is left to the launcher, which knows its cause.
const LAUNCHER_GRACE: Duration = Duration::from_secs(3);

/// Gets each token that comes from the previous host, and `None` now and then. It gives any that is to go to the next.
pub type Courier = fn(Option<&[u8]>) -> Option<Vec<u8>>;

static COURIER: OnceLock<Courier> = OnceLock::new();

/// Has the thread of the watch call a function. Only the first counts.
pub fn set_courier(courier: Courier) {
    COURIER.get_or_init(|| courier);
}

/// What all hosts watch each other by.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub key: u64,
    /// How long a host may keep silent. With zero, neither silence nor a death is noticed.
    pub timeout: Duration,
    /// Whether the launcher is Keel's own, which notices deaths itself, and prints what ends the job.
    pub has_own_launcher: bool,
}

/// Dropping it stops the thread.
pub(super) struct Watch {
    /// Once this rank has begun to close, others may leave.
    is_closing: Arc<AtomicBool>,
    /// The thread ends when this socket is shut down.
    thread: Option<(UnixStream, JoinHandle<()>)>,
}

/// Time is counted in ticks, so that a job that is suspended as a whole does not take that for silence.
struct Watcher {
    inbound: Inbound,
    outbound: Option<Outbound>,
    password: u64,
    rules: Rules,
    /// Its description, since the launcher may be out of reach by the time that it is needed.
    previous: String,
    previous_rank: Peer,
    /// The ranks of this host, if the job is to go on without them once it can neither hear nor be heard. Of two hosts,
    /// that is so for both, and the first stays.
    expendable: Option<Vec<Peer>>,
    neighbors: Vec<(Peer, Pid)>,
    silence: Duration,
    /// Since the last sign went.
    pause: Duration,
    /// Since the neighbours were last looked at.
    unchecked: Duration,
    is_closing: Arc<AtomicBool>,
}

impl Watch {
    pub fn start(
        (inbound, interfaces): (Inbound, Interfaces),
        directory: Directory,
        job: &Job,
        rules: Rules,
    ) -> Result<Self, Fault> {
        let (leaders, _prepared) = (job.leaders(), open_files::prepare());
        let place = leaders.iter().position(|&leader| leader == job.rank).unwrap_or(0);
        let [next, previous] = [1, leaders.len() - 1].map(|away| leaders[(place + away) % leaders.len()]);
        let password_of = |rank: Peer| digest((rules.key, "watch", rank));
        let call = interfaces.call(&directory.card(next)?.watch);
        // A rank in another PID namespace cannot be watched.
        let visible = |(index, peer)| Some((peer, job.host.pid(index).filter(|&pid| test_kill_process(pid).is_ok())?));
        let is_closing = Arc::<AtomicBool>::default();
        let outbound = call.ok().map(|socket| Outbound::new(socket, password_of(next)));
        let is_expendable = deaths::are_tolerated() && (place > 0 || leaders.len() > 2);
        outbound.iter().filter(|_| is_expendable).for_each(|outbound| outbound.give_up_after(rules.timeout));
        let watcher = Watcher {
            inbound,
            outbound,
            expendable: is_expendable.then(|| (0..job.size).filter(|&peer| job.shares_host(peer)).collect()),
            password: password_of(job.rank),
            rules,
            previous: directory.describe(previous),
            previous_rank: previous,
            neighbors: job.neighbors.peers().enumerate().filter_map(visible).collect(),
            silence: Duration::ZERO,
            pause: Duration::ZERO,
            unchecked: Duration::ZERO,
            is_closing: is_closing.clone(),
        };
        let thread = UnixStream::pair()
            .and_then(|(ours, stop)| Ok((ours, system::start_thread("watch", move || watcher.run(&stop))?)))
            .map_err(|cause| Fault::new(None, format!("cannot start a thread: {cause}")))?;
        Ok(Self { is_closing, thread: Some(thread) })
    }

    pub fn begin_closing(&self) {
        self.is_closing.store(true, Relaxed);
    }
}

impl Watcher {
    fn run(mut self, stop: &UnixStream) {
        let mut last_tick = Instant::now();
        while !system::is_readable(&[stop], Duration::ZERO) {
            let is_behind = self.outbound.as_mut().is_some_and(Outbound::catch_up);
            let watched: Vec<_> = self.inbound.socket().into_iter().chain([stop.as_fd()]).collect();
            system::is_readable(&watched, if is_behind { TICK / 10 } else { TICK });
            if self.inbound.listen(self.password) {
                self.silence = Duration::ZERO;
            }
            self.carry(None);
            while let Some(token) = self.inbound.take() {
                self.carry(Some(&token));
            }
            if last_tick.elapsed() >= TICK && !self.rules.timeout.is_zero() {
                last_tick = Instant::now();
                if let Some(news) = self.tick() {
                    self.end_job(&news);
                }
            }
        }
    }

    fn carry(&mut self, token: Option<&[u8]>) {
        if let Some((token, outbound)) = COURIER.get().and_then(|courier| courier(token)).zip(self.outbound.as_mut()) {
            outbound.send(&token);
        }
    }

    fn end_job(&self, news: &str) -> ! {
        let message = format!("{} {news}", report::whereabouts());
        if !self.rules.has_own_launcher {
            // It may be stuck on the host that is lost.
            report::warn(&message);
            report::note_reported(Duration::from_millis(300));
        }
        report::abort(1, &message)
    }

    /// Why the job must end, if it must.
    fn tick(&mut self) -> Option<String> {
        let (previous, timeout) = (&self.previous, self.rules.timeout);
        self.pause += TICK;
        if self.pause >= LONGEST_PAUSE.min(timeout / 10) {
            self.outbound.iter_mut().for_each(|outbound| outbound.send(&[]));
            self.pause = Duration::ZERO;
        }
        self.silence += if matches!(self.inbound, Inbound::Listening { .. }) { Duration::ZERO } else { TICK };
        let is_cut_off = self.expendable.is_some() && self.outbound.as_ref().is_some_and(Outbound::has_failed);
        // In a job that tolerates faults the launcher acts first, then a host that is cut off, and only then the others.
        let limit = match (deaths::are_tolerated(), is_cut_off) {
            (false, _) => timeout,
            (true, true) => timeout + LAUNCHER_GRACE,
            (true, false) => 2 * (timeout + LAUNCHER_GRACE),
        };
        if matches!(self.inbound, Inbound::Joined(_)) && self.silence > limit && !deaths::is_dead(self.previous_rank) {
            let advice = "That host or its link is down. If the rank is only stopped, raise KEEL_NETWORK_TIMEOUT.";
            self.expendable.take().filter(|_| is_cut_off).into_iter().for_each(deaths::confine_abort);
            return Some(format!("has not heard from {previous} for {limit:?}.\n      {advice}"));
        }
        if self.is_closing.load(Relaxed) || self.rules.has_own_launcher {
            return None;
        }
        let has_ended = matches!(self.inbound, Inbound::Ended) && self.silence > LONGEST_PAUSE + LAUNCHER_GRACE;
        let far = has_ended.then(|| previous.clone());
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
        if let Some((stop, thread)) = self.thread.take()
            && stop.shutdown(std::net::Shutdown::Both).is_ok()
        {
            _ = thread.join();
        }
    }
}
