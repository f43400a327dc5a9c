//! The start of a long message, which follows its RTS unasked within a host.
//!
//! ```text
//! sender                receiver
//!   |--- RTS ------------->| matched
//!   |--- lead ---> <- CTS -| which says that the lead will be taken
//!   |--- the other chunks >|
//! ```
//!
//! So both sides copy while the CTS crosses. A *lead* that is read before its message has been answered is dropped, and
//! those bytes go again. Nothing is kept for it, and the send can be cancelled as before.
//!
//! A sender that waits for the CTS has nothing else to do, so it sends more pieces of the lead. A receiver that is still
//! busy with the last message then finds this one in its ring, as it would an eager one.

use mpi_base::Peer;
use mpi_fabric::transport::{Payload, Transport};

use super::Protocol;
use super::state::{Outgoing, State, Step};
use super::wire::{Packet, Rts};
use crate::request::Request;

/// The most bytes that a sender copies at the risk of their being dropped.
const LONGEST: usize = 256 << 10;

/// The last lead that each sender has announced, unless that has been dropped.
#[derive(Default)]
pub(super) struct Leads {
    /// With the receive that will take each.
    announced: Vec<(Rts, Option<Request>)>,
    /// Set at an RTS with a lead that no receive has matched. The call that has met it may be about to post one.
    pub is_early: bool,
}

impl Leads {
    /// Notes an RTS that announces one.
    pub fn expect(&mut self, rts: Rts, is_matched: bool) {
        self.remove(rts.sender);
        self.announced.push((rts, None));
        self.is_early = !is_matched;
    }

    /// Has a receive take the lead of its RTS, if that is still to come.
    pub fn assign(&mut self, rts: Rts, receive: Request) -> bool {
        self.announced.iter_mut().find(|(each, _)| *each == rts).map(|(_, taker)| *taker = Some(receive)).is_some()
    }

    fn remove(&mut self, sender: Peer) {
        self.announced.retain(|(rts, _)| rts.sender != sender);
    }
}

impl Outgoing {
    /// Sends the next piece of the lead that its RTS has announced, if there is room.
    pub(super) fn send_lead(&mut self, transport: &mut impl Transport, sender: Peer, len: usize) {
        let (header, len) = (Packet::Lead { sender, start: self.lead as u32 }, len.min(self.data.len() - self.lead));
        if transport.try_send(self.to.peer, header.encode(), self.data.source(self.lead, len)) {
            self.lead += len;
        }
    }
}

impl Protocol {
    /// Lengthens the lead of a send that has not been answered. The gate is open, so no packet waits for the room.
    #[inline(never)]
    pub(super) fn lengthen_lead(&mut self, transport: &mut impl Transport, request: Request) {
        if let Some(State::Sending(send)) = self.requests.get(request)
            && matches!(send.step, Step::AwaitingCts)
            && (1..LONGEST.min(send.data.len())).contains(&send.lead)
        {
            let len = transport.lead_size(send.to.peer, &send.data);
            send.send_lead(transport, self.job.rank, len);
        }
    }

    pub(super) fn on_lead(&mut self, sender: Peer, start: usize, payload: &impl Payload) {
        match self.leads.announced.iter().find(|(rts, _)| rts.sender == sender) {
            // The receive may have fetched the whole message by now, and another may have its number.
            Some(&(rts, Some(receive))) if matches!(self.requests.peek(receive), Some(State::Receiving(incoming)) if incoming.rts == rts) =>
            {
                self.on_chunk(receive, start, payload);
            }
            _ => self.leads.remove(sender),
        }
    }
}
