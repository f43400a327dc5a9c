//! Starts the ranks of this host.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use mpi_roster::{RANK_VARIABLE, Roster, TICKET_VARIABLE};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::Pid;

use crate::binding::{self, BindTo, Cores};
use crate::descriptors::Descriptors;
use crate::options::{App, Variable};
use crate::output::Relay;
use crate::plan::Plan;
use crate::program::{COUNT_VARIABLE, Program, c_string};
use crate::signals::Mask;
use crate::spawn::{Failure, Particulars, Role, Spawner};
use crate::verdict::{BAD_USAGE, Context, FAILED, Verdict, host};
use crate::{environment, preview};

/// So many ranks get a terminal. A host has 4,096 by default, and its logins need some too.
const MOST_TERMINALS: usize = 1024;

/// All that it takes to start the ranks.
pub struct Launch {
    pub(super) plan: Plan,
    pub(super) roster: Roster,
    descriptors: Descriptors,
    /// By their numbers; `None` for one that runs only on other hosts.
    programs: Vec<Option<Program>>,
    cpus: Vec<Vec<usize>>,
    /// The variables that hold a rank's number, and those that hold its place on the host.
    numbered: [Vec<&'static str>; 2],
    no_input: File,
}

/// A rank that has been started.
pub(super) struct Started {
    pub pid: Pid,
    /// Where to write its input.
    pub input: Option<OwnedFd>,
    /// Where it speaks PMI.
    pub pmi: Option<OwnedFd>,
}

fn variable(name: &str, value: impl ToString) -> Variable {
    (name.into(), value.to_string().into())
}

impl Launch {
    /// Finds the programs and the CPUs. Call it before the first thread starts.
    pub fn prepare(plan: &Plan) -> Result<Self, Verdict> {
        let (seats, size) = (plan.seating.ranks.len(), plan.seating.size());
        let speaks_pmi = plan.programs.iter().any(|(app, _)| app.keeps_its_mpi);
        let descriptors = Descriptors::reserve(seats as u64, 2 + u64::from(speaks_pmi) + u64::from(plan.is_fed()))?;
        let roster = Roster::new(&plan.seating).map_err(|error| Verdict::new(FAILED, error))?;
        roster.hold_ranks(plan.holds);

        let mut shared = vec![variable(TICKET_VARIABLE, roster.ticket()), variable("KEEL_SIZE", size)];
        shared.extend([variable("KEEL_LOCAL_SIZE", seats), variable(environment::MARK, &plan.name)]);
        // Debian's h5py takes this as the sign of an MPI job.
        shared.push(variable("MPI_LOCALNRANKS", seats));
        // Kokkos and LAMMPS choose a GPU by one of the local ones.
        let mut numbered =
            [vec![RANK_VARIABLE], vec!["KEEL_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"]];
        if speaks_pmi {
            shared.push(variable("PMI_SIZE", size));
            numbered[0].push("PMI_RANK");
        }
        // srun has set these for the agents, and programs would take them for their own.
        if plan.heritage.is_some() && std::env::var_os("SLURM_PROCID").is_some() {
            shared.extend([variable("SLURM_NTASKS", size), variable("SLURM_NPROCS", size)]);
            numbered.iter_mut().zip(["SLURM_PROCID", "SLURM_LOCALID"]).for_each(|(names, name)| names.push(name));
        }
        let mut programs: Vec<_> = plan.programs.iter().map(|_| None).collect();
        for &(rank, number) in &plan.seating.ranks {
            if let ((app, count), program @ None) = (&plan.programs[number as usize], &mut programs[number as usize]) {
                let reserved = [&shared[..], &[variable(COUNT_VARIABLE, count)]].concat();
                let prepared = prepare_program(plan, app, &reserved, &numbered.concat());
                *program = Some(prepared.map_err(|it| if plan.heritage.is_some() { it.in_rank(rank) } else { it })?);
            }
        }
        let is_bound = plan.binding.to != BindTo::None || plan.binding.only.is_some();
        let cpus = if is_bound { plan.binding.assign(Cores::own(), seats) } else { Ok(Vec::new()) };
        let cpus = cpus.map_err(|problem| Verdict::new(BAD_USAGE, format_args!("{} {problem}.", host())))?;
        let no_input = File::open("/dev/null").context("open /dev/null")?;
        Ok(Self { plan: plan.clone(), roster, descriptors, programs, cpus, numbered, no_input })
    }

