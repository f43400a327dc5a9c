//! How this process comes to reach the other ranks.
//!
//! That takes all of them, while `MPI_Session_init` is a local call. So a session has a thread wait for the others. If
//! they are late it goes on in a *provisional* job, in which the rank reaches only itself, and the first call that needs
//! another rank waits for the thread.
//!
//! ```text
//! MPI_Init ─────────────────────────────────> Open ──> MPI_Finalize ──> Closed
//! MPI_Session_init ──> Awaited ──> a call that ─┘ └─ a communicator of ───┘
//!                                  needs others      all ranks
//! ```

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{MutexGuard, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use mpi_base::settings::{self, Transports};
use mpi_base::{Error, Group, Guarded, Result, ensure, error, open_files, peer, system};
use mpi_engine::{Engine, Observer};
use mpi_fabric::bootstrap::{self, Bootstrap, Exchange};
use mpi_fabric::deaths;
use mpi_fabric::job::{Job, Placement};
use mpi_fabric::transport::network::{self, Network};

use super::{LAUNCHER, WORLD, World, job, launcher};
use crate::communicator::Communicator;

/// How long `MPI_Session_init` gives the others. Ranks that start together are through by then, so the call itself
/// reports what has failed, and no native library starts up beside the program's own code.
const PATIENCE: Duration = Duration::from_millis(500);

/// How the ranks of several hosts find each other again once their network has been closed.
pub(crate) type Reunite = Box<dyn FnOnce() -> Result<Box<dyn Exchange>> + Send>;

type Joined = (Job, Option<Network>);

enum Contact {
    Open,
    Awaited(JoinHandle<Result<Joined>>),
    /// The network has been closed. On one host, the ranks can agree on another in their shared memory.
    Closed(Option<Reunite>),
    Failed(Error),
}

static JOB: OnceLock<Job> = OnceLock::new();
static CONTACT: Guarded<Contact> = Guarded::new(Contact::Open);

/// The job, once the other ranks have come.
pub(crate) fn joined() -> Option<&'static Job> {
    JOB.get()
}

fn outcome(thread: JoinHandle<Result<Joined>>) -> Result<Joined> {
    thread.join().unwrap_or_else(|_| Err(error!(Intern, "the thread that waits for the other ranks has panicked")))
}

/// Joins on a thread. With `None` that is still at it.
fn join_patiently(placement: Placement, threaded: bool) -> Result<Option<Joined>> {
    let (alive, end) = mpsc::channel::<()>();
    let prepared = open_files::prepare();
    let thread = system::start_thread("join", move || {
        let _until_the_end = (alive, prepared);
        Job::join(placement, launcher(), threaded)
    });
    let thread = thread.map_err(|cause| error!(Other, "cannot start a thread: {cause}; raise `ulimit -u`"))?;
    if end.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
        *CONTACT.lock() = Contact::Awaited(thread);
        return Ok(None);
    }
    outcome(thread).map(Some)
}

/// Starts the engine. Unless it `waits`, it may return before the other ranks have come. It is `threaded` if
/// threads may call MPI at once.
pub(crate) fn start(waits: bool, threaded: bool, observer: &'static dyn Observer) -> Result<World> {
    static PROVISIONAL_JOB: OnceLock<Job> = OnceLock::new();
    let launcher = bootstrap::connect()?.map(|launcher| &**LAUNCHER.get_or_init(|| launcher));
    if let Some(launcher) = launcher {
        peer::set_this(launcher.rank());
    }
    let placement = Placement::ask(launcher)?;
    let app_number = launcher.and_then(Bootstrap::app_number);
    let universe_size = settings::universe_size()?.map_or_else(OnceLock::new, OnceLock::from);
    let (handler, _) = settings::initial_error_handler()?;
    if super::tolerant_seat().is_some() {
        deaths::tolerate();
        mpi_engine::Lease::delay_reuse();
    }
    // A death while ranks still join would leave them waiting.
    let joined = match waits || placement.size == 1 || deaths::are_tolerated() {
        true => Some(Job::join(placement.clone(), launcher, threaded)?),
        false => join_patiently(placement.clone(), threaded)?,
    };
    let (place, (job, network)) = match joined {
        Some(joined) => (&JOB, joined),
        None => (&PROVISIONAL_JOB, (Job::provisional(placement)?, None)),
    };
    peer::set_this(job.rank);
    let engine = Engine::start(place.get_or_init(|| job), network, observer);
    let (comm_world, comm_self) = Communicator::predefined(engine, handler);
    let world = World { comm_world, comm_self, app_number, universe_size };
    if JOB.get().is_some() {
        complete(&world);
    }
    Ok(world)
}

