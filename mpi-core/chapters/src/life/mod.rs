//! Counts the uses of MPI in this process, and leaves the job after the last.
//!
//! `MPI_Finalize` leaves unless a session is open. Otherwise the process leaves as it exits, since until then it may
//! open another session.

pub mod session;

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi_base::report::{self, Abort};
use mpi_base::{Error, Guarded, Result, ensure, error, open_files, settings, system};
use mpi_engine::{BackgroundProgress, Engine, Transfer, wait};
use mpi_fabric::{deaths, foreign};
use mpi_memory::gpu;
use mpi_roster::Seat;

pub use mpi_fabric::host::offer_to_verify;

use crate::collective::{Collective, census};
use crate::communicator::Communicator;
pub use crate::observe::deadlock::threads::discount_other_threads;
use crate::observe::deadlock::waits::{Presence, WaitTable};
use crate::observe::stages::{self, Farewell};
use crate::observe::{Observers, crash, deadlock};
use crate::point_to_point::buffered::BufferPool;
use crate::process::reunion::MeetingPoint;
use crate::process::{names, spawn};
use crate::recovery;
use crate::runtime::contact::{self, Reunite};
use crate::runtime::{self, Phase, ThreadLevel, WORLD, World, is_initialized, job, launcher, world_model};

static LIFE: Guarded<Life> =
    Guarded::new(Life { users: 0, stage: Stage::Unjoined, exit_status: None, background: None, failed_end: None });

/// Whether a Rust program is in `exit`. Its standard library panics at a second call of that.
static IS_IN_RUST_EXIT: AtomicBool = AtomicBool::new(false);

struct Life {
    /// The open sessions; `MPI_Init` opens one.
    users: usize,
    stage: Stage,
    /// Set once `exit` has called this library's handler. The program's own handlers and destructors may come later.
    exit_status: Option<c_int>,
    background: Option<BackgroundProgress>,
    /// Why `MPI_Finalize` has returned with MPI still running.
    failed_end: Option<Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unjoined,
    Failed,
    /// By the process with this id, and not by a child that it has forked.
    Joined(u32),
    /// The launcher has been told, and the network is closed. Shared memory still works.
    Left,
}

/// Complete once the launcher has been told that this process leaves.
static HAS_LEFT: Once = Once::new();

impl Life {
    fn enter(&mut self, level: ThreadLevel, is_main: bool) -> Result<&'static World> {
        match self.stage {
            Stage::Unjoined => {
                self.stage = Stage::Failed;
                deadlock::read_settings()?;
                settings::read_collectives()?;
                settings::read_single_copy()?;
                settings::read_gpu_paths()?;
                settings::check()?;
                let gives_backtraces = settings::gives_backtraces()?;
                settings::has_progress_thread()?;
                let world = gpu::holding_new_libraries(|| deadlock::threads::noting_native(|| start(is_main, level)))?;
                if gives_backtraces {
                    // By now native libraries have set their handlers, and have had them taken back.
                    crash::watch();
                }
                stages::start(&world)?;
                WORLD.get_or_init(|| world);
                self.stage = Stage::Joined(std::process::id());
            }
            Stage::Left => {
                WaitTable::of(job().host).set_presence(Presence::Present);
                self.stage = Stage::Joined(std::process::id());
            }
            Stage::Failed | Stage::Joined(_) => {}
        }
        let world = WORLD.get().ok_or_else(|| error!(Other, "an earlier attempt to start MPI has failed"))?;
        if is_main {
            contact::reach(world.comm_world.group())?;
        }
        if self.users == 0 && settings::has_progress_thread()? {
            self.background = Some(BackgroundProgress::start()?);
        }
        self.users += 1;
        runtime::begin_use(level, is_main);
        Ok(world)
    }

    /// Ends one use. After the last, no message needs this process any more.
    fn exit(&mut self) {
        self.users -= 1;
        if self.users == 0 {
            self.background = None;
            Engine::all().for_each(Engine::drain);
            stages::after_last_use();
            gpu::close_all();
            runtime::end_use();
        }
    }

    fn leave(&mut self, reunite: Option<Reunite>) -> Result<()> {
        Engine::first().close_sockets();
        recovery::forget();
        contact::close(reunite)?;
        deadlock::circuit::forget_token();
        self.stage = Stage::Left;
        WaitTable::of(job().host).set_presence(if self.exit_status.is_some() {
            Presence::Exiting
        } else {
            Presence::Left
        });
        // A session that follows needs no launcher, and none would take the process back.
        HAS_LEFT.call_once(|| {
            names::leave_registry();
            launcher().into_iter().for_each(|launcher| launcher.leave());
        });
        Ok(())
    }

    /// A launcher would blame a process that exits now for not calling `MPI_Finalize`.
    fn explain_exit(&self) {
        let is_cause = |_: &&Error| self.stage == Stage::Joined(std::process::id()) && !report::is_aborting();
        let Some(error) = self.failed_end.as_ref().filter(is_cause) else { return };
        let words = format!("{} exits though its MPI_Finalize has failed: {error}.", report::whereabouts());
        let status = self.exit_status.filter(|status| status & 0xff != 0).unwrap_or(1);
        if !launcher().is_some_and(|launcher| launcher.abort_saying(status, &format!("keel: {words}"))) {
            report::warn(&words);
        }
    }

    /// Leaves the job if the process is exiting and is through with MPI. One that fails waits for no other rank: it
    /// stays in the job, so that the launcher ends them. A launcher that would outlive it instead is to get its status.
    fn leave_if_exiting(&mut self) {
        let is_through = self.users == 0 && self.stage == Stage::Joined(std::process::id()) && !report::is_aborting();
        let Some(status) = self.exit_status.filter(|_| is_through) else { return };
        if status != 0 && !deaths::are_tolerated() && (contact::joined().is_none() || meets_in_exit()) {
            return;
        }
        if let Err(error) = meet_in_exit().and_then(|reunite| self.leave(reunite)) {
            report::warn(&format!("{} cannot leave its job: {error}.", report::whereabouts()));
        }
    }
}

