//! The direct transfers that a wire has under way, and those that wait for room.
//!
//! A wire has few slots, and some operations hold theirs until a peer starts another. So each kind has a *pool* with
//! slots of its own, and none waits for a slot that only its own end could free.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use mpi_base::peer::Peer;
use mpi_memory::Buffer;

use super::fault::Fault;
use super::wire::{Ending, Operation, Wire};
use crate::transport::Traffic;
use crate::transport::direct::{Direction, MOST_HEADS, News, Remote, Start, Tag, Token};

/// The most pieces of one read that are under way, so that a long one leaves room for others.
const DEPTH: usize = 4;
/// The time for which a byte keeps a rank awake: that of a network of 2 Gbit/s.
const NANOS_PER_BYTE: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pool {
    /// These wait for their senders, who have started them already.
    HeadsIn,
    /// These wait until their senders have been asked.
    TailsIn,
    /// These wait until their messages are matched.
    HeadsOut,
    /// Reads, writes and the sends of tails, which wait for no further operation.
    Moving,
}

const POOLS: [Pool; 4] = [Pool::HeadsIn, Pool::TailsIn, Pool::HeadsOut, Pool::Moving];
/// The slots of each pool.
const SLOTS: [usize; POOLS.len()] = [64, 64, MOST_HEADS, 128];
/// Those of all.
pub(super) const MOST_OPERATIONS: usize = SLOTS[0] + SLOTS[1] + SLOTS[2] + SLOTS[3];

enum Kind {
    /// With the key, and the bytes of a piece.
    Read(Box<[u8]>, usize),
    /// With the provider's tag.
    Tagged(u64),
    /// It never waits here.
    Access,
}

struct Transfer {
    kind: Kind,
    pool: Pool,
    direction: Direction,
    peer: Peer,
    data: Buffer,
    token: Token,
    /// The bytes that the wire has been given.
    started: usize,
    /// The pieces that have yet to end.
    unfinished: usize,
    /// Whether a piece has been refused. The rest are then passed over.
    is_refused: bool,
    /// The pieces that the wire has.
    under_way: usize,
    /// Whether its peer has died, so that the protocol is not to hear of it.
    is_lost: bool,
}

impl Transfer {
    fn new(kind: Kind, pool: Pool, direction: Direction, peer: Peer, data: &Buffer, token: Token) -> Self {
        let unfinished = if let Kind::Read(_, piece) = kind { data.len().div_ceil(piece) } else { 1 };
        let (data, is_refused, is_lost) = (data.clone(), false, false);
        Self { kind, pool, direction, peer, data, token, started: 0, unfinished, is_refused, under_way: 0, is_lost }
    }

    fn start_piece(&mut self, wire: &mut dyn Wire, id: u64) -> Result<Start, Fault> {
        let (peer, rest) = (self.peer, self.data.len() - self.started);
        let (operation, len) = match self.kind {
            Kind::Read(ref key, piece) if !self.is_refused => {
                (Operation::Fetch(Remote { peer, key, offset: self.started }), piece.min(rest))
            }
            Kind::Tagged(tag) => (Operation::Tagged(self.direction, peer, tag), rest),
            _ => return Ok(Start::Refused),
        };
        let start = wire.start(operation, &self.data.slice(self.started, len), id)?;
        self.started += if matches!(start, Start::Started(())) { len } else { 0 };
        Ok(start)
    }
}

#[derive(Default)]
pub(super) struct Transfers {
    by_id: HashMap<u64, Transfer>,
    last_id: u64,
    /// By pool, the id of each piece that may start once there is room.
    waiting: [VecDeque<u64>; POOLS.len()],
    /// By pool, the slots in use.
    busy: [usize; POOLS.len()],
    /// The bytes of all.
    bytes: u64,
    /// By when all that has been started should have ended.
    due: Option<Instant>,
    /// What the protocol has yet to hear.
    pub news: Vec<(Token, News)>,
}

impl Transfers {
    fn insert(&mut self, transfer: Transfer) -> u64 {
        self.bytes += transfer.data.len() as u64;
        // Each piece of a read has an event.
        if !matches!(transfer.kind, Kind::Read(..)) {
            self.due = Some(Instant::now() + Duration::from_nanos(self.bytes * NANOS_PER_BYTE));
        }
        self.last_id += 1;
        self.by_id.insert(self.last_id, transfer);
        self.last_id
    }

    /// Queues a read in pieces of `piece` bytes.
    pub fn push_read(&mut self, piece: usize, peer: Peer, key: &[u8], into: &Buffer, token: Token) {
        let read = Transfer::new(Kind::Read(key.into(), piece), Pool::Moving, Direction::Inward, peer, into, token);
        let pieces = read.unfinished.min(DEPTH);
        let id = self.insert(read);
        self.waiting[Pool::Moving as usize].extend(std::iter::repeat_n(id, pieces));
    }

    /// Starts a tagged send or receive. False if it has been queued instead.
    pub fn start_tagged(
        &mut self,
        wire: &mut dyn Wire,
        (direction, peer, tag_on_wire): (Direction, Peer, u64),
        tag: Tag,
        data: &Buffer,
        token: Token,
    ) -> Result<bool, Fault> {
        let pool = match (tag, direction) {
            (Tag::Head(_), Direction::Inward) => Pool::HeadsIn,
            (Tag::Tail(_), Direction::Inward) => Pool::TailsIn,
            (Tag::Head(_), Direction::Outward) => Pool::HeadsOut,
            (Tag::Tail(_), Direction::Outward) => Pool::Moving,
        };
        let id = self.insert(Transfer::new(Kind::Tagged(tag_on_wire), pool, direction, peer, data, token));
        let has_started = self.waiting[pool as usize].is_empty() && self.try_piece(wire, pool, id)?;
        if !has_started {
            self.waiting[pool as usize].push_back(id);
        }
        Ok(has_started)
    }