/// Fills in what depends on the other ranks.
fn complete(world: &World) {
    let job = job();
    // Ranks may share CPUs, so there is always room to spawn.
    let slots = || launcher().and_then(Bootstrap::universe_size).unwrap_or_else(|| job.host.cpus()).max(job.size + 1);
    world.universe_size.get_or_init(slots);
}

/// The contact, once it is no longer awaited.
fn settled() -> Result<MutexGuard<'static, Contact>> {
    let mut contact = CONTACT.lock();
    *contact = match std::mem::replace(&mut *contact, Contact::Open) {
        Contact::Awaited(thread) => match outcome(thread) {
            Ok((job, network)) => {
                Engine::first().move_to(job, network, |job| JOB.get_or_init(|| job));
                WORLD.get().into_iter().for_each(complete);
                Contact::Open
            }
            Err(error) => Contact::Failed(error),
        },
        other => other,
    };
    match &*contact {
        Contact::Failed(error) => Err(error.clone()),
        _ => Ok(contact),
    }
}

/// Waits until all the ranks have started MPI.
pub(crate) fn await_ranks() -> Result<()> {
    settled().map(drop)
}

/// Waits until this rank reaches the members of a group. They all call it.
pub(crate) fn reach(group: &Group) -> Result<()> {
    let own_job = || group.peers().filter(|&peer| peer < job().size);
    if own_job().all(|peer| peer == job().rank) {
        return Ok(());
    }
    let mut contact = settled()?;
    let Contact::Closed(reunite) = &mut *contact else { return Ok(()) };
    if own_job().all(|peer| job().near(peer).is_some()) {
        return Ok(());
    }
    ensure!(
        own_job().count() == job().size as usize,
        Other,
        "MPI_Finalize has closed the network, and it takes all ranks to open it again; \
         make a communicator of mpi://WORLD first, or open the session before MPI_Finalize"
    );
    ensure!(
        !own_job().any(deaths::is_dead),
        ProcFailed,
        "a rank has died, and it takes all to open the network again after MPI_Finalize"
    );
    let reopened = reopen(reunite.take());
    *contact = reopened.clone().map_or_else(Contact::Failed, |()| Contact::Open);
    reopened
}

fn reopen(reunite: Option<Reunite>) -> Result<()> {
    static REUNION: OnceLock<Box<dyn Exchange>> = OnceLock::new();
    let _prepared = open_files::prepare();
    let exchange: &dyn Exchange = match reunite {
        Some(reunite) => {
            let reunion = reunite().map_err(|cause| error!(Other, "cannot find the other ranks again: {cause}"))?;
            &**REUNION.get_or_init(|| reunion)
        }
        None => job().host,
    };
    network::choice::agree(job(), Transports::allowed()?, exchange, None)
        .map(|(it, _)| Engine::first().reopen_network(it))
}

/// Closes the network, if there is one, once all ranks have come to do the same. Those of several hosts may later
/// `reunite`.
pub(crate) fn close(reunite: Option<Reunite>) -> Result<()> {
    let mut contact = settled()?;
    if Engine::first().has_network() {
        *contact = Contact::Closed(reunite);
    }
    Engine::first().close_network()
}