/// Joins the job. Unless it `waits`, it may return before the other ranks have come.
fn start(waits: bool, level: ThreadLevel) -> Result<World> {
    report::set_abort_hook(end_job);
    let _prepared = open_files::prepare();
    // The parents of a spawned job wait for all its ranks anyway.
    let world = contact::start(waits || spawn::is_spawned(), level == ThreadLevel::Multiple, &Observers)?;
    recovery::start()?;
    spawn::meet_parents(&world.comm_world)?;
    runtime::tolerant_seat().into_iter().for_each(Seat::note_started);
    Ok(world)
}

/// Reports an abort once for the job, and has the launcher end the other ranks.
fn end_job(abort: &Abort) {
    let is_first = || contact::joined().is_none_or(|job| job.host.is_first_to_abort());
    match (launcher(), runtime::tolerant_seat().zip(deaths::aborted_part())) {
        (_, Some((seat, ranks))) => seat.abort_part(ranks.iter().copied(), abort.code, &abort.message),
        (Some(launcher), _) if launcher.abort_saying(abort.code, &abort.message) => {}
        (Some(launcher), _) => {
            abort.print(is_first());
            launcher.abort(abort.status);
        }
        (None, _) => abort.report_unconnected(is_first),
    }
    // Exit handlers that ask before they finalise must not wait for the other ranks.
    runtime::set_phase(Phase::Finalized);
    runtime::end_use();
    if IS_IN_RUST_EXIT.load(Relaxed) {
        // An abort within another ends the process without `exit`.
        report::abort(abort.code, &abort.message);
    }
}

/// For a Rust program: lets the exit handlers that exist by now abort the job.
pub fn allow_abort_in_exit() {
    extern "C" fn at_exit(_: c_int, _: *mut c_void) {
        IS_IN_RUST_EXIT.store(true, Relaxed);
    }
    system::on_exit(at_exit);
}

/// All ranks call it. A failure shows only if they do come back.
fn arrange_reunion(comm_world: &Communicator) -> Reunite {
    let point = MeetingPoint::arrange(comm_world);
    Box::new(|| Ok(Box::new(point?.meet()?)))
}

/// Waits for the living ranks. If `own` is given, it tells whether that is true on any.
///
/// A rank that has revoked `MPI_COMM_WORLD` enters no collective there, so that one then fails on all.
fn meet(comm_world: &Communicator, own: Option<bool>) -> Result<bool> {
    let usual = (!deaths::are_tolerated()).then(|| match own {
        Some(own) => census::is_true_anywhere(comm_world, own),
        None => comm_world.run(Collective::Barrier).map(|()| false),
    });
    match usual {
        Some(result) if !result.as_ref().is_err_and(Error::is_fault) => result,
        _ => comm_world.meet_survivors(own == Some(true)),
    }
}

/// Whether ranks that exit without `MPI_Finalize` may yet need each other.
fn meets_in_exit() -> bool {
    Engine::first().has_network() || Farewell::is_due_at_exit() || (deaths::are_tolerated() && !HAS_LEFT.is_completed())
}

