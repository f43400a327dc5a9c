//! What starts the agents, and with which command line.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::hosts::batch::{Allocation, System};
use crate::options::Options;
use crate::preview::quote;
use crate::program::on_path;
use crate::verdict::{BAD_USAGE, NOT_FOUND, Verdict};
use crate::{agent, environment, hosts};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Ssh,
    Pbs,
    Lsf,
    Sge,
    Srun,
    Prterun,
    Hydra,
}

impl Kind {
    fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "ssh" | "rsh" => Self::Ssh,
            "pbs" | "tm" => Self::Pbs,
            "lsf" => Self::Lsf,
            "sge" => Self::Sge,
            "srun" | "slurm" => Self::Srun,
            "prterun" => Self::Prterun,
            "hydra" | "mpiexec.hydra" => Self::Hydra,
            _ => return None,
        })
    }

    /// With the options that it always gets.
    fn command(self) -> &'static str {
        match self {
            Self::Ssh => "ssh -x -o BatchMode=yes",
            Self::Pbs => "pbs_tmrsh",
            Self::Lsf => "blaunch",
            Self::Sge => "qrsh -inherit -nostdin -V",
            Self::Srun => {
                "srun --kill-on-bad-exit=1 --cpu-bind=none --export=ALL --input=none --disable-status --chdir=/"
            }
            // Its other mappers move this host to the front.
            Self::Prterun => "prterun --allow-run-as-root --map-by seq:OVERSUBSCRIBE --bind-to none --wdir /",
            Self::Hydra => "mpiexec.hydra -bind-to none -genvall -wdir /",
        }
    }

    /// The options by which it lets the other agents outlive one.
    fn tolerance(self) -> &'static str {
        match self {
            Self::Srun => "--kill-on-bad-exit=0 --no-kill",
            Self::Prterun => "--runtime-options recoverable",
            Self::Hydra => "-disable-auto-cleanup",
            _ => "",
        }
    }

    /// For one that starts all agents at once: where it tells each which it is.
    pub fn identity(self) -> Option<&'static str> {
        match self {
            Self::Srun => Some("@SLURMD_NODENAME"),
            Self::Prterun => Some("@PMIX_RANK"),
            Self::Hydra => Some("@PMI_RANK"),
            _ => None,
        }
    }

    /// `pbs_tmrsh` passes on no variable and no input, but PBS gives all tasks of a job this secret.
    pub fn key_variable(self) -> &'static str {
        if self == Self::Pbs { "PBS_JOBCOOKIE" } else { environment::KEY }
    }
}

pub struct Launcher {
    pub kind: Kind,
    /// The program, and the options that do not depend on the hosts.
    command: Vec<OsString>,
    /// That of `mpiexec` on the other hosts.
    agent: PathBuf,
}

fn words(text: &str) -> impl Iterator<Item = OsString> {
    text.split_whitespace().map(OsString::from)
}

