//! The start and the end of MPI in this process.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::*};
use std::sync::{Arc, OnceLock};

use crate::bootstrap::{self, Bootstrap};
use crate::collective::Collective;
use crate::communicator::Communicator;
use crate::job::Job;
use crate::object::Guarded;
use crate::object::info::Info;
use crate::point_to_point::buffered::BufferPool;
use crate::transport::Peer;

use crate::{Error, Result, engine, error, system};

/// How many threads may call MPI. Every level is safe at no cost, so the level is only recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// The level that was asked for.
    pub level: ThreadLevel,
    /// Which of the job's programs this is.
    pub app_number: Option<u32>,
    main_thread: rustix::thread::Pid,
}

const UNSTARTED: u8 = 0;
const RUNNING: u8 = 1;
const FINALIZED: u8 = 2;

static PHASE: AtomicU8 = AtomicU8::new(UNSTARTED);
static ALREADY_REPORTED: AtomicBool = AtomicBool::new(false);
static LAUNCHER: OnceLock<Box<dyn Bootstrap>> = OnceLock::new();
static JOB: OnceLock<Job> = OnceLock::new();
static WORLD: OnceLock<World> = OnceLock::new();

/// Starts MPI. It returns once all the ranks of the host have come this far.
pub fn initialize(level: ThreadLevel) -> Result<&'static World> {
    static TRIED: Guarded<bool> = Guarded::new(false);
    let mut tried = TRIED.lock();
    if std::mem::replace(&mut *tried, true) {
        return Err(error!(Other, "MPI can be initialised only once in a process; ask MPI_Initialized first"));
    }
    let launcher = bootstrap::connect()?.map(|launcher| &**LAUNCHER.get_or_init(|| launcher));
    let (job, network) = Job::join(launcher)?;
    let job = JOB.get_or_init(|| job);
    engine::start(job, network);
    let (everyone, alone) = Communicator::predefined(job);
    let (app_number, main_thread) = (launcher.and_then(Bootstrap::app_number), rustix::thread::gettid());
    let world = WORLD.get_or_init(|| World { everyone, alone, level, app_number, main_thread });
    PHASE.store(RUNNING, Release);
    Ok(world)
}

/// Ends MPI. It returns once all ranks have come this far, so that none leaves while another needs it.
pub fn finalize() -> Result<()> {
    let world = world()?;
    let clear = |comm: &Communicator| comm.attributes.clear(comm.reporter.label.get());
    let cleared = clear(&world.alone).and(clear(&world.everyone));
    BufferPool::of_process().flush();
    world.everyone.run(Collective::Barrier)?;
    PHASE.store(FINALIZED, Release);
    engine::close_network()?;
    if let Some(launcher) = LAUNCHER.get() {
        launcher.leave();
    }
    cleared
}

/// The job, between the start and the end of MPI.
#[inline(always)]
pub fn world() -> Result<&'static World> {
    WORLD.get().filter(|_| PHASE.load(Acquire) == RUNNING).ok_or_else(not_running)
}

#[cold]
fn not_running() -> Error {
    if is_finalized() {
        error!(Other, "it was called after MPI_Finalize")
    } else {
        error!(Other, "it was called before MPI_Init")
    }
}

/// Whether MPI has been started, even if it has since ended.
pub fn is_initialized() -> bool {
    PHASE.load(Acquire) != UNSTARTED
}

/// Whether MPI has ended.
pub fn is_finalized() -> bool {
    PHASE.load(Acquire) == FINALIZED
}

#[inline]
pub(crate) fn job() -> &'static Job {
    JOB.get().expect("MPI has been initialised")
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
        self.main_thread == rustix::thread::gettid()
    }
}

/// How this process was started, as `MPI_INFO_ENV` tells it.
pub fn environment() -> Info {
    let mut info = Info::default();
    let mut words = std::env::args_os().map(std::ffi::OsString::into_encoded_bytes);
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
    static ABORTING: AtomicBool = AtomicBool::new(false);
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
    std::process::exit(status)
}
