//! Sends each peer's packets the way that reaches it: through shared memory, or over the network.

use super::network::Network;
use super::shm::Shm;
use super::{Exposure, Header, Peer, Sink, Traffic, Transport, Way};
use crate::buffer::{Buffer, Source};
use crate::job::Job;

/// While the network is quiet and neighbours may be sending, it gets one look in this many.
const QUIET_STRIDE: u32 = 8;

pub(crate) struct Links {
    job: &'static Job,
    shm: Shm,
    pub network: Option<Box<Network>>,
    stride: u32,
    /// The looks until the network's next.
    countdown: u32,
}

/// Calls a method on the transport of a peer. Shared memory knows peers by their index on the host.
macro_rules! routed {
    ($self:ident.$method:ident($peer:ident $(, $argument:expr)*)) => {
        match $self.network.as_deref_mut().map(|network| (network, $self.job.near($peer))) {
            Some((network, None)) => network.$method($peer $(, $argument)*),
            route => $self.shm.$method(route.and_then(|(_, index)| index).map_or($peer, |index| index as Peer) $(, $argument)*),
        }
    };
}

impl Links {
    pub fn new(job: &'static Job, network: Option<Network>) -> Self {
        let polls_neighbors = job.shares_memory && job.neighbors.size() > 1 && !job.host.crowded;
        let stride = if polls_neighbors { QUIET_STRIDE } else { 1 };
        Self { job, shm: Shm::new(job.host), network: network.map(Box::new), stride, countdown: 0 }
    }

    pub fn traffic(&self, way: Way) -> Traffic {
        match way {
            Way::Shm => self.shm.traffic,
            _ => self.network.as_ref().filter(|network| network.way() == way).map(|it| it.traffic).unwrap_or_default(),
        }
    }

    #[inline(never)]
    fn receive_from_afar(&mut self, sink: &mut impl Sink) -> bool {
        self.countdown = self.countdown.saturating_sub(1);
        let Some(network) = self.network.as_mut().filter(|_| self.countdown == 0) else { return false };
        let received = network.receive(sink);
        if received {
            // It may have been for a thread that sleeps, and that the network can no longer wake.
            self.job.host.wake_own();
        }
        // After a packet, shared memory gets one look, so that neither starves the other.
        self.countdown = if received { self.stride.min(2) } else { self.stride };
        received
    }
}

impl Transport for Links {
    #[inline(always)]
    fn eager_limit(&mut self, peer: Peer) -> Option<usize> {
        routed!(self.eager_limit(peer))
    }

    fn set_congested(&mut self, congested: bool) {
        self.shm.set_congested(congested);
        self.network.iter_mut().for_each(|network| network.set_congested(congested));
    }

    fn chunk_size(&mut self, peer: Peer) -> usize {
        routed!(self.chunk_size(peer))
    }

    #[inline(always)]
    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool {
        routed!(self.try_send(peer, header, payload))
    }

    #[inline(always)]
    fn receive(&mut self, sink: &mut impl Sink) -> bool {
        (self.network.is_some() && self.receive_from_afar(sink)) || self.shm.receive(sink)
    }

    fn await_room(&mut self, peer: Peer) {
        routed!(self.await_room(peer));
    }

    fn prefers_pull(&mut self, peer: Peer) -> bool {
        routed!(self.prefers_pull(peer))
    }

    fn can_pull(&mut self, peer: Peer) -> bool {
        routed!(self.can_pull(peer))
    }

    fn pull(&mut self, peer: Peer, address: u64, into: &Buffer) -> bool {
        routed!(self.pull(peer, address, into))
    }

    fn expose(&mut self, peer: Peer, data: &Buffer) -> Option<Exposure> {
        routed!(self.expose(peer, data))
    }

    fn start_read(&mut self, peer: Peer, key: &[u8], into: &Buffer, token: u32) -> bool {
        routed!(self.start_read(peer, key, into, token))
    }
}