impl Launcher {
    pub fn choose(options: &Options, allocation: &Allocation, hosts: &[String]) -> Result<Self, Verdict> {
        let forced = options.setting("KEEL_LAUNCHER").map(|name| {
            Kind::parse(&name.to_ascii_lowercase()).ok_or_else(|| {
                let problem =
                    format!("KEEL_LAUNCHER is {name:?}; set it to ssh, srun, pbs, lsf, sge, prterun or hydra.");
                Verdict::new(BAD_USAGE, problem)
            })
        });
        let own = allocation.system.map(|system| match system {
            System::Slurm => Kind::Srun,
            System::Pbs if env::var_os(Kind::Pbs.key_variable()).is_some() => Kind::Pbs,
            System::Pbs => Kind::Ssh,
            System::Lsf => Kind::Lsf,
            System::Sge => Kind::Sge,
        });
        // Outside an allocation, srun would wait in the queue.
        let usual = || own.into_iter().chain([Kind::Ssh, Kind::Prterun, Kind::Hydra, Kind::Srun]).collect();
        let shell = options.setting("KEEL_SSH");
        let kinds: Vec<_> = forced.transpose()?.or(shell.as_ref().map(|_| Kind::Ssh)).map_or_else(usual, |it| vec![it]);
        let command_of = |kind: Kind| match shell.as_deref().filter(|_| kind == Kind::Ssh) {
            Some(line) => shlex::split(line).filter(|it| !it.is_empty()).unwrap_or_else(|| vec![line.into()]),
            None => kind.command().split(' ').map(Into::into).collect(),
        };
        let found = kinds.iter().find_map(|&kind| {
            let mut command: Vec<OsString> = command_of(kind).into_iter().map(Into::into).collect();
            command[0] = on_path(&command[0])?.into();
            Some((kind, command))
        });
        let Some((kind, mut command)) = found else {
            let host = hosts.iter().find(|host| !hosts::is_this_host(host)).unwrap_or(&hosts[0]);
            let lack = format!("cannot start ranks on {host}: {} is not on the PATH.", command_of(kinds[0])[0]);
            let remedy = "Install it; ssh is in the package openssh-client. KEEL_LAUNCHER and KEEL_SSH choose another.";
            return Err(Verdict::new(NOT_FOUND, format_args!("{lack}\n      {remedy}")));
        };
        match kind {
            Kind::Srun => command.extend(srun_options(options, allocation)),
            Kind::Prterun => command.extend(options.for_prterun.concat()),
            _ => {}
        }
        if options.tolerates_faults {
            command.extend(words(kind.tolerance()));
        }
        let own_path = || env::current_exe().unwrap_or_else(|_| "mpiexec".into());
        Ok(Self { kind, command, agent: options.prefix.as_ref().map_or_else(own_path, |it| it.join("bin/mpiexec")) })
    }

    pub fn name(&self) -> String {
        Path::new(&self.command[0]).file_name().unwrap_or_default().display().to_string()
    }

    /// What it likely lacks if it ends before an agent has come.
    pub fn remedy(&self, host: &str) -> String {
        let login = format!("Make \"{} {host} true\" work with no question asked, and install", self.name());
        let first = if self.kind == Kind::Ssh { &login } else { "Install" };
        format!("{first} Keel there as {}, or give --prefix.", self.agent.display())
    }

    fn agent_calling(&self, address: &str, identity: &str) -> impl Iterator<Item = OsString> {
        let words = [agent::OPTION, address, identity, self.kind.key_variable()].map(OsString::from);
        [self.agent.clone().into()].into_iter().chain(words)
    }

    /// The command of a remote shell, for the host with some number.
    pub fn for_host(&self, host: &str, number: usize, address: &str) -> Vec<OsString> {
        let mut line = [&self.command[..], &[host.into()]].concat();
        match self.kind {
            Kind::Ssh => line.push(format!("exec {} {}", quote(&[self.agent.clone().into()]), agent::OPTION).into()),
            _ => line.extend(self.agent_calling(address, &number.to_string())),
        }
        line
    }

    /// The command of a launcher that starts all agents.
    pub fn for_all(&self, hosts: &[String], address: &str) -> Vec<OsString> {
        let (count, list) = (hosts.len(), hosts.join(","));
        let layout = match self.kind {
            Kind::Srun => format!("--nodes={count} --ntasks={count} --ntasks-per-node=1 --nodelist={list}"),
            Kind::Prterun => format!("-n {count} --host {list} -x {}", self.kind.key_variable()),
            _ => format!("-hosts {list} -ppn 1 -n {count}"),
        };
        let agent = self.agent_calling(address, self.kind.identity().unwrap_or_default());
        self.command.iter().cloned().chain(words(&layout)).chain(agent).collect()
    }
}

fn srun_options(options: &Options, allocation: &Allocation) -> impl Iterator<Item = OsString> {
    // The agents need no PMI, but a site's plugin may also set up its network.
    let plugin = if env::var_os("SLURM_MPI_TYPE").is_some() { "" } else { "--mpi=none" };
    // A step of agents has all that the job has on its hosts, and waits for no other step.
    let sharing = if allocation.system == Some(System::Slurm) { "--whole --overlap" } else { "--exclusive" };
    let name = Path::new(&options.apps[0].command[0]).file_name().unwrap_or_default();
    words(plugin).chain(words(sharing)).chain([format!("--job-name={}", name.display()).into()])
}
