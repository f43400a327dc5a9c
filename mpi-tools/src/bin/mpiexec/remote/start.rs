//! Starts the agents, and connects their links.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ffi::{CString, OsString};
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::{env, io};

use rustix::process::Pid;

use super::launcher::{Kind, Launcher};
use super::{Agent, Agents, Event, Stage};
use crate::callback::{self, Port};
use crate::descendants::Descendants;
use crate::descriptors::Descriptors;
use crate::link::{self, Link, Plug};
use crate::message::{News, Order};
use crate::options::App;
use crate::output::Relay;
use crate::plan::{Heritage, Plan};
use crate::poller::{Address, Mailbox};
use crate::program::{Program, c_string};
use crate::signals::Signals;
use crate::spawn::{Failure, Particulars, Role, Spawner};
use crate::verdict::{Context, Verdict};
use crate::{agent, environment, hosts};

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
            descendants: Descendants::adopt_marked(format!("{}={}", environment::MARK, plans[0].name)),
        };
        let (here, mut plugs) = (plans.iter().position(|plan| plan.heritage.is_none()), BTreeMap::new());
        for (host, plan) in plans.into_iter().enumerate() {
            let (link, plug) = Link::new();
            link.send(&Order::Prepare(Box::new(plan)));
            agents.agents.push(Agent { link, stage: Stage::Awaited, is_heard: false });
            plugs.insert(host, plug);
        }
        let (plugs, mut variables) = (Arc::new(Mutex::new(plugs)), Vec::new());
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
            match plug {
                Some((host, plug)) => listen(host, plug, stream.into(), &events),
                None => events.send((0, Event::Unknown(identity.into()))),
            }
        })
    }

    /// Runs a launcher, or the agent of this host. With a `plug`, its standard output is the link to that host.
    fn run(
        &self,
        command: Vec<OsString>,
        variables: &[CString],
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
}
