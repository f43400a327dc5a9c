//! What the checker and the profiler do as the library is loaded, as MPI starts, and as it ends.

use mpi_base::{Result, report, settings};
use mpi_site::Site;

use super::call::request;
use super::check::collective::{self, Part};
use super::origin::Origin;
use super::tools::Tools;
use super::{check, deadlock, profile};
use crate::runtime::World;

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

    /// The same for a process that exits after its last session.
    pub fn begin(world: &World) -> Result<Self> {
        Ok(Self { has_record: profile::hand_in(&world.comm_world)? })
    }

    /// Whether the ranks need to meet for it.
    pub fn needs_meetings(&self) -> bool {
        self.has_record
    }

    /// For between the two.
    pub fn complete(self, world: &World) {
        if Tools::get().checks() {
            collective::await_agreements();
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
        check::end();
    }
}
