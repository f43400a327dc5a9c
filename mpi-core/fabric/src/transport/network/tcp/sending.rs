//! Writes frames, straight from the program's buffer where that is long.

use std::os::fd::AsFd;
use std::time::Instant;

use mpi_base::open_files;
use mpi_base::peer::Peer;
use mpi_memory::{Buffer, Lent, Source};
use rustix::io::Errno;
use rustix::net::{Shutdown, shutdown};
use zerocopy::IntoBytes;

use super::Tcp;
use super::frame::{Kind, Prefix};
use super::links::Stretch;
use super::long::AHEAD;
use crate::transport::Header;
use crate::transport::network::batch::{LONGEST_OPEN, PATIENCE};
use crate::transport::network::fault::Fault;

/// A payload of up to this length is copied behind its prefix, which costs less than a second piece does in the kernel.
const MOST_COPIED: usize = 2048;
/// A batch is sent once it is this long.
const LONGEST_BATCH: usize = 32 << 10;
/// The most bytes of a long message that go between two packets.
const LONGEST_BODY: usize = 1 << 20;
/// After sending so much, a rank listens for whether its peers are congested. A packet counts for 256 bytes more.
pub(super) const MOST_UNHEARD: usize = 1 << 20;

/// The short messages of a burst, which wait in the backlog.
pub(super) struct Batch {
    pub peer: Peer,
    /// Until when it takes in more.
    closes: Instant,
}

impl Tcp {
    /// Calls a peer, unless there is a link to it.
    #[inline]
    fn reach(&mut self, peer: Peer) -> Result<(), Fault> {
        if self.links.partner(peer).is_some() { Ok(()) } else { self.call(peer) }
    }

    #[cold]
    fn call(&mut self, peer: Peer) -> Result<(), Fault> {
        let (address, _prepared) = (self.directory()?.address(peer)?, open_files::prepare());
        let socket = self.interfaces.call(&String::from_utf8_lossy(&address));
        socket.and_then(|socket| self.links.add(peer, socket)).map_err(|cause| Fault::new(peer, cause))?;
        self.tell(peer, Prefix::hello(self.key, self.rank, peer))?;
        self.greet(peer)
    }

    /// Tells a new partner what it has missed.
    pub(super) fn greet(&mut self, peer: Peer) -> Result<(), Fault> {
        if self.is_congested { self.tell(peer, Prefix::new(Kind::Congestion, [1, 0], 0)) } else { Ok(()) }
    }

    /// Sends a frame of our own, as soon as it can go.
    pub(super) fn tell(&mut self, peer: Peer, prefix: Prefix) -> Result<(), Fault> {
        match self.links.partner(peer) {
            Some(partner) if partner.announced > 0 => partner.postponed.extend(prefix.as_bytes()),
            _ => self.write(peer, prefix.as_bytes(), Buffer::EMPTY.source(0, 0))?,
        }
        Ok(())
    }

    /// Gives the kernel what it takes of some bytes and a payload, and tells how much that was.
    #[inline]
    fn offer(&mut self, peer: Peer, head: &[u8], payload: Source<'_>) -> Result<usize, Fault> {
        let Some((_, link)) = self.links.way_to(peer) else { return Ok(0) };
        let outcome = if payload.len > MOST_COPIED && payload.address().is_some() {
            payload.send_behind(head, link.socket.as_fd())
        } else {
            self.packed.clear();
            self.packed.extend_from_slice(head);
            payload.append_to(&mut self.packed);
            rustix::net::send(&link.socket, &self.packed, rustix::net::SendFlags::NOSIGNAL)
        };
        let sent = match outcome {
            Err(Errno::AGAIN | Errno::INTR) => 0,
            outcome => outcome.map_err(|errno| Fault::of_socket(peer, errno))?,
        };
        if sent < head.len() + payload.len {
            self.note_full(peer)?;
        }
        Ok(sent)
    }

    fn note_full(&mut self, peer: Peer) -> Result<(), Fault> {
        let Some((partner, link)) = self.links.way_to(peer) else { return Ok(()) };
        let index = partner.link;
        link.is_full = true;
        self.links.watch(index).map_err(|cause| Fault::new(peer, cause))
    }

