//! Sends each peer's packets the way that reaches it: through shared memory, over the network, or to another job.

use mpi_base::peer::Peer;
use mpi_base::report;
use mpi_memory::{Buffer, Contiguous, Source};

use super::direct::{Direction, Tag, Tagging, Token};
use super::network::Network;
use super::shm::Shm;
use super::sleep::Rest;
use super::socket::Sockets;
use super::{ExposedMemory, Header, LeadRoom, Sink, Traffic, Transport, Way};
use crate::job::Job;

/// While the network is quiet and neighbours may be sending, it gets one look in this many.
const QUIET_STRIDE: u32 = 8;

/// All the transports of an engine, as one.
pub struct Links {
    job: &'static Job,
    shm: Shm,
    /// To the other hosts of the job.
    pub network: Option<Box<Network>>,
    /// To other jobs.
    pub sockets: Option<Box<Sockets>>,
    /// Whether either of those has been opened, or the job has other hosts.
    reaches_far: bool,
    stride: u32,
    /// The looks until the network's next.
    countdown: u32,
}

/// Calls a method on the transport of a peer. Shared memory knows peers by their index on the host.
macro_rules! routed {
    ($self:ident.$method:ident($peer:ident $(, $argument:expr)*)) => {
        if !$self.reaches_far {
            $self.shm.$method($peer $(, $argument)*)
        } else {
            match ($self.job.near($peer), &mut $self.network, &mut $self.sockets) {
                (Some(index), ..) => $self.shm.$method(index as Peer $(, $argument)*),
                (None, Some(network), _) if $peer < $self.job.size => network.$method($peer $(, $argument)*),
                (None, _, Some(sockets)) if $peer >= $self.job.size => sockets.$method($peer $(, $argument)*),
                _ => out_of_reach(),
            }
        }
    };
}

#[cold]
fn out_of_reach() -> ! {
    let deed = "has used a communicator that was made before MPI_Finalize";
    report::abort(1, &format!("{} {deed}.", report::whereabouts()))
}

impl Links {
    /// Sockets are opened later, if at all.
    pub fn new(job: &'static Job, engine: usize, network: Option<Network>) -> Self {
        let polls_neighbors = job.shares_memory && job.neighbors.size() > 1 && !job.host.crowded;
        let stride = if polls_neighbors { QUIET_STRIDE } else { 1 };
        let (reaches_far, network) = (network.is_some() || job.has_several_hosts(), network.map(Box::new));
        Self { job, shm: Shm::new(job.host, engine), network, sockets: None, reaches_far, stride, countdown: 0 }
    }

    /// Takes the place of the links of a provisional job, and goes on with their counts.
    pub fn succeed(mut self, provisional: &Self) -> Self {
        self.shm.traffic = provisional.shm.traffic;
        self
    }

    /// The transport to other jobs, which is opened on first use.
    pub fn open_sockets(&mut self) -> std::io::Result<&mut Sockets> {
        let sockets = match self.sockets.take() {
            Some(sockets) => sockets,
            None => {
                self.job.host.listen_for_knocks().map_err(std::io::Error::other)?;
                // A thread that sleeps does not watch them yet.
                self.job.host.wake_own();
                Box::new(Sockets::open(self.job)?)
            }
        };
        self.reaches_far = true;
        Ok(self.sockets.insert(sockets))
    }

    /// As [`Shm::send_fast`].
    #[inline(always)]
    pub fn send_fast(&mut self, peer: Peer, header: Header, payload: Contiguous) -> Option<()> {
        let index = if self.reaches_far { self.job.near(peer)? as Peer } else { peer };
        self.shm.send_fast(index, header, payload)
    }

    /// Whether a packet may come from anywhere but shared memory.
    pub fn reaches_far(&self) -> bool {
        self.reaches_far
    }

    /// To be called now and then: gives back what has not been used for a while.
    pub fn tidy(&mut self) {
        self.shm.leave_idle_rings();
    }

