//! Watches the ranks until all have ended, and decides what `mpiexec` reports. The first cause of failure wins.

mod blame;
mod inquiry;

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use mpi_roster::Roster;
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitOptions, WaitStatus};

use crate::descendants::{Descendants, has_children, is_child};
use crate::output::Relay;
use crate::poller::{Poller, is_ready};
use crate::signals::{Received, Signals};
use crate::verdict::{Context, TIMED_OUT, Verdict, status_of_signal};
use blame::Exit;

/// How long a rank that is told to end, or has aborted, has to do so by itself.
const GRACE: Duration = Duration::from_secs(1);
/// The same for a launcher, which has other hosts to reach.
const LAUNCHER_GRACE: Duration = Duration::from_secs(5);
/// How long a wrapper has to pass on the status of its dead MPI process, which says more than the death alone.
const WRAPPER_GRACE: Duration = Duration::from_millis(500);

// Tokens of the poller. Any other is the rank of a `Wrapped`.
const SIGNALS: u64 = u64::MAX;
const BELL: u64 = u64::MAX - 1;
const RELAY: u64 = u64::MAX - 2;

/// An MPI process that is not a child of `mpiexec`.
struct Wrapped {
    round: u32,
    pid: u32,
    /// Readable once the process has ended; `None` after that.
    pidfd: Option<OwnedFd>,
}

pub struct Job<'a> {
    roster: &'a Roster,
    signals: &'a Signals,
    relay: &'a Relay,
    /// The name of the launcher, if that is the only child and the ranks are its business.
    launcher: Option<&'static str>,
    poller: Poller,
    descendants: Descendants,
    /// The rank of each child that has not been reaped, so that its id cannot have been reused.
    running: HashMap<Pid, u32>,
    wrapped: HashMap<u32, Wrapped>,
    /// When the wrapper of each of these ranks has had its grace, oldest first.
    bereaved: VecDeque<(Instant, u32)>,
    /// Among the ranks that have exited, one that ran the fewest MPI programs: how many, its rank and its status.
    first_out: Option<(u32, u32, u8)>,
    timeout: Option<(Instant, Duration)>,
    kill_at: Option<Instant>,
    /// When to stop waiting for a reader of the output. Only a signal or the timeout sets it.
    abandon_output_at: Option<Instant>,
    failure: Option<Verdict>,
    unsuccessful: Option<Verdict>,
    /// That of the first spawned job that has failed. Its own `mpiexec` has said why.
    spawned_status: Option<u8>,
}

impl<'a> Job<'a> {
    /// `mark` is a `NAME=VALUE` that all processes of the job have in their environment.
    pub fn new(
        roster: &'a Roster,
        signals: &'a Signals,
        relay: &'a Relay,
        timeout: Option<Duration>,
        mark: String,
    ) -> Result<Self, Verdict> {
        let poller = Poller::new().context("watch the job")?;
        for (source, token) in [(signals.as_fd(), SIGNALS), (roster.bell(), BELL), (relay.as_fd(), RELAY)] {
            poller.add(source, token).context("watch the job")?;
        }
        Ok(Self {
            roster,
            signals,
            relay,
            launcher: None,
            poller,
            descendants: Descendants::adopt(mark),
            running: HashMap::new(),
            wrapped: HashMap::new(),
            bereaved: VecDeque::new(),
            first_out: None,
            timeout: timeout.and_then(|timeout| Some((Instant::now().checked_add(timeout)?, timeout))),
            kill_at: None,
            abandon_output_at: None,
            failure: None,
            unsuccessful: None,
            spawned_status: None,
        })
    }

    pub fn through(self, launcher: &'static str) -> Self {
        Self { launcher: Some(launcher), ..self }
    }

    pub fn enrol(&mut self, rank: u32, pid: Pid) {
        self.running.insert(pid, rank);
    }

    pub fn is_ending(&self) -> bool {
        self.failure.is_some()
    }

    /// Ends the job at once, unless it is ending already.
    pub fn fail(&mut self, verdict: Verdict) {
        if !self.is_ending() {
            self.failure = Some(verdict);
            self.signal_ranks(Signal::KILL, None);
        }
    }

    /// Deals with what has happened, without sleeping.
    pub fn glance(&mut self) {
        self.step(Some(Instant::now()));
    }