    /// Starts a put or a get now, or not at all.
    pub fn start_access(
        &mut self,
        wire: &mut dyn Wire,
        place: Remote<'_>,
        direction: Direction,
        data: &Buffer,
        token: Token,
    ) -> Result<Start, Fault> {
        if !self.has_slot(Pool::Moving) {
            return Ok(Start::NoRoom);
        }
        // A provider also has no room while it connects, which needs a call of the target's. A message can wait for that.
        let Start::Started(()) = wire.start(Operation::Access(direction, place), data, self.last_id + 1)? else {
            return Ok(Start::Refused);
        };
        self.busy[Pool::Moving as usize] += 1;
        let transfer = Transfer::new(Kind::Access, Pool::Moving, direction, place.peer, data, token);
        self.insert(Transfer { under_way: 1, ..transfer });
        Ok(Start::Started(()))
    }

    fn has_slot(&self, pool: Pool) -> bool {
        self.busy[pool as usize] < SLOTS[pool as usize]
    }

    /// Gives the wire the next piece of a transfer. False if there is no room.
    fn try_piece(&mut self, wire: &mut dyn Wire, pool: Pool, id: u64) -> Result<bool, Fault> {
        let has_slot = self.has_slot(pool);
        let Some(transfer) = self.by_id.get_mut(&id).filter(|_| has_slot) else { return Ok(false) };
        match transfer.start_piece(wire, id)? {
            Start::NoRoom => return Ok(false),
            Start::Started(()) => {
                self.busy[pool as usize] += 1;
                transfer.under_way += 1;
            }
            Start::Refused => self.count_piece(id, false, &mut Traffic::default()),
        }
        Ok(true)
    }

    pub fn has_waiting(&self) -> bool {
        self.waiting.iter().any(|pool| !pool.is_empty()) || !self.news.is_empty()
    }

    /// Whether data is likely to be moving. A provider tells of nothing until all has, and may move it only when polled.
    pub fn is_due(&self) -> bool {
        self.due.is_some_and(|due| Instant::now() < due)
    }

    /// Starts as many pieces as there is room for, and tells `reading` the peer of each that belongs to a read.
    pub fn catch_up(&mut self, wire: &mut dyn Wire, mut reading: impl FnMut(Peer)) -> Result<(), Fault> {
        for pool in POOLS {
            while let Some(&id) = self.waiting[pool as usize].front()
                && self.try_piece(wire, pool, id)?
            {
                self.waiting[pool as usize].pop_front();
                match self.by_id.get(&id) {
                    Some(&Transfer { kind: Kind::Read(..), peer, .. }) => reading(peer),
                    Some(&Transfer { pool: Pool::TailsIn, token, .. }) => self.news.push((token, News::Posted)),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Notes a piece that the wire has handed back.
    pub fn end_piece(&mut self, id: u64, ending: Ending, traffic: &mut Traffic) {
        let Some(transfer) = self.by_id.get_mut(&id) else { return };
        self.busy[transfer.pool as usize] -= 1;
        transfer.under_way -= 1;
        transfer.is_lost |= ending == Ending::Failed;
        if !transfer.is_lost {
            self.count_piece(id, ending == Ending::Done, traffic);
        }
    }

    /// Starts no further piece with a peer that has died.
    pub fn lose(&mut self, peer: Peer) {
        self.by_id.values_mut().filter(|transfer| transfer.peer == peer).for_each(|transfer| transfer.is_lost = true);
        let is_live = |id: &u64| self.by_id.get(id).is_some_and(|transfer| transfer.peer != peer);
        self.waiting.iter_mut().for_each(|pool| pool.retain(is_live));
    }

    /// Whether the wire has any piece with a peer.
    pub fn has_under_way(&self, peer: Peer) -> bool {
        self.by_id.values().any(|transfer| transfer.peer == peer && transfer.under_way > 0)
    }

    /// Drops the transfers with a peer that is lost, once the wire has none of their pieces.
    pub fn forget(&mut self, peer: Peer) {
        for (_, transfer) in self.by_id.extract_if(|_, transfer| transfer.peer == peer) {
            self.bytes -= transfer.data.len() as u64;
        }
        self.due = self.due.filter(|_| !self.by_id.is_empty());
    }

    fn count_piece(&mut self, id: u64, is_done: bool, traffic: &mut Traffic) {
        let Some(transfer) = self.by_id.get_mut(&id) else { return };
        transfer.unfinished -= 1;
        transfer.is_refused |= !is_done;
        self.waiting[transfer.pool as usize].extend((transfer.unfinished >= DEPTH).then_some(id));
        if transfer.unfinished > 0 {
            return;
        }
        if transfer.is_refused {
            self.news.push((transfer.token, News::Refused));
        } else {
            let volume = match transfer.direction {
                Direction::Outward => &mut traffic.sent,
                Direction::Inward => &mut traffic.received,
            };
            volume.bytes += transfer.data.len() as u64;
            self.news.push((transfer.token, News::Done));
        }
        self.bytes -= transfer.data.len() as u64;
        self.by_id.remove(&id);
        self.due = self.due.filter(|_| !self.by_id.is_empty());
    }
}
