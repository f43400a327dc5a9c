//! The wire over libfabric: untagged messages into buffers of our own, and remote reads between users' buffers.

#![allow(unsafe_code)]

pub(crate) mod discovery;
mod port;

use std::ptr::NonNull;

use ofi_safe::{Access, AddressVector, Caps, Error, Failed, Filter, Info, RegionKey, RemoteRegion};
use port::{Port, Token, on};

use super::batch::Batching;
use super::directory::Directory;
use super::wire::{Event, Fault, LONGEST_FRAME, Remote, Wire};
use crate::buffer::Buffer;
use crate::transport::{Exposure, Peer};

const SHORTEST_FRAME: usize = 256;
/// Linux moves data faster in calls of this size than in calls of several MiB. Shorter ones lose between distant cores.
const STREAM_READ: usize = 768 << 10;
/// Reads must leave room in the queue for receives: a frame that finds none holds up the data behind it.
const MOST_READS: usize = port::QUEUE / 2;

/// What a wire is opened for.
#[derive(Clone, Copy)]
pub(super) enum Load {
    /// The messages of one of so many ranks on this host.
    Messages { ranks: usize, crowded: bool },
    /// Signs of life.
    Watch,
}

struct Ofi {
    port: Port,
    peers: AddressVector,
    directory: Option<Directory>,
    /// By rank, once it has been sent to.
    resolved: Vec<Option<ofi_safe::Peer>>,
    idle_sends: Vec<ofi_safe::Buffer>,
    /// Those that the provider has had no room for.
    unposted: Vec<ofi_safe::Buffer>,
    /// Where a frame is put together to be injected; as long as one may be.
    staging: Vec<u8>,
    /// The regions that reads are using, by their tokens and offsets.
    reading: Vec<((u32, usize), RemoteRegion)>,
    most_read: usize,
    best_read: usize,
    longest_frame: usize,
    needs_push: bool,
}

pub(super) fn open(nic: &Info, load: Load) -> Result<Box<dyn Wire>, Fault> {
    let (limits, failed) = (nic.limits(), |cause: Error| Fault::new(None, cause));
    let (ranks, count, len) = match load {
        Load::Messages { ranks, .. } => (Some(ranks), 16, LONGEST_FRAME),
        Load::Watch => (None, 4, SHORTEST_FRAME),
    };
    if limits.max_message_size < SHORTEST_FRAME {
        return Err(Fault::new(None, format!("its messages hold only {} bytes", limits.max_message_size)));
    }
    // Beyond what it injects, rxm has a rendezvous of its own, which would hold a message up while its sender computes.
    let is_rxm = nic.provider().ends_with("ofi_rxm") && limits.inject_size >= 8192;
    let len = len.min(if is_rxm { limits.inject_size } else { limits.max_message_size });
    let is_stream = discovery::is_stream(&nic.provider());
    let domain = nic.open().map_err(failed)?;
    let peers = domain.address_vector(64).map_err(failed)?;
    let port =
        Port::open(&domain, &peers, ranks, matches!(load, Load::Messages { crowded: true, .. })).map_err(|cause| {
            let (have, ranks, name) = (limits.tx_contexts, ranks.unwrap_or(1), nic.domain_name());
            let advice = "Run fewer ranks on that host, or enable its other NICs (keel-info lists them)";
            Fault::new(
                None,
                format!("{cause}; {name} has {have} contexts, and {ranks} ranks need one each.\n      {advice}"),
            )
        })?;
    let mut wire = Ofi {
        idle_sends: on!(&port, sends => sends.buffers(count, len)).map_err(failed)?,
        unposted: on!(&port, receives => receives.buffers(count, len)).map_err(failed)?,
        port,
        peers,
        directory: None,
        resolved: Vec::new(),
        staging: vec![0; limits.inject_size.min(len)],
        reading: Vec::new(),
        longest_frame: len,
        best_read: if is_stream { STREAM_READ } else { usize::MAX },
        needs_push: discovery::needs_push(&nic.provider()),
        most_read: if nic.caps().contains(Caps::READ | Caps::REMOTE_READ) { limits.max_message_size } else { 0 },
    };
    wire.post_receives()?;
    Ok(if is_stream && ranks.is_some() { Box::new(Batching::new(wire)) } else { Box::new(wire) })
}

/// Whether an operation was taken. `Again` is no fault.
fn taken(peer: Peer, result: Result<(), Error>) -> Result<bool, Fault> {
    match result {
        Ok(()) => Ok(true),
        Err(Error::Again) => Ok(false),
        Err(cause) => Err(Fault::new(peer, cause)),
    }
}

impl Ofi {
    /// The one way to a peer's handle, which is made on first use.
    fn resolve(&mut self, peer: Peer) -> Result<ofi_safe::Peer, Fault> {
        if let Some(&Some(resolved)) = self.resolved.get(peer as usize) {
            return Ok(resolved);
        }
        let address = self.directory.ok_or_else(|| Fault::new(peer, "no address is published yet"))?.address(peer)?;
        let resolved = self.peers.insert(&address[..].into()).map_err(|cause| Fault::new(peer, cause))?;
        self.resolved.resize(self.resolved.len().max(peer as usize + 1), None);
        Ok(*self.resolved[peer as usize].insert(resolved))
    }

