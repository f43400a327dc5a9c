//! Sends, receives and probes.

use std::ffi::c_int;

use mpi_base::{ErrorClass, Result};
use mpi_chapters::binding::{BufferArgument, Communicator, Inbound, Message, Outbound, OwnedRequest, SendMode};

use super::{Comm, Form, NewRequest};
use crate::abi;
use crate::argument::{Data, HandleSlot, Slot, Statuses};
use crate::object::{MESSAGES, invalid};

type MessageSlot = HandleSlot<abi::Message>;

#[inline(always)]
pub fn send(buf: Data, dest: c_int, tag: c_int, comm: Comm, mode: SendMode, form: Form) -> Result<()> {
    let comm = comm.get()?;
    let data = buf.buffer()?;
    match form {
        Form::Blocking => comm.send(mode, &data, dest, tag),
        Form::Immediate(request) => request.hold(comm.start_send(mode, &data, dest, tag)?),
        Form::Persistent(_, request) => request.hold(comm.plan_send(mode, data, dest, tag)?),
    }
}

#[inline(always)]
pub fn recv(buf: Data, source: c_int, tag: c_int, comm: Comm, status: Statuses) -> Result<()> {
    status.report(comm.get()?.receive(&buf.buffer()?, source, tag)?)
}

#[inline(always)]
pub fn irecv(buf: Data, source: c_int, tag: c_int, comm: Comm, request: NewRequest) -> Result<()> {
    request.hold(comm.get()?.start_receive(buf.buffer()?, source, tag)?)
}

pub fn recv_init(buf: Data, source: c_int, tag: c_int, comm: Comm, request: NewRequest) -> Result<()> {
    request.hold(comm.get()?.plan_receive(buf.buffer()?, source, tag)?)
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
    sendbuf: Data,
    dest: c_int,
    sendtag: c_int,
    recvbuf: Data,
    source: c_int,
    recvtag: c_int,
    comm: Comm,
    result: impl Conclusion,
) -> Result<()> {
    result.conclude(comm.get()?, (&sendbuf.buffer()?, dest, sendtag), (&recvbuf.buffer()?, source, recvtag))
}

pub fn sendrecv_replace(
    buf: Data,
    dest: c_int,
    sendtag: c_int,
    source: c_int,
    recvtag: c_int,
    comm: Comm,
    result: impl Conclusion,
) -> Result<()> {
    let comm = comm.get()?;
    let both = buf.buffer()?;
    result.conclude(comm, (&both, dest, sendtag), (&both, source, recvtag))
}

/// With no flag, it waits.
pub fn probe(source: c_int, tag: c_int, comm: Comm, status: Statuses, flag: Option<Slot>) -> Result<()> {
    let found = comm.get()?.probe(source, tag, flag.is_none())?;
    if let Some(found) = found {
        status.set(found);
    }
    flag.map_or(Ok(()), |flag| flag.set(found.is_some()))
}

pub fn mprobe(
    from: c_int,
    tag: c_int,
    comm: Comm,
    new: MessageSlot,
    status: Statuses,
    flag: Option<Slot>,
) -> Result<()> {
    let handle = match comm.get()?.matched_probe(from, tag, flag.is_none())? {
        Some(found) => {
            status.set(found.status());
            if found.is_from_nobody() { abi::MESSAGE_NO_PROC } else { abi::Message(MESSAGES.insert(found)?) }
        }
        None => abi::MESSAGE_NULL,
    };
    new.set(handle)?;
    flag.map_or(Ok(()), |flag| flag.set(handle != abi::MESSAGE_NULL))
}

fn start_matched(buf: Data, message: MessageSlot) -> Result<OwnedRequest> {
    mpi_chapters::binding::world()?;
    let buffer = buf.buffer()?;
    let handle = message.handle().raw;
    let found = if handle == abi::MESSAGE_NO_PROC { Some(Message::FROM_NOBODY) } else { MESSAGES.release(handle.0) };
    let null = (handle == abi::MESSAGE_NULL).then_some("MPI_MESSAGE_NULL");
    let found = found.ok_or_else(|| invalid(ErrorClass::Request, "message", null))?;
    message.set(abi::MESSAGE_NULL).and_then(|()| found.start_receive(buffer))
}

pub fn mrecv(buf: Data, message: MessageSlot, status: Statuses) -> Result<()> {
    status.report(start_matched(buf, message)?.finish())
}

pub fn imrecv(buf: Data, message: MessageSlot, request: NewRequest) -> Result<()> {
    request.hold(start_matched(buf, message)?)
}
