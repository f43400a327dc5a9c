//! The hosts of a job that is not all on this one. Each has an agent, which a launcher starts.

pub mod launcher;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, io};

use launcher::{Kind, Launcher};
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::callback::{self, Port};
use crate::descendants::Descendants;
use crate::descriptors::Descriptors;
use crate::link::{self, Link, Plug};
use crate::message::{Hosts, News, Order, Spared};
use crate::options::App;
use crate::output::Relay;
use crate::plan::{Heritage, Plan};
use crate::poller::{Address, Mailbox};
use crate::program::{Program, c_string};
use crate::signals::{self, Signals};
use crate::spawn::{Failure, Particulars, Role, Spawner};
use crate::verdict::{Context, FAILED, Verdict};
use crate::{agent, environment, hosts};

/// How long a host may keep silent once its ranks are to be killed, and a launcher may outlast its agents.
const GRACE: Duration = Duration::from_secs(3);

/// The command that starts each agent, or all. `address` is where they call.
pub fn commands(launcher: &Launcher, names: &[String], address: &str) -> Vec<(Option<usize>, Vec<OsString>)> {
    if launcher.kind.identity().is_some() {
        return vec![(None, launcher.for_all(names, address))];
    }
    let far = names.iter().enumerate().filter(|(_, name)| !hosts::is_this_host(name));
    far.map(|(host, name)| (Some(host), launcher.for_host(name, host, address))).collect()
}

/// Gives the plans of the hosts that the launcher reaches what their agents do not inherit.
pub fn bequeath(launcher: &Launcher, names: &[String], plans: &mut [Plan]) -> Result<(), Verdict> {
    let directory = env::current_dir().context("find the working directory")?;
    let heritage = Heritage { directory: directory.into(), environment: environment::portable().collect() };
    for (name, plan) in names.iter().zip(plans) {
        plan.heritage = (launcher.kind.identity().is_some() || !hosts::is_this_host(name)).then(|| heritage.clone());
    }
    Ok(())
}

enum Event {
    Greeted,
    News(News),
    Lost(io::Error),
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
    descendants: Descendants,
}

/// Reads all that an agent sends, and hangs up after the last.
fn listen(host: usize, plug: Plug, stream: OwnedFd, events: &Address<(usize, Event)>) {
    let serve = || {
        let mut reader = plug.reader(stream.try_clone()?);
        link::await_greeting(&mut reader)?;
        events.send((host, Event::Greeted));
        plug.write_to(&stream)?;
        loop {
            let news = link::receive(&mut reader)?;
            let is_last = matches!(news, News::Closed);
            events.send((host, Event::News(news)));
            if is_last {
                return Ok(());
            }
        }
    };
    serve().unwrap_or_else(|cause| events.send((host, Event::Lost(cause))));
    _ = rustix::net::shutdown(&stream, rustix::net::Shutdown::Write);
}