    pub fn finish(mut self) -> Verdict {
        while !self.running.is_empty() || (!self.is_ending() && self.has_spawned_jobs()) {
            let timeout = self.timeout.map(|(at, _)| at);
            self.step([timeout, self.kill_at, self.bereaved.front().map(|&(at, _)| at)].into_iter().flatten().min());
        }
        if self.is_ending() {
            // An MPI process may outlast the wrapper that a signal has just ended, and is owed the same grace.
            while self.kill_at.is_some() && self.wrapped.values().any(|wrapped| wrapped.pidfd.is_some()) {
                self.step(self.kill_at);
            }
            // A launcher's helpers end the ranks on other hosts when they see it gone, so they get a moment.
            let patience = Some(Instant::now() + GRACE);
            while self.launcher.is_some() && has_children() && !is_past(patience) {
                self.step(patience);
            }
            self.descendants.kill_all();
        }

        self.relay.finish();
        while !self.relay.is_done() && !is_past(self.abandon_output_at) {
            self.step(self.abandon_output_at.or(self.timeout.map(|(at, _)| at)));
        }
        self.check_output();
        let mut verdict = self.failure.or(self.unsuccessful).unwrap_or_else(|| blame::mistakes(self.roster.mistakes()));
        verdict.status = self.spawned_status.unwrap_or(verdict.status);
        if !self.relay.is_done() && !is_ready(rustix::stdio::stderr(), PollFlags::OUT) {
            verdict.message = None;
        }
        if self.relay.ends_mid_line() {
            verdict.message = verdict.message.map(|message| format!("\n{message}"));
        }
        verdict
    }

    fn step(&mut self, deadline: Option<Instant>) {
        for token in self.poller.wait(deadline) {
            match token {
                SIGNALS => self.take_signals(),
                BELL => self.answer_bell(),
                RELAY => self.check_output(),
                rank => self.holder_ended(rank as u32),
            }
        }
        self.check_roster();
        self.check_clocks();
    }

    fn answer_bell(&mut self) {
        while is_ready(self.roster.bell(), PollFlags::IN) {
            self.roster.answer().into_iter().for_each(|rank| self.watch_holder(rank));
        }
    }

    /// One that some other process has adopted cannot be waited for.
    fn has_spawned_jobs(&mut self) -> bool {
        self.answer_bell();
        self.roster.spawned().iter().filter_map(|&pid| Pid::from_raw(pid.cast_signed())).any(is_child)
    }

    fn reap_spawned(&mut self, pid: Pid, status: WaitStatus) {
        self.answer_bell();
        let was_spawned =
            self.roster.spawned().extract_if(.., |each| each.cast_signed() == pid.as_raw_pid()).count() > 0;
        if was_spawned
            && !self.is_ending()
            && let Exit::Fatal(verdict) = blame::launcher("the mpiexec of a spawned job", status)
        {
            self.spawned_status.get_or_insert(verdict.status);
            self.unsuccessful.get_or_insert(verdict);
        }
    }

