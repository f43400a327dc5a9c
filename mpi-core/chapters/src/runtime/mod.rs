//! What this process knows of its job, once MPI has started. `life` starts and ends that.

pub(crate) mod contact;

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::*};
use std::sync::{Arc, OnceLock};

pub(crate) use contact::{await_ranks, reach};
use mpi_base::{Error, Group, Guarded, Info, Result, error, peer, report, settings, system};
use mpi_engine::Engine;
use mpi_fabric::bootstrap::{self, Bootstrap};
use mpi_fabric::job::Job;
use rustix::thread::Pid;

use crate::communicator::Communicator;

/// How many threads may call MPI. Every level is safe. The highest also makes room for side engines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadLevel {
    /// There is one thread.
    Single,
    /// Only the main thread calls.
    Funneled,
    /// One thread calls at a time.
    Serialized,
    /// Any thread calls at any time.
    Multiple,
}

/// The job, as this process sees it.
pub struct World {
    /// `MPI_COMM_WORLD`.
    pub comm_world: Arc<Communicator>,
    /// `MPI_COMM_SELF`.
    pub comm_self: Arc<Communicator>,
    /// Which of the job's programs this is.
    pub app_number: Option<u32>,
    /// How many processes could usefully run. It is known once all ranks have started MPI.
    pub universe_size: OnceLock<u32>,
}

/// How far the world model has come.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Unstarted,
    Running,
    Finalized,
}

static PHASE: AtomicU8 = AtomicU8::new(Phase::Unstarted as u8);
/// Whether the phase is `Running`, or a session is open.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
static LAUNCHER: OnceLock<Box<dyn Bootstrap>> = OnceLock::new();
/// It outlasts every use of MPI.
pub(crate) static WORLD: OnceLock<World> = OnceLock::new();
/// The level and the thread of `MPI_Init`, or else of the first session.
static MAIN: Guarded<Option<(ThreadLevel, Pid)>> = Guarded::new(None);
static HIGHEST_LEVEL: Guarded<ThreadLevel> = Guarded::new(ThreadLevel::Single);

pub(crate) fn set_phase(phase: Phase) {
    PHASE.store(phase as u8, Release);
}

/// Notes that `MPI_Init`, which `is_main`, or a session has started to use MPI.
pub(crate) fn begin_use(level: ThreadLevel, is_main: bool) {
    let (mut main, mut highest) = (MAIN.lock(), HIGHEST_LEVEL.lock());
    if is_main || main.is_none() {
        *main = Some((level, rustix::thread::gettid()));
    }
    *highest = level.max(*highest);
    IS_IN_USE.store(true, Release);
}

/// Notes that the last use has ended.
pub(crate) fn end_use() {
    IS_IN_USE.store(false, Release);
}

/// The job, while MPI is initialised or a session is open.
#[inline(always)]
pub fn world() -> Result<&'static World> {
    world_if_any().ok_or_else(not_running)
}

/// As [`world`], with no error.
#[inline(always)]
pub fn world_if_any() -> Option<&'static World> {
    WORLD.get().filter(|_| IS_IN_USE.load(Acquire))
}

/// The job, between `MPI_Init` and `MPI_Finalize`.
#[inline(always)]
pub fn world_model() -> Result<&'static World> {
    world_model_if_any().ok_or_else(not_running)
}

/// As [`world_model`], with no error.
#[inline(always)]
pub fn world_model_if_any() -> Option<&'static World> {
    WORLD.get().filter(|_| PHASE.load(Acquire) == Phase::Running as u8)
}

#[cold]
fn not_running() -> Error {
    if is_finalized() {
        error!(Other, "it was called after MPI_Finalize")
    } else {
        error!(Other, "it was called before MPI_Init")
    }
}

/// Whether `MPI_Init` has been called, even if MPI has since ended.
pub fn is_initialized() -> bool {
    PHASE.load(Acquire) != Phase::Unstarted as u8
}

/// Whether `MPI_Finalize` has been called, or must not be since the process is aborting.
pub fn is_finalized() -> bool {
    PHASE.load(Acquire) == Phase::Finalized as u8 || report::is_aborting()
}

pub(crate) fn launcher() -> Option<&'static dyn Bootstrap> {
    LAUNCHER.get().map(|launcher| &**launcher)
}

/// This rank's place with `mpiexec`, if that lets the job outlive its ranks.
pub(crate) fn tolerant_seat() -> Option<&'static mpi_roster::Seat> {
    launcher()?.tolerant_seat()
}

/// The highest level that `MPI_Init` or any session has asked for.
pub(crate) fn highest_thread_level() -> ThreadLevel {
    *HIGHEST_LEVEL.lock()
}

/// The level that `MPI_Init`, or else the first session, has asked for.
pub fn thread_level() -> ThreadLevel {
    MAIN.lock().map_or(ThreadLevel::Single, |(level, _)| level)
}

/// The job, for a call that has no communicator to ask.
pub(crate) fn job() -> &'static Job {
    Engine::first().job()
}

/// The names of the process sets. The last has the job's ranks on this host.
pub const PROCESS_SETS: [&str; 3] = ["mpi://WORLD", "mpi://SELF", "keel://HOST"];

pub(crate) fn process_set(name: &[u8]) -> Result<Group> {
    let job = job();
    match PROCESS_SETS.iter().position(|each| each.as_bytes().eq_ignore_ascii_case(name)) {
        Some(0) => Ok(Group::consecutive(0, job.size)),
        Some(1) => Ok(Group::consecutive(job.rank, 1)),
        Some(_) => Ok(job.neighbors.clone()),
        None => Err(error!(
            Arg,
            "there is no process set \"{}\"; there are {}",
            name.escape_ascii(),
            PROCESS_SETS.join(", ")
        )),
    }
}

impl World {
    /// Whether all ranks are on this host, and so read one clock.
    pub fn is_on_one_host(&self) -> bool {
        !self.comm_world.job().has_several_hosts()
    }

    /// Whether this is the thread that started MPI.
    pub fn is_main_thread(&self) -> bool {
        MAIN.lock().is_some_and(|(_, main)| main == rustix::thread::gettid())
    }
}

/// How this process was started, as `MPI_INFO_ENV` tells it. The program may give its own `command_line`.
pub fn environment(command_line: Option<Vec<Vec<u8>>>) -> Info {
    let mut info = Info::default();
    let own = || std::env::args_os().map(std::ffi::OsString::into_encoded_bytes).collect();
    let mut words = command_line.unwrap_or_else(own).into_iter();
    if let Some(command) = words.next() {
        info.set("command", command);
        info.set("argv", words.collect::<Vec<_>>().join(&b' '));
    }
    info.set("host", system::host_name());
    info.set("arch", std::env::consts::ARCH);
    if let Ok(folder) = std::env::current_dir() {
        info.set("wdir", folder.as_os_str().as_encoded_bytes());
    }
    // A launcher that gives a rank and no size leaves it unknown.
    if let Some(size) = bootstrap::expected_size().or(peer::expected_rank().is_none().then_some(1)) {
        info.set("maxprocs", size.to_string());
    }
    settings::initial_error_handler().into_iter().for_each(|(_, name)| info.set("mpi_initial_errhandler", name));
    crate::memory_kinds::tell(&mut info, "");
    info
}