/// Waits for all ranks to exit if they may need each other, and tells where those of several hosts would meet again.
///
/// Closing the network waits for them too, but answers nobody; and a rank that cancels a send needs an answer.
fn meet_in_exit() -> Result<Option<Reunite>> {
    contact::await_ranks()?;
    let Some(world) = WORLD.get().filter(|_| meets_in_exit()) else { return Ok(None) };
    if Farewell::is_due_at_exit() {
        let farewell = Farewell::begin(world)?;
        meet(&world.comm_world, None)?;
        farewell.complete(world, true);
    }
    meet(&world.comm_world, None)?;
    let reunite = job().has_several_hosts().then(|| arrange_reunion(&world.comm_world));
    if !HAS_LEFT.is_completed() {
        recovery::linger();
    }
    Ok(reunite)
}

fn watch_exit() {
    extern "C" fn at_exit(status: c_int, _: *mut c_void) {
        if let Some(mut life) = LIFE.try_lock() {
            life.exit_status = Some(status);
            life.explain_exit();
            life.leave_if_exiting();
        }
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| system::on_exit(at_exit));
}

/// Starts MPI. It returns once all the ranks have come this far.
pub fn initialize(level: ThreadLevel) -> Result<&'static World> {
    let mut life = LIFE.lock();
    ensure!(!is_initialized(), Other, "MPI can be initialised only once in a process; ask MPI_Initialized first");
    let world = life.enter(level, true)?;
    runtime::set_phase(Phase::Running);
    Ok(world)
}

/// Whether MPI is in use by more than the caller's session.
pub fn has_other_users() -> bool {
    LIFE.lock().users > 1
}

/// Has a thread make progress from now until the last use of MPI ends.
pub fn progress_in_background() -> Result<()> {
    let mut life = LIFE.lock();
    if life.users > 0 && life.background.is_none() {
        life.background = Some(BackgroundProgress::start()?);
    }
    Ok(())
}

/// Meets all ranks, and tells whether a session keeps this one in its job. A network is closed by all or by none,
/// and in a job that tolerates faults all or none meet again as they exit.
fn stays_for_session(comm_world: &Communicator) -> Result<bool> {
    let has_session = has_other_users();
    let must_agree = Engine::first().has_network() || deaths::are_tolerated();
    Ok(meet(comm_world, must_agree.then_some(has_session))? || has_session)
}

/// Waits for the data of the receives whose RTS packets have come. Their requests may have been freed.
fn finish_matched_receives() {
    while wait::progress_everywhere() {}
    wait::for_protocol(|protocol| !protocol.is_moving());
}

#[cold]
fn note_failed_end(error: &Error) {
    LIFE.lock().failed_end = Some(error.clone());
    watch_exit();
}

/// Ends MPI. It returns once all ranks have come this far, so that none leaves while another needs it.
pub fn finalize() -> Result<()> {
    let world = world_model()?;
    let clear = |comm: &Communicator| comm.attributes.clear(comm.reporter.label.get());
    let cleared = clear(&world.comm_self).and(clear(&world.comm_world));
    BufferPool::of_process().flush();
    let farewell = Farewell::in_finalize(world)?;
    // The barrier does not reach other jobs, which may yet want the data of a send whose request was freed.
    wait::for_transfers(
        Engine::first(),
        |transfer| matches!(transfer, Transfer::Send(to) if foreign::is_present(job(), to.peer)),
    );
    // Each RTS leaves before the barrier, and its data comes while the sender waits in the next meeting.
    wait::for_protocol(|protocol| protocol.is_idle());
    meet(&world.comm_world, None).inspect_err(note_failed_end)?;
    finish_matched_receives();
    let is_last = LIFE.lock().users == 1;
    farewell.complete(world, is_last);
    gpu::close_peers();
    let stays = stays_for_session(&world.comm_world).inspect_err(note_failed_end)?;
    if is_last {
        gpu::free_slots();
    }
    let reunite = (!stays && job().has_several_hosts()).then(|| arrange_reunion(&world.comm_world));
    recovery::linger();
    wait::progress_everywhere();
    // A session may yet join a collective that another rank has begun.
    if is_last {
        stages::after_finalize(world);
    }
    let mut life = LIFE.lock();
    runtime::set_phase(Phase::Finalized);
    life.failed_end = None;
    life.exit();
    if stays || life.users > 0 {
        watch_exit();
        life.leave_if_exiting();
    } else {
        life.leave(reunite)?;
    }
    cleared
}

/// Starts MPI for a session, unless it runs.
fn open_session(level: ThreadLevel) -> Result<()> {
    LIFE.lock().enter(level, false)?;
    watch_exit();
    Ok(())
}

fn close_session() {
    if LIFE.lock().users == 1 {
        Engine::all().for_each(|engine| wait::for_transfers(engine, |transfer| matches!(transfer, Transfer::Send(_))));
        finish_matched_receives();
    }
    let mut life = LIFE.lock();
    life.exit();
    life.leave_if_exiting();
}
