//! Puts a job together from its options, and runs it.

use std::ffi::OsString;

use mpi_roster::Parent;

use crate::binding::Cores;
use crate::descriptors::Descriptors;
use crate::hosts::batch::{Allocation, System};
use crate::job::{Job, Names};
use crate::options::Options;
use crate::output::{Lines, Relay, Sink};
use crate::placement::Placement;
use crate::plan::Plan;
use crate::ranks::{Launch, Ranks};
use crate::remote::launcher::Launcher;
use crate::remote::{self, Agents};
use crate::signals::Signals;
use crate::verdict::{BAD_USAGE, Context, Verdict, host};
use crate::{callback, hosts};

/// Where a job will run, and how it gets there.
pub struct Course {
    pub placement: Placement,
    /// `None` if it stays on this host.
    pub launcher: Option<Launcher>,
}

impl Course {
    pub fn decide(options: &Options, allocation: &Allocation) -> Result<Self, Verdict> {
        let refuse = |problem| Verdict::new(BAD_USAGE, problem);
        let all = Cores::own();
        // A list may be meant for other hosts, which check it themselves.
        let cores = options.binding.cores(all).unwrap_or_else(|_| all.clone());
        let placement = Placement::decide(options, allocation, &cores).map_err(refuse)?;
        options.readers.check(placement.ranks.len()).map_err(refuse)?;
        // In Slurm the script may not have all the CPUs that a step gets.
        let needs_step = allocation.system == Some(System::Slurm) && allocation.hosts.len() > 1;
        if !needs_step && placement.hosts.iter().all(|host| hosts::is_this_host(host)) {
            return Ok(Self { placement, launcher: None });
        }
        if let Some(option) = options.unmet.first().filter(|_| placement.hosts.len() > 1) {
            let remedy = "Leave it out. KEEL_INTERFACE and FI_PROVIDER choose among networks.";
            return Err(refuse(format!(
                "{option} would change the network, and Keel does not have it.\n      {remedy}"
            )));
        }
        let launcher = Launcher::choose(options, allocation, &placement.hosts)?;
        Ok(Self { placement, launcher: Some(launcher) })
    }

    /// Those that start the agents, with a word in the place of the port that is not open yet.
    pub fn commands(&self) -> Vec<Vec<OsString>> {
        let of = |launcher| remote::commands(launcher, &self.placement.hosts, "ADDRESS");
        self.launcher.iter().flat_map(of).map(|(_, command)| command).collect()
    }

    /// Runs the job to its end. An error means that no rank was started.
    pub fn run(&self, options: &Options, parent: Option<Parent>) -> Result<Verdict, Verdict> {
        let Self { placement, launcher } = self;
        let knows_others = launcher.is_some() || placement.spare.iter().any(|host| !hosts::is_this_host(&host.name));
        let own_universe = knows_others.then(|| placement.slots.clamp(1, i32::MAX as u64) as u32);
        let universe = parent.as_ref().and_then(Parent::universe).or(own_universe);
        let parent = parent.filter(|it| it.universe().is_some() || it.tolerates_faults());
        let names = parent.map_or(Names::Own(Default::default()), Names::Parents);
        let name = callback::random_text().context("name the job")?;
        let mut plans = Plan::for_hosts(options, placement, universe, &name);
        launcher.iter().try_for_each(|launcher| remote::bequeath(launcher, &placement.hosts, &mut plans))?;
        let fed = (0..plans.len()).filter(|&host| plans[host].is_fed()).collect();
        let open = || {
            let sink = Sink::new(&options.output, placement)
                .map_err(|it| Verdict::new(BAD_USAGE, format!("{it} on {}.", host())))?;
            let signals = Signals::intercept().context("intercept signals")?;
            Ok((signals, Relay::start(Lines::new(sink)).context("start relaying output")?))
        };
        let Some(launcher) = launcher else {
            let (launch, (signals, relay)) = (Launch::prepare(&plans[0])?, open()?);
            let mut ranks = Ranks::new(launch, &signals, &relay)?;
            return Ok(Job::new(&mut ranks, (options, placement), (&signals, &relay), fed, names)?.run());
        };
        let (descriptors, (signals, relay)) = (Descriptors::for_agents(plans.len() as u64)?, open()?);
        let mut agents = Agents::start(&placement.hosts, plans, launcher, (&descriptors, &signals, &relay))?;
        let verdict = Job::new(&mut agents, (options, placement), (&signals, &relay), fed, names)?.run();
        agents.dismiss(&signals, verdict.status != 0);
        Ok(verdict)
    }
}