    fn take_signals(&mut self) {
        // The kernel hands out the lower numbers first, so a Ctrl-C comes before the deaths that it causes.
        while let Some(Received { signal, from_terminal }) = self.signals.next() {
            match signal {
                Signal::CHILD => self.reap(),
                Signal::URG => {
                    let report = mpi_site::resolve(&format!("keel: what the ranks wait for:{}\n", self.inquire()));
                    // There is nowhere to report a failure to.
                    _ = io::stderr().write_all(report.as_bytes());
                }
                Signal::USR1 | Signal::USR2 => self.signal_ranks(signal, None),
                _ if self.is_ending() => {
                    self.kill_at = Some(Instant::now());
                    self.abandon_output_at.get_or_insert(Instant::now() + GRACE);
                }
                _ => self.interrupt(Verdict::interrupted(signal), (!from_terminal).then_some(signal)),
            }
        }
    }

    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            let Some(rank) = self.running.remove(&pid) else {
                self.reap_spawned(pid, status);
                continue;
            };
            // A Ctrl-C that came since the queue was last read is the cause, not this death.
            if status.terminating_signal() == Some(libc::SIGINT) && !self.is_ending() {
                self.take_signals();
            }
            self.check_roster();
            let attendance = self.roster.attendance(rank);
            match self.launcher.map_or_else(|| blame::judge(rank, status, attendance), |it| blame::launcher(it, status))
            {
                Exit::Clean => {}
                Exit::Unsuccessful(verdict) => {
                    self.unsuccessful.get_or_insert(verdict.with_backtrace(self.roster.backtrace(rank)));
                }
                Exit::Fatal(verdict) => self.fail(verdict.with_backtrace(self.roster.backtrace(rank))),
            }
            if self.first_out.is_none_or(|(rounds, ..)| attendance.round < rounds) {
                self.first_out = Some((attendance.round, rank, status.exit_status().unwrap_or(0) as u8));
            }
        }
    }

    fn check_roster(&mut self) {
        if self.is_ending() {
            return;
        }
        if let Some(abort) = self.roster.abort() {
            self.signal_ranks(Signal::KILL, Some(abort.rank));
            self.kill_at = Some(Instant::now() + GRACE);
            self.failure = Some(Verdict::aborted(abort));
        } else if let Some((rounds, rank, status)) = self.first_out.filter(|&(rounds, ..)| rounds < self.roster.round())
        {
            self.fail(blame::absent(rank, rounds, status));
        }
    }

    fn check_output(&mut self) {
        match self.relay.take_error() {
            None => {}
            // The reader has seen enough, as with `| head`. End quietly, like any other command in a pipeline.
            Some(Errno::PIPE) => self.fail(Verdict::silent(status_of_signal(libc::SIGPIPE))),
            Some(error) => Err(error).context("write the job's output").unwrap_or_else(|verdict| self.fail(verdict)),
        }
    }

    fn check_clocks(&mut self) {
        if let Some((_, limit)) = self.timeout.take_if(|&mut (at, _)| is_past(Some(at))) {
            let message =
                format!("the job ran into its timeout of {} s (--timeout, MPIEXEC_TIMEOUT).", limit.as_secs_f64());
            let has_ranks = self.launcher.is_none() && self.roster.round() > 0 && !self.is_ending();
            let report = if has_ranks { self.inquire() } else { String::new() };
            self.interrupt(Verdict::new(TIMED_OUT, message + &report), Some(Signal::TERM));
        }
        if self.kill_at.take_if(|&mut at| is_past(Some(at))).is_some() {
            self.signal_ranks(Signal::KILL, None);
        }
        while let Some(&(at, rank)) = self.bereaved.front()
            && is_past(Some(at))
        {
            self.bereaved.pop_front();
            self.fail(blame::lost(rank, self.wrapped[&rank].pid).with_backtrace(self.roster.backtrace(rank)));
        }
    }

    fn inquire(&self) -> String {
        match self.launcher {
            None => inquiry::hold(self.roster),
            Some(name) => format!(
                "\n      {name} runs them, so mpiexec cannot ask. Start the job with KEEL_REPORT_WAITS=SECONDS."
            ),
        }
    }

    /// Ends the job on a request from outside, and lets the ranks clean up first.
    fn interrupt(&mut self, verdict: Verdict, signal: Option<Signal>) {
        let grace = if self.launcher.is_some() { LAUNCHER_GRACE } else { GRACE };
        self.abandon_output_at.get_or_insert(Instant::now() + grace + GRACE);
        if !self.is_ending() {
            self.failure = Some(verdict);
            self.kill_at = Some(Instant::now() + grace);
            signal.into_iter().for_each(|signal| self.signal_ranks(signal, None));
        }
    }

    fn signal_ranks(&self, signal: Signal, spared: Option<u32>) {
        // A failure means that the process has just ended. Wrappers go first, so that none comments on its child's end.
        for (&pid, _) in self.running.iter().filter(|&(_, &rank)| Some(rank) != spared) {
            let _ = process::kill_process(pid, signal);
        }
        for (_, wrapped) in self.wrapped.iter().filter(|&(&rank, _)| Some(rank) != spared) {
            let _ = wrapped.pidfd.as_ref().map(|pidfd| process::pidfd_send_signal(pidfd, signal));
        }
    }

    fn watch_holder(&mut self, rank: u32) {
        let attendance = self.roster.attendance(rank);
        let Some(holder) = attendance.holder else { return };
        let Some(pid) = i32::try_from(holder).ok().and_then(Pid::from_raw) else { return };
        let is_watched = self.wrapped.get(&rank).is_some_and(|wrapped| wrapped.round == attendance.round);
        if !attendance.inside || is_watched || self.running.contains_key(&pid) {
            return;
        }
        let opened = process::pidfd_open(pid, PidfdFlags::empty());
        let has_ended = matches!(opened, Err(Errno::SRCH));
        // Without a pidfd (before Linux 5.3, or at the limit on open files) the wrapper's own exit still tells.
        let pidfd = opened.ok().filter(|pidfd| self.poller.add(pidfd.as_fd(), rank.into()).is_ok());
        if let Some(previous) = self.wrapped.insert(rank, Wrapped { round: attendance.round, pid: holder, pidfd }) {
            previous.pidfd.into_iter().for_each(|pidfd| self.poller.remove(pidfd.as_fd()));
        }
        if has_ended {
            self.holder_ended(rank);
        }
    }

    fn holder_ended(&mut self, rank: u32) {
        let Some(wrapped) = self.wrapped.get_mut(&rank) else { return };
        // The event may be about the previous round's process, whose place this one has just taken.
        if wrapped.pidfd.as_ref().is_some_and(|pidfd| !is_ready(pidfd.as_fd(), PollFlags::IN)) {
            return;
        }
        wrapped.pidfd.take().into_iter().for_each(|pidfd| self.poller.remove(pidfd.as_fd()));
        let attendance = self.roster.attendance(rank);
        if attendance.inside && attendance.round == wrapped.round {
            self.bereaved.push_back((Instant::now() + WRAPPER_GRACE, rank));
        }
    }
}

fn is_past(moment: Option<Instant>) -> bool {
    moment.is_some_and(|moment| moment <= Instant::now())
}
