//! What the checker and the profiler do as the library is loaded, as MPI starts, and as it ends.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi_base::{Result, report, settings};
use mpi_site::Site;

use super::call::request;
use super::check::collective::Part;
use super::origin::Origin;
use super::tools::Tools;
use super::{check, deadlock, profile};
use crate::runtime::{self, World};

/// For a binding, as it is loaded. True if it is to make a [`Call`](super::Call) for each of the program's calls.
pub fn choose_tools() -> bool {
    let tools = Tools::choose();
    if tools.checks() {
        check::start();
    }
    tools.checks() || tools.profiles || tools.sanitizer.is_some()
}

pub(crate) fn start(world: &World) -> Result<()> {
    let is_wanted = settings::check()?.is_some() || settings::profile().is_some();
    match Tools::if_chosen() {
        Some(tools) if tools.profiles => profile::start(&world.comm_world)?,
        None if is_wanted && world.comm_world.rank() == 0 => {
            report::warn("--check and --profile see only the calls of C and Fortran, and this program uses Rust's.");
        }
        _ => {}
    }
    Ok(())
}

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

/// The two meetings of all ranks at the end of their job.
pub(crate) struct Farewell {
    has_record: bool,
}

impl Farewell {
    /// For before the first, in `MPI_Finalize`.
    pub fn in_finalize(world: &World) -> Result<Self> {
        if Tools::get().checks() {
            Part::plain(&Origin::new("MPI_Finalize", Site::of_call()), "").agree(&world.comm_world)?;
        }
        Self::begin(world)
    }

    /// Whether the ranks meet as they exit, which they do for the tools if they have had only sessions.
    pub fn is_due_at_exit() -> bool {
        (Tools::get().checks() || Tools::get().profiles) && !runtime::is_initialized() && !HAS_BEGUN.load(Relaxed)
    }

    /// For before the first of those.
    pub fn begin(world: &World) -> Result<Self> {
        HAS_BEGUN.store(true, Relaxed);
        Ok(Self { has_record: profile::hand_in(&world.comm_world)? })
    }

    /// For between the two. Unless it `is_last`, a session may yet send, receive and join collectives.
    pub fn complete(self, world: &World, is_last: bool) {
        if Tools::get().checks() && is_last {
            check::after_meeting();
        }
        if self.has_record && world.comm_world.rank() == 0 {
            profile::publish(&world.comm_world);
        }
    }
}

/// For when `MPI_Finalize`, and not a session, is the last to use MPI.
pub(crate) fn after_finalize(world: &World) {
    if !Tools::get().checks() {
        deadlock::statement::warn_of_unjoined_collective(&world.comm_world);
    }
}

/// For when the last use of MPI has ended.
pub(crate) fn after_last_use() {
    if Tools::get().checks() {
        request::report_unfinished();
        check::report_unreceived();
    }
}
