//! Keeps descriptors free for the connections that a provider accepts.
//!
//! When `accept` fails, a provider says nothing and tries again at the next poll, so the caller would wait for ever.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use mpi_base::{open_files, system};
use rustix::net::sockopt::socket_acceptconn;

use crate::transport::network::fault::Fault;

/// One poll in so many reads the clock.
const STRIDE: u8 = 64;
const PAUSE: Duration = Duration::from_millis(20);
/// For how many looks a caller may wait, since the program may be about to close some of its files.
const PATIENCE: u32 = 50;

pub(super) struct Listeners {
    /// Copies of the provider's.
    sockets: Vec<OwnedFd>,
    countdown: u8,
    next_look: Instant,
    starved_looks: u32,
}

/// The listening sockets of the process, with their inodes.
fn listening() -> Vec<(u64, OwnedFd)> {
    system::copies_of_sockets()
        .filter(|socket| socket_acceptconn(socket).unwrap_or(false))
        .filter_map(|socket| Some((rustix::fs::fstat(&socket).ok()?.st_ino, socket)))
        .collect()
}

impl Listeners {
    /// Finds the sockets that `open` begins to listen on.
    pub fn of<T>(open: impl FnOnce() -> T) -> (T, Self) {
        let before: Vec<_> = listening().into_iter().map(|(inode, _)| inode).collect();
        let opened = open();
        let sockets = listening().into_iter().filter(|(inode, _)| !before.contains(inode));
        let sockets = sockets.map(|(_, socket)| socket).collect();
        (opened, Self { sockets, countdown: STRIDE, next_look: Instant::now(), starved_looks: 0 })
    }

    /// To be called at each poll. It fails once a caller has waited long for a descriptor that cannot be had.
    #[inline]
    pub fn tend(&mut self) -> Result<(), Fault> {
        self.countdown -= 1;
        if self.countdown > 0 { Ok(()) } else { self.look() }
    }

    #[cold]
    fn look(&mut self) -> Result<(), Fault> {
        let now = Instant::now();
        self.countdown = STRIDE;
        if now < self.next_look {
            return Ok(());
        }
        self.next_look = now + PAUSE;
        let is_starved = !open_files::make_room() && system::is_readable(&self.sockets, Duration::ZERO);
        self.starved_looks = if is_starved { self.starved_looks + 1 } else { 0 };
        if self.starved_looks < PATIENCE { Ok(()) } else { Err(Fault::new(None, "a peer cannot connect")) }
    }
}
