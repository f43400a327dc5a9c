//! What MPI sets before a program does: the predefined attributes, and the error handler of an error with no object.

use std::sync::Arc;

use mpi_base::{PROC_NULL, Reporter};
use mpi_engine::ANY_SOURCE;

use crate::point_to_point::MAX_TAG;
use crate::runtime::{world_if_any, world_model_if_any};
use crate::window::Window;

/// An attribute that describes the job. The standard asks for these on `MPI_COMM_WORLD`; every communicator has them.
#[derive(Clone, Copy)]
pub enum WorldAttribute {
    /// `MPI_TAG_UB`: the largest tag.
    TagUpperBound,
    /// `MPI_IO`: a rank that can use its language's input and output.
    Io,
    /// `MPI_HOST`: the rank of the host process.
    Host,
    /// `MPI_WTIME_IS_GLOBAL`: 1 if all ranks read one clock, and else 0.
    WtimeIsGlobal,
    /// `MPI_UNIVERSE_SIZE`: how many processes could usefully run.
    UniverseSize,
    /// `MPI_APPNUM`: which of the job's programs this is.
    AppNumber,
    /// `MPIX_FT`: 1 if the job outlives its ranks, and else 0.
    ToleratesFaults,
}

impl WorldAttribute {
    /// Its value, unless it is unset. Only a special rank is negative.
    pub fn value(self) -> Option<i32> {
        let world = world_if_any()?;
        match self {
            Self::TagUpperBound => Some(MAX_TAG),
            // Every rank can.
            Self::Io => Some(ANY_SOURCE),
            // There is none.
            Self::Host => Some(PROC_NULL),
            Self::WtimeIsGlobal => Some(world.is_on_one_host().into()),
            Self::UniverseSize => world.universe_size.get().map(|&size| size as i32),
            Self::AppNumber => world.app_number.map(|number| number as i32),
            Self::ToleratesFaults => Some(mpi_fabric::deaths::are_tolerated().into()),
        }
    }
}

impl Window {
    /// `MPI_WIN_MODEL`: whether its public and its private copy are one. All accesses go to the program's own memory.
    pub fn is_unified(&self) -> bool {
        true
    }
}

/// Where an error of no object is raised, if the world model runs: on `MPI_COMM_SELF`. Before MPI-4 that was
/// `MPI_COMM_WORLD`, which therefore stands in until the program gives `MPI_COMM_SELF` a handler.
pub fn default_reporter() -> Option<&'static Arc<Reporter>> {
    let world = world_model_if_any()?;
    Some(if world.comm_self.reporter.was_set() { &world.comm_self.reporter } else { &world.comm_world.reporter })
}
