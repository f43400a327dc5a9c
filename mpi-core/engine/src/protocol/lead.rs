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

use mpi_base::Peer;
use mpi_fabric::transport::{Payload, Transport};

use super::Protocol;
use super::state::{Outgoing, State};
use super::wire::{Packet, Rts};
use crate::request::Request;

/// The leads that have been announced and not read. Each is the next packet of its sender, unless that has found no room.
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

    fn remove(&mut self, sender: Peer) -> Option<(Rts, Option<Request>)> {
        let index = self.announced.iter().position(|(rts, _)| rts.sender == sender)?;
        Some(self.announced.swap_remove(index))
    }
}

impl Outgoing {
    /// Sends the lead that its RTS has announced, if there is room.
    pub(super) fn send_lead(&mut self, transport: &mut impl Transport, sender: Peer, len: usize) {
        if transport.try_send(self.to.peer, Packet::Lead { sender }.encode(), self.data.source(0, len)) {
            self.lead = len;
        }
    }
}

impl Protocol {
    pub(super) fn on_lead(&mut self, sender: Peer, payload: &impl Payload) {
        // The receive may have fetched the whole message by now, and another may have its number.
        if let Some((rts, Some(receive))) = self.leads.remove(sender)
            && matches!(self.requests.peek(receive), Some(State::Receiving(incoming)) if incoming.rts == rts)
        {
            self.on_chunk(receive, 0, payload);
        }
    }
}
