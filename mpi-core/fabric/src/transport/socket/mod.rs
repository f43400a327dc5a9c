//! The transport to the processes of other jobs: a stream socket for each, made by whichever side sends first.
//!
//! If both do at once there are two. Each side reads both and writes one, which keeps its packets in order.

mod frame;
pub mod stream;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use frame::{Kind, MOST_PAYLOAD, Prefix};
use mpi_base::peer::Peer;
use mpi_base::{open_files, report, settings};
use mpi_memory::{Lent, Source};
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::net::sockopt;
use stream::Stream;

use super::{Header, Sink, Traffic, Transport};
use crate::deaths::{self, End};
use crate::foreign::address::{Address, Listener, is_gone};
use crate::foreign::{self, Identity};
use crate::job::Job;

const LISTENER: u64 = 0;
/// With more callers than this that have not shown the key, the oldest is hung up on.
const MOST_STRANGERS: usize = 256;
/// With no link open, one look in this many is a system call.
const IDLE_STRIDE: u32 = 256;
/// How long a death is left to a launcher, which knows its cause.
const LAUNCHER_GRACE: Duration = Duration::from_secs(1);

struct Link {
    stream: Stream<Prefix>,
    /// Unknown until a caller has shown the key.
    peer: Option<Peer>,
    awaits_room: bool,
    /// Whether the peer has disconnected, and has sent no packet since. The end of the link is then no loss.
    is_disconnected: bool,
}

#[derive(Clone, Copy)]
struct Outbound {
    link: u64,
    congested: bool,
}

/// The listener of this process, and its links.
pub struct Sockets {
    job: &'static Job,
    /// Readable whenever there is work.
    pub poller: Arc<OwnedFd>,
    listener: Listener,
    /// By their tokens, which count up.
    links: BTreeMap<u64, Link>,
    last_token: u64,
    outbound: HashMap<Peer, Outbound>,
    /// The links that may have whole frames.
    filled: VecDeque<u64>,
    congested: bool,
    /// The looks until the next system call.
    pub countdown: u32,
    /// What has gone over them.
    pub traffic: Traffic,
}

fn fail(doing: &str, cause: &io::Error) -> ! {
    report::abort(1, &format!("{} cannot {doing}: {}.", report::whereabouts(), open_files::explain(cause)))
}

fn describe(job: &Job, peer: Peer) -> String {
    format!("rank {} of a connected job", Identity::of(job, peer).rank)
}

/// Has the kernel end a connection whose other host keeps silent for the network's timeout. That fails on a Unix socket.
fn keep_alive(socket: &OwnedFd) -> rustix::io::Result<()> {
    const PROBES: u32 = 4;
    let Ok(Some(timeout)) = settings::network_timeout() else { return Ok(()) };
    let pause = (timeout / (PROBES + 1)).min(Duration::from_secs(3600));
    sockopt::set_tcp_keepidle(socket, pause)?;
    sockopt::set_tcp_keepintvl(socket, pause)?;
    sockopt::set_tcp_keepcnt(socket, PROBES)
}

impl Link {
    fn write(&mut self, poller: &OwnedFd, token: u64, kind: Kind, header: Header, payload: Source<'_>) {
        self.stream.write(Prefix::new(kind, header, payload.len), payload);
        self.watch_room(poller, token);
    }

    fn watch_room(&mut self, poller: &OwnedFd, token: u64) {
        if std::mem::replace(&mut self.awaits_room, self.stream.has_backlog()) != self.awaits_room {
            let wanted = if self.awaits_room { EventFlags::IN | EventFlags::OUT } else { EventFlags::IN };
            epoll::modify(poller, &self.stream, EventData::new_u64(token), wanted)
                .unwrap_or_else(|errno| fail("watch a socket", &errno.into()));
        }
    }
}

