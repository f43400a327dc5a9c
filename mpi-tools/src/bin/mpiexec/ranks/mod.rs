//! Runs the ranks of this host: carries out the job's orders, and tells it what becomes of them.

mod blame;
mod inquiry;
mod pmi;
mod processes;
mod start;

use std::collections::{HashSet, VecDeque};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use blame::Exit;
use pmi::Deed;
use processes::Processes;
use rustix::event::PollFlags;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
pub use start::Launch;

use crate::descendants::{Descendants, is_child};
use crate::message::{Hosts, News, Order, Spared};
use crate::output::Relay;
use crate::poller::{Mailbox, Poller, is_ready};
use crate::signals::{self, Signals};
use crate::verdict::{Context, Verdict};
use crate::{environment, input};

/// How many ranks start between two looks for a failure or a signal.
const BATCH: usize = 16;
/// How long a wrapper has to pass on the status of its dead MPI process, which says more than the death alone.
const WRAPPER_GRACE: Duration = Duration::from_millis(500);

// Tokens of the poller. Any other is a rank: with `PMI` that of its socket, and otherwise that of its wrapped process.
const BELL: u64 = u64::MAX;
const FED: u64 = u64::MAX - 1;
const PMI: u64 = 1 << 32;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Ready,
    Starting,
    Running,
    Halted,
    Killed,
}

pub struct Ranks<'a> {
    launch: Launch,
    signals: &'a Signals,
    relay: &'a Relay,
    poller: Poller,
    descendants: Descendants,
    processes: Processes,
    pmi: pmi::Server,
    stage: Stage,
    news: VecDeque<News>,
    /// The process of each rank so far.
    started: Vec<Pid>,
    /// The pipes of those that are fed, until a thread takes them.
    inputs: Vec<OwnedFd>,
    feeder: Option<mpsc::Sender<Vec<u8>>>,
    fed: Mailbox<bool>,
    /// Each wrapped process that has died inside MPI, with when its wrapper has had its grace; oldest first.
    bereaved: VecDeque<(Instant, u32, Pid)>,
    prepared: HashSet<u32>,
    told: Told,
}

/// What the job has heard.
#[derive(Default)]
struct Told {
    round: u32,
    fewest_rounds: Option<u32>,
    fence: bool,
    abort: bool,
    tolerance: bool,
    idle: bool,
}

impl<'a> Ranks<'a> {
    pub fn new(launch: Launch, signals: &'a Signals, relay: &'a Relay) -> Result<Self, Verdict> {
        let (poller, fed) = (Poller::new().context("watch the job")?, Mailbox::new().context("watch the job")?);
        poller.add(launch.roster.bell(), BELL).and_then(|()| poller.add(fed.as_fd(), FED)).context("watch the job")?;
        let bindings = launch.plan.reports_bindings.then(|| News::Note(launch.bindings()));
        Ok(Self {
            descendants: Descendants::adopt(format!("{}={}", environment::MARK, launch.plan.name)),
            pmi: pmi::Server::new(&launch.plan.seating, launch.plan.name.clone()),
            launch,
            signals,
            relay,
            poller,
            processes: Processes::default(),
            stage: Stage::Ready,
            news: bindings.into_iter().chain([News::Ready]).collect(),
            started: Vec::new(),
            inputs: Vec::new(),
            feeder: None,
            fed,
            bereaved: VecDeque::new(),
            prepared: HashSet::new(),
            told: Told::default(),
        })
    }

    /// Starts the next rank, or says that all run.
    fn start_next(&mut self) -> Result<(), Verdict> {
        let (seat, ranks) = (self.started.len(), &self.launch.plan.seating.ranks);
        let Some(&(rank, program)) = ranks.get(seat) else {
            let describe =
                |(seat, pid): (usize, &Pid)| (ranks[seat].0, self.launch.program(seat).path.clone(), pid.as_raw_pid());
            self.news.push_back(News::Started(self.started.iter().enumerate().map(describe).collect()));
            self.stage = Stage::Running;
            let feed = || input::feed(std::mem::take(&mut self.inputs), self.fed.address());
            self.feeder = self.launch.plan.is_fed().then(feed).transpose().context("start a thread")?;
            return Ok(());
        };
        let started = self.launch.start(seat, &self.signals.original_mask, self.relay)?;
        self.started.push(started.pid);
        self.processes.children.insert(started.pid, rank);
        self.inputs.extend(started.input);
        if let Some(socket) = started.pmi {
            self.poller.add(socket.as_fd(), PMI | u64::from(rank)).context("watch the job")?;
            self.pmi.add(rank, program, socket);
        }
        Ok(())
    }

