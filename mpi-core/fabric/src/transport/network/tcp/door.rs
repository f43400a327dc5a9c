//! Takes calls, and hangs up on those that do not come from a rank of the job.

use std::collections::BTreeMap;
use std::io;
use std::net::TcpListener;
use std::os::fd::OwnedFd;

use mpi_base::open_files;
use mpi_base::peer::Peer;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SocketFlags, accept_with, recv};
use zerocopy::{FromBytes, IntoBytes};

use super::frame::Prefix;

/// The listener's token in the poller. Those of the callers follow it.
pub(super) const DOOR: u64 = 1 << 32;
/// With this many more silent callers than the job has ranks, the oldest is hung up on.
const MOST_STRANGERS: usize = 64;

struct Caller {
    socket: OwnedFd,
    greeting: Vec<u8>,
}

pub(super) struct Door {
    listener: TcpListener,
    key: u64,
    rank: Peer,
    ranks: u32,
    /// By their tokens, which count up.
    callers: BTreeMap<u64, Caller>,
    last_token: u64,
}

impl Door {
    pub fn new(listener: TcpListener, poller: &OwnedFd, key: u64, rank: Peer, ranks: u32) -> io::Result<Self> {
        epoll::add(poller, &listener, EventData::new_u64(DOOR), EventFlags::IN)?;
        Ok(Self { listener, key, rank, ranks, callers: BTreeMap::new(), last_token: DOOR })
    }

    /// Acts on an event. Gives a connection whose caller has proved to be a rank.
    pub fn serve(&mut self, poller: &OwnedFd, token: u64) -> io::Result<Option<(Peer, OwnedFd)>> {
        let token = if token == DOOR { self.accept(poller)? } else { Some(token) };
        Ok(token.and_then(|token| self.hear(poller, token)))
    }

    fn accept(&mut self, poller: &OwnedFd) -> io::Result<Option<u64>> {
        let _prepared = open_files::prepare();
        let socket = match accept_with(&self.listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK) {
            Ok(socket) => socket,
            Err(errno @ (Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM | Errno::BADF)) => {
                return self.drop_oldest(poller).map(|()| None).ok_or(errno.into());
            }
            // The caller has gone again, or the network has failed it.
            Err(_) => return Ok(None),
        };
        if self.callers.len() >= self.ranks as usize + MOST_STRANGERS {
            self.drop_oldest(poller);
        }
        self.last_token += 1;
        epoll::add(poller, &socket, EventData::new_u64(self.last_token), EventFlags::IN)?;
        self.callers.insert(self.last_token, Caller { socket, greeting: Vec::new() });
        Ok(Some(self.last_token))
    }

    fn drop_oldest(&mut self, poller: &OwnedFd) -> Option<()> {
        self.take(poller, *self.callers.keys().next()?).map(drop)
    }

    fn take(&mut self, poller: &OwnedFd, token: u64) -> Option<Caller> {
        // A child that the program has forked may hold the socket open.
        self.callers.remove(&token).inspect(|caller| _ = epoll::delete(poller, &caller.socket))
    }

    /// Reads nothing beyond the greeting.
    fn hear(&mut self, poller: &OwnedFd, token: u64) -> Option<(Peer, OwnedFd)> {
        let (caller, mut bytes) = (self.callers.get_mut(&token)?, [0; Prefix::BYTES]);
        match recv(&caller.socket, &mut bytes[caller.greeting.len()..], RecvFlags::empty()) {
            Ok((len @ 1.., _)) => caller.greeting.extend_from_slice(&bytes[caller.greeting.len()..][..len]),
            Err(Errno::AGAIN | Errno::INTR) => return None,
            _ => return self.take(poller, token).and(None),
        }
        let hello = Prefix::read_from_bytes(&caller.greeting).ok()?;
        let caller = self.take(poller, token)?;
        let peer = Peer::try_from(hello.header[1]).ok().filter(|&peer| peer < self.ranks)?;
        (hello.as_bytes() == Prefix::hello(self.key, peer, self.rank).as_bytes()).then_some((peer, caller.socket))
    }
}