    fn post_send(&mut self, peer: Peer, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> Result<bool, Fault> {
        let to = self.resolve(peer)?;
        if let Some(frame) = self.staging.get_mut(..len) {
            fill(frame);
            return taken(peer, on!(&mut self.port, sends => sends.inject(to, frame)));
        }
        let Some(mut buffer) = self.idle_sends.pop() else { return Ok(false) };
        buffer.set_len(len).map_err(|cause| Fault::new(peer, cause))?;
        fill(&mut buffer);
        let sent = on!(&mut self.port, sends => sends.send(to, buffer, Token::Send(peer))).map_err(|failed| {
            self.idle_sends.push(failed.buffer);
            failed.error
        });
        taken(peer, sent)
    }

    fn post_receives(&mut self) -> Result<(), Fault> {
        while let Some(buffer) = self.unposted.pop() {
            if let Err(Failed { error, buffer, .. }) =
                on!(&mut self.port, receives => receives.recv(Filter::any(), buffer, Token::Receive))
            {
                self.unposted.push(buffer);
                return if matches!(error, Error::Again) { Ok(()) } else { Err(Fault::new(None, error)) };
            }
        }
        Ok(())
    }
}

impl Wire for Ofi {
    fn address(&self) -> Result<Vec<u8>, Fault> {
        let address = on!(&self.port, receives => receives.address()).map_err(|cause| Fault::new(None, cause))?;
        Ok(address.as_bytes().to_vec())
    }

    fn connect(&mut self, directory: Directory) -> Result<(), Fault> {
        self.directory = Some(directory);
        Ok(())
    }

    fn longest_frame(&self) -> usize {
        self.longest_frame
    }

    fn try_send(&mut self, peer: Peer, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> Result<bool, Fault> {
        let sent = self.post_send(peer, len, fill)?;
        if self.needs_push {
            on!(&mut self.port, sends => sends.progress()).map_err(|cause| Fault::new(peer, cause))?;
        }
        Ok(sent)
    }

    fn has_room(&self) -> bool {
        !self.idle_sends.is_empty()
    }

    fn poll(&mut self, take: &mut dyn FnMut(Event<'_>)) -> Result<bool, Fault> {
        // The last buffer is posted again only now, so that its message was handed on first.
        self.post_receives()?;
        match self.port.poll().map_err(|cause| Fault::new(None, cause))? {
            None => return Ok(false),
            Some(ofi_safe::Event::Done(done)) => match done.token {
                Token::Receive => {
                    take(Event::Frame(&done.buffer));
                    self.unposted.push(done.buffer);
                }
                Token::Send(_) => self.idle_sends.push(done.buffer),
                Token::Read(_, token, offset) => {
                    let piece = (token, offset);
                    // The user's memory is released before the user hears that it is theirs again.
                    drop(done.buffer);
                    self.reading.retain(|(each, _)| *each != piece);
                    take(Event::Read(token));
                }
            },
            Some(ofi_safe::Event::Failed(Failed { token, error, buffer, .. })) => match token {
                // No rank sends what does not fit, so it was a stranger's.
                Token::Receive if error.code() == Some(ofi_safe::Code::TRUNCATED) => self.unposted.push(buffer),
                Token::Receive => return Err(Fault::new(None, error)),
                Token::Send(peer) | Token::Read(peer, ..) => return Err(Fault::new(peer, error)),
            },
            Some(_) => {}
        }
        Ok(true)
    }

    fn descriptors(&self) -> Vec<std::os::fd::OwnedFd> {
        self.port.descriptors()
    }

    fn may_sleep(&mut self) -> bool {
        self.port.may_sleep()
    }

    fn can_read(&self, len: usize) -> bool {
        len <= self.most_read
    }

    fn best_read(&self) -> usize {
        self.best_read
    }

    fn expose(&mut self, data: &Buffer) -> Option<Exposure> {
        let start = NonNull::new(data.address().filter(|_| self.can_read(data.len()))?)?;
        // SAFETY: the send keeps its data until the receiver has said that its read is over, and then drops this.
        let registration =
            unsafe { on!(&self.port, receives => receives.register(start, data.len(), Access::REMOTE_READ)) }.ok()?;
        Some(Exposure { key: registration.key()?.as_bytes().into(), _registration: Box::new(registration) })
    }

    fn start_read(
        &mut self,
        Remote { peer, key, offset }: Remote<'_>,
        into: &Buffer,
        token: u32,
    ) -> Result<bool, Fault> {
        if self.reading.len() >= MOST_READS {
            return Ok(false);
        }
        let (from, failed) = (self.resolve(peer)?, |cause: Error| Fault::new(peer, cause));
        let start = into
            .address()
            .and_then(NonNull::new)
            .ok_or_else(|| Fault::new(peer, "a read needs its buffer in a row"))?;
        let key = RegionKey::from_bytes(key).map_err(failed)?;
        on!(&mut self.port, reads => {
            let region = reads.remote(from, &key).map_err(failed)?;
            // SAFETY: the receive keeps its buffer, and leaves it alone, until the event of this read.
            let buffer = unsafe { reads.borrow_memory(start, into.len(), Access::READ) }.map_err(failed)?;
            let started = taken(peer, reads.read(&region, offset, buffer, Token::Read(peer, token, offset)).map_err(Error::from))?;
            self.reading.extend(started.then_some(((token, offset), region)));
            Ok(started)
        })
    }
}
