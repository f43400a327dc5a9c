//! The connections of a rank, and which of them it writes to for each peer.
//!
//! Whichever side sends first calls. If both do at once, the higher rank ends its own connection and resumes on the
//! other, so that answers carry the acknowledgements. The lower one reads that to its end before it goes on.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use mpi_base::peer::Peer;
use rustix::event::epoll::{self, EventData, EventFlags};

/// After so many reads in a row, the poller is spared a link. Telling it of each packet would delay that by a twentieth.
const LONG_STREAK: u32 = 32;

/// Bytes that have been read from a connection.
pub(super) struct Input {
    pub bytes: Box<[u8]>,
    pub unread: Range<usize>,
}

/// Some bytes of a long message.
#[derive(Clone)]
pub(super) struct Stretch {
    pub number: u64,
    pub range: Range<usize>,
}

pub(super) struct Link {
    pub socket: Arc<OwnedFd>,
    pub peer: Peer,
    /// Only while it has unread bytes, so that a quiet link takes no memory.
    pub input: Option<Input>,
    /// What comes before the next frame.
    pub body: Option<Stretch>,
    /// Whether the last frame has had such a body. The next may too, so little is read ahead.
    pub has_had_body: bool,
    /// False while the peer's earlier connection has not ended, and once this one has.
    pub is_read: bool,
    /// Whether its socket is known to be full.
    pub is_full: bool,
    watched: EventFlags,
}

/// The traffic with one peer.
#[derive(Default)]
pub(super) struct Partner {
    /// The link that is written to.
    pub link: usize,
    /// The one to resume on.
    pub successor: Option<usize>,
    /// Whether the peer has ended a connection of its own.
    pub has_moved: bool,
    pub is_congested: bool,
    /// Whether it has died. It then has no link, and is congested for good.
    pub is_lost: bool,
    /// Whether the backlog may hold bytes for it.
    pub has_unsent: bool,
    /// What it is owed of long messages.
    pub owed: VecDeque<Stretch>,
    /// The bytes of the first of those that a frame has announced, and that have to go before all else.
    pub announced: usize,
    /// Frames of our own that wait for the end of those.
    pub postponed: Vec<u8>,
    /// The long message that the next packet offers.
    pub offered: Option<u64>,
    /// Whether a packet has been refused, which is to go before more is announced.
    pub has_refused: bool,
}

pub(super) struct Links {
    /// Readable whenever a link has work. The token of each is its index.
    pub poller: Arc<OwnedFd>,
    all: Vec<Option<Link>>,
    /// The link of the last reads that got anything, and how many those were.
    streak: (usize, u32),
    /// By rank, from the first use on.
    partners: Vec<Option<Box<Partner>>>,
}

impl Links {
    pub fn new(ranks: u32) -> io::Result<Self> {
        let poller = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC)?);
        Ok(Self { poller, all: Vec::new(), streak: (0, 0), partners: (0..ranks).map(|_| None).collect() })
    }

    #[inline]
    pub fn get(&mut self, index: usize) -> Option<&mut Link> {
        self.all.get_mut(index)?.as_mut()
    }

    #[inline]
    pub fn partner(&mut self, peer: Peer) -> Option<&mut Partner> {
        self.partners.get_mut(peer as usize)?.as_deref_mut()
    }

    /// A partner, with the link that is written to.
    #[inline]
    pub fn way_to(&mut self, peer: Peer) -> Option<(&mut Partner, &mut Link)> {
        let partner = self.partners.get_mut(peer as usize)?.as_deref_mut()?;
        let link = self.all.get_mut(partner.link)?.as_mut()?;
        Some((partner, link))
    }

    pub fn peers(&self) -> Vec<Peer> {
        (0..).zip(&self.partners).filter(|(_, partner)| partner.is_some()).map(|(peer, _)| peer).collect()
    }

    /// Takes in a connection, and gives its index. If it is the peer's first, it is the one to write to.
    pub fn add(&mut self, peer: Peer, socket: OwnedFd) -> io::Result<usize> {
        let (index, socket, watched) = (self.all.len(), Arc::new(socket), EventFlags::empty());
        self.all.push(Some(Link {
            socket,
            peer,
            input: None,
            body: None,
            has_had_body: false,
            is_read: true,
            is_full: false,
            watched,
        }));
        self.partners[peer as usize].get_or_insert_with(|| Box::new(Partner { link: index, ..Partner::default() }));
        self.watch(index).map(|()| index)
    }

    /// Has the poller tell of what a link now waits for.
    pub fn watch(&mut self, index: usize) -> io::Result<()> {
        let Some(link) = &mut self.all[index] else { return Ok(()) };
        let mut wanted = EventFlags::empty();
        wanted.set(EventFlags::IN, link.is_read && self.streak != (index, LONG_STREAK));
        wanted.set(EventFlags::OUT, link.is_full);
        let token = EventData::new_u64(index as u64);
        Ok(match std::mem::replace(&mut link.watched, wanted) {
            before if before == wanted => Ok(()),
            before if before.is_empty() => epoll::add(&self.poller, &link.socket, token, wanted),
            _ if wanted.is_empty() => epoll::delete(&self.poller, &link.socket),
            _ => epoll::modify(&self.poller, &link.socket, token, wanted),
        }?)
    }

    /// The link that all has lately come from, which is worth reading without asking the poller.
    #[inline]
    pub fn favorite(&self) -> Option<usize> {
        (self.streak.1 > 1).then_some(self.streak.0)
    }

    /// Notes a read that has got something.
    #[inline]
    pub fn note_read(&mut self, index: usize) -> io::Result<()> {
        if self.streak.0 != index {
            self.end_streak()?;
        }
        let is_new = self.streak.1 == LONG_STREAK - 1;
        self.streak = (index, LONG_STREAK.min(self.streak.1 + 1));
        if is_new { self.watch(index) } else { Ok(()) }
    }

    /// Has the poller tell of all links again.
    pub fn end_streak(&mut self) -> io::Result<()> {
        match std::mem::take(&mut self.streak) {
            (index, LONG_STREAK) => self.watch(index),
            _ => Ok(()),
        }
    }

    /// Closes the links of a peer that has died.
    pub fn lose(&mut self, peer: Peer) {
        for index in 0..self.all.len() {
            if self.get(index).is_some_and(|link| link.peer == peer) {
                self.remove(index);
            }
        }
        let lost = Partner { link: usize::MAX, is_lost: true, is_congested: true, ..Partner::default() };
        self.partners[peer as usize] = Some(Box::new(lost));
    }

    pub fn remove(&mut self, index: usize) {
        // A child that the program has forked may hold the socket open.
        self.all[index].take().inspect(|link| _ = epoll::delete(&self.poller, &link.socket));
    }
}
