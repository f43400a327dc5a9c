//! The wire over libfabric: untagged messages into buffers of our own, and remote reads between users' buffers.

#![allow(unsafe_code)]

pub(crate) mod discovery;
mod endpoints;
mod listeners;
mod locked_memory;
pub(crate) mod provider;

use std::net::IpAddr;
use std::ptr::NonNull;
use std::time::Duration;

use endpoints::{Endpoints, Token, on};
use listeners::Listeners;
use mpi_base::open_files;
use mpi_base::peer::Peer;
use mpi_memory::Buffer;
use ofi_safe::{Access, AddressVector, Caps, Error, Failed, Filter, Info, RegionKey, RemoteRegion};

use super::batch::Batching;
use super::directory::Directory;
use super::fault::Fault;
use super::wire::{Event, MOST_PAYLOAD, Properties, Remote, Start, Wire};
use crate::host::Host;
use crate::transport::{ExposedMemory, Way};

const SHORTEST_FRAME: usize = 256;
/// Linux moves data faster in calls of this size than in calls of several MiB. Shorter ones lose between distant cores.
const STREAM_READ: usize = 768 << 10;
/// A piece of a read that ends long before either rank has given up polling for it.
const POLLED_READ: usize = 256 << 10;
/// Reads must leave room in the queue for receives: a frame that finds none holds up the data behind it.
const MOST_READS: usize = endpoints::QUEUE / 2;
/// A NIC that is busy has room again within this time.
const PATIENCE: Duration = Duration::from_millis(1);

struct Ofi {
    host: &'static Host,
    listeners: Listeners,
    endpoints: Endpoints,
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
    properties: Properties,
    needs_push: bool,
}

/// Opens the wire of one of a host's ranks.
pub(super) fn open(nic: &Info, host: &'static Host) -> Result<Box<dyn Wire>, Fault> {
    let ranks = host.ranks();
    let (limits, provider, len) = (nic.limits(), nic.provider(), provider::longest_frame(nic));
    let failed = |cause: Error| Fault::new(None, format!("{cause}{}", locked_memory::advice_for(&cause)));
    if len < SHORTEST_FRAME {
        return Err(Fault::new(None, format!("its messages hold only {len} bytes")));
    }
    let domain = nic.open().map_err(failed)?;
    let peers = domain.address_vector(64).map_err(failed)?;
    let (endpoints, listeners) = Listeners::of(|| Endpoints::open(&domain, &peers, ranks, host.crowded));
    let endpoints = endpoints.map_err(|cause| {
        // opx gives one number whatever its NIC has.
        let have = if limits.tx_contexts < ranks { format!("has {}", limits.tx_contexts) } else { "may lack".into() };
        let (cause, name) = (failed(cause).cause, nic.domain_name());
        let advice = "Run fewer ranks on that host, or enable its other NICs (keel-info lists them)";
        Fault::new(None, format!("{cause}; {name} {have} contexts, and {ranks} ranks need one each.\n      {advice}"))
    })?;
    // Enough for the pieces of four of the longest packets.
    let count = (4 * MOST_PAYLOAD / len).clamp(16, endpoints::QUEUE / 4);
    let is_stream = provider::is_stream(&provider);
    let address = on!(&endpoints, receives => receives.address()).ok().filter(|_| provider::is_software(&provider));
    // A link-local address means nothing without its interface.
    let is_routed = |ip: &IpAddr| !matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local());
    let has_reads = nic.caps().contains(Caps::READ | Caps::REMOTE_READ) && !provider::has_slow_reads(&provider);
    let rouses_sender = provider::polls_to_serve_reads(&provider);
    let longest_piece = if rouses_sender { POLLED_READ } else { usize::MAX };
    let properties = Properties {
        ip: address.and_then(|address| address.ip()).filter(is_routed),
        most_read: if has_reads { limits.max_message_size } else { 0 },
        best_read: if is_stream { STREAM_READ } else { longest_piece },
        rouses_sender,
        ..Properties::new(Way::Ofi, len)
    };
    let mut wire = Ofi {
        host,
        listeners,
        idle_sends: on!(&endpoints, sends => sends.buffers(count, len)).map_err(failed)?,
        unposted: on!(&endpoints, receives => receives.buffers(count, len)).map_err(failed)?,
        endpoints,
        peers,
        directory: None,
        resolved: Vec::new(),
        staging: vec![0; limits.inject_size.min(len)],
        reading: Vec::new(),
        properties,
        needs_push: provider::needs_push(&provider),
    };
    wire.post_receives()?;
    Ok(if is_stream { Box::new(Batching::new(wire)) } else { Box::new(wire) })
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
        // The provider may be about to make a socket.
        open_files::make_room();
        let address = self.directory.ok_or_else(|| Fault::new(peer, "no address is published yet"))?.address(peer)?;
        let resolved = self.peers.insert(&address[..].into()).map_err(|cause| Fault::new(peer, cause))?;
        self.resolved.resize(self.resolved.len().max(peer as usize + 1), None);
        Ok(*self.resolved[peer as usize].insert(resolved))
    }

    fn post_send(&mut self, peer: Peer, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> Result<bool, Fault> {
        let to = self.resolve(peer)?;
        if let Some(frame) = self.staging.get_mut(..len) {
            fill(frame);
            return taken(peer, on!(&mut self.endpoints, sends => sends.inject(to, frame)));
        }
        let Some(mut buffer) = self.idle_sends.pop() else { return Ok(false) };
        buffer.set_len(len).map_err(|cause| Fault::new(peer, cause))?;
        fill(&mut buffer);
        let sent = on!(&mut self.endpoints, sends => sends.send(to, buffer, Token::Send(peer))).map_err(|failed| {
            self.idle_sends.push(failed.buffer);
            failed.error
        });
        taken(peer, sent)
    }

    /// The user's memory is released before the user hears that it is theirs again.
    fn end_read(&mut self, piece: (u32, usize), buffer: ofi_safe::Buffer) {
        drop(buffer);
        self.reading.retain(|(each, _)| *each != piece);
    }

    fn post_receives(&mut self) -> Result<(), Fault> {
        while let Some(buffer) = self.unposted.pop() {
            if let Err(Failed { error, buffer, .. }) =
                on!(&mut self.endpoints, receives => receives.recv(Filter::any(), buffer, Token::Receive))
            {
                self.unposted.push(buffer);
                return if matches!(error, Error::Again) { Ok(()) } else { Err(Fault::new(None, error)) };
            }
        }
        Ok(())
    }
}

