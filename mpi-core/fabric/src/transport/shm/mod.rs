//! The transport between the ranks of one host.
//!
//! Each rank has an inbox, a ring that senders take turns at. A busy sender moves to one of the receiver's few
//! private rings, and says so in the inbox, which keeps its packets in order. It leaves once it has
//! been idle for a while and another sender wants a ring.

mod gauge;
pub mod heap;
mod inbox;
mod intake;
mod lane;
mod lookout;
mod rally;
mod record;
mod remote;
mod ring;
mod short;
mod space;
mod tempo;
#[cfg(test)]
mod tests;
mod tray;

use std::sync::atomic::Ordering::*;
use std::time::{Duration, Instant};

pub use gauge::Gauge;
use heap::View;
pub use intake::has_packet;
use intake::{Intake, find_partner};
use lane::Lane;
use mpi_base::peer::Peer;
use mpi_base::settings;
use mpi_memory::{Buffer, Contiguous, Source};
use rally::{Balls, Rally};
use record::{Carriage, INLINE, MOVE, Ring};
use ring::{Consumer, Producer};
use tray::{Tray, Trays, WORTH_A_TRAY};

use super::{Header, LeadRoom, Sink, Traffic, Transport};
use crate::host::Host;
use crate::host::layout::{LINE, LINES, RankState};

/// The longest message that goes at once.
pub const EAGER_LIMIT: usize = 64 << 10;
const CHUNK: usize = EAGER_LIMIT;
/// With its head, it fills a quarter of a ring. Of longer ones only three fit, and the sender then stalls in each lap.
const CHUNK_IN_RING: usize = (LINES / 4 - 1) * LINE;
/// A ring fills no faster than it empties, so its reader ends one piece after its writer.
const LEAD_IN_RING: usize = 32 << 10;
/// Leads leave this much of a ring free, so that short messages still go to a rank that is away.
const SPARED_BY_LEADS: usize = 32 << 10;
/// A sender asks for a ring with its packet of this number, and then again each time after so many.
const BUSY_AFTER: u32 = 8;
const ASKS_AGAIN_AFTER: u32 = 64;
/// A sender that has not used its ring for this long may lose it.
const IDLE: Duration = Duration::from_millis(10);

/// What a sender knows of one receiver.
#[derive(Clone, Copy, Default)]
struct Link {
    private: Option<Lane>,
    /// A ring that is this sender's once the receiver has been told.
    granted: Option<Lane>,
    /// Through the inbox; wrapping.
    sent: u32,
    balls: Balls,
    readable: Option<bool>,
    /// Set at the first message from its heap.
    heap: Option<Option<View>>,
}

pub(crate) struct Shm {
    host: &'static Host,
    engine: usize,
    rank_states: &'static [RankState],
    own_state: &'static RankState,
    /// By peer; as long as the highest one that was sent to needs.
    links: Vec<Link>,
    /// The inbox, then the private rings in use.
    intakes: Vec<Intake>,
    /// The one that comes first in the next look.
    turn: usize,
    trays: Trays,
    rally: Rally,
    /// When it has last looked for idle rings.
    tidied: Instant,
    pub traffic: Traffic,
}

impl Shm {
    pub fn new(host: &'static Host, engine: usize) -> Self {
        let inbox = Ring::inbox(&host.layout, host.layout.port(engine, host.index));
        let intakes = vec![Intake::new(inbox, Consumer::default(), None)];
        let (links, turn, trays, rally, traffic) = Default::default();
        Self {
            host,
            engine,
            tidied: Instant::now(),
            rank_states: host.layout.rank_states,
            own_state: &host.layout.rank_states[host.index],
            links,
            intakes,
            turn,
            trays,
            rally,
            traffic,
        }
    }

    /// That of the same engine of a rank.
    #[inline(always)]
    fn port(&self, rank: usize) -> usize {
        self.host.layout.port(self.engine, rank)
    }

    /// Gives back the rings that others have more need of.
    pub fn leave_idle_rings(&mut self) {
        let (host, layout) = (self.host, &self.host.layout);
        if layout.rings_each() == host.ranks() || host.crowded || self.tidied.elapsed() < IDLE {
            return;
        }
        self.tidied = Instant::now();
        for (peer, link) in self.links.iter_mut().enumerate() {
            let table = &layout.ring_tables[layout.port(self.engine, peer)];
            if link.private.take_if(|lane| lane.leave_if_idle(table)).is_some() {
                link.sent = 0;
                host.wake(peer);
            }
        }
    }

