//! The start and the end of MPI in this process.

mod joining;
mod life;

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::*};
use std::sync::{Arc, OnceLock};

pub(crate) use joining::{await_ranks, reach};
pub(crate) use life::{close_session, open_session};
pub use life::{finalize, initialize};
use rustix::thread::Pid;

use crate::bootstrap::{self, Bootstrap};
use crate::communicator::Communicator;
use crate::job::Job;
use crate::object::Guarded;
use crate::object::info::Info;
use crate::transport::Peer;
use crate::{Error, Result, error, system};

/// How many threads may call MPI. Every level is safe at no cost, so the level is only recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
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
#[non_exhaustive]
pub struct World {
    /// `MPI_COMM_WORLD`.
    pub everyone: Arc<Communicator>,
    /// `MPI_COMM_SELF`.
    pub alone: Arc<Communicator>,
    /// Which of the job's programs this is.
    pub app_number: Option<u32>,
    /// How many processes could usefully run. It is known once all ranks have started MPI.
    pub universe_size: OnceLock<u32>,
}

const UNSTARTED: u8 = 0;
const RUNNING: u8 = 1;
const FINALIZED: u8 = 2;

/// That of `MPI_Init` and `MPI_Finalize`.
static PHASE: AtomicU8 = AtomicU8::new(UNSTARTED);
/// Whether the phase is `RUNNING`, or a session is open.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
static ABORTING: AtomicBool = AtomicBool::new(false);
static ALREADY_REPORTED: AtomicBool = AtomicBool::new(false);
static LAUNCHER: OnceLock<Box<dyn Bootstrap>> = OnceLock::new();
static JOB: OnceLock<Job> = OnceLock::new();
/// Stands in for the job until the other ranks have come.
static PROVISIONAL_JOB: OnceLock<Job> = OnceLock::new();
static WORLD: OnceLock<World> = OnceLock::new();
/// The level and the thread of `MPI_Init`, or else of the first session.
static MAIN: Guarded<Option<(ThreadLevel, Pid)>> = Guarded::new(None);
static HIGHEST_LEVEL: Guarded<ThreadLevel> = Guarded::new(ThreadLevel::Single);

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
    WORLD.get().filter(|_| PHASE.load(Acquire) == RUNNING)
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
    PHASE.load(Acquire) != UNSTARTED
}

/// Whether `MPI_Finalize` has been called.
pub fn is_finalized() -> bool {
    PHASE.load(Acquire) == FINALIZED
}

pub(crate) fn launcher() -> Option<&'static dyn Bootstrap> {
    LAUNCHER.get().map(|launcher| &**launcher)
}

/// The highest level that `MPI_Init` or any session has asked for.
pub(crate) fn highest_thread_level() -> ThreadLevel {
    *HIGHEST_LEVEL.lock()
}

/// The level that `MPI_Init`, or else the first session, has asked for.
pub fn thread_level() -> ThreadLevel {
    MAIN.lock().map_or(ThreadLevel::Single, |(level, _)| level)
}

#[inline]
pub(crate) fn job() -> &'static Job {
    JOB.get().unwrap_or_else(provisional_job)
}

#[cold]
fn provisional_job() -> &'static Job {
    PROVISIONAL_JOB.get().expect("MPI has been initialised")
}

pub(crate) fn this_peer() -> Option<Peer> {
    JOB.get().map(|job| job.rank).or_else(|| LAUNCHER.get().map(|launcher| launcher.rank()))
}

impl World {
    /// Whether all ranks are on this host, and so read one clock.
    pub fn is_on_one_host(&self) -> bool {
        !job().has_several_hosts()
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
    if let Some(size) = bootstrap::expected_size().or(bootstrap::expected_rank().is_none().then_some(1)) {
        info.set("maxprocs", size.to_string());
    }
    info.set(crate::communicator::MEMORY_KINDS.0, crate::communicator::MEMORY_KINDS.1);
    info
}

/// This process, for a message: its rank, if it is known, and its host.
pub fn whereabouts() -> String {
    match this_peer().or_else(bootstrap::expected_rank) {
        Some(rank) => format!("rank {rank} ({})", system::host_name()),
        None => system::host_name(),
    }
}

/// For a failure that all ranks share: gives rank 0 the time to report it, and keeps this one from repeating it.
pub(crate) fn leave_report_to_rank_0() {
    ALREADY_REPORTED.store(true, Relaxed);
    std::thread::sleep(std::time::Duration::from_secs(2));
}

/// Ends a job that has lost a host, and whose launcher may therefore be stuck.
pub(crate) fn abort_cut_off(message: &str) -> ! {
    crate::settings::warn(message);
    ALREADY_REPORTED.store(true, Relaxed);
    // The launcher must pass the message on first.
    std::thread::sleep(std::time::Duration::from_millis(300));
    bootstrap::ancestors::interrupt_mpiexec();
    abort(1, message)
}

/// Exits after a neighbour has aborted. The launcher would have ended this process by then, unless it is cut off.
pub(crate) fn follow_abort() -> ! {
    std::thread::sleep(std::time::Duration::from_secs(3));
    system::flush_c_output();
    system::exit_at_once(1)
}

/// Ends the whole job with an exit status and a message, which is printed once however many ranks do the same.
pub fn abort(code: i32, message: &str) -> ! {
    let status = if code != 0 && code & 0xff == 0 { 1 } else { code };
    if ABORTING.swap(true, AcqRel) {
        // An exit handler has called MPI, or another thread is here too. The first caller needs a moment to report.
        std::thread::sleep(std::time::Duration::from_millis(200));
        system::exit_at_once(status);
    }
    system::flush_c_output();
    let message = format!("keel: {message}");
    let reported = match LAUNCHER.get() {
        Some(launcher) => launcher.abort_saying(code, &message),
        None => bootstrap::abort_unconnected(code, &message),
    };
    if !reported {
        if JOB.get().is_none_or(|job| job.host.is_first_to_abort()) && !ALREADY_REPORTED.load(Relaxed) {
            _ = std::io::stderr().write_all((message + "\n").as_bytes());
        } else {
            // The launcher must not end the job before that rank has said why.
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        LAUNCHER.get().inspect(|launcher| launcher.abort(status));
    }
    // Exit handlers that ask before they finalise must not wait for the other ranks.
    PHASE.store(FINALIZED, Release);
    IS_IN_USE.store(false, Release);
    std::process::exit(status)
}
