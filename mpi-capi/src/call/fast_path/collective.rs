//! Those of the collectives. Once one has begun it may yet fail, so they give a result.

use std::ffi::c_int;

use mpi_base::Result;
use mpi_chapters::binding::{Argument, BlocksArgument, Communicator, Contiguous, Kernel, OwnedRequest, Pace};

use super::{communicator, on_comm};
use crate::abi;
use crate::argument::{Address, Data, Numbers};
use crate::call::{Comm, NewRequest, Op, Type};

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
pub fn reduce_local(input: Data, inout: Data, op: Op) -> Option<()> {
    let (kernel, left, right) = (kernel(op, input)?, input.contiguous()?, inout.contiguous()?);
    (left.address() != right.address()).then(|| kernel.apply_contiguous(left, right, right))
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
    ended(communicator(comm)?.scan_fast(Pace::Wait, [send, receive], || kernel(op, send), true))
}

#[inline(always)]
pub fn exscan(send: Data, receive: Data, op: Op, comm: Comm) -> Option<Result<()>> {
    ended(communicator(comm)?.scan_fast(Pace::Wait, [send, receive], || kernel(op, send), false))
}

/// Any form of a reduce-scatter, in which each rank gets `count_of(rank)` values.
#[inline(always)]
pub fn scatter_reduced(
    comm: &Communicator,
    pace: Pace<'_>,
    addresses: [Address; 2],
    count_of: impl Fn(usize) -> Option<usize>,
    datatype: Type,
    op: Op,
) -> Option<Result<OwnedRequest>> {
    let values = |address, count| Data::new(address, count, datatype);
    comm.reduce_scatter_fast(pace, addresses, count_of, values, || kernel(op, values(addresses[1], 0)))
}

#[inline(always)]
pub fn reduce_scatter(
    send: Address,
    receive: Address,
    counts: Numbers,
    datatype: Type,
    op: Op,
    comm: Comm,
) -> Option<Result<()>> {
    let count_of = |rank| usize::try_from(counts.get(rank).ok()?.value).ok();
    ended(scatter_reduced(communicator(comm)?, Pace::Wait, [send, receive], count_of, datatype, op))
}

#[inline(always)]
pub fn reduce_scatter_block(send: Data, receive: Data, op: Op, comm: Comm) -> Option<Result<()>> {
    let (addresses, count_of) = ([send.address, receive.address], |_| usize::try_from(receive.count.value).ok());
    ended(scatter_reduced(communicator(comm)?, Pace::Wait, addresses, count_of, receive.datatype, op))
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
    communicator(comm)?.allreduce_fast(input, output, kernel(op, receive)?, 0)
}

#[inline(always)]
pub fn iallreduce(send: Data, receive: Data, op: Op, comm: Comm, request: NewRequest) -> Option<Result<()>> {
    let [input, output] = operands(send, receive, comm)?;
    let comm = communicator(comm)?;
    let started = comm.start_allreduce_fast(Pace::Start(comm), input, output, kernel(op, receive)?)?;
    Some(started.and_then(|started| request.hold(started)))
}
