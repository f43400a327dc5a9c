//! Reads frames, and the bytes of long messages straight into the program's buffer.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use mpi_base::peer::Peer;
use mpi_memory::Buffer;
use rustix::event::epoll::{self, EventFlags};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};

use super::Tcp;
use super::door::DOOR;
use super::frame::{Kind, MOST_PAYLOAD, Prefix};
use super::links::{Input, Stretch};
use super::long::AHEAD;
use super::sending::MOST_UNHEARD;
use crate::transport::direct::News;
use crate::transport::framing::{self, NoFrame};
use crate::transport::network::fault::Fault;
use crate::transport::{Payload, Sink};

/// Room for the longest frame, and for a few short ones before it.
const INPUT: usize = MOST_PAYLOAD + 4096;
/// While all that comes is from one link, the poller is asked about the others this often.
const POLL_EVERY: Duration = Duration::from_micros(8);
/// How much is read at first after a long message.
const GLANCE: usize = 1024;
/// For so many steps, the beginning of a long message waits for its receive. A wait that has ended takes fewer to return.
const DELAY: u32 = 8;

/// Bytes that the kernel has just written on this core, which a plain copy moves best.
struct Fresh<'a>(&'a [u8]);

impl Payload for Fresh<'_> {
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn for_each_piece(&self, mut take: impl FnMut(usize, &[u8])) {
        take(0, self.0);
    }

    #[inline]
    fn deliver_to(&self, buffer: &Buffer) {
        buffer.write(self.0);
    }
}

fn garbled(peer: Peer) -> Fault {
    Fault::new(peer, "it has sent what no rank of this version of Keel MPI sends")
}

impl Tcp {
    /// Takes the next step that needs no waiting. True if there was one.
    #[inline]
    pub(super) fn step(&mut self, sink: &mut impl Sink) -> Result<bool, Fault> {
        if self.pace.is_in_burst() {
            self.pace.end(Instant::now);
        }
        if self.batch.is_some() {
            self.close_batch()?;
            self.backlog.settle();
        }
        let has_sent = self.take_turn_at_sending()?;
        let has_received =
            self.take_frame(sink)? || (self.unfinished.is_none() && self.look()? && (self.take_frame(sink)? | true));
        let has_ended = !self.reads.ended.is_empty();
        for (token, len) in self.reads.ended.drain(..) {
            self.traffic.received.bytes += len as u64;
            sink.on_transfer(token, News::Done);
        }
        Ok(has_sent || has_received || has_ended)
    }

    #[inline]
    fn take_turn_at_sending(&mut self) -> Result<bool, Fault> {
        let Some(peer) = self.busy.pop_front() else { return Ok(false) };
        if self.pump(peer)? {
            self.busy.push_back(peer);
        }
        Ok(true)
    }

    /// Asks the kernel. True if anything has happened.
    #[inline]
    fn look(&mut self) -> Result<bool, Fault> {
        let Some(favorite) = self.links.favorite() else { return self.poll() };
        let now = Instant::now();
        if now - self.polled >= POLL_EVERY || self.unheard > MOST_UNHEARD {
            self.polled = now;
            if self.poll()? {
                // The poller may not know the favourite, which has its turn unless another link has frames now.
                return Ok(self.unfinished.is_some() || (self.fill(favorite)? | true));
            }
        }
        self.fill(favorite)
    }

    fn poll(&mut self) -> Result<bool, Fault> {
        let has_held_back = std::mem::take(&mut self.unheard) > MOST_UNHEARD;
        if self.readable.is_empty() {
            let mut events = [MaybeUninit::uninit(); 32];
            let events = epoll::wait(&self.links.poller, &mut events, Some(&Default::default()));
            for &epoll::Event { data, flags } in events.map_or(&[][..], |(events, _)| events) {
                self.note_event(data.u64(), flags)?;
            }
        }
        // One link is read at a time, and then all its frames are taken, so that the links can share their memory.
        let has_read = self.readable.pop_front().map_or(Ok(false), |link| self.fill(link))?;
        Ok(has_read || has_held_back || !self.readable.is_empty() || !self.busy.is_empty())
    }

