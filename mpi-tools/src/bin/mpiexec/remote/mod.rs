//! The hosts of a job that is not all on this one. Each has an agent, which a launcher starts.

pub mod launcher;
mod start;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use launcher::{Kind, Launcher};
use rustix::process::{self, Pid, Signal, WaitOptions};
pub use start::{bequeath, commands};

use crate::callback::Port;
use crate::descendants::Descendants;
use crate::link::{self, Link};
use crate::message::{Hosts, News, Order, Spared};
use crate::output::Relay;
use crate::poller::Mailbox;
use crate::signals::{self, Signals};
use crate::verdict::{FAILED, Verdict};

/// How long a host may keep silent once its ranks are to be killed, and a launcher may outlast its agents.
const GRACE: Duration = Duration::from_secs(3);

enum Event {
    Greeted,
    News(News),
    Lost(io::Error),
    /// One of the job's agents has called as a host that is not awaited. The number of the event means nothing.
    Unknown(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Awaited,
    Serving,
    Closed,
}

struct Agent {
    link: Link,
    stage: Stage,
    /// Whether the thread that reads the link has told anything.
    is_heard: bool,
}

pub struct Agents<'a> {
    names: &'a [String],
    launcher: &'a Launcher,
    relay: &'a Relay,
    agents: Vec<Agent>,
    events: Mailbox<(usize, Event)>,
    news: VecDeque<(usize, News)>,
    /// Each launcher that has not been reaped, with its host unless it has all.
    children: HashMap<Pid, Option<usize>>,
    /// Until all agents have called.
    port: Option<Port>,
    patience: Option<Duration>,
    /// What the ranks of a lost agent on this host leave behind. A launcher's daemons, such as a master of ssh's, may stay.
    descendants: Descendants,
}

impl Agents<'_> {
    fn give_up(&mut self, host: usize, verdict: Option<Verdict>) {
        if std::mem::replace(&mut self.agents[host].stage, Stage::Closed) != Stage::Closed {
            self.news.extend(verdict.map(News::Failed).into_iter().chain([News::Closed]).map(|news| (host, news)));
        }
    }

    fn cannot_start(&mut self, host: usize, cause: &str) {
        let name = &self.names[host];
        let message = format!("cannot start ranks on {name}: {cause}.\n      {}", self.launcher.remedy(name));
        self.give_up(host, Some(Verdict::new(FAILED, message)));
    }

    fn take(&mut self, host: usize, event: Event) {
        let Agent { link, stage, is_heard } = &mut self.agents[host];
        *is_heard = true;
        match (event, *stage) {
            (Event::Unknown(identity), _) => {
                let (launcher, remedy) = (self.launcher.name(), "Spell the hosts as it does.");
                let message =
                    format!("{launcher} has started an agent as {identity:?}, and none is awaited so. {remedy}");
                self.news.push_back((host, News::Failed(Verdict::new(FAILED, message))));
            }
            (_, Stage::Closed) => {}
            (Event::Greeted, _) => {
                *stage = Stage::Serving;
                link.bear_silence(self.patience);
                self.port.take_if(|_| self.agents.iter().all(|agent| agent.stage != Stage::Awaited));
            }
            (Event::News(News::Output(source, bytes)), _) => {
                let (link, credit) = (link.clone(), Order::Credit(bytes.len()));
                self.relay.pass(source, bytes, move || link.send(&credit));
            }
            (Event::News(News::Closed), _) => self.give_up(host, None),
            (Event::News(news), _) => self.news.push_back((host, news)),
            (Event::Lost(cause), Stage::Awaited) if cause.kind() == io::ErrorKind::InvalidData => {
                self.cannot_start(host, &format!("its Keel is not this one: {cause}"));
            }
            // How ssh has ended says more.
            (Event::Lost(_), Stage::Awaited) if self.launcher.kind == Kind::Ssh => {}
            (Event::Lost(cause), Stage::Awaited) => self.cannot_start(host, &format!("its agent has hung up: {cause}")),
            (Event::Lost(cause), Stage::Serving) => {
                let advice = "That host or its link is down, or the agent was killed.";
                let message = format!("mpiexec has lost its agent on {}: {cause}.\n      {advice}", self.names[host]);
                self.news.push_back((host, News::Lost(Verdict::new(FAILED, message))));
                self.give_up(host, None);
            }
        }
    }

    /// Sends an order, which is in a frame.
    fn pass(&mut self, host: usize, order: &Order, frame: &Arc<[u8]>) {
        let Agent { link, stage, .. } = &self.agents[host];
        if *stage != Stage::Closed {
            link.send_frame(frame.clone());
        }
        match (order, stage) {
            (Order::Halt, Stage::Awaited) => {
                let launchers = self.children.iter().filter(|&(_, &own)| own.is_none_or(|own| own == host));
                launchers.for_each(|(&pid, _)| _ = process::kill_process(pid, Signal::TERM));
                self.give_up(host, None);
            }
            (Order::Kill(Spared::Nobody), _) => link.bear_silence(Some(GRACE)),
            (Order::Signal { number: libc::SIGTSTP, .. }, Stage::Serving) => _ = link.receipt().recv_timeout(GRACE),
            _ => {}
        }
    }

    /// For when all hosts are closed. It leaves no launcher running.
    pub fn dismiss(mut self, signals: &Signals, has_failed: bool) {
        let began = Instant::now();
        while {
            self.reap();
            !self.children.is_empty()
                && began.elapsed() < GRACE
                && signals.await_child(GRACE - began.elapsed().min(GRACE))
        } {}
        for &pid in self.children.keys() {
            // Only a launcher has a group of its own.
            _ = process::kill_process_group(pid, Signal::KILL).or_else(|_| process::kill_process(pid, Signal::KILL));
            _ = process::waitpid(Some(pid), WaitOptions::empty());
        }
        if has_failed {
            self.descendants.kill_all();
        }
    }
}

impl AsFd for Agents<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}

impl Hosts for Agents<'_> {
    fn tell(&mut self, host: usize, order: Order) {
        self.pass(host, &order, &link::frame(&order));
    }

    fn tell_all(&mut self, order: &Order) {
        let frame = link::frame(order);
        for host in 0..self.agents.len() {
            self.pass(host, order, &frame);
        }
    }

    fn news(&mut self) -> Option<(usize, News)> {
        while self.news.is_empty() {
            let (host, event) = self.events.take()?;
            self.take(host, event);
        }
        self.news.pop_front()
    }

    fn deadline(&self) -> Option<Instant> {
        (!self.news.is_empty()).then(Instant::now)
    }

    fn reap(&mut self) {
        let deadline = Instant::now() + Duration::from_secs(1);
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            let Some(own) = self.children.remove(&pid) else { continue };
            // What ssh has printed may say more than its status, and may not have been read yet.
            let is_unread =
                |this: &Self| own.is_some_and(|own| this.launcher.kind == Kind::Ssh && !this.agents[own].is_heard);
            while let Some((host, event)) = self.events.take_before(is_unread(self).then_some(deadline)) {
                self.take(host, event);
            }
            let deed = match status.terminating_signal() {
                Some(signal) => format!("was killed by {}", signals::describe(signal)),
                None => format!("has exited with status {}", status.exit_status().unwrap_or(0)),
            };
            for host in own.map_or(0..self.agents.len(), |own| own..own + 1) {
                if self.agents[host].stage == Stage::Awaited {
                    self.cannot_start(host, &format!("{} {deed}", self.launcher.name()));
                }
            }
        }
    }
}
