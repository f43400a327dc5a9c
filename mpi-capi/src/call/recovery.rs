//! The extension for fault tolerance (ULFM).

use std::ffi::c_int;
use std::sync::{Arc, OnceLock};

use mpi_base::{Result, ensure, error};
use mpi_chapters::binding::{Communicator, GeneralRequest, Guarded, Outcome, Request};

use super::{Comm, NewComm, NewGroup, NewRequest};
use crate::argument::Slot;
use crate::object::{COMMUNICATORS, group_handle};

pub fn revoke(comm: Comm) -> Result<()> {
    comm.get()?.revoke()
}

pub fn is_revoked(comm: Comm, flag: Slot) -> Result<()> {
    flag.set(comm.get()?.is_revoked())
}

pub fn failed(comm: Comm, group: NewGroup, acknowledged: bool) -> Result<()> {
    group.set(group_handle(comm.get()?.failed(acknowledged))?)
}

pub fn ack_failed(comm: Comm, most: c_int, count: Slot) -> Result<()> {
    let comm = comm.get()?;
    ensure!(most >= 0, Arg, "num_to_ack is {most}, but must be at least 0");
    count.set(comm.acknowledge(most as usize))
}

pub fn failure_ack(comm: Comm) -> Result<()> {
    comm.get()?.acknowledge(usize::MAX);
    Ok(())
}

pub fn agree(comm: Comm, flag: Slot) -> Result<()> {
    comm.get()?.agree(&flag.as_buffer())
}

pub fn iagree(comm: Comm, flag: Slot, request: NewRequest) -> Result<()> {
    request.hold(comm.get()?.start_agree(flag.as_buffer())?)
}

pub fn shrink(comm: Comm, new: NewComm) -> Result<()> {
    new.hold(comm.get()?.shrink())
}

/// The request of `MPIX_Comm_ishrink`. The program has its handle before the members are known, so that stands for
/// a stand-in until the program finds the request complete.
struct Shrinking {
    /// Until the new communicator is behind it.
    handle: Guarded<Option<usize>>,
    made: Arc<OnceLock<Result<Arc<Communicator>>>>,
}

impl GeneralRequest for Shrinking {
    fn query(&self) -> Outcome {
        let made = self.made.get().cloned().unwrap_or_else(|| Err(error!(Request, "the request is not complete")));
        if let (Ok(comm), Some(handle)) = (&made, self.handle.lock().take()) {
            // SAFETY: the standard forbids the program to use the handle until this call has returned.
            unsafe { COMMUNICATORS.replace(handle, comm.clone()) };
        }
        Outcome { error: made.err(), ..Outcome::EMPTY }
    }

    fn free(&self) -> Result<()> {
        Ok(())
    }

    fn cancel(&self, _complete: bool) -> Result<()> {
        Err(error!(Request, "the request of a collective cannot be cancelled"))
    }
}

pub fn ishrink(comm: Comm, new: NewComm, request: NewRequest) -> Result<()> {
    let (comm, made) = (comm.get()?, Arc::<OnceLock<_>>::default());
    let stand_in = comm.stand_in();
    new.hold(Ok(stand_in.clone()))?;
    let general = Request::general(Shrinking { handle: Guarded::new(Some(new.handle().raw.0)), made: made.clone() })?;
    let deliver = move |result| {
        made.get_or_init(|| result);
        // It fails only if the program has passed the request to `MPI_Grequest_complete`.
        _ = general.complete_general();
    };
    // SAFETY: shrinking borrows no memory, so it may go on with no owner.
    unsafe { comm.start_shrink(Some(stand_in.reporter.clone()), deliver)?.into_raw() }.free()?;
    request.hold(general)
}
