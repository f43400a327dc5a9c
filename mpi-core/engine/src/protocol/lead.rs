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
//!
//! Most programs post their receives in time. For as long as its leads are taken, a sender therefore sends a whole message
//! as one, unless that is very long. It copies the data while that is still in its cache, and two ranks that exchange
//! messages never wait for each other's answers.

use mpi_base::Peer;
use mpi_fabric::transport::{Payload, Transport};

use super::Protocol;
use super::state::{Outgoing, State, Step};
use super::stream::{FITS_CACHE, even_piece};
use super::wire::{Packet, Rts};
use crate::request::Request;

/// The most bytes that a sender copies at the risk of their being dropped.
const LONGEST: usize = FITS_CACHE;
/// Copying this much takes about as long as an answer from the receiver does.
const START: usize = 32 << 10;
/// After one has been dropped, so many must be taken before a lead is a whole message again.
const PROBATION: u8 = 8;

/// What an engine knows of the leads that come, and of those that go.
#[derive(Default)]
pub(super) struct Leads {
    /// The last that each sender has announced, unless that has been dropped; with the receive that will take it.
    announced: Vec<(Rts, Option<Request>)>,
    /// Set at an RTS with a lead that no receive has matched. The call that has met it may be about to post one.
    pub is_early: bool,
    /// The last send that may have announced one. Only that may go on, since a piece does not name its message.
    latest: Option<Request>,
    probation: u8,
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

    /// How many bytes of a message should follow its RTS at once. A send that `is_alone` has no other to fill the time until
    /// its CTS.
    pub fn plan(&self, len: usize, is_alone: bool) -> usize {
        match (len <= LONGEST && self.probation == 0, is_alone) {
            (true, _) => len,
            (false, true) => START,
            (false, false) => 0,
        }
    }

    /// Notes that the RTS of a send may have announced one.
    pub fn note_sent(&mut self, send: Request) {
        self.latest = Some(send);
    }

    /// Notes what has become of one.
    pub fn note_answer(&mut self, was_taken: bool) {
        self.probation = if was_taken { self.probation.saturating_sub(1) } else { PROBATION };
    }

    fn remove(&mut self, sender: Peer) {
        self.announced.retain(|(rts, _)| rts.sender != sender);
    }
}

impl Outgoing {
    /// Sends up to `most` more bytes of the lead that its RTS has announced, as far as there is room.
    pub(super) fn send_lead(&mut self, transport: &mut impl Transport, sender: Peer, most: usize) {
        let end = self.data.len().min(LONGEST).min(self.lead + most);
        while self.lead < end
            && let most @ 1.. = transport.lead_size(self.to.peer, &self.data)
        {
            let len = even_piece(end - self.lead, most);
            let header = Packet::Lead { sender, start: self.lead as u32 };
            if !transport.try_send(self.to.peer, header.encode(), self.data.source(self.lead, len)) {
                return;
            }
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
            && self.leads.latest == Some(request)
        {
            send.send_lead(transport, self.job.rank, START);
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