    /// Arms the transports. `None` if one has work.
    pub fn prepare_sleep(&mut self) -> Option<Rest> {
        let on_the_bell = Rest { descriptors: None, time: self.job.host.longest_sleep() };
        let mut rest = self.network.as_mut().map_or(Some(on_the_bell), |network| network.prepare_sleep())?;
        (self.countdown, rest.time) = (0, rest.time.min(self.job.host.longest_sleep()));
        if let Some(sockets) = &mut self.sockets {
            sockets.countdown = 0;
            rest.descriptors.get_or_insert_default().push(sockets.poller.clone());
        }
        Some(rest)
    }

    /// What has gone one way.
    pub fn traffic(&self, way: Way) -> Traffic {
        match way {
            Way::Shm => self.shm.traffic,
            Way::Socket => self.sockets.as_ref().map(|sockets| sockets.traffic).unwrap_or_default(),
            _ => {
                self.network.as_ref().filter(|network| network.way() == way).map(|it| it.traffic()).unwrap_or_default()
            }
        }
    }

    #[inline(never)]
    fn receive_from_afar(&mut self, sink: &mut impl Sink) -> bool {
        let received = self.receive_from_network(sink) || self.sockets.as_mut().is_some_and(|it| it.receive(sink));
        if received {
            // It may have been for a thread that sleeps, and that a descriptor can no longer wake.
            self.job.host.wake_own();
        }
        received
    }

    fn receive_from_network(&mut self, sink: &mut impl Sink) -> bool {
        self.countdown = self.countdown.saturating_sub(1);
        let Some(network) = self.network.as_mut().filter(|_| self.countdown == 0) else { return false };
        let received = network.receive(sink);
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
        self.sockets.iter_mut().for_each(|sockets| sockets.set_congested(congested));
    }

    fn chunk_size(&mut self, peer: Peer) -> usize {
        routed!(self.chunk_size(peer))
    }

    fn lead_room(&mut self, peer: Peer, data: &Buffer) -> LeadRoom {
        routed!(self.lead_room(peer, data))
    }

    #[inline(always)]
    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool {
        routed!(self.try_send(peer, header, payload))
    }

    #[inline(always)]
    fn receive(&mut self, sink: &mut impl Sink) -> bool {
        (self.reaches_far && self.receive_from_afar(sink)) || self.shm.receive(sink)
    }

    fn lose(&mut self, peer: Peer) {
        match (self.job.near(peer), &mut self.network) {
            (Some(index), _) => self.shm.lose(index as Peer),
            (None, Some(network)) if peer < self.job.size => network.lose(peer),
            _ => {}
        }
    }

    fn await_room(&mut self, peer: Peer) {
        routed!(self.await_room(peer));
    }

    fn read_in_place(&mut self, peer: Peer, address: u64, len: usize, take: impl FnOnce(&[u8])) -> bool {
        routed!(self.read_in_place(peer, address, len, take))
    }

    fn can_pull(&mut self, peer: Peer) -> bool {
        routed!(self.can_pull(peer))
    }

    fn pull(&mut self, peer: Peer, address: u64, into: &Buffer) -> bool {
        routed!(self.pull(peer, address, into))
    }

    fn expose(&mut self, peer: Peer, data: &Buffer) -> Option<ExposedMemory> {
        routed!(self.expose(peer, data))
    }

    fn start_read(&mut self, peer: Peer, key: &[u8], into: &Buffer, token: Token) -> bool {
        routed!(self.start_read(peer, key, into, token))
    }

    fn tagging(&mut self, peer: Peer) -> Option<Tagging> {
        routed!(self.tagging(peer))
    }

    fn start_tagged(&mut self, peer: Peer, direction: Direction, tag: Tag, data: &Buffer, token: Token) -> bool {
        routed!(self.start_tagged(peer, direction, tag, data, token))
    }
}