impl Wire for Ofi {
    fn properties(&self) -> Properties {
        self.properties
    }

    fn address(&self) -> Result<Vec<u8>, Fault> {
        let address = on!(&self.endpoints, receives => receives.address()).map_err(|cause| Fault::new(None, cause))?;
        Ok(address.as_bytes().to_vec())
    }

    fn connect(&mut self, directory: Directory) -> Result<(), Fault> {
        self.directory = Some(directory);
        Ok(())
    }

    fn try_send(&mut self, peer: Peer, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> Result<bool, Fault> {
        let sent = self.post_send(peer, len, fill)?;
        if self.needs_push {
            on!(&mut self.endpoints, sends => sends.progress()).map_err(|cause| Fault::new(peer, cause))?;
        }
        Ok(sent)
    }

    fn has_room(&self) -> bool {
        !self.idle_sends.is_empty()
    }

    fn patience(&self) -> Duration {
        PATIENCE
    }

    fn poll(&mut self, take: &mut dyn FnMut(Event<'_>)) -> Result<bool, Fault> {
        self.listeners.tend()?;
        // The last buffer is posted again only now, so that its message was handed on first.
        self.post_receives()?;
        match self.endpoints.poll().map_err(|cause| Fault::new(None, cause))? {
            None => return Ok(false),
            Some(ofi_safe::Event::Done(done)) => match done.token {
                Token::Receive => {
                    take(Event::Frame(&done.buffer));
                    self.unposted.push(done.buffer);
                }
                Token::Send(_) => self.idle_sends.push(done.buffer),
                Token::Read(_, token, offset) => {
                    self.end_read((token, offset), done.buffer);
                    take(Event::Read(token));
                }
            },
            Some(ofi_safe::Event::Failed(Failed { token, error, buffer, .. })) => match token {
                // No rank sends what does not fit, so it was a stranger's.
                Token::Receive if error.code() == Some(ofi_safe::Code::TRUNCATED) => self.unposted.push(buffer),
                Token::Receive => return Err(Fault::new(None, error)),
                Token::Read(_, token, offset) if locked_memory::has_run_out(self.host, &error) => {
                    self.end_read((token, offset), buffer);
                    take(Event::Unread(token));
                }
                Token::Send(peer) | Token::Read(peer, ..) => return Err(Fault::new(peer, error)),
            },
            Some(_) => {}
        }
        Ok(true)
    }

    fn descriptors(&self) -> Vec<std::os::fd::OwnedFd> {
        self.endpoints.descriptors()
    }

    fn may_sleep(&mut self) -> bool {
        self.endpoints.may_sleep()
    }

    fn expose(&mut self, data: &Buffer) -> Option<ExposedMemory> {
        let start = NonNull::new(data.address()?)?;
        // SAFETY: the send keeps its data until the receiver has said that its read is over, and then drops this.
        let registration =
            unsafe { on!(&self.endpoints, receives => receives.register(start, data.len(), Access::REMOTE_READ)) };
        let registration = registration.map_err(|cause| locked_memory::has_run_out(self.host, &cause)).ok()?;
        Some(ExposedMemory { key: registration.key()?.as_bytes().into(), _registration: Box::new(registration) })
    }

    fn start_read(
        &mut self,
        Remote { peer, key, offset }: Remote<'_>,
        into: &Buffer,
        token: u32,
    ) -> Result<Start, Fault> {
        if self.reading.len() >= MOST_READS {
            return Ok(Start::NoRoom);
        }
        let (from, failed) = (self.resolve(peer)?, |cause: Error| Fault::new(peer, cause));
        let start = into
            .address()
            .and_then(NonNull::new)
            .ok_or_else(|| Fault::new(peer, "a read needs a contiguous buffer"))?;
        let key = RegionKey::from_bytes(key).map_err(failed)?;
        on!(&mut self.endpoints, reads => {
            let region = reads.remote(from, &key).map_err(failed)?;
            // SAFETY: the receive keeps its buffer, and leaves it alone, until the event of this read.
            let buffer = unsafe { reads.borrow_memory(start, into.len(), Access::READ) };
            let Ok(buffer) = buffer.map_err(|cause| locked_memory::has_run_out(self.host, &cause)) else {
                return Ok(Start::Refused);
            };
            match reads.read(&region, offset, buffer, Token::Read(peer, token, offset)).map_err(Error::from) {
                Ok(()) => {
                    self.reading.push(((token, offset), region));
                    Ok(Start::Started)
                }
                Err(Error::Again) => Ok(Start::NoRoom),
                // A provider that does not ask for registered memory registers it itself.
                Err(cause) if locked_memory::has_run_out(self.host, &cause) => Ok(Start::Refused),
                Err(cause) => Err(failed(cause)),
            }
        })
    }
}
