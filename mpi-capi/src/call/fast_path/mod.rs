//! The fast paths of the calls whose speed matters most: values of a datatype with no gaps, and nothing wrong.
//!
//! These make no error of an argument and keep few values, so they need a fraction of the instructions. With `None` nothing
//! has happened, and the entry point goes on to the whole call.

mod collective;
mod window;

use std::ffi::c_int;
use std::sync::Arc;

pub use collective::*;
use mpi_base::Result;
use mpi_chapters::binding::{self, Communicator, Contiguous};
pub use window::*;

use super::{Comm, NewRequest, Type};
use crate::abi;
use crate::argument::{Data, Slot, Statuses};
use crate::object::{COMMUNICATORS, request_of};

/// What a fast path gives once it has done the call.
pub trait Done {
    fn result(self) -> Result<()>;
}

impl Done for () {
    #[inline(always)]
    fn result(self) -> Result<()> {
        Ok(())
    }
}

impl Done for Result<()> {
    #[inline(always)]
    fn result(self) -> Self {
        self
    }
}

#[inline(always)]
fn communicator(comm: Comm) -> Option<&'static Arc<Communicator>> {
    match comm.raw {
        abi::COMM_WORLD => Some(&binding::world_model_if_any()?.comm_world),
        abi::COMM_SELF => Some(&binding::world_model_if_any()?.comm_self),
        handle => binding::world_if_any().and(COMMUNICATORS.get(handle.0)),
    }
}

#[inline(always)]
fn on_comm(data: Data, comm: Comm) -> Option<Contiguous> {
    data.contiguous_on(move || communicator(comm).map(|comm| &comm.asserted_kinds))
}

#[inline(always)]
pub fn send(buf: Data, dest: c_int, tag: c_int, comm: Comm) -> Option<()> {
    let data = on_comm(buf, comm)?;
    communicator(comm)?.send_fast(data, dest, tag).map(drop)
}

#[inline(always)]
pub fn isend(buf: Data, dest: c_int, tag: c_int, comm: Comm, request: NewRequest) -> Option<()> {
    let data = on_comm(buf, comm)?;
    request.hold(communicator(comm)?.send_fast(data, dest, tag)?).ok()
}

#[inline(always)]
pub fn recv(buf: Data, source: c_int, tag: c_int, comm: Comm, status: Statuses) -> Option<()> {
    communicator(comm)?.receive_fast(on_comm(buf, comm)?, source, tag).map(|found| status.set(found))
}

#[inline(always)]
#[allow(clippy::too_many_arguments, reason = "they are those of the standard")]
pub fn sendrecv(
    sendbuf: Data,
    dest: c_int,
    sendtag: c_int,
    recvbuf: Data,
    source: c_int,
    recvtag: c_int,
    comm: Comm,
    status: Statuses,
) -> Option<Result<()>> {
    let (send, receive) = ((on_comm(sendbuf, comm)?, dest, sendtag), (on_comm(recvbuf, comm)?, source, recvtag));
    communicator(comm)?.send_receive_fast(send, receive).map(|outcome| status.report(outcome))
}

#[inline(always)]
pub fn irecv(buf: Data, source: c_int, tag: c_int, comm: Comm, request: NewRequest) -> Option<()> {
    request.hold(communicator(comm)?.post_fast(on_comm(buf, comm)?, source, tag)?).ok()
}

#[inline(always)]
pub fn wait(request: NewRequest, status: Statuses) -> Option<()> {
    let awaited = binding::world_if_any().and(request_of(request.handle().raw))?;
    let Some(found) = awaited.wait_fast() else { return awaited.wait_use_fast().map(|found| status.set(found)) };
    status.set(found);
    request.set(abi::REQUEST_NULL).ok()
}

#[inline(always)]
pub fn test(request: NewRequest, flag: Slot, status: Statuses) -> Option<()> {
    let found: Option<_> = binding::world_if_any().and(request_of(request.handle().raw))?.test_fast()?.into();
    if let Some(found) = found {
        status.set(found);
        request.set(abi::REQUEST_NULL).ok()?;
    }
    flag.set(found.is_some()).ok()
}

#[inline(always)]
pub fn type_size(datatype: Type, size: Slot) -> Option<()> {
    size.set(abi::basic_of(datatype.raw)?.size()).ok()
}
