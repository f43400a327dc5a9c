//! The wire over Portals 4: acknowledged puts, packed into a few regions that take any message.

#![allow(unsafe_code)]

mod budget;

use std::time::Duration;

use budget::{Budget, LONGEST_FRAME};
use mpi_base::peer::Peer;
use portals_safe::{Access, Device, Entry, EntryOptions, Error, EventQueue, Failure, Interface, Match, Matching};
use portals_safe::{MemoryDescriptor, PhysicalId, Portal, PortalOptions, Portals, Region, Target, Transfer};

use super::directory::Directory;
use super::fault::Fault;
use super::wire::{Event, Properties, Wire};
use crate::transport::Way;

const PORTAL: u32 = 0;
const REGIONS: usize = 8;
const REGION_BYTES: usize = 256 << 10;
/// The peer's library acknowledges a put by itself, though perhaps from a thread that has to wait for a CPU.
const PATIENCE: Duration = Duration::from_secs(1);
/// Room for the events of regions that are full of the shortest frames.
const EVENTS: usize = 64 << 10;

/// Whether the user or the build has named a library. No other is opened unless Portals is forced.
pub(crate) fn is_configured() -> bool {
    portals_safe::sys::load().is_ok()
}

fn fault(cause: impl std::fmt::Display) -> Fault {
    Fault::new(None, format!("Portals: {cause}"))
}

enum Send {
    Idle(MemoryDescriptor),
    Busy { transfer: Transfer, peer: Peer, len: usize },
}

struct Connected {
    sends: Vec<Option<Send>>,
    longest_frame: usize,
    /// Whether the last put that has ended was dropped, and has gone again.
    is_retrying: bool,
    regions: Vec<(Entry, Region)>,
    portal: Portal<Matching>,
    queue: EventQueue,
    /// Where a frame is copied to, since a region lends no slice.
    frame: Vec<u8>,
    _interface: Interface<Matching>,
}

struct PortalsWire {
    id: PhysicalId,
    unmapped: Option<portals_safe::UnmappedInterface<Matching>>,
    connected: Option<Connected>,
}

pub(super) fn open(forced: bool) -> Result<Box<dyn Wire>, Fault> {
    // SAFETY: by forcing this transport, the user says that the host's library is the one to use.
    let found = || unsafe { Portals::from_functions(portals_safe::sys::load_unverified()?) };
    let portals = if forced { found() } else { Portals::open() }.map_err(|cause| Fault::new(None, cause))?;
    let unmapped = portals.interface(Device::Default).map_err(fault)?;
    Ok(Box::new(PortalsWire { id: unmapped.physical_id(), unmapped: Some(unmapped), connected: None }))
}

fn append(portal: &Portal<Matching>, region: &Region, index: usize) -> Result<Entry, Error> {
    portal.append(region, Match::any().whole().packed(LONGEST_FRAME), EntryOptions::new(Access::Put).tag(index as u64))
}

impl Connected {
    fn new(interface: Interface<Matching>, Budget { puts, longest_frame }: Budget) -> Result<Self, Error> {
        let queue = interface.event_queue(EVENTS)?;
        let portal = interface.portal(&queue, PortalOptions::new().index(PORTAL))?;
        let region = |index| {
            let region = Region::zeroed(REGION_BYTES);
            Ok((append(&portal, &region, index)?, region))
        };
        let regions = (0..REGIONS).map(region).collect::<Result<_, Error>>()?;
        let sends = (0..puts)
            .map(|_| queue.bind(vec![0; longest_frame]).map(Send::Idle).map(Some))
            .collect::<Result<_, _>>()?;
        let frame = vec![0; LONGEST_FRAME];
        Ok(Self { sends, longest_frame, is_retrying: false, regions, portal, queue, frame, _interface: interface })
    }

