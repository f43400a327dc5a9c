//! Sends, receives and probes.

use std::ffi::c_int;

use mpi_base::{ErrorClass, Result};
use mpi_chapters::binding::{Buffer, Call, Communicator, Inbound, Message, Outbound, OwnedRequest, SendMode, observe};

use super::{Comm, Form, NewRequest};
use crate::abi;
use crate::argument::{Data, HandleSlot, Slot, Statuses};
use crate::object::{MESSAGES, invalid};
use crate::watch::{Tool, Typing};

type MessageSlot = HandleSlot<abi::Message>;

/// A send or a receive, as a tool takes it.
fn watched(buf: Data, rank: c_int, tag: c_int) -> Result<observe::Message> {
    let mut data = buf.typed()?;
    data.buffer = data.buffer.fallible();
    Ok(observe::Message { data, rank, tag })
}

#[inline(always)]
pub fn send(
    buf: Data,
    dest: c_int,
    tag: c_int,
    comm: Comm,
    mode: SendMode,
    form: Form,
    mut tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    if let Some(call) = tool.call() {
        let message = watched(buf, dest, tag)?;
        return match form {
            Form::Blocking => call.send(comm, mode, &message),
            Form::Immediate(request) => request.hold(call.start_send(comm, mode, &message)?),
            Form::Persistent(_, request) => request.hold(call.plan_send(comm, mode, message)?),
        };
    }
    let data = buf.message()?;
    match form {
        Form::Blocking => comm.send(mode, &data, dest, tag),
        Form::Immediate(request) => request.hold(comm.start_send(mode, &data, dest, tag)?),
        Form::Persistent(_, request) => request.hold(comm.plan_send(mode, data, dest, tag)?),
    }
}

#[inline(always)]
pub fn recv(buf: Data, source: c_int, tag: c_int, comm: Comm, status: Statuses, mut tool: impl Tool) -> Result<()> {
    status.report(match tool.call() {
        Some(call) => call.receive(comm.get()?, &watched(buf, source, tag)?)?,
        None => comm.get()?.receive(&buf.message()?, source, tag)?,
    })
}

#[inline(always)]
pub fn irecv(buf: Data, source: c_int, tag: c_int, comm: Comm, request: NewRequest, mut tool: impl Tool) -> Result<()> {
    request.hold(match tool.call() {
        Some(call) => call.start_receive(comm.get()?, &watched(buf, source, tag)?)?,
        None => comm.get()?.start_receive(buf.message()?, source, tag)?,
    })
}

pub fn recv_init(
    buf: Data,
    source: c_int,
    tag: c_int,
    comm: Comm,
    request: NewRequest,
    mut tool: impl Tool,
) -> Result<()> {
    request.hold(match tool.call() {
        Some(call) => call.plan_receive(comm.get()?, watched(buf, source, tag)?)?,
        None => comm.get()?.plan_receive(buf.message()?, source, tag)?,
    })
}

/// Where a send-receive puts its result, which tells whether it blocks.
pub trait Conclusion {
    fn conclude(self, comm: &Communicator, send: Outbound<'_>, receive: Inbound<'_>) -> Result<()>;
    fn conclude_watched(
        self,
        call: &mut Call,
        comm: &Communicator,
        both: [observe::Message; 2],
        replaces: bool,
    ) -> Result<()>;
}

impl Conclusion for Statuses {
    #[inline]
    fn conclude(self, comm: &Communicator, send: Outbound<'_>, receive: Inbound<'_>) -> Result<()> {
        self.report(comm.send_receive(send, receive)?)
    }

    fn conclude_watched(
        self,
        call: &mut Call,
        comm: &Communicator,
        both: [observe::Message; 2],
        replaces: bool,
    ) -> Result<()> {
        self.report(call.send_receive(comm, &both, replaces)?)
    }
}

impl Conclusion for NewRequest {
    fn conclude(self, comm: &Communicator, send: Outbound<'_>, receive: Inbound<'_>) -> Result<()> {
        self.hold(comm.start_send_receive(send, receive)?)
    }

    fn conclude_watched(
        self,
        call: &mut Call,
        comm: &Communicator,
        both: [observe::Message; 2],
        replaces: bool,
    ) -> Result<()> {
        self.hold(call.start_send_receive(comm, &both, replaces)?)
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
    mut tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    if let Some(call) = tool.call() {
        let both = [watched(sendbuf, dest, sendtag)?, watched(recvbuf, source, recvtag)?];
        return result.conclude_watched(call, comm, both, false);
    }
    result.conclude(comm, (&sendbuf.message()?, dest, sendtag), (&recvbuf.message()?, source, recvtag))
}

pub fn sendrecv_replace(
    buf: Data,
    dest: c_int,
    sendtag: c_int,
    source: c_int,
    recvtag: c_int,
    comm: Comm,
    result: impl Conclusion,
    mut tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    if let Some(call) = tool.call() {
        return result.conclude_watched(
            call,
            comm,
            [watched(buf, dest, sendtag)?, watched(buf, source, recvtag)?],
            true,
        );
    }
    let both = buf.message()?;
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

/// Takes the message out of its handle, and gives it with the buffer that it is for.
#[inline(always)]
fn take_matched(buf: Data, message: MessageSlot) -> Result<(Message, Buffer)> {
    mpi_chapters::binding::world()?;
    let buffer = buf.message()?;
    let handle = message.handle().raw;
    let found = if handle == abi::MESSAGE_NO_PROC { Some(Message::FROM_NOBODY) } else { MESSAGES.release(handle.0) };
    let null = (handle == abi::MESSAGE_NULL).then_some("MPI_MESSAGE_NULL");
    let found = found.ok_or_else(|| invalid(ErrorClass::Request, "message", null))?;
    message.set(abi::MESSAGE_NULL).map(|()| (found, buffer))
}

fn start_matched(buf: Data, message: MessageSlot, mut tool: impl Tool) -> Result<OwnedRequest> {
    let (found, buffer) = take_matched(buf, message)?;
    match tool.call() {
        Some(call) => call.start_matched(found, &observe::Typed { buffer, map: buf.type_of(None) }),
        None => found.start_receive(buffer),
    }
}

pub fn mrecv(buf: Data, message: MessageSlot, status: Statuses, mut tool: impl Tool) -> Result<()> {
    status.report(match tool.call() {
        Some(_) => start_matched(buf, message, tool)?.finish(),
        None => take_matched(buf, message).and_then(|(found, buffer)| found.receive(buffer))?,
    })
}

pub fn imrecv(buf: Data, message: MessageSlot, request: NewRequest, tool: impl Tool) -> Result<()> {
    request.hold(start_matched(buf, message, tool)?)
}
