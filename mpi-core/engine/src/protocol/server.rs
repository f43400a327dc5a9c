//! Carries out a simple active message as it comes, in place of the task that waits for it.
//!
//! That saves keeping the message and polling the task, and the gate stays open. The task is parked only while it has nothing to
//! do, so the messages of its context are still carried out in their order.

use mpi_fabric::transport::Payload;

use super::Protocol;
use super::outbox::Enclosure;
use super::wire::{Packet, Rts};
use crate::matching::Envelope;
use crate::route::Destination;

/// The most bytes of a reply, and of the operands of a message. Any transport takes so many at once.
pub const LONGEST_SERVED: usize = Rts::LONGEST_ENCLOSURE;
/// A message has no more than this beside those.
const LONGEST_HEAD: usize = 64;

/// What is left to do for a message that has been carried out.
pub enum Served {
    /// Nothing.
    Done,
    /// To send the reply, whose receive has been posted.
    Reply(Destination),
    /// To have a message with no data come.
    Signal(Envelope),
}

/// What knows the messages of a context. It runs inside the engine, so it must not wait or call MPI.
pub trait Server: Send {
    /// Carries a message out, and fills an empty `reply`. With `None` nothing has happened, and the task gets the message.
    fn serve(&self, envelope: Envelope, message: &[u8], reply: &mut Enclosure) -> Option<Served>;
}

impl Protocol {
    /// Has the server of its context carry out a message that no receive waits for.
    #[inline(always)]
    pub(super) fn serve(&mut self, envelope: Envelope, payload: &impl Payload) -> Option<()> {
        self.contexts.idle_server(envelope.context)?;
        let mut served = None;
        // A reply must overtake no earlier one.
        if payload.len() <= LONGEST_HEAD + LONGEST_SERVED && self.outbox.busy().is_empty() && !self.faults.is_any {
            payload.for_each_piece(|_, message| served = self.serve_bytes(envelope, message));
        }
        served
    }

    #[inline(never)]
    fn serve_bytes(&mut self, envelope: Envelope, message: &[u8]) -> Option<()> {
        let mut reply = Enclosure::new();
        match self.contexts.idle_server(envelope.context)?.serve(envelope, message, &mut reply)? {
            Served::Done => {}
            Served::Reply(to) => self.outbox.push_control(to.peer, Packet::Eager(to.envelope), reply),
            Served::Signal(envelope) => self.deliver_empty(envelope),
        }
        // Another thread may be asleep until it has been served.
        self.job.host.wake_own();
        Some(())
    }
}

const _: () = assert!(LONGEST_HEAD + LONGEST_SERVED <= mpi_fabric::transport::LONGEST_IN_ONE_PIECE);