    /// The lines of `--report-bindings`.
    pub(super) fn bindings(&self) -> String {
        let ranks = self.plan.seating.ranks.iter().enumerate();
        ranks.map(|(seat, &(rank, _))| preview::binding(rank, self.cpus.get(seat))).collect()
    }

    /// That of the rank in some place on the host.
    pub(super) fn program(&self, seat: usize) -> &Program {
        self.programs[self.plan.seating.ranks[seat].1 as usize].as_ref().expect("each rank's program is prepared")
    }

    /// Starts the rank in some place on the host.
    pub(super) fn start(&self, seat: usize, mask: &Mask, relay: &Relay) -> Result<Started, Verdict> {
        let (Self { plan, descriptors, .. }, program) = (self, self.program(seat));
        let (rank, number) = plan.seating.ranks[seat];
        let action = format!("make a pipe for rank {rank}");
        let pipe = || descriptors.pipe().context(&action);
        let terminal = (seat < MOST_TERMINALS).then(|| descriptors.terminal()).flatten();
        let mut variables: Vec<CString> = program.unbuffering().filter(|_| terminal.is_none()).into_iter().collect();
        let (stdout, stderr) = (terminal.map_or_else(pipe, Ok)?, pipe()?);
        relay.add(rank, [stdout.0, stderr.0]).context(format_args!("watch the output of rank {rank}"))?;

        let (reads, is_handed_on) = (plan.readers.include(rank), plan.hands_on_input());
        let feed = || pipe_with(PipeFlags::CLOEXEC).and_then(|(theirs, ours)| Ok((descriptors.lift(ours)?, theirs)));
        let (input, stdin) = (reads && !is_handed_on).then(feed).transpose().context(&action)?.unzip();
        let sockets =
            || UnixStream::pair().and_then(|(ours, theirs)| Ok(descriptors.keep((ours.into(), theirs.into()))?));
        let (pmi, theirs) =
            plan.programs[number as usize].0.keeps_its_mpi.then(sockets).transpose().context(&action)?.unzip();
        variables.extend(theirs.iter().map(|socket| c_string(format!("PMI_FD={}", socket.as_raw_fd()))));
        for (names, value) in self.numbered.iter().zip([rank as usize, seat]) {
            variables.extend(names.iter().map(|name| c_string(format!("{name}={value}"))));
        }
        let spawned = Spawner::new(program, descriptors, mask).spawn(&Particulars {
            role: Role::Rank,
            variables: &variables,
            stdin: stdin.as_ref().map(AsFd::as_fd).or((!reads).then(|| self.no_input.as_fd())),
            stdout: stdout.1.as_fd(),
            stderr: stderr.1.as_fd(),
            inherited: theirs.as_ref().map(AsFd::as_fd),
            cpus: self.cpus.get(seat).map(|cpus| binding::mask(cpus)),
        });
        match spawned {
            Ok(pid) => Ok(Started { pid, input, pmi }),
            Err(Failure::Clone(error)) => Err(error).context(format_args!("start rank {rank}")),
            Err(Failure::Exec(error)) => Err(program.refusal(&error)),
        }
    }
}

/// `reserved` is what `mpiexec` sets for all its ranks, and `numbered` what it sets for each.
fn prepare_program(plan: &Plan, app: &App, reserved: &[Variable], numbered: &[&str]) -> Result<Program, Verdict> {
    let inherited: Vec<(OsString, _)> = match &plan.heritage {
        None => environment::own().collect(),
        Some(heritage) => {
            if let Err(error) = std::env::set_current_dir(&heritage.directory)
                && !app.directory.as_ref().is_some_and(|directory| std::path::Path::new(directory).is_absolute())
            {
                let remedy = "Start in a directory that all hosts have, or give -wdir.";
                let deed = format!("cannot enter {:?}: {error}.\n      {remedy}", heritage.directory);
                return Err(Verdict::new(BAD_USAGE, deed));
            }
            environment::from_launcher().chain(heritage.environment.iter().cloned()).collect()
        }
    };
    Program::prepare(app, inherited.into_iter(), &plan.environment, reserved, numbered, plan.seating.size() > 1)
}
