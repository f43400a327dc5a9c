//! Starting another job.
//!
//! The root opens a port, and has a launcher start the programs with its name in their environment. They connect to it
//! as MPI starts. The launcher is the job's own if that can spawn, and otherwise one more `mpiexec` on the root's host.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use mpi_base::settings::PARENT;
use mpi_base::{ErrorClass, Guarded, Info, Result, ensure, error, open_files, system};
use mpi_fabric::bootstrap::Program;

use super::connection::Connection;
use super::port::Port;
use crate::communicator::Communicator;
use crate::runtime;

/// The one that was installed with this library. A Rust program has the library within it, so it takes the one that has
/// started it, or the first on the `PATH`.
fn mpiexec() -> Result<PathBuf> {
    let library = system::own_file().unwrap_or_default();
    let own = library.ancestors().skip(2).take(4).map(|prefix| prefix.join("bin"));
    let launcher = runtime::launcher().and_then(|launcher| Some(launcher.program()?.parent()?.into()));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = own.chain(launcher).chain(std::env::split_paths(&path));
    // That of another MPI has no `keel-info` beside it.
    let found = folders.find(|folder| ["mpiexec", "keel-info"].iter().all(|name| folder.join(name).is_file()));
    found.map(|folder| folder.join("mpiexec")).ok_or_else(|| {
        error!(Spawn, "Keel's mpiexec is neither beside {} nor on the PATH; install all of Keel", library.display())
    })
}

/// Has an `mpiexec` on this host start the programs. The pipe ends with their job, after the reason if that never reached MPI.
fn start_here(programs: &[Program]) -> Result<io::PipeReader> {
    let mpiexec = mpiexec()?;
    let start = || {
        let _prepared = open_files::prepare();
        let (news, writer) = io::pipe()?;
        // It leaves a child of its own to do the work, so that this process has none to wait for. The wait fails if
        // the program ignores SIGCHLD.
        _ = Command::new(&mpiexec)
            .arg("--spawned")
            .args(programs.iter().flat_map(Program::words))
            .stdin(writer)
            .spawn()?
            .wait();
        Ok(news)
    };
    start().map_err(|cause: io::Error| error!(Spawn, "cannot run {}: {cause}", mpiexec.display()))
}

fn start(mut programs: Vec<Program>) -> Result<Connection> {
    ensure!(programs.iter().any(|program| program.count > 0), Arg, "maxprocs is 0, so there is nothing to start");
    let launcher = runtime::launcher().filter(|launcher| launcher.spans_hosts(runtime::job().has_several_hosts()));
    let port = Port::open((launcher.is_some() || programs.iter().any(Program::may_be_far)).then_some(0))?;
    programs.iter_mut().for_each(|program| program.environment.push(format!("{}={}", PARENT.name, port.name()).into()));
    if launcher.map_or(Ok(false), |launcher| launcher.spawn(&programs))? {
        return port.answer(ErrorClass::Spawn, || Ok(()));
    }
    let mut news = start_here(&programs)?;
    port.answer(ErrorClass::Spawn, || {
        if !system::is_readable(&[&news], Duration::ZERO) {
            return Ok(());
        }
        let mut reason = String::new();
        Err(match news.read_to_string(&mut reason) {
            Ok(1..) => error!(Spawn, "{}", reason.trim_start_matches("keel: ").trim_end().trim_end_matches('.')),
            _ => error!(Spawn, "the new processes have ended before they were through MPI_Init"),
        })
    })
}

impl Communicator {
    /// Starts the programs that the root names. Gives how many processes were asked for, and the way to them.
    pub fn spawn_job(&self, root: i32, programs: impl FnOnce() -> Result<Vec<Program>>) -> (usize, Result<Arc<Self>>) {
        let mut asked = Vec::new();
        let count = self.require_intra().and_then(|()| self.role(root)).and_then(|role| {
            self.tell(role, || {
                asked = programs()?;
                Ok(asked.iter().map(|program| program.count as usize).sum::<usize>().to_le_bytes().into())
            })
        });
        let count = match count {
            Ok(bytes) => usize::from_le_bytes(bytes.try_into().unwrap_or_default()),
            Err(error) => return (0, Err(error)),
        };
        (count, self.meet_on(root, || start(std::mem::take(&mut asked))))
    }
}

static PARENTS: Guarded<Option<Arc<Communicator>>> = Guarded::new(None);

pub(crate) fn is_spawned() -> bool {
    PARENT.value().is_some()
}

pub(crate) fn meet_parents(comm_world: &Communicator) -> Result<()> {
    if let Some(port) = PARENT.value() {
        let parents = comm_world.connect(0, || Ok((port.clone().into(), Info::default())));
        let parents =
            parents.map_err(|cause| error!(Spawn, "cannot meet the job that has spawned this one: {cause}"))?;
        *parents.name.lock() = "MPI_COMM_PARENT".into();
        *PARENTS.lock() = Some(parents);
    }
    Ok(())
}

/// The way to the processes that have spawned this one. Only the first call gets it.
pub fn take_parents() -> Option<Arc<Communicator>> {
    PARENTS.lock().take()
}
