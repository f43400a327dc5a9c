//! Leads a job on any number of hosts to its end, and decides what `mpiexec` reports. The first cause of failure wins.

mod clocks;
mod deaths;
mod feed;
mod meetings;

use std::ffi::CString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use clocks::{Clocks, GRACE, is_past};
use deaths::Deaths;
use feed::Feed;
use meetings::Meeting;
pub use meetings::Names;
use mpi_roster::{Notice, Query, Statement};
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::process::Signal;

use crate::message::{Hosts, News, Order, Spared};
use crate::options::Options;
use crate::output::Relay;
use crate::placement::Placement;
use crate::poller::{Poller, is_ready};
use crate::signals::{self, Received, Signals};
use crate::verdict::{Context, FAILED, TIMED_OUT, Verdict, status_of_signal};
use crate::{mpir, preview};

/// How long hosts have to say what their ranks wait for, beyond two milliseconds a rank.
const INQUIRY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Busy,
    Idle,
    Closed,
}

/// What the ranks' ends have come to.
#[derive(Default)]
struct Record {
    failure: Option<Verdict>,
    unsuccessful: Option<Verdict>,
    /// That of the first spawned job that has failed.
    spawned_status: Option<u8>,
    mistakes: u32,
    /// The most MPI programs that a rank has begun.
    round: u32,
    /// Among the ranks that have exited, one that ran the fewest: how many, and what to say if others run more.
    first_out: Option<(u32, Verdict)>,
}

pub struct Job<'a> {
    hosts: &'a mut dyn Hosts,
    placement: &'a Placement,
    signals: &'a Signals,
    relay: &'a Relay,
    poller: Poller,
    stages: Vec<Stage>,
    clocks: Clocks,
    record: Record,
    deaths: Deaths,
    names: Names,
    feed: Feed,
    ready: Meeting<()>,
    started: Meeting<(u32, CString, i32)>,
    fence: Meeting<Notice>,
    barrier: Meeting<(String, String)>,
    statements: Meeting<(u32, Statement, bool)>,
    /// The timeout that has passed, while the ranks are asked what they wait for.
    passed_timeout: Option<Duration>,
    /// Whether a signal or the timeout has come, and whether that was a signal to `mpiexec` itself.
    is_interrupted: bool,
    is_signalled: bool,
}

