//! The fast paths of the calls whose speed matters most: contiguous values of a predefined type, and nothing wrong.
//!
//! These make no error and keep few values, so they need a fraction of the instructions. With `None` nothing has
//! happened, and the entry point goes on to the whole call.

use std::ffi::c_int;

use mpi_core::Result;
use mpi_core::binding::{self, Builtin, Communicator, Row, Window};

use super::{Comm, NewRequest, Type, Win};
use crate::abi;
use crate::argument::{Address, Handle, Number, Slot, Statuses};
use crate::object::{COMMUNICATORS, WINDOWS, request_of};

#[inline(always)]
fn communicator(comm: Comm) -> Option<&'static Communicator> {
    match comm.raw {
        abi::COMM_WORLD => Some(&binding::world_model_if_any()?.everyone),
        handle => binding::world_if_any().and(COMMUNICATORS.get(handle.0)).map(|comm| &**comm),
    }
}

#[inline(always)]
fn window(win: Win) -> Option<&'static Window> {
    binding::world_if_any().and(WINDOWS.get(win.raw.0)).map(|entry| &entry.window)
}

#[inline(always)]
pub fn send(buf: Address, count: Number, datatype: Type, dest: c_int, tag: c_int, comm: Comm) -> Option<()> {
    let data = buf.contiguous(count, datatype)?;
    communicator(comm)?.send_plainly(data, dest, tag).map(drop)
}

#[inline(always)]
pub fn isend(
    buf: Address,
    count: Number,
    datatype: Type,
    dest: c_int,
    tag: c_int,
    comm: Comm,
    request: NewRequest,
) -> Option<()> {
    let data = buf.contiguous(count, datatype)?;
    request.hold(communicator(comm)?.send_plainly(data, dest, tag)?).ok()
}

#[inline(always)]
pub fn recv(
    buf: Address,
    count: Number,
    datatype: Type,
    source: c_int,
    tag: c_int,
    comm: Comm,
    status: Statuses,
) -> Option<()> {
    communicator(comm)?.receive_plainly(buf.contiguous(count, datatype)?, source, tag).map(|found| status.set(found))
}

#[inline(always)]
pub fn irecv(
    buf: Address,
    count: Number,
    datatype: Type,
    source: c_int,
    tag: c_int,
    comm: Comm,
    request: NewRequest,
) -> Option<()> {
    request.hold(communicator(comm)?.post_plainly(buf.contiguous(count, datatype)?, source, tag)?).ok()
}

#[inline(always)]
pub fn wait(request: NewRequest, status: Statuses) -> Option<()> {
    status.set(binding::world_if_any().and(request_of(request.handle().raw))?.wait_plainly()?);
    request.set(abi::REQUEST_NULL).ok()
}

/// It may wait for long, so it is called from the entry point that a report of a deadlock can name.
#[inline(always)]
pub fn allreduce(
    sendbuf: Address,
    recvbuf: Address,
    count: Number,
    datatype: Type,
    op: Handle<abi::Op>,
    comm: Comm,
) -> Option<Result<()>> {
    let source = sendbuf.unless_in_place().map_or(Some(recvbuf), |it| (it.value() != recvbuf.value()).then_some(it))?;
    let (send, receive) = (source.contiguous(count, datatype)?, recvbuf.contiguous(count, datatype)?);
    communicator(comm)?.allreduce_plainly(send, receive, abi::builtin_of(op.raw)?, abi::basic_of(datatype.raw)?)
}

/// The origin of a put or a get whose two sides are alike.
#[inline(always)]
fn alike(origin: Address, (count, datatype): (Number, Type), target: (Number, Type)) -> Option<Row> {
    origin.contiguous(count, datatype).filter(|_| count.value == target.0.value && datatype.raw == target.1.raw)
}

#[inline(always)]
pub fn put(
    origin: Address,
    count: Number,
    datatype: Type,
    rank: c_int,
    at: Number,
    target_count: Number,
    target_type: Type,
    win: Win,
) -> Option<()> {
    window(win)?.put_fast(alike(origin, (count, datatype), (target_count, target_type))?, rank, at.value as isize)
}

#[inline(always)]
pub fn get(
    origin: Address,
    count: Number,
    datatype: Type,
    rank: c_int,
    at: Number,
    target_count: Number,
    target_type: Type,
    win: Win,
) -> Option<()> {
    window(win)?.get_fast(alike(origin, (count, datatype), (target_count, target_type))?, rank, at.value as isize)
}

#[inline(always)]
pub fn fetch_and_op(
    origin: Address,
    result: Address,
    datatype: Type,
    rank: c_int,
    at: Number,
    op: Handle<abi::Op>,
    win: Win,
) -> Option<()> {
    let (op, basic, one) = (abi::builtin_of(op.raw)?, abi::basic_of(datatype.raw)?, Number::new(1, "count"));
    let origin = if op == Builtin::NoOp { Row::EMPTY } else { origin.contiguous(one, datatype)? };
    window(win)?.fetch_fast([origin, result.contiguous(one, datatype)?], (op, basic), rank, at.value as isize)
}

#[inline(always)]
pub fn win_flush(rank: c_int, win: Win) -> Option<()> {
    window(win)?.flush_fast(rank)
}

#[inline(always)]
pub fn type_size(datatype: Type, size: Slot) -> Option<()> {
    size.set(abi::basic_of(datatype.raw)?.size()).ok()
}