impl<'a> Agents<'a> {
    /// Starts an agent for each plan. If that fails for one, the news will say so.
    pub fn start(
        names: &'a [String],
        plans: Vec<Plan>,
        launcher: &'a Launcher,
        (descriptors, signals, relay): (&Descriptors, &Signals, &'a Relay),
    ) -> Result<Self, Verdict> {
        let mark = format!("{}={}", environment::MARK, std::process::id());
        let mut agents = Self {
            names,
            launcher,
            relay,
            agents: Vec::new(),
            events: Mailbox::new().context("watch the job")?,
            news: VecDeque::new(),
            children: HashMap::new(),
            port: (launcher.kind != Kind::Ssh).then(Port::open).transpose().context("open a port for the agents")?,
            patience: plans[0].patience(),
            descendants: Descendants::adopt(mark.clone()),
        };
        let (here, mut plugs) = (plans.iter().position(|plan| plan.heritage.is_none()), BTreeMap::new());
        for (host, plan) in plans.into_iter().enumerate() {
            let (link, plug) = Link::new();
            link.send(&Order::Prepare(Box::new(plan)));
            agents.agents.push(Agent { link, stage: Stage::Awaited });
            plugs.insert(host, plug);
        }
        let (plugs, mut variables) = (Arc::new(Mutex::new(plugs)), vec![c_string(mark)]);
        if let Some(port) = &agents.port {
            let name = launcher.kind.key_variable();
            let given = env::var(name).ok().filter(|_| name != environment::KEY);
            let key = given.map_or_else(callback::random_text, Ok).context("draw the job's key")?;
            variables.extend((name == environment::KEY).then(|| c_string(format!("{name}={key}"))));
            agents.take_calls(port, key, plugs.clone()).context("start a thread")?;
        }
        let own =
            [env::current_exe().context("find the path of mpiexec")?.into(), agent::OPTION.into(), agent::HERE.into()];
        let address = agents.port.as_ref().map(|port| port.address.clone()).unwrap_or_default();
        for (host, command) in
            commands(launcher, names, &address).into_iter().chain(here.map(|it| (Some(it), own.into())))
        {
            let is_here = host.is_some() && host == here;
            let plug = host
                .filter(|_| is_here || launcher.kind == Kind::Ssh)
                .and_then(|it| plugs.lock().ok()?.remove_entry(&it));
            let started = agents.run(command, &variables, is_here, plug, (descriptors, signals));
            match started {
                Ok(pid) => _ = agents.children.insert(pid, host),
                Err(verdict) => agents.give_up(host.unwrap_or(0), Some(verdict)),
            }
        }
        Ok(agents)
    }

    fn take_calls(&self, port: &Port, key: String, plugs: Arc<Mutex<BTreeMap<usize, Plug>>>) -> io::Result<()> {
        let (names, is_by_name, events) =
            (self.names.to_vec(), self.launcher.kind == Kind::Srun, self.events.address());
        port.serve(key, names.len(), move |identity, stream| {
            let named = || names.iter().position(|name| name.eq_ignore_ascii_case(identity));
            let host = if is_by_name { named() } else { identity.parse().ok() };
            // Each agent is taken once.
            let plug = host.and_then(|host| plugs.lock().ok()?.remove_entry(&host));
            plug.into_iter()
                .zip([stream])
                .for_each(|((host, plug), stream)| listen(host, plug, stream.into(), &events));
        })
    }

    /// Runs a launcher, or the agent of this host. With a `plug`, its standard output is the link to that host.
    fn run(
        &self,
        command: Vec<OsString>,
        variables: &[std::ffi::CString],
        is_here: bool,
        plug: Option<(usize, Plug)>,
        (descriptors, signals): (&Descriptors, &Signals),
    ) -> Result<Pid, Verdict> {
        let inherited: Vec<_> =
            if is_here { environment::own().collect() } else { environment::for_launcher().collect() };
        let program = Program::bare(&App { command, ..App::default() }, inherited.into_iter());
        let action = format!("run {:?}", program.path);
        let (input, output): (OwnedFd, _) = match plug {
            Some((host, plug)) => {
                let ((ours, theirs), events) = (UnixStream::pair().context(&action)?, self.events.address());
                link::start_thread(move || listen(host, plug, ours.into(), &events)).context("start a thread")?;
                (theirs.try_clone().context(&action)?.into(), Some(theirs))
            }
            None => (File::open("/dev/null").context(&action)?.into(), None),
        };
        let errors = rustix::stdio::stderr();
        let spawned = Spawner::new(&program, descriptors, &signals.original_mask).spawn(&Particulars {
            role: if is_here { Role::Agent } else { Role::Launcher },
            variables,
            stdin: (!is_here).then(|| input.as_fd()),
            stdout: output.as_ref().map_or(errors, AsFd::as_fd),
            stderr: errors,
            inherited: None,
            cpus: None,
        });
        spawned.map_err(|(Failure::Clone(error) | Failure::Exec(error))| error).context(&action)
    }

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
        let Agent { link, stage } = &mut self.agents[host];
        match (event, *stage) {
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
            // How its launcher has ended says more.
            (Event::Lost(_), Stage::Awaited) => {}
            (Event::Lost(cause), Stage::Serving) => {
                let advice = "That host or its link is down, or the agent was killed.";
                let message = format!("mpiexec has lost its agent on {}: {cause}.\n      {advice}", self.names[host]);
                self.give_up(host, Some(Verdict::new(FAILED, message)));
            }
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
        self.children.keys().for_each(|&pid| _ = process::kill_process(pid, Signal::KILL));
        if has_failed || !self.children.is_empty() {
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
        let Agent { link, stage } = &self.agents[host];
        link.send(&order);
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
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            let Some(own) = self.children.remove(&pid) else { continue };
            while let Some((host, event)) = self.events.take() {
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