impl Sockets {
    /// Listens on this host.
    pub fn open(job: &'static Job) -> io::Result<Self> {
        let _prepared = open_files::prepare();
        let poller = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC)?);
        let listener = Listener::open()?;
        listener.sockets().try_for_each(|it| epoll::add(&poller, it, EventData::new_u64(LISTENER), EventFlags::IN))?;
        let (links, outbound, filled, congested, countdown, traffic) = Default::default();
        Ok(Self { job, poller, listener, links, last_token: LISTENER, outbound, filled, congested, countdown, traffic })
    }

    /// How to reach this process: from this host, and if `far` from others too.
    pub fn address(&mut self, far: bool) -> io::Result<Address> {
        if far && let Some(socket) = self.listener.reach_far(0)? {
            epoll::add(&self.poller, socket, EventData::new_u64(LISTENER), EventFlags::IN)?;
        }
        Ok(self.listener.address.clone())
    }

    fn add(&mut self, socket: OwnedFd, peer: Option<Peer>) -> io::Result<u64> {
        self.last_token += 1;
        epoll::add(&self.poller, &socket, EventData::new_u64(self.last_token), EventFlags::IN)?;
        if deaths::are_tolerated() {
            _ = keep_alive(&socket);
        }
        let link = Link { stream: Stream::new(socket.into()), peer, awaits_room: false, is_disconnected: false };
        self.links.insert(self.last_token, link);
        // A look is now a system call, and the other job has taken CPUs that this one had counted on.
        self.job.stop_spinning();
        Ok(self.last_token)
    }

    fn write(&mut self, token: u64, kind: Kind, header: Header, payload: &[u8]) {
        if let Some(link) = self.links.get_mut(&token) {
            link.write(&self.poller, token, kind, header, Lent::new(payload).source());
        }
    }

    fn adopt(&mut self, peer: Peer, link: u64) {
        self.outbound.entry(peer).or_insert(Outbound { link, congested: false });
        if self.congested {
            self.write(link, Kind::Congestion, [1, 0], &[]);
        }
    }

    /// The link to write to a peer on; `None` if that has left MPI.
    fn link_to(&mut self, peer: Peer) -> Option<u64> {
        if let Some(outbound) = self.outbound.get(&peer) {
            return Some(outbound.link);
        }
        let address = foreign::address_of(self.job, peer)?;
        let token = match address.connect().and_then(|socket| self.add(socket, Some(peer))) {
            Ok(token) => token,
            Err(cause) if deaths::are_tolerated() && is_gone(&cause) => {
                self.note_end(peer);
                return None;
            }
            Err(cause) => {
                std::thread::sleep(LAUNCHER_GRACE);
                fail(&format!("reach {}", describe(self.job, peer)), &cause)
            }
        };
        self.write(token, Kind::Hello, [address.key, self.job.id], &self.job.rank.to_le_bytes());
        self.adopt(peer, token);
        Some(token)
    }

    /// Links this process to a peer, so that it hears of its death.
    pub fn watch(&mut self, peer: Peer) {
        self.link_to(peer);
    }

    /// For a job that tolerates faults, once no link to a peer is left.
    fn note_end(&mut self, peer: Peer) {
        deaths::note(peer, if foreign::is_present(self.job, peer) { End::Died } else { End::Left });
        foreign::note_departure(self.job, peer);
        self.outbound.remove(&peer);
    }

    fn accept(&mut self) -> io::Result<()> {
        if let Some(socket) = self.listener.accept()? {
            let token = self.add(socket, None)?;
            self.serve(token, EventFlags::IN);
            let strangers = || self.links.iter().filter(|(_, link)| link.peer.is_none()).map(|(&token, _)| token);
            if let Some(oldest) = strangers().next().filter(|_| strangers().count() > MOST_STRANGERS) {
                self.hang_up(oldest);
            }
        }
        Ok(())
    }

    fn serve(&mut self, token: u64, events: EventFlags) {
        let Some(link) = self.links.get_mut(&token) else { return };
        if link.awaits_room && link.stream.flush() {
            link.watch_room(&self.poller, token);
        }
        if events != EventFlags::OUT {
            link.stream.fill(usize::MAX);
            self.filled.push_back(token);
        }
    }

    fn hang_up(&mut self, token: u64) {
        let Some(link) = self.links.remove(&token) else { return };
        // A child that the program has forked may hold the socket open.
        _ = epoll::delete(&self.poller, link.stream.as_fd());
        let Some(peer) = link.peer else { return };
        if (link.is_disconnected || deaths::are_tolerated()) && self.links.values().any(|it| it.peer == Some(peer)) {
            // The peer may have connected again, and written only to the other link.
            return;
        }
        if deaths::are_tolerated() {
            return self.note_end(peer);
        }
        if !link.is_disconnected && foreign::is_connected(self.job, peer) {
            std::thread::sleep(LAUNCHER_GRACE);
            let deed = "which has ended without MPI_Comm_disconnect or MPI_Finalize";
            report::abort(1, &format!("{} has lost {}, {deed}.", report::whereabouts(), describe(self.job, peer)));
        }
        foreign::note_departure(self.job, peer);
        self.outbound.remove(&peer);
    }

    /// Acts on the next frame of a link. False if there is none.
    fn take_frame(&mut self, token: u64, sink: &mut impl Sink) -> bool {
        let Some(link) = self.links.get_mut(&token) else { return false };
        let frame =
            link.stream.next_frame().and_then(|(prefix, payload)| Some((prefix.kind()?, prefix.header, payload)));
        match (link.peer, frame) {
            (Some(peer), Some((Kind::Packet, header, payload))) => {
                self.traffic.received.count(payload.len());
                sink.deliver_foreign(peer, header, payload);
                link.is_disconnected = false;
            }
            (Some(_), Some((Kind::Disconnected, ..))) => link.is_disconnected = true,
            (Some(peer), Some((Kind::Congestion, [congested, _], _))) => {
                self.outbound.entry(peer).and_modify(|outbound| outbound.congested = congested != 0);
            }
            (Some(peer), Some((Kind::Goodbye, ..))) => foreign::note_departure(self.job, peer),
            (None, Some((Kind::Hello, [key, job], &[a, b, c, d])))
                if key == self.listener.address.key && job != self.job.id =>
            {
                let peer = Identity { job, rank: u32::from_le_bytes([a, b, c, d]) }.peer(self.job, None);
                link.peer = Some(peer);
                self.adopt(peer, token);
            }
            (_, Some(_)) => self.hang_up(token),
            (_, None) => {
                if link.stream.read_error.is_none() {
                    return false;
                }
                self.hang_up(token);
            }
        }
        true
    }

    fn tell(&mut self, wanted: impl Fn(Peer) -> bool, kind: Kind, header: Header) {
        for (&token, link) in self.links.iter_mut().filter(|(_, link)| link.peer.is_some_and(&wanted)) {
            link.write(&self.poller, token, kind, header, Lent::new(&[]).source());
        }
    }

    /// Tells the peers that the end of their links is no death.
    pub fn say_goodbye(&mut self) {
        self.tell(|_| true, Kind::Goodbye, [0; 2]);
    }

    /// Tells some peers that this process shares no communicator with them any more.
    pub fn part_from(&mut self, peers: &BTreeSet<Peer>) {
        self.tell(|peer| peers.contains(&peer), Kind::Disconnected, [0; 2]);
    }

    /// Whether any output waits for room.
    pub fn has_backlog(&self) -> bool {
        self.links.values().any(|link| link.stream.has_backlog())
    }
}

