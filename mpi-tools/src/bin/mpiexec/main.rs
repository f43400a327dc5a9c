//! `mpiexec`: starts the ranks of a job, on this host or through a launcher, relays their output, and ends them together.
//!
//! Read the modules in this order. Each imports only those above it.
//!
//! | Step | Module | What it holds |
//! |---|---|---|
//! | Ending | `signals` | Signals, as data on a descriptor |
//! | | `verdict` | An exit status and at most one message, which is also the error type |
//! | Deciding | `hosts` | Hosts from the command line, a hostfile or Slurm |
//! | | `binding` | Which CPUs each rank may run on |
//! | | `options` | The command line |
//! | | `preview` | What `--dry-run`, `--verbose` and their like print |
//! | | `placement` | Which host each rank runs on |
//! | | `program` | A program, checked and ready for `exec` |
//! | Running | `poller` | Waiting for many descriptors |
//! | | `output` | The relay of the ranks' output |
//! | | `descriptors` | The table that holds the ranks' pipes |
//! | | `spawn` | Starting one process |
//! | | `descendants` | The processes that ranks start |
//! | | `mpir` | What a parallel debugger reads |
//! | | `job` | Watching the ranks until all have ended |
//! | Kinds of job | `launch` | A job on this host |
//! | | `spawned` | A job that `MPI_Comm_spawn` asks for |
//! | | `handoff` | A job on other hosts, through the site's launcher |

mod binding;
mod descendants;
mod descriptors;
#[cfg(test)]
mod fuzz;
mod handoff;
mod hosts;
mod job;
mod launch;
mod mpir;
mod options;
mod output;
mod placement;
mod poller;
mod preview;
mod program;
#[cfg(test)]
#[path = "../../../../mpi-core/tests/seeded/mod.rs"]
mod seeded;
mod signals;
mod spawn;
mod spawned;
mod verdict;

use std::env;
use std::io::{self, Write};

use binding::{BindTo, Cores};
use handoff::Handoff;
use options::{Options, Request};
use placement::Placement;
use verdict::{BAD_USAGE, Context, Verdict};

fn run() -> Result<Verdict, Verdict> {
    if env::args_os().skip(1).eq([handoff::rank::OPTION]) {
        match handoff::rank::run()? {}
    }
    if env::args_os().nth(1).is_some_and(|word| word == spawned::OPTION) {
        return spawned::run(env::args_os().skip(2));
    }
    match options::parse(env::args_os().skip(1))? {
        Request::Run(options) => run_job(&options),
        Request::Help => print(&options::help()),
        Request::Version => print(&format!("mpiexec (Keel MPI) {}\n", env!("CARGO_PKG_VERSION"))),
    }
}

fn run_job(options: &Options) -> Result<Verdict, Verdict> {
    let needs_cores = options.binding.to != BindTo::None
        || options.binding.spread.is_some()
        || options.within_slots
        || options.apps.iter().any(|app| app.count.is_none());
    let cores = if needs_cores { Cores::discover() } else { Cores::default() };
    let refuse = |problem| Verdict::new(BAD_USAGE, problem);
    let allocation = hosts::slurm::allocation().map_err(refuse)?;
    let placement = Placement::decide(options, &allocation, &cores).map_err(refuse)?;
    let is_local = allocation.len() <= 1 && placement.hosts.iter().all(|host| hosts::is_this_host(host));
    let handoff = (!is_local).then(|| Handoff::prepare(options, &placement, &allocation)).transpose()?;

    let command = handoff.as_ref().map(|handoff| preview::quote(&handoff.app.command));
    if options.verbose {
        let idle = Handoff::idle_options(handoff.as_ref(), options).into_iter().map(preview::quote);
        options.idle.iter().cloned().chain(idle).for_each(|option| preview::note(&format!("{option} has no effect.")));
        preview::note(&command.as_ref().map_or("the job stays on this host.".into(), |line| format!("running {line}")));
    }
    if options.dry_run {
        let setting = |(name, value): &options::Variable| {
            format!("{}={}\n", name.display(), preview::quote(std::slice::from_ref(value)))
        };
        let settings: String = options.environment.iter().map(setting).collect();
        let command = command.map_or(String::new(), |line| line + "\n");
        return print(&format!("{}{settings}{command}", placement.describe(&options.apps).map_err(refuse)?));
    }
    if options.display_map {
        preview::note(&placement.describe(&options.apps).map_err(refuse)?);
    }
    match handoff {
        Some(handoff) => handoff.run(options),
        None => launch::run(options, &placement.layout.counts(), &cores),
    }
}

fn print(text: &str) -> Result<Verdict, Verdict> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("write to standard output"),
        _ => Ok(Verdict::silent(0)),
    }
}

fn main() {
    let (Ok(verdict) | Err(verdict)) = run();
    verdict.deliver()
}