    /// Puts bytes into the backlog, and gives how many it has for the peer.
    fn keep(&mut self, peer: Peer, head: &[u8], payload: Source<'_>) -> usize {
        let Some((partner, link)) = self.links.way_to(peer) else { return 0 };
        partner.has_unsent = true;
        self.backlog.keep(peer, &link.socket, head, payload)
    }

    fn leave_to_thread(&mut self) -> Result<(), Fault> {
        self.backlog.send_soon().map_err(|cause| Fault::new(None, format!("cannot start a thread: {cause}")))
    }

    /// Sends bytes, and keeps what there is no room for.
    #[inline]
    fn write(&mut self, peer: Peer, head: &[u8], payload: Source<'_>) -> Result<(), Fault> {
        let sent = if self.flush(peer)? { self.offer(peer, head, payload)? } else { 0 };
        if sent == head.len() + payload.len {
            return Ok(());
        }
        let of_head = sent.min(head.len());
        self.keep(peer, &head[of_head..], payload.split_at(sent - of_head).1);
        self.leave_to_thread()
    }

    /// Sends what the backlog has for a peer. True if that is all gone.
    #[inline]
    fn flush(&mut self, peer: Peer) -> Result<bool, Fault> {
        let Some((partner, link)) = self.links.way_to(peer).filter(|(it, _)| it.has_unsent) else { return Ok(true) };
        partner.has_unsent = link.is_full || !self.backlog.flush(peer).map_err(|errno| Fault::new(peer, errno))?;
        if partner.has_unsent {
            return self.note_full(peer).map(|()| false);
        }
        Ok(true)
    }

    /// Sends the batch, if there is one.
    #[inline]
    pub(super) fn close_batch(&mut self) -> Result<(), Fault> {
        let is_gone = self.batch.take().map_or(Ok(true), |batch| self.flush(batch.peer))?;
        if is_gone { Ok(()) } else { self.leave_to_thread() }
    }

    /// Ends the connection that this rank has made, and goes on with the peer's. Nothing may be unsent.
    #[cold]
    fn resume(&mut self, peer: Peer) -> Result<(), Fault> {
        let Some((partner, link)) = self.links.way_to(peer) else { return Ok(()) };
        let Some(successor) = partner.successor.take() else { return Ok(()) };
        shutdown(&link.socket, Shutdown::Write).map_err(|errno| Fault::new(peer, errno))?;
        partner.link = successor;
        self.tell(peer, Prefix::new(Kind::Resume, [0; 2], 0))
    }

    /// Whether a packet can go now.
    #[inline]
    fn has_room(&mut self, peer: Peer) -> Result<bool, Fault> {
        let is_clear = self.flush(peer)?;
        let Some((partner, link)) = self.links.way_to(peer) else { return Ok(false) };
        partner.has_refused = !is_clear || link.is_full || partner.announced > 0;
        if partner.has_refused {
            return Ok(false);
        }
        if partner.successor.is_none() {
            return Ok(true);
        }
        self.resume(peer).and_then(|()| self.flush(peer))
    }

    /// Sends a packet, if there is room.
    #[inline]
    pub(super) fn send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> Result<bool, Fault> {
        if self.unheard > MOST_UNHEARD {
            return Ok(false);
        }
        self.reach(peer)?;
        let (prefix, now) = (Prefix::new(Kind::Packet, header, payload.len), Instant::now());
        let is_offer = self.links.partner(peer).is_some_and(|partner| partner.offered.is_some());
        let may_wait = if payload.len <= MOST_COPIED && !is_offer {
            self.pace.send(peer, now)
        } else {
            self.pace.end(|| now);
            false
        };
        let joins = may_wait && self.batch.as_ref().is_some_and(|batch| batch.peer == peer && now <= batch.closes);
        if joins {
            // If it is alone, this thread has been held up for so long that the alarm has rung.
            if !(Prefix::BYTES + payload.len + 1..LONGEST_BATCH).contains(&self.keep(peer, prefix.as_bytes(), payload))
            {
                self.close_batch()?;
            }
        } else {
            self.close_batch()?;
            if !self.has_room(peer)? {
                return Ok(false);
            }
            self.send_first(peer, prefix, payload, may_wait, now)?;
        }
        self.unheard += payload.len + 256;
        Ok(true)
    }