    fn put(&mut self, index: usize, descriptor: MemoryDescriptor, peer: Peer, len: usize) -> Result<(), Fault> {
        let transfer = descriptor.put(..len, Target::new(peer, PORTAL).notify(index as u64));
        self.sends[index] =
            Some(Send::Busy { transfer: transfer.map_err(|failed| Fault::new(peer, failed.error))?, peer, len });
        Ok(())
    }

    fn end_send(&mut self, index: usize) -> Result<bool, Fault> {
        let Some(Send::Busy { transfer, peer, len }) = self.sends.get_mut(index).and_then(Option::take) else {
            return Ok(false);
        };
        let outcome = transfer.wait().map_err(|failed| (failed.error, failed.value));
        self.is_retrying = outcome.is_err();
        match outcome {
            Ok(completed) => self.sends[index] = Some(Send::Idle(completed.descriptor)),
            // The peer's regions are full until it next polls. Trying again is no progress, so the rank may rest.
            Err((Error::Delivery(Failure::Dropped), Some(descriptor))) => {
                return self.put(index, descriptor, peer, len).map(|()| false);
            }
            Err((cause, _)) => return Err(Fault::new(peer, cause)),
        }
        Ok(true)
    }
}

impl Wire for PortalsWire {
    fn properties(&self) -> Properties {
        Properties::new(Way::Portals, self.connected.as_ref().map_or(LONGEST_FRAME, |wire| wire.longest_frame))
    }

    fn address(&self) -> Result<Vec<u8>, Fault> {
        Ok(self.id.to_bytes().into())
    }

    /// Logical addressing takes every address at once.
    fn connect(&mut self, directory: Directory) -> Result<(), Fault> {
        let Some(unmapped) = self.unmapped.take() else { return Ok(()) };
        let id = |peer| {
            let bytes = directory.address(peer)?.try_into();
            bytes.map(PhysicalId::from_bytes).map_err(|_| Fault::new(peer, "its address is not one of Portals"))
        };
        let map = (0..directory.ranks).map(id).collect::<Result<Vec<_>, _>>()?;
        let budget = Budget::of(self.id, directory.ranks as usize);
        self.connected = Some(unmapped.set_map(&map).and_then(|it| Connected::new(it, budget)).map_err(fault)?);
        Ok(())
    }

    fn patience(&self) -> Duration {
        if self.connected.as_ref().is_some_and(|wire| !wire.is_retrying) { PATIENCE } else { Duration::ZERO }
    }

    fn try_send(&mut self, peer: Peer, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> Result<bool, Fault> {
        let Some(wire) = &mut self.connected else { return Ok(false) };
        let idle = wire.sends.iter().position(|send| matches!(send, Some(Send::Idle(_))));
        let Some((index, Some(Send::Idle(mut descriptor)))) = idle.map(|index| (index, wire.sends[index].take()))
        else {
            return Ok(false);
        };
        fill(&mut descriptor[..len]);
        wire.put(index, descriptor, peer, len).map(|()| true)
    }

    fn poll(&mut self, take: &mut dyn FnMut(Event<'_>)) -> Result<bool, Fault> {
        let Some(wire) = &mut self.connected else { return Ok(false) };
        match wire.queue.poll().map_err(fault)? {
            None => return Ok(false),
            Some(portals_safe::Event::Arrived(arrival)) => {
                if let Some(((region, offset), frame)) =
                    arrival.location.as_ref().zip(wire.frame.get_mut(..arrival.length))
                {
                    region.read(*offset, frame);
                    take(Event::Frame(frame));
                }
            }
            Some(portals_safe::Event::Unlinked { tag }) => {
                if let Some((entry, region)) = wire.regions.get_mut(tag as usize) {
                    *entry = append(&wire.portal, region, tag as usize).map_err(fault)?;
                }
            }
            Some(portals_safe::Event::Done { tag }) => return wire.end_send(tag as usize),
            Some(portals_safe::Event::Lost) => return Err(fault("its event queue has overflowed")),
            Some(_) => {}
        }
        Ok(true)
    }
}