    /// Deals with what has happened.
    fn step(&mut self) {
        for token in self.poller.wait(Some(Instant::now())) {
            match token {
                BELL => self.answer_bell(),
                FED => self.news.extend(self.fed.take().map(News::InputTaken)),
                PMI.. => self.serve_pmi(token as u32),
                _ => self.holder_ended(token as u32),
            }
        }
        self.check_roster();
        while let Some(&(at, rank, pid)) = self.bereaved.front()
            && at <= Instant::now()
        {
            self.bereaved.pop_front();
            self.news.push_back(self.obituary(rank, blame::lost(rank, pid)));
        }
        if !self.told.idle && self.is_idle() {
            self.told.idle = true;
            self.news.push_back(News::Idle(self.launch.roster.mistakes()));
        }
    }

    fn is_idle(&mut self) -> bool {
        self.processes.children.is_empty()
            && match self.stage {
                Stage::Ready | Stage::Starting => false,
                Stage::Running => !self.has_spawned_jobs(),
                // An MPI process may outlast the wrapper that a signal has just ended, and is owed the same grace.
                Stage::Halted => !self.processes.has_wrapped(),
                Stage::Killed => true,
            }
    }

    fn answer_bell(&mut self) {
        while is_ready(self.launch.roster.bell(), PollFlags::IN) {
            for rank in self.launch.roster.answer() {
                if self.processes.watch(rank, self.launch.roster.attendance(rank), &self.poller) {
                    self.holder_ended(rank);
                }
            }
        }
    }

    fn holder_ended(&mut self, rank: u32) {
        let Some((round, pid)) = self.processes.note_end(rank, &self.poller) else { return };
        let attendance = self.launch.roster.attendance(rank);
        if attendance.inside && attendance.round == round {
            // Survivors must not wait for the wrapper.
            let grace = if self.launch.roster.has_started() { Duration::ZERO } else { WRAPPER_GRACE };
            self.bereaved.push_back((Instant::now() + grace, rank, pid));
        }
    }

    /// What the job is to hear of a rank that has died.
    fn obituary(&self, rank: u32, verdict: Verdict) -> News {
        let roster = &self.launch.roster;
        match roster.partial_abort(rank) {
            Some(abort) if !roster.has_started() => News::Failed(Verdict::aborted(abort.code, &abort.message)),
            Some(abort) => News::Died(rank, Verdict::aborted(abort.code, &abort.message), abort.ranks),
            None if roster.has_started() => {
                News::Died(rank, verdict.with_backtrace(roster.backtrace(rank)), Vec::new())
            }
            None => News::Failed(verdict.with_backtrace(roster.backtrace(rank))),
        }
    }

    /// One that some other process has adopted cannot be waited for.
    fn has_spawned_jobs(&mut self) -> bool {
        self.answer_bell();
        self.check_roster();
        self.launch.roster.spawned().iter().filter_map(|&pid| Pid::from_raw(pid.cast_signed())).any(is_child)
    }

    fn check_roster(&mut self) {
        let (roster, told) = (&self.launch.roster, &mut self.told);
        if let Some(abort) = roster.abort().filter(|_| !std::mem::replace(&mut told.abort, true)) {
            self.news.push_back(News::Aborted(abort.rank, Verdict::aborted(abort.code, &abort.message)));
        }
        if roster.round() > told.round {
            told.round = roster.round();
            self.news.push_back(News::Round(told.round));
        }
        if roster.has_started() && !std::mem::replace(&mut told.tolerance, true) {
            self.news.push_back(News::Tolerant);
        }
        if roster.is_at_fence() && !std::mem::replace(&mut told.fence, true) {
            self.news.push_back(News::Fence(roster.take_notices()));
        }
        self.news.extend(roster.take_query().map(|(rank, query)| News::Query(rank, query)));
    }

    fn serve_pmi(&mut self, rank: u32) {
        let (deeds, ended) = self.pmi.serve(rank);
        ended.into_iter().for_each(|socket| self.poller.remove(socket.as_fd()));
        for deed in deeds {
            match deed {
                Deed::Enters => self.launch.roster.stand_in(rank, true),
                Deed::Leaves => self.launch.roster.stand_in(rank, false),
                // That library has printed its own message.
                Deed::Aborts(code) => self.news.push_back(News::Aborted(rank, Verdict::aborted(code, ""))),
                Deed::Completes(pairs) => self.news.push_back(News::Barrier(pairs)),
            }
        }
    }

    fn reap_spawned(&mut self, pid: Pid, status: WaitStatus) {
        self.answer_bell();
        if self.launch.roster.spawned().extract_if(.., |each| each.cast_signed() == pid.as_raw_pid()).count() > 0 {
            self.news.extend(blame::spawned(status).map(News::SpawnedFailed));
        }
    }

