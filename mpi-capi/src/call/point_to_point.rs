//! Sends, receives and probes.

use std::ffi::c_int;

use mpi_core::binding::{Communicator, Inbound, Message, Outbound, Request, SendMode};
use mpi_core::{ErrorClass, Result};

use super::{Comm, Form, NewRequest, Type};
use crate::abi;
use crate::argument::{Address, HandleSlot, Number, Slot, Statuses};
use crate::object::{MESSAGES, invalid};

type MessageSlot = HandleSlot<abi::Message>;

#[inline(always)]
pub fn send(
    buf: Address,
    count: Number,
    datatype: Type,
    dest: c_int,
    tag: c_int,
    comm: Comm,
    mode: SendMode,
    form: Form,
) -> Result<()> {
    let (comm, data) = (comm.get()?, buf.buffer(count, datatype)?);
    match form {
        Form::Blocking => comm.send(mode, &data, dest, tag),
        Form::Immediate(request) => request.hold(comm.start_send(mode, &data, dest, tag)?),
        Form::Persistent(_, request) => request.hold(comm.plan_send(mode, data, dest, tag)?),
    }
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
) -> Result<()> {
    status.report(comm.get()?.receive(&buf.buffer(count, datatype)?, source, tag)?)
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
) -> Result<()> {
    request.hold(comm.get()?.start_receive(buf.buffer(count, datatype)?, source, tag)?)
}

pub fn recv_init(
    buf: Address,
    count: Number,
    datatype: Type,
    source: c_int,
    tag: c_int,
    comm: Comm,
    request: NewRequest,
) -> Result<()> {
    request.hold(comm.get()?.plan_receive(buf.buffer(count, datatype)?, source, tag)?)
}

/// Where a send-receive puts its result, which tells whether it blocks.
pub trait Conclusion {
    fn conclude(self, comm: &Communicator, send: Outbound<'_>, receive: Inbound<'_>) -> Result<()>;
}

impl Conclusion for Statuses {
    #[inline]
    fn conclude(self, comm: &Communicator, send: Outbound<'_>, receive: Inbound<'_>) -> Result<()> {
        self.report(comm.send_receive(send, receive)?)
    }
}

impl Conclusion for NewRequest {
    fn conclude(self, comm: &Communicator, send: Outbound<'_>, receive: Inbound<'_>) -> Result<()> {
        self.hold(comm.start_send_receive(send, receive)?)
    }
}

#[inline(always)]
pub fn sendrecv(
    sendbuf: Address,
    sendcount: Number,
    sendtype: Type,
    dest: c_int,
    sendtag: c_int,
    recvbuf: Address,
    recvcount: Number,
    recvtype: Type,
    source: c_int,
    recvtag: c_int,
    comm: Comm,
    result: impl Conclusion,
) -> Result<()> {
    let (comm, data, room) = (comm.get()?, sendbuf.buffer(sendcount, sendtype)?, recvbuf.buffer(recvcount, recvtype)?);
    result.conclude(comm, (&data, dest, sendtag), (&room, source, recvtag))
}

pub fn sendrecv_replace(
    buf: Address,
    count: Number,
    datatype: Type,
    dest: c_int,
    sendtag: c_int,
    source: c_int,
    recvtag: c_int,
    comm: Comm,
    result: impl Conclusion,
) -> Result<()> {
    let (comm, both) = (comm.get()?, buf.buffer(count, datatype)?);
    result.conclude(comm, (&both, dest, sendtag), (&both, source, recvtag))
}

pub fn probe(source: c_int, tag: c_int, comm: Comm, status: Statuses) -> Result<()> {
    comm.get()?.probe(source, tag, true).map(|found| found.into_iter().for_each(|found| status.set(found)))
}

pub fn iprobe(source: c_int, tag: c_int, comm: Comm, flag: Slot, status: Statuses) -> Result<()> {
    flag.set(comm.get()?.probe(source, tag, false)?.map(|found| status.set(found)).is_some())
}

fn hand_over(found: Option<Message>, message: MessageSlot, status: Statuses) -> Result<bool> {
    let Some(found) = found else { return message.set(abi::MESSAGE_NULL).map(|()| false) };
    status.set(found.status());
    message.set(if found.is_from_nobody() { abi::MESSAGE_NO_PROC } else { abi::Message(MESSAGES.insert(found)?) })?;
    Ok(true)
}

pub fn mprobe(source: c_int, tag: c_int, comm: Comm, message: MessageSlot, status: Statuses) -> Result<()> {
    hand_over(comm.get()?.matched_probe(source, tag, true)?, message, status).map(drop)
}

pub fn improbe(
    source: c_int,
    tag: c_int,
    comm: Comm,
    flag: Slot,
    message: MessageSlot,
    status: Statuses,
) -> Result<()> {
    flag.set(hand_over(comm.get()?.matched_probe(source, tag, false)?, message, status)?)
}

fn start_matched(buf: Address, count: Number, datatype: Type, message: MessageSlot) -> Result<Request> {
    mpi_core::binding::world()?;
    let (buffer, handle) = (buf.buffer(count, datatype)?, message.handle().raw);
    let found = if handle == abi::MESSAGE_NO_PROC { Some(Message::FROM_NOBODY) } else { MESSAGES.release(handle.0) };
    let null = (handle == abi::MESSAGE_NULL).then_some("MPI_MESSAGE_NULL");
    let found = found.ok_or_else(|| invalid(ErrorClass::Request, "message", null))?;
    message.set(abi::MESSAGE_NULL).and_then(|()| found.start_receive(buffer))
}

pub fn mrecv(buf: Address, count: Number, datatype: Type, message: MessageSlot, status: Statuses) -> Result<()> {
    status.report(start_matched(buf, count, datatype, message)?.wait()?.outcome)
}

pub fn imrecv(buf: Address, count: Number, datatype: Type, message: MessageSlot, request: NewRequest) -> Result<()> {
    request.hold(start_matched(buf, count, datatype, message)?)
}