impl Transport for Sockets {
    #[inline(never)]
    fn eager_limit(&mut self, peer: Peer) -> Option<usize> {
        let is_willing =
            self.outbound.get(&peer).map_or_else(|| !deaths::is_dead(peer), |outbound| !outbound.congested);
        is_willing.then_some(MOST_PAYLOAD)
    }

    fn set_congested(&mut self, congested: bool) {
        self.congested = congested;
        self.tell(|_| true, Kind::Congestion, [congested.into(), 0]);
    }

    fn chunk_size(&mut self, _: Peer) -> usize {
        MOST_PAYLOAD
    }

    #[inline(never)]
    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool {
        let Some((token, link)) = self.link_to(peer).and_then(|it| Some((it, self.links.get_mut(&it)?))) else {
            return true;
        };
        let has_room = !link.stream.has_backlog();
        if has_room {
            link.write(&self.poller, token, Kind::Packet, header, payload);
            self.traffic.sent.count(payload.len);
        }
        has_room
    }

    #[inline(never)]
    fn receive(&mut self, sink: &mut impl Sink) -> bool {
        while let Some(&token) = self.filled.front() {
            if self.take_frame(token, sink) {
                return true;
            }
            self.filled.pop_front();
        }
        if self.countdown > 0 {
            self.countdown -= 1;
            return false;
        }
        let mut events = [MaybeUninit::uninit(); 16];
        let events = epoll::wait(&self.poller, &mut events, Some(&Default::default())).map_or(&[][..], |(it, _)| it);
        for &epoll::Event { data, flags } in events {
            match data.u64() {
                LISTENER => self.accept().unwrap_or_else(|cause| fail("take a call from a connected job", &cause)),
                token => self.serve(token, flags),
            }
        }
        self.countdown = if self.links.is_empty() { IDLE_STRIDE } else { 0 };
        !events.is_empty()
    }
}
