//! Wakes a rank that sleeps on a network's descriptors, by a datagram to a Unix socket that it watches beside them.
//!
//! The datagrams carry nothing, so a stranger's can only cause a look for work.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use mpi_base::{Result, open_files, system};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType};

use super::segment::failure;

pub(super) struct Door {
    socket: OwnedFd,
}

fn address(cookie: u64, rank: usize) -> Result<SocketAddrUnix, Errno> {
    SocketAddrUnix::new_abstract_name(format!("keel-{cookie:016x}-{rank}").as_bytes())
}

fn socket() -> Result<OwnedFd, Errno> {
    let _prepared = open_files::prepare();
    net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)
}

/// Wakes a rank, from this one's own door if it has one.
pub(super) fn knock(own: Option<&Door>, cookie: u64, rank: usize) {
    let send = |from: &OwnedFd| net::sendto(from, &[0], SendFlags::NOSIGNAL, &address(cookie, rank)?);
    // A full queue has woken the rank already, and any other failure leaves it to its time limit.
    _ = own.map_or_else(|| send(&socket()?), |door| send(&door.socket));
}

impl Door {
    pub fn open(cookie: u64, rank: usize) -> Result<Self> {
        let open = socket().and_then(|socket| net::bind(&socket, &address(cookie, rank)?).map(|()| Self { socket }));
        open.map_err(|errno| failure("open a socket for wake-ups", errno))
    }

    pub fn wait<'a>(&'a self, others: impl Iterator<Item = BorrowedFd<'a>>, time: Duration) {
        system::is_readable(&others.chain([self.socket.as_fd()]).collect::<Vec<_>>(), time);
        for _ in (0..64).take_while(|_| net::recv(&self.socket, &mut [0; 1], RecvFlags::empty()).is_ok()) {}
    }
}
