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
//! messages never wait for each other's answers. Where it is sure of the room, the RTS says that the lead is whole. The
//! receiver then never fetches, so the CTS ends the send with no look at the claim.

use mpi_base::Peer;
use mpi_fabric::transport::shm::EAGER_LIMIT;
use mpi_fabric::transport::{Payload, Transport};

use super::Protocol;
use super::slab::Slab;
use super::state::{Outgoing, State, Step};
use super::stream::FITS_CACHE;
use super::wire::{Lead, Packet, Rts};
use crate::request::Request;

/// One tray. Copying it takes at least as long as an answer from the receiver does.
const START: usize = 64 << 10;
/// After one has been dropped, so many must be taken before a lead is a whole message again.
const PROBATION: u8 = 8;
/// After a receive has met one, so many with long buffers expect the same.
const POSTED_IN_A_ROW: u8 = 32;

struct Announced {
    rts: Rts,
    lead: Lead,
    /// The receive that will take it.
    taker: Option<Request>,
}

impl Announced {
    /// The receive may have got the whole message by now, and another may have its number.
    fn live_taker(&self, requests: &Slab) -> Option<Request> {
        self.taker
            .filter(|&it| matches!(requests.peek(it), Some(State::Receiving(incoming)) if incoming.rts == self.rts))
    }
}

/// What an engine knows of the leads that come, and of those that go.
#[derive(Default)]
pub(super) struct Leads {
    /// The last of each sender, unless that has been dropped or is known to be through.
    announced: Vec<Announced>,
    /// Set at an RTS with a lead that no receive has matched. The call that has met it may be about to post one.
    pub is_early: bool,
    /// The last send that has announced one. Only that may go on, since a piece does not name its message.
    latest: Option<Request>,
    probation: u8,
    receives_to_post: u8,
    /// Whether the last receiver of one has fetched its message instead, and none has asked for chunks since.
    pub are_unwanted: bool,
}

impl Leads {
    /// Has a receive take the lead of its RTS, if that is still to come.
    pub fn assign(&mut self, rts: Rts, receive: Request) -> Option<Lead> {
        let announced = self.announced.iter_mut().find(|each| each.rts == rts)?;
        announced.taker = Some(receive);
        Some(announced.lead)
    }

    /// Notes that a blocking receive has met one before it was posted.
    pub fn note_caught(&mut self) {
        self.receives_to_post = POSTED_IN_A_ROW;
    }

    /// Whether a blocking receive with room for `len` bytes had better be posted at once.
    #[inline(always)]
    pub fn is_likely_for(&mut self, len: usize) -> bool {
        len > EAGER_LIMIT && self.receives_to_post.checked_sub(1).map(|rest| self.receives_to_post = rest).is_some()
    }

    /// How many bytes of a message should follow its RTS at once. A send that `is_alone` has no other to fill the time until
    /// its CTS.
    pub fn plan(&self, len: usize, is_alone: bool) -> usize {
        match (len <= FITS_CACHE && self.probation == 0, is_alone) {
            _ if self.are_unwanted => 0,
            (true, _) => len,
            (false, true) => START,
            (false, false) => 0,
        }
    }

    /// Notes that the RTS of a send has announced one.
    pub fn note_sent(&mut self, send: Request) {
        self.latest = Some(send);
    }

    /// Notes what has become of one.
    pub fn note_answer(&mut self, was_taken: bool) {
        self.probation = if was_taken { self.probation.saturating_sub(1) } else { PROBATION };
    }
}

impl Outgoing {
    /// Sends up to `more` bytes of the lead that its RTS has announced, as far as there is room. The transport has offered
    /// that for `room` bytes.
    pub(super) fn send_lead(&mut self, transport: &mut impl Transport, sender: Peer, more: usize, mut room: usize) {
        let (peer, end) = (self.to.peer, self.data.len().min(FITS_CACHE).min(self.lead + more));
        while self.lead < end {
            if room == 0 {
                room = transport.lead_room(peer, &self.data).bytes;
            }
            let len @ 1.. = room.min(transport.chunk_size(peer)).min(end - self.lead) else { return };
            let header = Packet::Lead { sender, start: self.lead as u32 };
            if !transport.try_send(peer, header.encode(), self.data.source(self.lead, len)) {
                return;
            }
            (self.lead, room) = (self.lead + len, room - len);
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
            send.send_lead(transport, self.job.rank, START, 0);
        }
    }

    /// Notes an RTS that announces a lead.
    pub(super) fn expect_lead(&mut self, rts: Rts, lead: Lead, is_matched: bool) {
        let is_open = |each: &Announced| each.taker.is_none() || each.live_taker(&self.requests).is_some();
        self.leads.announced.retain(|each| each.rts.sender != rts.sender && is_open(each));
        self.leads.announced.push(Announced { rts, lead, taker: None });
        self.leads.is_early = !is_matched;
    }

    pub(super) fn on_lead(&mut self, sender: Peer, start: usize, payload: &impl Payload) {
        let announced = self.leads.announced.iter().find(|each| each.rts.sender == sender);
        match announced.and_then(|each| each.live_taker(&self.requests)) {
            Some(receive) => self.on_chunk(receive, start, payload),
            None => self.leads.announced.retain(|each| each.rts.sender != sender),
        }
    }
}