    fn link(&mut self, peer: Peer) -> &mut Link {
        if self.links.len() <= peer as usize {
            self.links.resize(peer as usize + 1, Link::default());
        }
        &mut self.links[peer as usize]
    }

    /// Runs `write` as the producer of a peer's inbox.
    fn at_inbox(&self, peer: Peer, write: impl FnOnce(Ring, &mut Producer) -> bool) -> bool {
        let port = self.port(peer as usize);
        let inbox = Ring::inbox(&self.host.layout, port);
        inbox::with_producer(self.host, port, |producer| inbox.mend(producer), |producer| write(inbox, producer))
    }

    #[inline(never)]
    fn send_to_inbox(&mut self, peer: Peer, header: Header, payload: Source<'_>, carriage: Carriage) -> bool {
        let (host, port) = (self.host, self.port(peer as usize));
        let link = self.link(peer);
        link.sent = link.sent.wrapping_add(1);
        // Where ranks share CPUs, each ring more is a cache miss more after every context switch.
        // A rank's messages to itself do not come this way, and no fast path must take them.
        let may_ask = !host.crowded && peer as usize != host.index && link.granted.is_none();
        if may_ask && link.sent % ASKS_AGAIN_AFTER == BUSY_AFTER {
            link.granted = Lane::take(&host.layout, port);
        }
        if let Some(lane) = link.granted {
            let notice = [lane.number(), host.index as u32];
            if !self.at_inbox(peer, |inbox, producer| inbox.write_notice(producer, MOVE, notice)) {
                return false;
            }
            let link = self.link(peer);
            link.granted = None;
            return link.private.insert(lane).write(header, payload, carriage);
        }
        self.at_inbox(peer, |inbox, producer| inbox.write(producer, header, payload, carriage))
    }

    #[inline]
    fn tray_for(&mut self, peer: Peer, payload: Source<'_>) -> Option<Tray> {
        if payload.is_first() && payload.len < payload.whole_len() {
            self.trays.line_up(payload.whole_len().div_ceil(CHUNK));
        }
        self.trays.take(self.host, [self.host.index, peer as usize].map(|rank| self.port(rank)))
    }

    /// Sends a short packet if that takes no more than a few stores, as it mostly does.
    #[inline(always)]
    pub fn send_fast(&mut self, peer: Peer, header: Header, payload: Contiguous) -> Option<()> {
        match payload.len() {
            ..=INLINE => self.send_short(peer, header, payload),
            len if len < WORTH_A_TRAY => self.send_several_lines(peer, header, payload),
            _ => None,
        }
    }

    #[inline(never)]
    fn send_several_lines(&mut self, peer: Peer, header: Header, payload: Contiguous) -> Option<()> {
        (payload.len() > INLINE).then(
            #[inline(always)]
            || self.send_short(peer, header, payload),
        )?
    }

    #[inline(always)]
    fn send_short(&mut self, peer: Peer, header: Header, payload: Contiguous) -> Option<()> {
        let state = self.rank_states.get(peer as usize).filter(|state| state.congested.load(Relaxed) == 0)?;
        let Link { private, balls, .. } = self.links.get_mut(peer as usize)?;
        let (lane, received) = (private.as_mut()?, self.traffic.received.packets as u32);
        let ring = lane.number();
        lane.write_short(
            (header, payload),
            received,
            #[inline(always)]
            |opening| {
                if !self.rally.count(peer, received) {
                    opening.fill(None);
                    return;
                }
                if self.rally.partner.is_none() {
                    self.rally.partner = find_partner(self.host, self.engine, &self.intakes, peer);
                }
                self.rally.hit(opening, ring, balls);
            },
        )?;
        self.traffic.sent.count(payload.len());
        if state.bell.is_awaited() {
            self.host.wake(peer as usize);
        }
        Some(())
    }
}

impl Transport for Shm {
    #[inline(always)]
    fn eager_limit(&mut self, peer: Peer) -> Option<usize> {
        (self.rank_states[peer as usize].congested.load(Relaxed) >> self.engine & 1 == 0).then_some(EAGER_LIMIT)
    }