    /// Sends a packet that has nothing before it, or opens a batch with it.
    #[inline]
    fn send_first(
        &mut self,
        peer: Peer,
        prefix: Prefix,
        payload: Source<'_>,
        may_wait: bool,
        began: Instant,
    ) -> Result<(), Fault> {
        if may_wait {
            let open = self.pace.slack().min(LONGEST_OPEN);
            self.keep(peer, prefix.as_bytes(), payload);
            // Ringing takes the program's core for as long as several sends, so it must not happen within a burst.
            let is_guarded = self.backlog.send_between(open + 2 * self.pace.cost, PATIENCE).is_ok();
            let now = Instant::now();
            self.batch = Some(Batch { peer, closes: now + open });
            self.pace.sent(now, None);
            return if is_guarded { Ok(()) } else { self.close_batch() };
        }
        // While other long messages keep the connection busy, there is no time to gain.
        let partner = self.links.partner(peer);
        match partner.and_then(|partner| partner.offered.take().filter(|_| partner.owed.is_empty())) {
            Some(number) => self.send_offer(peer, number, prefix, payload)?,
            None => self.write(peer, prefix.as_bytes(), payload)?,
        }
        let now = Instant::now();
        self.pace.sent(now, Some(now - began));
        Ok(())
    }

    /// Sends the packet that offers a long message, and that message's first bytes behind it.
    fn send_offer(&mut self, peer: Peer, number: u64, prefix: Prefix, payload: Source<'_>) -> Result<(), Fault> {
        let len = self.exposures.get((peer, number)).map_or(0, |data| data.len().min(AHEAD));
        let Some(partner) = self.links.partner(peer).filter(|_| len > 0) else {
            return self.write(peer, prefix.as_bytes(), payload);
        };
        partner.owed.push_back(Stretch { number, range: 0..len });
        let mut head = [Prefix::new(Kind::Ahead, [number, len as u64], 0), prefix].as_bytes().to_vec();
        payload.append_to(&mut head);
        self.send_body(peer, head)?;
        self.note_busy(peer);
        Ok(())
    }

    /// Sends what it can of the first stretch that a peer is owed. If that takes a new frame, `head` goes before it.
    fn send_body(&mut self, peer: Peer, mut head: Vec<u8>) -> Result<(), Fault> {
        let Some(partner) = self.links.partner(peer) else { return Ok(()) };
        let Some(&Stretch { number, ref range }) = partner.owed.front() else { return Ok(()) };
        if partner.announced == 0 {
            partner.announced = range.len().min(LONGEST_BODY);
            head.extend(Prefix::new(Kind::Data, [number, range.start as u64], partner.announced).as_bytes());
        }
        let (start, len) = (range.start, partner.announced);
        let sent = match self.exposures.get((peer, number)) {
            Some(data) => self.offer(peer, &head, data.source(start, len))?,
            // The receiver has all that it wants, and the buffer is the program's again.
            None => self.offer(peer, &head, Lent::new(&vec![0; len.min(64 << 10)]).source())?,
        };
        if sent < head.len() {
            self.keep(peer, &head[sent..], Buffer::EMPTY.source(0, 0));
            return self.leave_to_thread();
        }
        let Some(partner) = self.links.partner(peer) else { return Ok(()) };
        partner.announced -= sent - head.len();
        partner.owed[0].range.start += sent - head.len();
        if partner.owed[0].range.is_empty() {
            partner.owed.pop_front();
        }
        if partner.announced == 0 && !partner.postponed.is_empty() {
            let frames = std::mem::take(&mut partner.postponed);
            self.write(peer, &frames, Buffer::EMPTY.source(0, 0))?;
        }
        Ok(())
    }

    /// Gives a peer its turns at [`pump`](Self::pump).
    pub(super) fn note_busy(&mut self, peer: Peer) {
        if !self.busy.contains(&peer) {
            self.busy.push_back(peer);
        }
    }

    /// Sends some of what waits for a peer. True if there may be more, and room for it.
    pub(super) fn pump(&mut self, peer: Peer) -> Result<bool, Fault> {
        if !self.flush(peer)? {
            return Ok(false);
        }
        let Some((partner, link)) = self.links.way_to(peer) else { return Ok(false) };
        if link.is_full || partner.owed.is_empty() {
            return Ok(false);
        }
        if partner.announced > 0 || !std::mem::take(&mut partner.has_refused) {
            self.send_body(peer, Vec::new())?;
        }
        Ok(true)
    }
}