    fn note_event(&mut self, token: u64, flags: EventFlags) -> Result<(), Fault> {
        if token >= DOOR {
            let call = self.door.serve(&self.links.poller, token).map_err(|cause| Fault::new(None, cause))?;
            return call.map_or(Ok(()), |(peer, socket)| self.take_call(peer, socket));
        }
        let index = token as usize;
        let Some(link) = self.links.get(index) else { return Ok(()) };
        self.readable.extend((flags != EventFlags::OUT).then_some(index));
        if link.is_full && flags != EventFlags::IN {
            link.is_full = false;
            let peer = link.peer;
            self.note_busy(peer);
            self.links.watch(index).map_err(|cause| Fault::new(peer, cause))?;
        }
        Ok(())
    }

    #[cold]
    fn take_call(&mut self, peer: Peer, socket: OwnedFd) -> Result<(), Fault> {
        if self.links.partner(peer).is_some_and(|partner| partner.is_lost) {
            return Ok(());
        }
        let index = self.links.add(peer, socket).map_err(|cause| Fault::new(peer, cause))?;
        self.readable.push_back(index);
        match self.links.partner(peer) {
            Some(partner) if partner.link == index => return self.greet(peer),
            Some(partner) if self.rank > peer => partner.successor = Some(index),
            _ => {}
        }
        Ok(())
    }

    /// Reads what has come on a link that has no whole frame. True if that was anything.
    #[inline]
    fn fill(&mut self, index: usize) -> Result<bool, Fault> {
        let Some(link) = self.links.get(index).filter(|link| link.is_read) else { return Ok(false) };
        let peer = link.peer;
        let place = |body: &Stretch| self.reads.place((peer, body.number), body.range.start, body.range.len());
        let outcome = if let Some((into, body)) = link.body.as_mut().and_then(|body| Some((place(body)?, body))) {
            into.receive_from(link.socket.as_fd()).inspect(|&len| {
                body.range.start += len;
                self.reads.advance((peer, body.number), len);
            })
        } else {
            let spare = || self.spare.take().unwrap_or_else(|| vec![0; INPUT].into());
            let Input { bytes, unread } = link.input.get_or_insert_with(|| Input { bytes: { spare }(), unread: 0..0 });
            if unread.start > 0 {
                bytes.copy_within(unread.clone(), 0);
                *unread = 0..unread.len();
            }
            let end = if link.has_had_body && link.body.is_none() && unread.end == 0 { GLANCE } else { INPUT };
            recv(&link.socket, &mut bytes[unread.end..end], RecvFlags::empty()).map(|(len, _)| len).inspect(|len| {
                unread.end += len;
            })
        };
        link.body.take_if(|body| body.range.is_empty());
        self.unfinished = Some(index);
        match outcome {
            Ok(0) => self.note_end(index)?,
            Ok(_) => self.links.note_read(index).map_err(|cause| Fault::new(peer, cause))?,
            Err(Errno::AGAIN | Errno::INTR) => {
                self.put_input_away(index);
                return Ok(false);
            }
            Err(errno) => return Err(Fault::of_socket(peer, errno)),
        }
        Ok(true)
    }

    #[inline]
    fn put_input_away(&mut self, index: usize) {
        self.unfinished = None;
        if let Some(input) = self.links.get(index).and_then(|link| link.input.take_if(|it| it.unread.is_empty())) {
            self.spare = Some(input.bytes);
        }
    }

