//! The wire over libfabric: untagged messages into buffers of our own, and direct transfers between users' buffers.

#![allow(unsafe_code)]

mod direct;
pub(crate) mod discovery;
mod endpoints;
mod listeners;
mod locked_memory;
mod policy;
pub(crate) mod provider;

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

pub(super) use discovery::offers;
use endpoints::{Ending, Endpoints, Token, on};
use listeners::Listeners;
use mpi_base::open_files;
use mpi_base::peer::Peer;
use mpi_base::settings::OfiOverrides;
use mpi_memory::Buffer;
use ofi_safe::{AddressVector, Error, Failed, Filter, Info, MrMode, Ticket};
pub(super) use provider::with_defaults;

use super::batch::Batching;
use super::directory::Directory;
use super::fault::Fault;
use super::wire::{self, Event, MOST_PAYLOAD, Operation, Properties, Purpose, Wire};
use crate::bootstrap::Bootstrap;
use crate::deaths;
use crate::host::Host;
use crate::job::Job;
use crate::transport::ExposedMemory;
use crate::transport::direct::Start;

const _: () = assert!(ofi_safe::RegionKey::MAX_BYTES <= ExposedMemory::LONGEST_KEY);

const SHORTEST_FRAME: usize = 256;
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
    /// For short puts and gets, where the provider wants registered memory.
    idle_bounces: Vec<ofi_safe::Buffer>,
    /// The longest put or get; zero if it has none.
    longest_access: usize,
    /// In a job that tolerates faults, the tagged receives by their ids. Nothing else ends one whose sender has died.
    receives: HashMap<u64, (Peer, Ticket)>,
    properties: Properties,
    needs_push: bool,
}

/// Opens the wire of one of a host's ranks.
pub(super) fn open(
    provider: &str,
    fabric: &str,
    overrides: OfiOverrides,
    job: &Job,
    launcher: Option<&dyn Bootstrap>,
) -> Result<Box<dyn Wire>, Fault> {
    open_nic(&discovery::nic(provider, fabric, overrides, job, launcher)?, overrides, job.host)
}

fn open_nic(nic: &Info, overrides: OfiOverrides, host: &'static Host) -> Result<Box<dyn Wire>, Fault> {
    let ranks = host.ranks();
    let properties = policy::properties(nic, overrides).map_err(|cause| Fault::new(None, cause))?;
    let (limits, provider, len) = (nic.limits(), nic.provider(), properties.longest_frame);
    let failed = |cause: Error| locked_memory::fault(None, &cause);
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
    let count = (4 * MOST_PAYLOAD / len).clamp(16, endpoints::MOST_FRAMES);
    let is_stream = provider::is_stream(&provider);
    let address = on!(&endpoints, receives => receives.address()).ok().filter(|_| provider::is_software(&provider));
    // A link-local address means nothing without its interface.
    let is_routed = |ip: &IpAddr| !matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local());
    let mut idle_bounces = Vec::new();
    if properties.rma.is_some() && nic.mr_mode().contains(MrMode::LOCAL) {
        idle_bounces =
            on!(&endpoints, transfers => transfers.buffers(direct::BOUNCES, direct::BOUNCE)).map_err(failed)?;
    }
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
        idle_bounces,
        receives: HashMap::new(),
        longest_access: if policy::has_rma(nic) { policy::longest_transfer(nic) } else { 0 },
        properties: Properties { ip: address.and_then(|address| address.ip()).filter(is_routed), ..properties },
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
                Token::Direct(peer, id, ending) => {
                    direct::end(ending, done.buffer, &mut self.idle_bounces)
                        .map_err(|cause| Fault::new(peer, cause))?;
                    self.receives.remove(&id);
                    take(Event::Ended(id, wire::Ending::Done));
                }
            },
            Some(ofi_safe::Event::Failed(Failed { token, error, buffer, .. })) => match token {
                // No rank sends what does not fit, so it was a stranger's.
                Token::Receive if error.code() == Some(ofi_safe::Code::TRUNCATED) => self.unposted.push(buffer),
                Token::Receive => {
                    self.unposted.push(buffer);
                    return Err(Fault::new(None, error));
                }
                Token::Direct(_, id, Ending::Fetch) if locked_memory::has_run_out(self.host, &error) => {
                    drop(buffer);
                    take(Event::Ended(id, wire::Ending::Unread));
                }
                Token::Direct(peer, id, _) => {
                    drop(buffer);
                    self.receives.remove(&id);
                    take(Event::Ended(id, wire::Ending::Failed));
                    return Err(locked_memory::fault(peer, &error));
                }
                Token::Send(peer) => {
                    self.idle_sends.push(buffer);
                    return Err(locked_memory::fault(peer, &error));
                }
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

    fn lose(&mut self, peer: Peer) {
        for (_, (_, ticket)) in self.receives.extract_if(|_, (sender, _)| *sender == peer) {
            // One that stays posted can match only what that peer sends.
            _ = on!(&mut self.endpoints, receives => receives.cancel(ticket));
        }
    }

    fn expose(&mut self, memory: &Buffer, purpose: Purpose) -> Option<ExposedMemory> {
        if matches!(purpose, Purpose::Window) && self.longest_access == 0 {
            return None;
        }
        let exposed = direct::expose(&self.endpoints, memory, purpose);
        exposed.map_err(|cause| locked_memory::has_run_out(self.host, &cause)).ok()?
    }

    fn start(&mut self, operation: Operation<'_>, data: &Buffer, id: u64) -> Result<Start, Fault> {
        if matches!(operation, Operation::Access(..)) && data.len() > self.longest_access {
            return Ok(Start::Refused);
        }
        let (peer, is_tagged) = (operation.peer(), matches!(operation, Operation::Tagged(..)));
        let resolved = self.resolve(peer)?;
        match direct::start(&mut self.endpoints, &mut self.idle_bounces, resolved, operation, data, id) {
            Ok(ticket) => {
                self.receives.extend(ticket.filter(|_| deaths::are_tolerated()).map(|ticket| (id, (peer, ticket))));
                Ok(Start::Started(()))
            }
            Err(direct::Failure::Posting(Error::Again)) => Ok(Start::NoRoom),
            Err(direct::Failure::Registering(cause)) if !is_tagged => {
                locked_memory::has_run_out(self.host, &cause);
                Ok(Start::Refused)
            }
            // A provider that does not ask for registered memory registers it itself.
            Err(direct::Failure::Posting(cause)) if !is_tagged && locked_memory::has_run_out(self.host, &cause) => {
                Ok(Start::Refused)
            }
            Err(direct::Failure::Posting(cause) | direct::Failure::Registering(cause)) => {
                Err(locked_memory::fault(peer, &cause))
            }
        }
    }
}
