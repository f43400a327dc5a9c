//! Sends and receives under a tool.

use std::sync::Arc;

use mpi_base::{PROC_NULL, Result};
use mpi_engine::{Outcome, OwnedRequest, Request, task};

use super::Call;
use crate::communicator::Communicator;
use crate::observe::check::hold::Hold;
use crate::observe::check::message as checked;
use crate::observe::data::{Typed, Use};
use crate::point_to_point::SendMode;
use crate::point_to_point::probe;

/// The arguments of a send or of a receive.
#[derive(Clone)]
pub struct Message {
    /// Its buffer.
    pub data: Typed,
    /// Its destination or its source.
    pub rank: i32,
    /// Its tag.
    pub tag: i32,
}

impl Message {
    fn parts(&self) -> (&mpi_memory::Buffer, i32, i32) {
        (&self.data.buffer, self.rank, self.tag)
    }
}

impl Call {
    fn describe_send(&mut self, comm: &Communicator, mode: SendMode, send: &Message) -> Result<()> {
        let operation = &mut self.operation;
        (self.learns, operation.learns) = (false, mode == SendMode::Synchronous);
        if let Some(to) = comm.destination(send.rank, send.tag)? {
            (operation.destination, operation.bytes) = (Some(to.peer), send.data.buffer.len());
            operation.is_held = self.tools.checks() && checked::is_held(mode, operation.bytes);
            operation.buffers.push((send.data.buffer.clone(), Use::Read));
        }
        Ok(())
    }

    fn describe_receive(&mut self, comm: &Communicator, receive: &Message) -> Result<()> {
        comm.pattern(receive.rank, receive.tag)?;
        // The messages of another job may have no notes.
        (self.learns, self.operation.learns) = (false, comm.spans_jobs());
        if receive.rank != PROC_NULL {
            self.operation.sources = Some(comm.remote.as_ref().unwrap_or(&comm.group).clone());
            self.operation.buffers.push((receive.data.buffer.clone(), Use::Receive));
        }
        Ok(())
    }

    /// Both may have the very same buffer.
    fn describe_both(&mut self, comm: &Communicator, send: &Message, receive: &Message, replaces: bool) -> Result<()> {
        self.describe_send(comm, SendMode::Standard, send)?;
        if replaces && receive.rank != PROC_NULL {
            self.operation.buffers.clear();
        }
        self.describe_receive(comm, receive)
    }

    /// The checker can say more of a truncation than the error handler that is about to run.
    pub(super) fn explain(&self, outcome: &Outcome) {
        if self.tools.checks() && outcome.error.is_some() {
            checked::inspect_matches();
        }
    }

    /// For the end of a blocking call.
    fn conclude(&mut self, outcome: &Outcome) {
        self.explain(outcome);
        let (peer, received) = self.operation.end(self.tools, outcome.status);
        self.learns = self.operation.learns;
        self.sample.bytes += received;
        self.blame(peer);
    }

    fn launch_send(&mut self, comm: &Communicator, mode: SendMode, send: &Message) -> Result<OwnedRequest> {
        if !self.tools.checks() {
            return comm.start_send(mode, &send.data.buffer, send.rank, send.tag);
        }
        let request = checked::start_send(&self.origin, comm, mode, &send.data, (send.rank, send.tag))?;
        self.activity.hold = self.operation.is_held.then(|| Hold::of_send(&self.origin, request.id()));
        Ok(request)
    }

    fn launch_receive(&self, comm: &Communicator, receive: &Message) -> Result<OwnedRequest> {
        if self.tools.checks() {
            checked::start_receive(&self.origin, comm, &receive.data, (receive.rank, receive.tag))
        } else {
            comm.start_receive(receive.data.buffer.clone(), receive.rank, receive.tag)
        }
    }

    /// As [`Communicator::send`].
    pub fn send(&mut self, comm: &Communicator, mode: SendMode, send: &Message) -> Result<()> {
        self.describe_send(comm, mode, send)?;
        self.activate(false);
        if self.tools.checks() {
            self.launch_send(comm, mode, send)?.finish().into_result()?;
        } else {
            comm.send(mode, &send.data.buffer, send.rank, send.tag)?;
        }
        self.conclude(&Outcome::EMPTY);
        Ok(())
    }

