//! The bytes that have been accepted and that the kernel does not have yet: what a socket has had no room for, and the
//! batch of a burst.
//!
//! The program may compute for hours once its send has returned, so a thread sends them if no call of MPI does.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mpi_base::Guarded;
use mpi_base::peer::Peer;
use mpi_memory::Source;
use rustix::io::{Errno, Result};
use rustix::net::{SendFlags, send};

use crate::transport::network::batch::alarm::Alarm;

/// How often the thread tries a socket that is full.
const RETRY: Duration = Duration::from_millis(2);

struct Unsent {
    socket: Arc<OwnedFd>,
    bytes: Vec<u8>,
    /// The kernel tells an error only once, and maybe to the thread.
    error: Option<Errno>,
}

impl Unsent {
    /// True if nothing is left.
    fn flush(&mut self) -> Result<bool> {
        if self.error.is_none() {
            match send(&self.socket, &self.bytes, SendFlags::NOSIGNAL) {
                Ok(sent) => _ = self.bytes.drain(..sent),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(errno) => self.error = Some(errno),
            }
        }
        self.error.map_or(Ok(self.bytes.is_empty()), Err)
    }
}

#[derive(Default)]
pub(super) struct Backlog {
    /// From the first use on.
    alarm: Option<Alarm>,
    unsent: Arc<Guarded<HashMap<Peer, Unsent>>>,
}

impl Backlog {
    /// Keeps some bytes and then a payload behind those that wait for a peer. Gives how many wait now.
    pub fn keep(&mut self, peer: Peer, socket: &Arc<OwnedFd>, head: &[u8], payload: Source<'_>) -> usize {
        let mut all = self.unsent.lock();
        let new = || Unsent { socket: socket.clone(), bytes: Vec::new(), error: None };
        let bytes = &mut all.entry(peer).or_insert_with(new).bytes;
        bytes.extend_from_slice(head);
        payload.append_to(bytes);
        bytes.len()
    }

    /// True if nothing waits for the peer any more.
    pub fn flush(&mut self, peer: Peer) -> Result<bool> {
        let mut all = self.unsent.lock();
        let is_empty = all.get_mut(&peer).map_or(Ok(true), Unsent::flush)?;
        if is_empty {
            all.remove(&peer);
        }
        Ok(is_empty)
    }

    pub fn forget(&mut self, peer: Peer) {
        self.unsent.lock().remove(&peer);
    }

    /// Has the thread send all that is kept by then: no sooner than `soonest`, and at the `latest`.
    pub fn send_between(&mut self, soonest: Duration, latest: Duration) -> std::io::Result<()> {
        let alarm = match &mut self.alarm {
            Some(alarm) => alarm,
            none => {
                let (unsent, _prepared) = (self.unsent.clone(), mpi_base::open_files::prepare());
                none.insert(Alarm::new(move || {
                    let mut all = unsent.lock();
                    all.retain(|_, each| each.flush() != Ok(true));
                    all.values().any(|each| each.error.is_none()).then_some(RETRY)
                })?)
            }
        };
        alarm.ring_between(Instant::now(), soonest, latest).then_some(()).ok_or(Errno::INVAL.into())
    }

    /// As [`send_between`](Self::send_between), for a socket that is full.
    pub fn send_soon(&mut self) -> std::io::Result<()> {
        self.send_between(RETRY / 100, RETRY)
    }

    /// Spares the thread a wake-up, if there is nothing for it to send.
    pub fn settle(&mut self) {
        if self.unsent.lock().is_empty() {
            self.alarm.iter_mut().for_each(Alarm::clear);
        }
    }
}
