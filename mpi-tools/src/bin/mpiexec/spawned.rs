//! `mpiexec --spawned`: what `MPI_Comm_spawn` runs to start a job: on the hosts of its hints, in the slots that its
//! parents have left free, or else on the host of its root.
//!
//! For each program the words are a count, a directory, hosts, and then two counted lists: variables, and the command.
//! Standard input is the writing end of a pipe, which the root reads until the new ranks have called it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use mpi_roster::Parent;
use rustix::process::{self, Pid, Signal};
use rustix::thread::{sched_getaffinity, sched_setaffinity};

use crate::binding::BindTo;
use crate::hosts::batch::Allocation;
use crate::hosts::{self, Host};
use crate::launch::Course;
use crate::options::streams::Readers;
use crate::options::{App, Options, split_at_equals};
use crate::verdict::{BAD_USAGE, Context, Verdict};

pub const OPTION: &str = "--spawned";

fn number(words: &mut impl Iterator<Item = OsString>) -> Option<u32> {
    words.next()?.to_str()?.parse().ok()
}

fn list(words: &mut impl Iterator<Item = OsString>) -> Option<Vec<OsString>> {
    (0..number(words)?).map(|_| words.next()).collect()
}

fn app(words: &mut impl Iterator<Item = OsString>) -> Option<App> {
    let (count, directory, hosts) = (number(words), words.next()?, words.next()?.into_string().ok()?);
    let variables = list(words)?.into_iter().map(|variable| split_at_equals(&variable));
    Some(App {
        count: Some(count?),
        hosts: hosts
            .split(',')
            .filter(|it| !it.is_empty())
            .map(|it| Host::parse(it.trim()).ok())
            .collect::<Option<_>>()?,
        environment: variables.map(|(name, value)| (name, value.unwrap_or_default())).collect(),
        directory: (!directory.is_empty()).then_some(directory),
        command: list(words).filter(|command| !command.is_empty())?,
        ..App::default()
    })
}

/// Goes on in an orphan, which the `mpiexec` of the spawning job adopts and waits for.
fn leave_parent(parent: Option<&Parent>) -> io::Result<()> {
    let (first, (mut news, mut told)) = (process::getpid(), io::pipe()?);
    // SAFETY: the process has one thread, so the child may go on as it likes.
    match unsafe { libc::fork() } {
        ..0 => return Err(io::Error::last_os_error()),
        0 => drop(told),
        child => {
            let launcher = parent.map(|parent| parent.report_spawned(child.cast_unsigned()));
            told.write_all(&launcher.unwrap_or(0).to_ne_bytes())?;
            std::process::exit(0)
        }
    }
    let mut launcher = [0; 4];
    io::Read::read_exact(&mut news, &mut launcher)?;
    while process::getppid() == Some(first) {
        std::thread::sleep(Duration::from_micros(100));
    }
    if let Some(launcher) = Pid::from_raw(i32::from_ne_bytes(launcher)) {
        // The root may be bound to one core. Where this is denied, the new ranks share it.
        _ = sched_getaffinity(Some(launcher)).and_then(|cpus| sched_setaffinity(None, &cpus));
        if process::getppid() == Some(launcher) {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
        }
    }
    Ok(())
}

fn run_job(words: impl Iterator<Item = OsString>) -> Result<Verdict, Verdict> {
    let (mut words, mut options) = (words.peekable(), Options::default());
    while words.peek().is_some() {
        options
            .apps
            .push(app(&mut words).ok_or_else(|| Verdict::new(BAD_USAGE, "the hints of the spawn are garbled."))?);
    }
    let refuse = |problem| Verdict::new(BAD_USAGE, problem);
    let is_far = options.apps.iter().flat_map(|app| &app.hosts).any(|host| !hosts::is_this_host(&host.name));
    let names_hosts = options.apps.iter().any(|app| !app.hosts.is_empty());
    let spare = Allocation::left_by_parent().map_err(refuse)?.filter(|_| !names_hosts);
    for app in options.apps.iter_mut().filter(|app| app.hosts.is_empty() && spare.is_none()) {
        app.hosts.push(Host::new(hosts::own_name(), None));
    }
    let allocation = spare.map(Ok).or_else(|| is_far.then(Allocation::find)).transpose().map_err(refuse)?;
    (options.binding.to, options.readers, options.is_spawned) = (BindTo::None, Readers::None, true);
    let parent = Parent::find();
    options.tolerates_faults = parent.as_ref().is_some_and(Parent::tolerates_faults);
    let course = Course::decide(&options, &allocation.unwrap_or_default())?;
    leave_parent(parent.as_ref()).context("start mpiexec")?;
    course.run(&options, parent)
}

pub fn run(words: impl Iterator<Item = OsString>) -> Result<Verdict, Verdict> {
    let mut root = File::from(rustix::io::fcntl_dupfd_cloexec(rustix::stdio::stdin(), 3).context("reach the root")?);
    File::open("/dev/null").and_then(|nothing| Ok(rustix::stdio::dup2_stdin(nothing)?)).context("open /dev/null")?;
    let (Ok(verdict) | Err(verdict)) = run_job(words);
    // While the root still listens, a failure is that of its call, and not of its job.
    let is_told = verdict.message.as_ref().is_some_and(|message| root.write_all(message.as_bytes()).is_ok());
    Ok(if is_told { Verdict::silent(0) } else { verdict })
}