    /// As [`Communicator::start_send`].
    pub fn start_send(&mut self, comm: &Communicator, mode: SendMode, send: &Message) -> Result<OwnedRequest> {
        self.describe_send(comm, mode, send)?;
        self.activate(true);
        self.launch_send(comm, mode, send)
    }

    /// As [`Communicator::plan_send`].
    pub fn plan_send(&mut self, comm: &Arc<Communicator>, mode: SendMode, send: Message) -> Result<Request> {
        self.describe_send(comm, mode, &send)?;
        let Message { data, rank, tag } = send;
        if !self.tools.checks() {
            return comm.plan_send(mode, data.buffer, rank, tag);
        }
        let origin = self.origin.clone();
        comm.plan_with(tag, move |comm| checked::start_send(&origin, comm, mode, &data, (rank, tag)))
    }

    /// As [`Communicator::receive`].
    pub fn receive(&mut self, comm: &Communicator, receive: &Message) -> Result<Outcome> {
        self.describe_receive(comm, receive)?;
        self.activate(false);
        let outcome = match self.tools.checks() {
            true => self.launch_receive(comm, receive)?.finish(),
            false => comm.receive(&receive.data.buffer, receive.rank, receive.tag)?,
        };
        self.conclude(&outcome);
        Ok(outcome)
    }

    /// As [`Communicator::start_receive`].
    pub fn start_receive(&mut self, comm: &Communicator, receive: &Message) -> Result<OwnedRequest> {
        self.describe_receive(comm, receive)?;
        self.activate(true);
        self.launch_receive(comm, receive)
    }

    /// As [`Communicator::plan_receive`].
    pub fn plan_receive(&mut self, comm: &Arc<Communicator>, receive: Message) -> Result<Request> {
        self.describe_receive(comm, &receive)?;
        let Message { data, rank, tag } = receive;
        if !self.tools.checks() {
            return comm.plan_receive(data.buffer, rank, tag);
        }
        let origin = self.origin.clone();
        comm.plan_with(tag, move |comm| checked::start_receive(&origin, comm, &data, (rank, tag)))
    }

    /// As [`probe::Message::start_receive`].
    pub fn start_matched(&mut self, message: probe::Message, data: &Typed) -> Result<OwnedRequest> {
        if !message.is_from_nobody() {
            self.operation.bytes = message.status().bytes.min(data.buffer.len());
            self.operation.buffers.push((data.buffer.slice(0, self.operation.bytes), Use::Write));
        }
        self.activate(true);
        match self.tools.checks() {
            true => checked::start_matched(&self.origin, message, data),
            false => message.start_receive(data.buffer.clone()),
        }
    }

    /// The receive and the send of a send-receive. The receive is first, so the send tells its peer that it is posted.
    fn launch_both(
        &mut self,
        comm: &Communicator,
        send: &Message,
        receive: &Message,
        replaces: bool,
    ) -> Result<[OwnedRequest; 2]> {
        let mut send = send.clone();
        if replaces {
            send.data.buffer = send.data.buffer.duplicate()?;
        }
        Ok([self.launch_receive(comm, receive)?, self.launch_send(comm, SendMode::Standard, &send)?])
    }

    /// As [`Communicator::send_receive`]. With `replaces`, both have one buffer.
    pub fn send_receive(
        &mut self,
        comm: &Communicator,
        [send, receive]: &[Message; 2],
        replaces: bool,
    ) -> Result<Outcome> {
        self.describe_both(comm, send, receive, replaces)?;
        self.activate(false);
        let outcome = if self.tools.checks() || replaces {
            let [receiving, sending] = self.launch_both(comm, send, receive, replaces)?;
            sending.finish();
            receiving.finish()
        } else {
            comm.send_receive(send.parts(), receive.parts())?
        };
        self.conclude(&outcome);
        Ok(outcome)
    }

    /// As [`Communicator::start_send_receive`].
    pub fn start_send_receive(
        &mut self,
        comm: &Communicator,
        [send, receive]: &[Message; 2],
        replaces: bool,
    ) -> Result<OwnedRequest> {
        self.describe_both(comm, send, receive, replaces)?;
        self.activate(true);
        let [receiving, sending] = self.launch_both(comm, send, receive, replaces)?;
        if sending.has_ended() {
            return Ok(receiving);
        }
        task::spawn(comm.engine_for(receive.tag), async move {
            sending.await;
            receiving.await
        })
    }
}
