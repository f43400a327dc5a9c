//! Jobs on other hosts, which one of the site's launchers starts.
//!
//! The launcher does not run the user's programs itself. It runs `mpiexec --as-rank` once for each rank, which takes on
//! the environment, directory and CPUs that the rank should have and then becomes its program. So all three launchers
//! give the same result, and none of them parses the user's arguments.

mod command;
mod environment;
mod launcher;
mod parcel;
pub mod rank;
mod relay;

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd};

use mpi_roster::Roster;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::descriptors::Descriptors;
use crate::hosts::{self, Host};
use crate::job::Job;
use crate::options::{App, Options};
use crate::output::Relay;
use crate::placement::Placement;
use crate::program::{Program, c_string};
use crate::signals::Signals;
use crate::spawn::{Failure, Particulars, Spawner};
use crate::verdict::{BAD_USAGE, Context, Verdict};
use launcher::Launcher;
use parcel::Parcel;

pub struct Handoff {
    launcher: Launcher,
    /// The launcher's command line, and the parcel as its variables.
    pub app: App,
    /// A file that the command line may name, which lasts as long as `mpiexec`.
    _host_list: File,
}

impl Handoff {
    pub fn prepare(options: &Options, placement: &Placement, allocation: &[Host]) -> Result<Self, Verdict> {
        let ranks = placement.layout.ranks().map_err(|problem| Verdict::new(BAD_USAGE, problem))?;
        // A program that runs only elsewhere need not exist here.
        for (app, shares) in options.apps.iter().zip(&placement.layout.programs) {
            if shares.iter().any(|&(host, _)| hosts::is_this_host(&placement.hosts[host])) {
                Program::prepare(app, env::vars_os(), &options.environment, &[])?;
            }
        }
        let launcher = Launcher::choose(!allocation.is_empty(), &placement.hosts)?;
        let parcel = Parcel::pack(&launcher, &placement.layout)?;
        let mut host_list = File::from(memfd_create("hosts", MemfdFlags::CLOEXEC).context("list the hosts")?);
        let lines: String = ranks.iter().map(|&(_, host)| format!("{}\n", placement.hosts[host])).collect();
        host_list.write_all(lines.as_bytes()).context("list the hosts")?;
        let request = command::Request {
            options,
            placement,
            allocation,
            ranks: &ranks,
            host_list: format!("/proc/{}/fd/{}", std::process::id(), host_list.as_raw_fd()),
            parcel: &parcel,
            rank_command: [env::current_exe().context("find the path of mpiexec")?.into(), rank::OPTION.into()],
        };
        let command = request.command_line(&launcher);
        let app = App { command, environment: parcel, keeps_its_mpi: true, ..App::default() };
        Ok(Self { launcher, app, _host_list: host_list })
    }

    /// The options that are meant for another launcher than this one.
    pub fn idle_options<'a>(handoff: Option<&Self>, options: &'a Options) -> Vec<&'a [OsString]> {
        let kind = handoff.map(|handoff| handoff.launcher.kind);
        let lists = [(launcher::Kind::Prterun, &options.for_prterun), (launcher::Kind::Hydra, &options.for_hydra)];
        lists.into_iter().filter(|&(it, _)| Some(it) != kind).flat_map(|(_, list)| list).map(|it| &**it).collect()
    }

    pub fn run(&self, options: &Options) -> Result<Verdict, Verdict> {
        let name = self.launcher.kind.name();
        let descriptors = Descriptors::reserve(1)?;
        let program = Program::prepare(&self.app, environment::for_launcher(), &[], &[])?;
        // The launcher is watched like a rank that never calls `MPI_Init`.
        let roster = Roster::new(&[1]).map_err(std::io::Error::other).context("watch the job")?;
        let signals = Signals::intercept().context("intercept signals")?;
        let relay = Relay::start(false).context("start relaying output")?;
        let mark = format!("{}={}", environment::MARK, std::process::id());
        let mut job = Job::new(&roster, &signals, &relay, options.timeout, mark.clone())?.through(name);

        let pipe = || descriptors.pipe().context(format_args!("make a pipe for {name}"));
        let (stdout, stderr) = (pipe()?, pipe()?);
        relay.add(0, [stdout.0, stderr.0]).context(format_args!("watch the output of {name}"))?;
        let spawned = Spawner::new(&program, &descriptors, &signals.original_mask).spawn(&Particulars {
            variables: &[c_string(mark)],
            stdin: None,
            stdout: stdout.1.as_fd(),
            stderr: stderr.1.as_fd(),
            cpus: None,
        });
        drop((stdout.1, stderr.1));
        let pid = spawned.map_err(|(Failure::Clone(error) | Failure::Exec(error))| error);
        job.enrol(0, pid.context(format_args!("run {:?}", self.launcher.path))?);
        Ok(job.finish())
    }
}