    fn set_congested(&mut self, congested: bool) {
        let (word, bit) = (&self.own_state.congested, 1 << self.engine);
        _ = if congested { word.fetch_or(bit, Relaxed) } else { word.fetch_and(!bit, Relaxed) };
    }

    fn chunk_size(&mut self, _: Peer) -> usize {
        if self.trays.held() == 0 { CHUNK_IN_RING } else { CHUNK }
    }

    fn lead_room(&mut self, peer: Peer, data: &Buffer) -> LeadRoom {
        // The receiver reads a block of the heap in place.
        let is_streamed = |address: *mut u8| View::offset(self.own_state, address.addr() as u64, data.len()).is_none();
        if data.len() <= EAGER_LIMIT || !data.address().is_some_and(is_streamed) {
            return LeadRoom::default();
        }
        let in_trays = self.trays.held() * CHUNK;
        // In the inbox of a rank that is away, the leads of a few senders would keep all others out. A tray takes one line.
        let Some(lane) = &mut self.link(peer).private else { return LeadRoom { bytes: in_trays, is_sure: false } };
        let in_ring = if in_trays == 0 { LEAD_IN_RING } else { 0 };
        LeadRoom { bytes: if lane.has_room(SPARED_BY_LEADS + in_ring) { in_trays + in_ring } else { 0 }, is_sure: true }
    }

    #[inline(always)]
    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool {
        if payload.len < WORTH_A_TRAY && self.send_if_short(peer, header, payload).is_some() {
            return true;
        }
        let tray = if payload.len >= WORTH_A_TRAY { self.tray_for(peer, payload) } else { None };
        let (carriage, received) = (Carriage::new(self.host, tray, payload.len), self.traffic.received.packets as u32);
        self.rally.end();
        let sent = match self.links.get_mut(peer as usize) {
            Some(Link { private: Some(lane), .. }) => lane.write_in_burst(header, payload, carriage, received),
            _ => self.send_to_inbox(peer, header, payload, carriage),
        };
        if sent {
            self.traffic.sent.count(payload.len);
        } else {
            self.trays.restore(tray);
        }
        let Intake { ring, consumer, .. } = &self.intakes[self.turn];
        lookout::fetch_after_write(*ring, consumer, payload.len);
        // Even a failed send may have left a record that the receiver has to pass before there is room.
        self.host.wake(peer as usize);
        sent
    }

    #[inline(always)]
    fn receive(&mut self, sink: &mut impl Sink) -> bool {
        self.receive_next(sink)
    }

    fn lose(&mut self, peer: Peer) {
        // The fast paths look at this word anyway.
        self.rank_states[peer as usize].congested.store(u32::MAX, Relaxed);
    }

    fn await_room(&mut self, peer: Peer) {
        let (state, bit) = (&self.rank_states[peer as usize], self.host.index % 512);
        state.blocked[bit / 64].fetch_or(1 << (bit % 64), SeqCst);
        state.has_blocked.swap(1, SeqCst);
    }

    fn read_in_place(&mut self, peer: Peer, address: u64, len: usize, take: impl FnOnce(&[u8])) -> bool {
        let state = &self.rank_states[peer as usize];
        let Some(offset) = View::offset(state, address, len) else { return false };
        let Some(heap) = *self.link(peer).heap.get_or_insert_with(|| View::open(state)) else { return false };
        heap.read(offset, len, take);
        self.traffic.received.bytes += len as u64;
        true
    }

    fn can_pull(&mut self, peer: Peer) -> bool {
        let state = &self.rank_states[peer as usize];
        // Reading a known word shows that the call is allowed, and that the process id means the same here.
        *self.link(peer).readable.get_or_insert_with(|| {
            settings::single_copy() != Some(false)
                && Buffer::scratch(8).is_ok_and(|word| {
                    remote::read(state.pid.load(Relaxed), state.probe_address.load(Relaxed), &word)
                        && word.to_vec().is_ok_and(|found| found == state.probe_value.load(Relaxed).to_ne_bytes())
                })
        })
    }

    fn pull(&mut self, peer: Peer, address: u64, into: &Buffer) -> bool {
        let pulled = remote::read(self.rank_states[peer as usize].pid.load(Relaxed), address, into);
        self.traffic.received.bytes += if pulled { into.len() as u64 } else { 0 };
        pulled
    }
}