    fn pass_on(&mut self, signal: Signal) {
        if signal == Signal::TERM {
            self.prepared = self.processes.catching(signal);
        }
        // The kernel drops a SIGTSTP that would stop a process with no shell behind it, as under ssh.
        let stops = |pid| signal == Signal::TSTP && !signals::is_handled_by(pid, signal);
        self.processes.signal(|_, pid| Some(if stops(pid) { Signal::STOP } else { signal }));
        if signals::asks_to_end(signal) {
            self.processes.signal(|_, pid| signals::is_stopped(pid).then_some(Signal::CONT));
        }
    }

    fn halt(&mut self, stage: Stage) {
        self.stage = if stage > self.stage { stage } else { self.stage };
    }
}

impl AsFd for Ranks<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}

impl Hosts for Ranks<'_> {
    fn tell(&mut self, _: usize, order: Order) {
        let roster = &self.launch.roster;
        match order {
            Order::Start => self.halt(Stage::Starting),
            Order::Admit => roster.hold_ranks(false),
            Order::Signal { from_terminal: true, .. } if self.launch.plan.heritage.is_none() => {}
            Order::Signal { number, .. } => Signal::from_named_raw(number).into_iter().for_each(|it| self.pass_on(it)),
            Order::Halt => self.halt(Stage::Halted),
            Order::Kill(spared) => {
                let is_spared = |rank| {
                    spared == Spared::Rank(rank) || (spared == Spared::Prepared && self.prepared.contains(&rank))
                };
                self.processes.signal(|rank, _| (!is_spared(rank)).then_some(Signal::KILL));
                self.halt(if spared == Spared::Nobody { Stage::Killed } else { Stage::Halted });
            }
            Order::KillPart(ranks) => {
                self.processes.signal(|rank, _| ranks.binary_search(&rank).is_ok().then_some(Signal::KILL));
            }
            Order::Announce(ranks) => {
                roster.announce_deaths(&ranks);
                // The others may be waiting for them at a fence.
                self.check_roster();
            }
            Order::Inquire => {
                self.news.push_back(News::Statements(inquiry::hold(roster, &self.launch.plan.seating.ranks)))
            }
            Order::EndFence(notices) => {
                roster.end_fence(&notices);
                self.told.fence = false;
            }
            Order::EndBarrier(pairs) => self.pmi.release(pairs),
            Order::Reply(answer) => roster.reply(answer.as_deref()),
            Order::Input(bytes) => _ = self.feeder.as_ref().map(|feeder| feeder.send(bytes)),
            Order::Close { sweeps } => {
                if sweeps {
                    self.descendants.kill_all();
                }
                self.news.push_back(News::Closed);
            }
            Order::Prepare(_) | Order::Credit(_) => {}
        }
    }

    fn tell_all(&mut self, order: &Order) {
        self.tell(0, order.clone());
    }

    fn news(&mut self) -> Option<(usize, News)> {
        if self.news.is_empty() {
            self.step();
        }
        for _ in 0..BATCH {
            if self.stage == Stage::Starting
                && self.news.is_empty()
                && let Err(verdict) = self.start_next()
            {
                self.halt(Stage::Halted);
                self.news.push_back(News::Failed(verdict));
            }
        }
        self.news.pop_front().map(|news| (0, news))
    }

    fn deadline(&self) -> Option<Instant> {
        let has_work = self.stage == Stage::Starting || !self.news.is_empty();
        has_work.then(Instant::now).or(self.bereaved.front().map(|&(at, ..)| at))
    }

    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            let Some(rank) = self.processes.children.remove(&pid) else {
                self.reap_spawned(pid, status);
                continue;
            };
            self.serve_pmi(rank);
            self.check_roster();
            let (attendance, backtrace) = (self.launch.roster.attendance(rank), self.launch.roster.backtrace(rank));
            let news = match blame::judge(rank, status, attendance) {
                _ if self.stage >= Stage::Halted => None,
                Exit::Clean => None,
                Exit::Unsuccessful(verdict) => Some(News::Unsuccessful(verdict.with_backtrace(backtrace))),
                Exit::Fatal(verdict) => Some(self.obituary(rank, verdict)),
            };
            self.news.extend(news);
            if self.told.fewest_rounds.is_none_or(|rounds| attendance.round < rounds) {
                self.told.fewest_rounds = Some(attendance.round);
                let verdict = blame::absent(rank, attendance.round, status.exit_status().unwrap_or(0) as u8);
                self.news.push_back(News::Out(attendance.round, verdict));
            }
        }
    }
}