impl<'a> Job<'a> {
    /// `fed` are the hosts that get a copy of standard input.
    pub fn new(
        hosts: &'a mut dyn Hosts,
        (options, placement): (&Options, &'a Placement),
        (signals, relay): (&'a Signals, &'a Relay),
        fed: Vec<usize>,
        names: Names,
    ) -> Result<Self, Verdict> {
        let (poller, feed) = (Poller::new().context("watch the job")?, Feed::new(fed).context("watch the job")?);
        for source in [signals.as_fd(), relay.as_fd(), hosts.as_fd(), feed.as_fd()] {
            poller.add(source, 0).context("watch the job")?;
        }
        let count = placement.hosts.len();
        Ok(Self {
            hosts,
            placement,
            signals,
            relay,
            poller,
            stages: vec![Stage::Busy; count],
            clocks: Clocks::new(options.timeout, options.grace()),
            record: Record::default(),
            deaths: Deaths::new(placement, options.is_spawned && options.tolerates_faults),
            names,
            feed,
            ready: Meeting::of(count),
            started: Meeting::of(count),
            fence: Meeting::of(count),
            barrier: Meeting::of(count),
            statements: Meeting::of(count),
            passed_timeout: None,
            is_interrupted: false,
            is_signalled: false,
        })
    }

    pub fn run(mut self) -> Verdict {
        while self.stages.contains(&Stage::Busy) {
            self.step();
        }
        self.hosts.tell_all(&Order::Close { sweeps: self.is_ending() });
        if self.is_interrupted {
            self.clocks.abandon_output = Some(Instant::now() + GRACE);
        }
        while self.stages.contains(&Stage::Idle) && !is_past(self.clocks.abandon_output) {
            self.step();
        }
        self.relay.finish();
        while !self.relay.is_done() && !is_past(self.clocks.abandon_output) {
            self.step();
        }
        self.check_output();
        let extinction = (!self.is_ending()).then(|| self.deaths.verdict(&mut self.names)).flatten();
        let Record { failure, unsuccessful, spawned_status, mistakes, .. } = self.record;
        let failure = failure.or(unsuccessful).or(extinction);
        // The checkers have printed each mistake that they have found.
        let mut verdict = failure.unwrap_or(Verdict::silent(if mistakes == 0 { 0 } else { FAILED }));
        verdict.status = if self.deaths.is_excused() { 0 } else { spawned_status.unwrap_or(verdict.status) };
        if !self.relay.is_done() && !is_ready(rustix::stdio::stderr(), PollFlags::OUT) {
            verdict.message = None;
        }
        if self.relay.ends_mid_line() {
            verdict.message = verdict.message.map(|message| format!("\n{message}"));
        }
        verdict
    }

    fn step(&mut self) {
        self.poller.wait(self.clocks.next().into_iter().chain(self.hosts.deadline()).min());
        self.take_signals();
        self.check_output();
        while let Some((host, news)) = self.hosts.news() {
            self.hear(host, news);
        }
        self.feed.pass_on(self.hosts);
        self.check_clocks();
    }

    fn is_ending(&self) -> bool {
        self.record.failure.is_some()
    }

    /// Takes a cause of the job's end, unless it has one. True if it had none.
    fn begin_ending(&mut self, verdict: Verdict) -> bool {
        let is_first = !self.is_ending();
        if is_first {
            self.record.failure = Some(verdict);
            self.hosts.tell_all(&Order::Halt);
        }
        is_first
    }

    /// Ends the job at once, unless it is ending already.
    fn fail(&mut self, verdict: Verdict) {
        if self.begin_ending(verdict) {
            self.hosts.tell_all(&Order::Kill(Spared::Nobody));
        }
    }

    /// Ends the job on a request from outside, and lets the ranks clean up first.
    fn interrupt(&mut self, verdict: Verdict, Received { signal, from_terminal }: Received) {
        self.is_interrupted = true;
        if !self.stages.contains(&Stage::Busy) {
            self.clocks.abandon_output.get_or_insert(Instant::now() + GRACE);
        }
        if self.begin_ending(verdict) {
            self.hosts.tell_all(&Order::Signal { number: signal.as_raw(), from_terminal });
            self.clocks.begin_grace(signal == Signal::TERM);
        }
    }

    fn hear(&mut self, host: usize, news: News) {
        if matches!(news, News::Failed(_) | News::Died(..) | News::Lost(_)) {
            // A Ctrl-C that has come since the queue was last read is the cause, not this death.
            self.take_signals();
        }
        let record = &mut self.record;
        match news {
            News::Ready => {
                self.ready.join(host, Vec::new()).into_iter().for_each(|_| self.hosts.tell_all(&Order::Start))
            }
            News::Started(ranks) => self.started.join(host, ranks).into_iter().for_each(|all| self.admit(all)),
            News::Note(lines) => preview::note(&lines),
            News::InputTaken(wants_more) => self.feed.note_taken(host, wants_more),
            News::Round(round) => record.round = record.round.max(round),
            News::Out(rounds, verdict) if record.first_out.as_ref().is_none_or(|&(fewest, _)| rounds < fewest) => {
                record.first_out = Some((rounds, verdict));
            }
            News::Fence(notices) => {
                self.fence.join(host, notices).into_iter().for_each(|all| self.hosts.tell_all(&Order::EndFence(all)));
            }
            News::Barrier(pairs) => {
                self.barrier.join(host, pairs).into_iter().for_each(|all| self.hosts.tell_all(&Order::EndBarrier(all)));
            }
            News::Query(rank, query) => {
                let answer = self.names.answer(query.clone());
                self.deaths.note_query(rank, query, answer.is_some());
                self.hosts.tell(host, Order::Reply(answer));
            }
            News::Statements(some) if self.clocks.inquiry.is_some() => {
                self.statements.join(host, some).into_iter().for_each(|all| self.report_waits(all));
            }
            News::Signalled(number) => {
                let signal = Signal::from_named_raw(number).unwrap_or(Signal::TERM);
                let verdict = Verdict::agent_interrupted(&self.placement.hosts[host], signal);
                self.interrupt(verdict, Received { signal, from_terminal: false });
            }
            News::Tolerant => self.deaths.are_tolerated = true,
            News::Died(rank, verdict, doomed) => self.outlive_rank(rank, verdict, doomed),
            News::Lost(verdict) if self.deaths.are_tolerated => self.outlive_host(host, verdict),
            News::Failed(verdict) | News::Lost(verdict) => self.fail(verdict),
            News::Aborted(rank, verdict) => {
                if self.begin_ending(verdict) {
                    self.hosts.tell_all(&Order::Kill(Spared::Rank(rank)));
                    self.clocks.begin_grace(false);
                }
            }
            News::Unsuccessful(verdict) => _ = record.unsuccessful.get_or_insert(verdict),
            News::SpawnedFailed(verdict) if record.failure.is_none() => {
                record.spawned_status.get_or_insert(verdict.status);
                record.unsuccessful.get_or_insert(verdict);
            }
            News::Idle(mistakes) => (self.stages[host], record.mistakes) = (Stage::Idle, record.mistakes.max(mistakes)),
            News::Closed => self.stages[host] = Stage::Closed,
            News::Out(..) | News::Statements(_) | News::SpawnedFailed(_) | News::Output(..) => {}
        }
        if let Some((_, verdict)) = self.record.first_out.take_if(|&mut (rounds, _)| rounds < self.record.round) {
            self.fail(verdict);
        }
    }

    fn outlive_rank(&mut self, rank: u32, verdict: Verdict, doomed: Vec<u32>) {
        let doomed = self.deaths.doom(doomed, rank);
        if !doomed.is_empty() {
            self.hosts.tell_all(&Order::KillPart(doomed.clone()));
        }
        self.outlive(vec![rank], &doomed, verdict);
    }

    fn outlive_host(&mut self, host: usize, verdict: Verdict) {
        if self.stages[host] == Stage::Busy {
            let ranks = (0..).zip(&self.placement.ranks).filter(|(_, place)| place.host as usize == host);
            let message = format!("the ranks on {} are lost, and cannot start MPI again.", self.placement.hosts[host]);
            self.record.first_out.get_or_insert((self.record.round, Verdict::new(FAILED, message)));
            self.outlive(ranks.map(|(rank, _)| rank).collect(), &[], verdict);
        }
        self.statements.excuse(host).into_iter().for_each(|all| self.report_waits(all));
    }

    /// Goes on without some ranks that have died, and without those that are about to be killed for it.
    fn outlive(&mut self, mut ranks: Vec<u32>, doomed: &[u32], verdict: Verdict) {
        ranks.retain(|&rank| !self.deaths.has(rank));
        if ranks.is_empty() || self.is_ending() {
            return;
        }
        self.hosts.tell_all(&Order::Announce(ranks.clone()));
        self.deaths.take_names_of(&ranks).into_iter().for_each(|name| drop(self.names.answer(Query::Unpublish(name))));
        let host = self.placement.ranks[ranks[0] as usize].host as usize;
        if let Some(report) = self.deaths.record(host, &ranks, doomed, verdict) {
            // There is nowhere to report a failure to.
            _ = io::stderr().write_all(report.as_bytes());
        }
        if self.deaths.has_emptied(host) {
            self.fence.excuse(host).into_iter().for_each(|all| self.hosts.tell_all(&Order::EndFence(all)));
        }
    }

    /// For when all ranks have been started.
    fn admit(&mut self, mut ranks: Vec<(u32, CString, i32)>) {
        ranks.sort_unstable();
        let host = |rank: u32| &*self.placement.hosts[self.placement.ranks[rank as usize].host as usize];
        mpir::show(ranks.iter().map(|(rank, program, pid)| (host(*rank), &**program, *pid)));
        self.hosts.tell_all(&Order::Admit);
        self.feed.begin().context("start a thread").unwrap_or_else(|verdict| self.fail(verdict));
    }

    fn take_signals(&mut self) {
        // The kernel hands out the lower numbers first, so a Ctrl-C comes before the deaths that it causes.
        while let Some(received @ Received { signal, from_terminal }) = self.signals.next() {
            match signal {
                Signal::CHILD => self.hosts.reap(),
                Signal::URG => self.inquire(),
                _ if signals::asks_to_end(signal) => {
                    if std::mem::replace(&mut self.is_signalled, true) || self.is_timed_out() {
                        self.hosts.tell_all(&Order::Kill(Spared::Nobody));
                    }
                    self.interrupt(Verdict::interrupted(signal), received);
                }
                _ => self.hosts.tell_all(&Order::Signal { number: signal.as_raw(), from_terminal }),
            }
            if signal == Signal::TSTP && from_terminal {
                signals::stop_self();
                // With no shell to go back to, it has not stopped at all.
                self.hosts.tell_all(&Order::Signal { number: libc::SIGCONT, from_terminal });
            }
        }
    }

    fn is_timed_out(&self) -> bool {
        self.record.failure.as_ref().is_some_and(|verdict| verdict.status == TIMED_OUT)
    }

    fn inquire(&mut self) {
        if self.clocks.inquiry.is_none() && !self.is_ending() {
            let ranks = self.placement.ranks.len() as u32;
            self.clocks.inquiry = Some(Instant::now() + INQUIRY + ranks * Duration::from_millis(2));
            self.hosts.tell_all(&Order::Inquire);
        }
    }

    fn report_waits(&mut self, said: Vec<(u32, Statement, bool)>) {
        self.clocks.inquiry = None;
        let mut statements = vec![Statement::new("on a host that does not answer"); self.placement.ranks.len()];
        let is_stuck = said.iter().filter(|&&(.., is_own)| is_own).count() == statements.len() - self.deaths.count();
        said.into_iter().for_each(|(rank, statement, _)| statements[rank as usize] = statement);
        let report = mpi_roster::report(&statements, is_stuck);
        match self.passed_timeout.take() {
            Some(limit) => self.time_out(limit, &report),
            // There is nowhere to report a failure to.
            None => _ = io::stderr().write_all(format!("keel: what the ranks wait for:{report}\n").as_bytes()),
        }
    }

    fn time_out(&mut self, limit: Duration, report: &str) {
        let seconds = limit.as_secs_f64();
        let message = format!("the job ran into its timeout of {seconds} s (--timeout, MPIEXEC_TIMEOUT).{report}");
        self.interrupt(Verdict::new(TIMED_OUT, message), Received { signal: Signal::TERM, from_terminal: false });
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
        if let Some((_, limit)) = self.clocks.timeout.take_if(|&mut (at, _)| is_past(Some(at))) {
            if self.record.round > 0 && !self.is_ending() && self.stages.contains(&Stage::Busy) {
                self.passed_timeout = Some(limit);
                self.inquire();
            } else {
                self.time_out(limit, "");
            }
        }
        if is_past(self.clocks.inquiry) {
            let said = self.statements.adjourn();
            self.report_waits(said);
        }
        while let Some(spared) = self.clocks.due_kill() {
            self.hosts.tell_all(&Order::Kill(spared));
        }
    }
}
