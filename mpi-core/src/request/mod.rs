//! Operations that outlive the calls that start them.

pub(crate) mod dropped;
pub(crate) mod flight;
pub(crate) mod pending;
pub(crate) mod persistent;
pub(crate) mod set;
pub(crate) mod wake;

use mpi_base::{Error, Result, error};

pub(crate) mod sealed {
    pub trait InFlight {
        fn flight(&self) -> &super::flight::Flight;
    }
}

/// For a future that is polled or waited for after it was ready.
#[cold]
pub(crate) fn spent() -> Error {
    error!(Request, "the future has given its result already")
}

/// An operation that is under way, and that [`Requests`](crate::Requests) can wait for beside others.
pub trait Wait: sealed::InFlight {
    /// What it gives.
    type Output;

    /// Waits until it is complete.
    #[track_caller]
    fn wait(self) -> Result<Self::Output>;
}