    /// The peer has ended a connection. If that is its last, it has closed or died, and the launcher knows which.
    #[cold]
    fn note_end(&mut self, index: usize) -> Result<(), Fault> {
        self.put_input_away(index);
        self.links.end_streak().map_err(|cause| Fault::new(None, cause))?;
        let Some(peer) = self.links.get(index).map(|link| link.peer) else { return Ok(()) };
        let Some((partner, link)) = self.links.way_to(peer) else { return Ok(()) };
        let written = partner.link;
        if index == written {
            link.is_read = false;
        } else {
            (partner.has_moved, link.is_read, self.unfinished) = (true, true, Some(written));
            partner.successor.take_if(|&mut successor| successor == index);
            self.links.remove(index);
        }
        self.links.watch(written).map_err(|cause| Fault::new(peer, cause))
    }

    /// Acts on what has been read, up to the first packet. True if there was one.
    #[inline]
    fn take_frame(&mut self, sink: &mut impl Sink) -> Result<bool, Fault> {
        let Some(index) = self.unfinished else { return Ok(false) };
        while let Some(link) = self.links.get(index).filter(|link| link.is_read)
            && let Some(Input { bytes, unread }) = &mut link.input
        {
            let (peer, mut rest) = (link.peer, &bytes[unread.clone()]);
            if let Some(Stretch { number, range }) = &mut link.body {
                if self.delay > 0 && !self.reads.is_open((peer, *number)) {
                    self.delay -= 1;
                    return Ok(false);
                }
                let len = rest.len().min(range.len());
                self.reads.take((peer, *number), range.start, &rest[..len]);
                (unread.start, range.start) = (unread.start + len, range.start + len);
                match link.body.take_if(|body| body.range.is_empty()) {
                    Some(_) => continue,
                    None => break,
                }
            }
            let (prefix, payload) = match framing::take::<Prefix>(&mut rest) {
                Ok(frame) => frame,
                Err(NoFrame::Missing(_)) => break,
                Err(NoFrame::Garbled) => return Err(garbled(peer)),
            };
            unread.start = unread.end - rest.len();
            if prefix.kind() == Some(Kind::Packet) {
                link.has_had_body &= payload.len() < GLANCE / 2;
                self.traffic.received.count(payload.len());
                sink.deliver(prefix.header, &Fresh(payload));
                return Ok(true);
            }
            self.obey(index, peer, prefix)?;
        }
        self.put_input_away(index);
        Ok(false)
    }

    /// Acts on a frame that is no packet.
    fn obey(&mut self, index: usize, peer: Peer, prefix: Prefix) -> Result<(), Fault> {
        let ([number, place], len) = (prefix.header, prefix.len as usize);
        let place = place as usize;
        let has_moved = self.links.partner(peer).is_some_and(|partner| partner.has_moved);
        match prefix.kind() {
            Some(Kind::Data) if place.checked_add(len).is_some() => {
                let body = (len > 0).then_some(Stretch { number, range: place..place + len });
                self.links
                    .get(index)
                    .into_iter()
                    .for_each(|link| (link.body, link.has_had_body) = (body.clone(), true));
                self.delay = if place == 0 { DELAY } else { 0 };
            }
            Some(Kind::Ahead) if place <= AHEAD => self.reads.expect((peer, number), place),
            Some(Kind::Ask) => match self.exposures.get((peer, number)) {
                Some(data) if len >= place || place > data.len() => return Err(garbled(peer)),
                Some(_) => {
                    let stretch = Stretch { number, range: len..place };
                    self.links.partner(peer).map(|partner| partner.owed.push_back(stretch)).unwrap_or_default();
                    self.note_busy(peer);
                }
                None => {}
            },
            Some(Kind::Congestion) => self.links.partner(peer).into_iter().for_each(|it| it.is_congested = number != 0),
            Some(Kind::Resume) => {
                self.links.get(index).into_iter().for_each(|link| link.is_read = has_moved);
                self.links
                    .end_streak()
                    .and_then(|()| self.links.watch(index))
                    .map_err(|cause| Fault::new(peer, cause))?;
            }
            _ => return Err(garbled(peer)),
        }
        Ok(())
    }
}
