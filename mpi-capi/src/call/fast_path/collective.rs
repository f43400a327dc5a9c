//! Those of the collectives. Once one has begun it may yet fail, so they give a result.

use std::ffi::c_int;

use mpi_base::Result;
use mpi_chapters::binding::{Argument, BlocksArgument, Contiguous, Kernel, OwnedRequest, Pace};

use super::{communicator, on_comm};
use crate::abi;
use crate::argument::Data;
use crate::call::{Comm, NewRequest, Op};

/// The request of a call that has waited is complete.
#[inline(always)]
fn ended(done: Option<Result<OwnedRequest>>) -> Option<Result<()>> {
    Some(done?.map(drop))
}

/// The loop of a predefined operation on a predefined type.
#[inline(always)]
pub fn kernel(op: Op, values: Data) -> Option<Kernel> {
    Kernel::find(abi::builtin_of(op.raw)?, abi::basic_of(values.datatype.raw)?)
}

#[inline(always)]
pub fn barrier(comm: Comm) -> Option<Result<()>> {
    communicator(comm)?.barrier_fast()
}

#[inline(always)]
pub fn bcast(data: Data, root: c_int, comm: Comm) -> Option<Result<()>> {
    ended(communicator(comm)?.broadcast_fast(Pace::Wait, data, root))
}

#[inline(always)]
pub fn gather(send: Data, receive: impl BlocksArgument, root: c_int, comm: Comm) -> Option<Result<()>> {
    ended(communicator(comm)?.gather_fast(Pace::Wait, send, receive, root))
}

#[inline(always)]
pub fn scatter(send: impl BlocksArgument, receive: Data, root: c_int, comm: Comm) -> Option<Result<()>> {
    ended(communicator(comm)?.scatter_fast(Pace::Wait, send, receive, root))
}

#[inline(always)]
pub fn allgather(send: Data, receive: impl BlocksArgument, comm: Comm) -> Option<Result<()>> {
    ended(communicator(comm)?.allgather_fast(Pace::Wait, send, receive))
}

#[inline(always)]
pub fn alltoall<B: BlocksArgument>(send: B, receive: B, comm: Comm) -> Option<Result<()>> {
    ended(communicator(comm)?.alltoall_fast(Pace::Wait, send, receive))
}

#[inline(always)]
pub fn reduce(send: Data, receive: Data, op: Op, root: c_int, comm: Comm) -> Option<Result<()>> {
    ended(communicator(comm)?.reduce_fast(Pace::Wait, [send, receive], || kernel(op, send), root))
}

#[inline(always)]
pub fn scan(send: Data, receive: Data, op: Op, comm: Comm) -> Option<Result<()>> {
    ended(communicator(comm)?.scan_fast(Pace::Wait, [send, receive], || kernel(op, send)))
}

/// The input and the output of an all-reduce.
#[inline(always)]
fn operands(send: Data, receive: Data, comm: Comm) -> Option<[Contiguous; 2]> {
    let source = match send.address() {
        None => receive.address,
        Some(address) if address == receive.address.value() => return None,
        Some(_) => send.address,
    };
    Some([on_comm(Data { address: source, ..receive }, comm)?, on_comm(receive, comm)?])
}

#[inline(always)]
pub fn allreduce(send: Data, receive: Data, op: Op, comm: Comm) -> Option<Result<()>> {
    let [input, output] = operands(send, receive, comm)?;
    communicator(comm)?.allreduce_fast(input, output, abi::builtin_of(op.raw)?, abi::basic_of(receive.datatype.raw)?, 0)
}

#[inline(always)]
pub fn iallreduce(send: Data, receive: Data, op: Op, comm: Comm, request: NewRequest) -> Option<Result<()>> {
    let [input, output] = operands(send, receive, comm)?;
    let started = communicator(comm)?.start_allreduce_fast(Pace::Start, input, output, kernel(op, receive)?)?;
    Some(started.and_then(|started| request.hold(started)))
}
