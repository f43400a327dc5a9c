//! `mpiexec --as-rank`: what the launcher runs for each rank.

use std::convert::Infallible;
use std::env;
use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::sched_setaffinity;

use super::environment::{self, ONE_HOST_ONLY};
use super::launcher::Kind;
use super::parcel::Parcel;
use super::relay;
use crate::binding::{self, Cores};
use crate::options::{self, Request};
use crate::preview;
use crate::program::{COUNT_VARIABLE, Program};
use crate::verdict::{BAD_USAGE, Verdict};

pub const OPTION: &str = "--as-rank";

pub fn run() -> Result<Infallible, Verdict> {
    let lost = || {
        let problem = "got no job from the launcher.\n      Install the same version of Keel on every host.";
        Verdict::new(BAD_USAGE, format_args!("mpiexec {OPTION} on {} {problem}", crate::verdict::host()))
    };
    // prterun leaves the ranks on its own host running when it is killed. Where this is denied, they still run well.
    _ = set_parent_process_death_signal(Some(Signal::KILL));
    let parcel = Parcel::unpack().ok_or_else(lost)?;
    let Request::Run(options) = options::parse(parcel.arguments.into_iter())? else { return Err(lost()) };
    let rank: usize = env::var(&parcel.rank_variable).ok().and_then(|rank| rank.parse().ok()).ok_or_else(lost)?;
    let ranks = parcel.layout.ranks().map_err(|_| lost())?;
    let &(program, host) = ranks.get(rank).ok_or_else(lost)?;
    let app = options.apps.get(program).ok_or_else(lost)?;
    let count = ranks.iter().filter(|place| place.0 == program).count();

    if let Err(error) = env::set_current_dir(&parcel.directory)
        && !app.directory.as_ref().is_some_and(|directory| directory.is_absolute())
    {
        let remedy = "Start in a directory that all hosts have, or give -wdir.";
        let deed = format!("cannot enter {:?}: {error}.\n      {remedy}", parcel.directory);
        return Err(Verdict::of_rank(BAD_USAGE, rank as u32, deed));
    }
    let inherited = environment::from_launcher().chain(parcel.environment);
    let program = Program::prepare(app, inherited, &options.environment, &[]).map_err(|it| it.in_rank(rank as u32))?;

    let neighbours = |ranks: &[(usize, usize)]| ranks.iter().filter(|place| place.1 == host).count();
    let cpus = options.binding.assign(&Cores::discover(), neighbours(&ranks));
    // Some sandboxes deny this, and a rank is still correct unbound.
    let cpus = cpus.get(neighbours(&ranks[..rank])).filter(|it| sched_setaffinity(None, &binding::mask(it)).is_ok());
    if options.report_bindings {
        preview::report_binding(rank, cpus);
    }

    let mut command = Command::new(OsStr::from_bytes(program.path.as_bytes()));
    command.arg0(&app.command[0]).args(&app.command[1..]).env_clear();
    // prterun gives a terminal. srun gives a pipe, and joins the pieces of a line that an unbuffered Python writes.
    let terminal = (parcel.rank_variable == Kind::Hydra.rank_variable()).then(relay::start).and_then(Result::ok);
    let unbuffering = program.unbuffering().filter(|_| terminal.is_none() && !io::stdout().is_terminal());
    if let Some(terminal) = terminal {
        command.stdout(terminal);
    }
    for variable in program.environment.iter().chain(&unbuffering) {
        let (name, value) = options::split_at_equals(OsStr::from_bytes(variable.as_bytes()));
        if !ONE_HOST_ONLY.iter().any(|&banned| name == banned) {
            command.env(name, value.unwrap_or_default());
        }
    }
    command.env(COUNT_VARIABLE, count.to_string());
    if rank > 0 {
        // Hydra gives these ranks a pipe that never ends.
        command.stdin(Stdio::null());
    }
    if let Some(directory) = &program.directory {
        command.current_dir(OsStr::from_bytes(directory.as_bytes()));
    }
    Err(program.refusal(&command.exec()).in_rank(rank as u32))
}
