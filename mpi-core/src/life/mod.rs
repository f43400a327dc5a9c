//! Starting and ending MPI.

pub(crate) mod session;

use std::ffi::{c_int, c_void};

use mpi_base::{Error, Guarded, Result, report, system};
use mpi_chapters::life;
use mpi_chapters::runtime::{self, ThreadLevel};

use crate::call::{RustCall, call};
use crate::communicator::{Communicator, World};
use crate::request::dropped;

static STATE: Guarded<State> = Guarded::new(State { predefined: None, ender: Ender::Others, is_shared: false });

struct State {
    /// The communicator of all ranks, and that of this one.
    predefined: Option<[World; 2]>,
    ender: Ender,
    /// Whether communicators that last as long as the process have been given out.
    is_shared: bool,
}

/// What is to end MPI.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ender {
    /// It has not started or has ended, or a C library has started it.
    Others,
    /// A `run`, if its program succeeds.
    Run,
    /// The exit of the process with this id, and not of a child that it has forked.
    Exit(u32),
}

impl State {
    fn predefined(&mut self) -> Result<&[World; 2]> {
        let world = runtime::world_model()?;
        #[cfg(feature = "c")]
        mpi_capi::embedded::label_predefined()?;
        Ok(self
            .predefined
            .get_or_insert_with(|| [&world.comm_world, &world.comm_self].map(|it| World::new(it.clone()))))
    }

    fn end_at_exit(&mut self) {
        extern "C" fn at_exit(status: c_int, _: *mut c_void) {
            let state = STATE.try_lock().filter(|state| state.ender == Ender::Exit(std::process::id()));
            // A rank that fails waits for no other. It stays in the job, so that the launcher ends them.
            if let Some([world, _]) = state.and_then(|state| state.predefined.clone())
                && status == 0
                && !runtime::is_finalized()
                // Other threads still run, and ending MPI takes collectives on the world.
                && let Err(error) = world.exclusively(finalize)
            {
                report::abort(1, &format!("{} cannot end MPI: {error}.", report::whereabouts()));
            }
        }
        self.ender = Ender::Exit(std::process::id());
        system::on_exit(at_exit);
        life::allow_abort_in_exit();
    }
}

/// Asks for what a Rust program needs of the core beyond what one in C does.
fn prepare() {
    life::offer_to_verify();
    mpi_engine::Lease::delay_reuse();
}

fn initialize() -> Result<()> {
    prepare();
    life::initialize(ThreadLevel::Multiple).map(drop)
}

fn finalize() -> Result<()> {
    dropped::finish_collectives();
    life::finalize()
}

/// Starts MPI, calls `program` with the communicator of all ranks, and ends MPI. A process can do this once.
///
/// If `program` fails or panics, this returns without waiting for the other ranks, which may be waiting for this one.
/// `mpiexec` then ends them all when this process exits.
#[doc(alias = "MPI_Init", alias = "MPI_Finalize")]
#[track_caller]
pub fn run<T, E: From<Error>>(program: impl FnOnce(&Communicator<'_>) -> Result<T, E>) -> Result<T, E> {
    let world = call("run", || {
        let mut state = STATE.lock();
        initialize()?;
        state.ender = Ender::Run;
        Ok(state.predefined()?[0].clone())
    })?;
    let value = program(&world)?;
    call("the end of run", || {
        let mut state = STATE.lock();
        if state.is_shared {
            state.end_at_exit();
            return Ok(());
        }
        // The lock keeps another thread from getting a communicator meanwhile.
        state.ender = Ender::Others;
        finalize()
    })?;
    Ok(value)
}

#[track_caller]
fn predefined(name: &'static str, index: usize) -> Result<World> {
    crate::call::resume(RustCall::here(name), || {
        let mut state = STATE.lock();
        if !runtime::is_initialized() {
            initialize()?;
            state.end_at_exit();
        }
        state.is_shared = true;
        Ok(state.predefined()?[index].clone())
    })
}

/// The communicator of all ranks. Any thread may ask for it any number of times; the first call starts MPI.
///
/// MPI then ends as the process exits. With status 0 that waits for the other ranks; with any other, as after an error
/// or a panic in `main`, `mpiexec` ends them. Other threads should be through with MPI by then: one that is in a
/// collective on the world, or that goes on to use a network, ends the job with an error.
#[doc(alias = "MPI_COMM_WORLD", alias = "MPI_Init_thread")]
#[track_caller]
pub fn world() -> Result<World> {
    predefined("world", 0)
}

/// The communicator of this rank alone. It starts MPI as [`world`] does.
#[doc(alias = "MPI_COMM_SELF")]
#[track_caller]
pub fn comm_self() -> Result<World> {
    predefined("comm_self", 1)
}

/// Whether [`run`], [`world`] or a C library has started MPI, even if it has since ended.
#[doc(alias = "MPI_Initialized")]
pub fn is_initialized() -> bool {
    runtime::is_initialized()
}

/// Whether that has ended.
#[doc(alias = "MPI_Finalized")]
pub fn is_finalized() -> bool {
    runtime::is_finalized()
}

/// Whether this is the thread that has started MPI. Nothing in Keel depends on that.
#[doc(alias = "MPI_Is_thread_main")]
pub fn is_main_thread() -> bool {
    runtime::world_if_any().is_some_and(runtime::World::is_main_thread)
}
