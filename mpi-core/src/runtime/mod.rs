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
<<<<<<< Updated upstream
=======
static LIFE: Guarded<Life> = Guarded::new(Life { users: 0, stage: Stage::Unjoined });

struct Life {
    /// The open sessions; `MPI_Init` opens one.
    users: usize,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unjoined,
    Failed,
    /// By the process with this id, and not by a child that it has forked.
    Joined(u32),
    /// The launcher has been told, and the network is closed. Shared memory still works.
    Left {
        had_network: bool,
    },
}

fn join() -> Result<World> {
    crate::open_files::make_room();
    let launcher = bootstrap::connect()?.map(|launcher| &**LAUNCHER.get_or_init(|| launcher));
    let universe_size = settings::universe_size()?;
    let (job, network) = Job::join(launcher)?;
    let job = JOB.get_or_init(|| job);
    engine::start(job, network);
    let (everyone, alone) = Communicator::predefined(job);
    process::spawn::meet_parents(&everyone)?;
    // Ranks may share CPUs, so there is always room to spawn.
    let slots = || launcher.and_then(Bootstrap::universe_size).unwrap_or_else(|| job.host.cpus()).max(job.size + 1);
    let universe_size = universe_size.unwrap_or_else(slots);
    Ok(World { everyone, alone, app_number: launcher.and_then(Bootstrap::app_number), universe_size })
}

impl Life {
    fn enter(&mut self, level: ThreadLevel, is_main: bool) -> Result<&'static World> {
        match self.stage {
            Stage::Unjoined => {
                self.stage = Stage::Failed;
                deadlock::read_settings()?;
                let world = deadlock::threads::noting_native(join)?;
                WORLD.get_or_init(|| world);
                self.stage = Stage::Joined(std::process::id());
            }
            Stage::Left { had_network: true } => {
                return Err(error!(Other, "MPI_Finalize has closed the network; open the session before that call"));
            }
            Stage::Left { .. } => job().host.beds.set_left(false),
            Stage::Failed | Stage::Joined(_) => {}
        }
        let world = WORLD.get().ok_or_else(|| error!(Other, "an earlier attempt to start MPI has failed"))?;
        let (mut main, mut highest) = (MAIN.lock(), HIGHEST_LEVEL.lock());
        *main = main.filter(|_| !is_main).or(Some((level, rustix::thread::gettid())));
        *highest = level.max(*highest);
        self.users += 1;
        IS_IN_USE.store(true, Release);
        Ok(world)
    }

    /// Ends one use. After the last, no message needs this process any more.
    fn exit(&mut self) {
        self.users -= 1;
        if self.users == 0 {
            wait::for_engine(|engine| engine.is_drained());
            IS_IN_USE.store(false, Release);
        }
    }

    fn leave_job(&mut self) -> Result<()> {
        engine::close_sockets();
        if matches!(self.stage, Stage::Joined(_)) {
            self.stage = Stage::Left { had_network: engine::close_network()? };
            job().host.beds.set_left(true);
            LAUNCHER.get().inspect(|launcher| launcher.leave());
        }
        Ok(())
    }
}

/// Starts MPI. The first start in a process returns once all the ranks of the host have come this far.
pub fn initialize(level: ThreadLevel) -> Result<&'static World> {
    let mut life = LIFE.lock();
    ensure!(!is_initialized(), Other, "MPI can be initialised only once in a process; ask MPI_Initialized first");
    life.enter(level, true).inspect(|_| PHASE.store(RUNNING, Release))
}

/// Ends MPI. It returns once all ranks have come this far, so that none leaves while another needs it.
pub fn finalize() -> Result<()> {
    let world = world_model()?;
    let clear = |comm: &Communicator| comm.attributes.clear(comm.reporter.label.get());
    let cleared = clear(&world.alone).and(clear(&world.everyone));
    BufferPool::of_process().flush();
    // The barrier does not reach other jobs, which may yet want the data of a send whose request was freed.
    let is_abroad = |to: Destination| to.peer >= job().size && foreign::is_connected(to.peer);
    wait::for_engine(|engine| !engine.protocol.is_sending(is_abroad));
    world.everyone.run(Collective::Barrier)?;
    wait::progress();
    deadlock::statement::warn_of_unjoined_collective();
    let mut life = LIFE.lock();
    PHASE.store(FINALIZED, Release);
    life.exit();
    if life.users == 0 {
        life.leave_job()?;
    }
    cleared
}

/// Starts MPI for a session, unless it runs.
pub(crate) fn open_session(level: ThreadLevel) -> Result<()> {
    static WATCHES_EXIT: Once = Once::new();
    LIFE.lock().enter(level, false)?;
    WATCHES_EXIT.call_once(|| system::on_exit(leave_at_exit));
    Ok(())
}

/// The process stays in its job, since it may open another session.
pub(crate) fn close_session() {
    if LIFE.lock().users == 1 {
        wait::for_engine(|engine| !engine.protocol.is_sending(|_| true));
    }
    LIFE.lock().exit();
}

/// Leaves the job after the last session. A process that fails stays in it, so that the launcher ends the others.
extern "C" fn leave_at_exit(status: c_int, _: *mut c_void) {
    let Some(mut life) = LIFE.try_lock().filter(|life| life.users == 0 && !ABORTING.load(Acquire)) else { return };
    let has_network = || engine::with(|engine| engine.transport.network.is_some());
    if life.stage == Stage::Joined(std::process::id())
        && (status == 0 || !has_network())
        && let Err(error) = life.leave_job()
    {
        settings::warn(&format!("{} cannot leave its job: {error}.", whereabouts()));
    }
}
>>>>>>> Stashed changes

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
