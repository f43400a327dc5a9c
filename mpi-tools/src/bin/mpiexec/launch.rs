//! Starts the ranks of a job on this host.

use std::env;
use std::fs::File;
use std::os::fd::AsFd;

use mpi_roster::{RANK_VARIABLE, Roster, TICKET_VARIABLE};

use crate::binding::{self, Cores};
use crate::descriptors::Descriptors;
use crate::job::Job;
use crate::options::Options;
use crate::output::Relay;
use crate::program::{COUNT_VARIABLE, Program, c_string};
use crate::signals::Signals;
use crate::spawn::{Failure, Particulars, Spawner};
use crate::verdict::{Context, FAILED, Verdict};
use crate::{mpir, preview};

/// How many ranks start between two looks for a failure or a signal.
const BATCH: u32 = 16;
/// So many ranks get a terminal. A host has 4,096 by default, and its logins need some too.
const MOST_TERMINALS: u32 = 1024;
/// These hold a rank's number. Kokkos and LAMMPS choose a GPU by the local rank, which on one host is the same.
const RANK_VARIABLES: [&str; 3] = [RANK_VARIABLE, "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"];

/// Runs a job to its end. An error means that no rank was started.
pub fn run(options: &Options, counts: &[u32], cores: &Cores) -> Result<Verdict, Verdict> {
    let size: u64 = counts.iter().copied().map(u64::from).sum();

    let descriptors = Descriptors::reserve(size)?;
    let roster = Roster::new(counts).map_err(|error| Verdict::new(FAILED, error))?;
    let reserved = |count: u32| {
        let variables = [
            (TICKET_VARIABLE, roster.ticket().to_owned()),
            ("KEEL_SIZE", size.to_string()),
            (COUNT_VARIABLE, count.to_string()),
        ];
        variables.map(|(name, value)| (name.into(), value.into()))
    };
    // A job that a spawned rank starts is no child of that rank's parents.
    let is_stale = |name: &std::ffi::OsStr| name == "KEEL_PARENT" || RANK_VARIABLES.iter().any(|each| name == *each);
    let inherited = || env::vars_os().filter(|(name, _)| !is_stale(name));
    let programs = options
        .apps
        .iter()
        .zip(counts)
        .map(|(app, &count)| Program::prepare(app, inherited(), &options.environment, &reserved(count)));
    let programs = programs.collect::<Result<Vec<_>, _>>()?;
    let no_input = File::open("/dev/null").context("open /dev/null")?;
    let signals = Signals::intercept().context("intercept signals")?;
    let relay = Relay::start(options.tag_output).context("start relaying output")?;
    let mut job =
        Job::new(&roster, &signals, &relay, options.timeout, format!("{TICKET_VARIABLE}={}", roster.ticket()))?;

    let cpus = options.binding.assign(cores, size as usize);
    if options.report_bindings {
        (0..size as usize).for_each(|rank| preview::report_binding(rank, cpus.get(rank)));
    }
    let start = |spawner: &mut Spawner<'_>, program: &Program, rank: u32| {
        let pipe = || descriptors.pipe().context(format_args!("make a pipe for rank {rank}"));
        let terminal = (rank < MOST_TERMINALS).then(|| descriptors.terminal()).flatten();
        let unbuffering = if terminal.is_some() { None } else { program.unbuffering() };
        let (stdout, stderr) = (terminal.map_or_else(pipe, Ok)?, pipe()?);
        relay.add(rank, [stdout.0, stderr.0]).context(format_args!("watch the output of rank {rank}"))?;
        let numbers = RANK_VARIABLES.iter().map(|name| c_string(format!("{name}={rank}")));
        Ok(spawner.spawn(&Particulars {
            variables: &numbers.chain(unbuffering).collect::<Vec<_>>(),
            stdin: (rank > 0).then(|| no_input.as_fd()),
            stdout: stdout.1.as_fd(),
            stderr: stderr.1.as_fd(),
            cpus: cpus.get(rank as usize).map(|cpus| binding::mask(cpus)),
        }))
    };
    roster.hold_ranks(mpir::is_being_debugged());
    let (mut ranks, mut started) = (0.., Vec::new());
    'start: for (program, &count) in programs.iter().zip(counts) {
        let mut spawner = Spawner::new(program, &descriptors, &signals.original_mask);
        for rank in ranks.by_ref().take(count as usize) {
            match start(&mut spawner, program, rank)
                .and_then(|spawned| spawned.or_else(|why| explain(why, program, rank)))
            {
                Ok(pid) => {
                    job.enrol(rank, pid);
                    started.push((program.path.as_c_str(), pid));
                }
                Err(verdict) => job.fail(verdict),
            }
            if rank % BATCH == BATCH - 1 {
                job.glance();
            }
            if job.is_ending() {
                break 'start;
            }
        }
    }
    mpir::show(&started);
    roster.hold_ranks(false);
    Ok(job.finish())
}

fn explain<T>(failure: Failure, program: &Program, rank: u32) -> Result<T, Verdict> {
    match failure {
        Failure::Clone(error) => Err(error).context(format_args!("start rank {rank}")),
        Failure::Exec(error) => Err(program.refusal(&error)),
    }
}
