//! `mpiexec`: starts the ranks of a job on any number of hosts, relays their output, and ends them together.
//!
//! Read the modules in this order. Each imports only those above it.
//!
//! | Step | Module | What it holds |
//! |---|---|---|
//! | Ending | `signals` | Signals, as data on a descriptor |
//! | | `verdict` | An exit status and at most one message, which is also the error type |
//! | Deciding | `text_file` | The files that users type |
//! | | `binding` | Which CPUs each rank may run on |
//! | | `hosts` | Hosts from the command line, a file or a batch system |
//! | | `options` | The command line |
//! | | `preview` | What `--dry-run`, `--verbose` and their like print |
//! | | `placement` | Which host each rank runs on |
//! | | `environment`, `program` | A program and its variables, checked and ready for `exec` |
//! | | `mpir` | What a parallel debugger reads |
//! | | `plan` | All that one host needs to know |
//! | Parts | `poller` | Waiting for many descriptors |
//! | | `link`, `callback` | The connection to an agent |
//! | | `input`, `output` | The ranks' streams |
//! | | `descriptors` | The table that holds their pipes |
//! | | `spawn`, `descendants` | Starting one process, and those that it starts |
//! | Running | `message` | What the job and its hosts tell each other |
//! | | `ranks` | The ranks of this host |
//! | | `agent` | Those, for an `mpiexec` on another |
//! | | `remote` | The agents of a job |
//! | | `job` | Leading either to the job's end |
//! | Kinds of job | `launch` | One from the command line |
//! | | `spawned` | One that `MPI_Comm_spawn` asks for |

mod agent;
mod binding;
mod callback;
mod descendants;
mod descriptors;
mod environment;
#[cfg(test)]
mod fuzz;
mod hosts;
mod input;
mod job;
mod launch;
mod link;
mod message;
mod mpir;
mod options;
mod output;
mod placement;
mod plan;
mod poller;
mod preview;
mod program;
mod ranks;
mod remote;
#[cfg(test)]
#[path = "../../../../mpi-core/tests/seeded/mod.rs"]
mod seeded;
mod signals;
mod spawn;
mod spawned;
mod text_file;
mod verdict;

use std::env;
use std::io::{self, Write};

use hosts::batch::Allocation;
use launch::Course;
use options::{Options, Request};
use remote::launcher::Kind;
use verdict::{BAD_USAGE, Context, Verdict};

fn run() -> Result<Verdict, Verdict> {
    match env::args_os().nth(1) {
        Some(word) if word == agent::OPTION => return agent::run(env::args_os().skip(2)),
        Some(word) if word == spawned::OPTION => return spawned::run(env::args_os().skip(2)),
        _ => {}
    }
    match options::parse(env::args_os().skip(1))? {
        Request::Run(options) => run_job(&options),
        Request::Help => print(&options::help()),
        Request::Version => print(&format!("mpiexec (Keel MPI) {}\n", env!("CARGO_PKG_VERSION"))),
    }
}

fn run_job(options: &Options) -> Result<Verdict, Verdict> {
    let allocation = Allocation::find().map_err(|problem| Verdict::new(BAD_USAGE, problem))?;
    let course = Course::decide(options, &allocation)?;
    let commands = || course.commands().into_iter().map(|command| preview::quote(&command));
    if options.verbose {
        let is_prterun = course.launcher.as_ref().is_some_and(|launcher| launcher.kind == Kind::Prterun);
        let idle = options.for_prterun.iter().filter(|_| !is_prterun).map(|option| preview::quote(option));
        options.idle.iter().cloned().chain(idle).for_each(|option| preview::note(&format!("{option} has no effect.")));
        commands().for_each(|line| preview::note(&format!("running {line}")));
        preview::note(if course.launcher.is_none() { "the job stays on this host." } else { "" });
    }
    if options.dry_run {
        let setting = |(name, value): &options::Variable| {
            format!("{}={}", name.display(), preview::quote(std::slice::from_ref(value)))
        };
        let lines = options.environment.iter().map(setting).chain(commands());
        return print(&lines.fold(course.placement.describe(&options.apps), |text, line| text + &line + "\n"));
    }
    if options.display_map {
        preview::note(&course.placement.describe(&options.apps));
    }
    course.run(options, None)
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
