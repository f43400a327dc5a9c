//! Going on when ranks have died: the extension for fault tolerance (ULFM).

use std::sync::{Arc, OnceLock};

use mpi_base::{Result, error};
use mpi_chapters::binding::WorldAttribute;
use mpi_memory::Buffer;

use crate::call::{RustCall, call, without_unwinding};
use crate::communicator::Communicator;
use crate::group::Group;
use crate::request::flight::{Fate, Flight};
use crate::request::pending::Pending;

/// # Recovery
///
/// Under `mpiexec --with-ft ulfm` a job outlives its ranks. A call that needs a dead one fails with
/// [`ProcFailed`](crate::ErrorClass::ProcFailed), perhaps on only some ranks.
///
/// ```no_run
/// # fn step(_: &mpi_core::World) -> mpi_core::Result<()> { Ok(()) }
/// let mut comm = mpi_core::world()?.duplicate()?;
/// loop {
///     let has_worked = step(&comm).is_ok();
///     if !has_worked {
///         comm.revoke()?; // Others may be waiting for this rank.
///     }
///     if comm.agree(has_worked.into()).is_ok_and(|all| all == 1) {
///         break;
///     }
///     comm = comm.shrink()?;
/// }
/// # Ok::<(), mpi_core::Error>(())
/// ```
impl<'job> Communicator<'job> {
    /// Whether the job outlives its ranks. If not, the first death ends it.
    #[doc(alias = "MPIX_FT")]
    pub fn tolerates_faults(&self) -> bool {
        WorldAttribute::ToleratesFaults.value() == Some(1)
    }

    /// Has its calls fail with [`Revoked`](crate::ErrorClass::Revoked) on all ranks, those that are under way too. Only
    /// the calls of this section still work. One rank alone may call it.
    #[doc(alias = "MPIX_Comm_revoke")]
    #[track_caller]
    pub fn revoke(&self) -> Result<()> {
        call("revoke", || without_unwinding(|| self.inner.revoke()))
    }

    /// Whether this rank has heard that it is revoked.
    #[doc(alias = "MPIX_Comm_is_revoked")]
    pub fn is_revoked(&self) -> bool {
        without_unwinding(|| self.inner.is_revoked())
    }

    /// Its ranks that this one knows to have died, in the order in which it has heard of them.
    #[doc(alias = "MPIX_Comm_get_failed")]
    pub fn failed(&self) -> Group {
        Group(without_unwinding(|| self.inner.failed(false)))
    }

    /// Acknowledges the first `count` of those, and gives all that it has so far. Receives from any source, and
    /// agreements, fail while a death is not acknowledged.
    #[doc(alias = "MPIX_Comm_ack_failed", alias = "MPIX_Comm_failure_ack", alias = "MPIX_Comm_failure_get_acked")]
    pub fn acknowledge_failed(&self, count: usize) -> Group {
        without_unwinding(|| {
            self.inner.acknowledge(count);
            Group(self.inner.failed(true))
        })
    }

    /// The bitwise AND of the living ranks' flags; on an intercommunicator, of the other group's. All of them call it.
    /// It succeeds on all or on none, and fails if any has not acknowledged a death, which each then knows of.
    #[doc(alias = "MPIX_Comm_agree")]
    #[track_caller]
    pub fn agree(&self, flag: u32) -> Result<u32> {
        self.collectively("agree", || {
            let flag = Buffer::holding(&flag)?;
            without_unwinding(|| self.inner.agree(&flag)).map(|()| flag.load(0))
        })
    }

    /// Starts an [`agree`](Self::agree).
    #[doc(alias = "MPIX_Comm_iagree")]
    #[track_caller]
    pub fn start_agree(&self, flag: u32) -> Result<Pending<'job, u32>> {
        let (flag, request) = self.collectively("start_agree", || {
            let flag = Buffer::holding(&flag)?;
            Ok((flag.clone(), without_unwinding(|| self.inner.start_agree(flag))?))
        })?;
        let flight = Flight::new(request, Fate::Collective, RustCall::here("start_agree"));
        Ok(Pending::new(flight, move |outcome| outcome.into_result().map(|_| flag.load(0))))
    }

    /// The communicator of its living ranks, in their order. All of them call it, and get the same ranks. It fails only
    /// on an intercommunicator whose other group has none left.
    #[doc(alias = "MPIX_Comm_shrink")]
    #[track_caller]
    pub fn shrink(&self) -> Result<Self> {
        let nobody = || error!(ProcFailed, "all ranks of the remote group have died");
        self.construct("shrink", || self.inner.shrink()?.ok_or_else(nobody))
    }

    /// Starts a [`shrink`](Self::shrink).
    #[doc(alias = "MPIX_Comm_ishrink")]
    #[track_caller]
    pub fn start_shrink(&self) -> Result<Pending<'job, Self>> {
        let made = Arc::new(OnceLock::new());
        let place = made.clone();
        let start = || self.inner.start_shrink(None, move |result| _ = place.set(result));
        let request = self.collectively("start_shrink", || without_unwinding(start))?;
        let flight = Flight::new(request, Fate::Collective, RustCall::here("start_shrink"));
        Ok(Pending::new(flight, move |outcome| {
            outcome.into_result()?;
            made.get().cloned().expect("the request completes after the delivery").map(Self::new)
        }))
    }
}
