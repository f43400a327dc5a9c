//! The TCP connections that join the first ranks of the hosts in a ring.
//!
//! They are plain sockets, since a NIC may have no context to spare. Each rank calls the next host, shows a password
//! and then sends frames. A host is watched only once its call has come, so a site that filters such connections loses
//! the watch and not the job.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use mpi_base::{open_files, system};
use mpi_memory::Lent;
use rustix::net::sockopt;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::transport::framing;
use crate::transport::network::interface::Interfaces;
use crate::transport::socket::stream::Stream;

/// With more callers than this that have not shown the password, the oldest is hung up on.
const MOST_STRANGERS: usize = 8;

/// A frame with no payload is only a sign of life.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(in crate::transport::network) struct Prefix {
    password: u64,
    len: u64,
}

impl framing::Prefix for Prefix {
    fn payload_len(&self) -> Option<usize> {
        u32::try_from(self.len).ok().map(|len| len as usize)
    }
}

/// The end at which the previous host calls.
pub(in crate::transport::network) enum Inbound {
    Listening { listener: TcpListener, strangers: Vec<TcpStream> },
    Joined(Stream<Prefix>),
    Ended,
}

impl Inbound {
    /// Also gives what a caller needs.
    pub fn open(interfaces: &Interfaces) -> io::Result<(Self, String)> {
        interfaces.listen().map(|(listener, address)| (Self::Listening { listener, strangers: Vec::new() }, address))
    }

    /// What is readable when a frame may have come.
    pub(super) fn socket(&self) -> Option<BorrowedFd<'_>> {
        if let Self::Joined(stream) = self { Some(stream.as_fd()) } else { None }
    }

    /// Reads what has come. True if that was anything.
    pub(super) fn listen(&mut self, password: u64) -> bool {
        match self {
            Self::Listening { listener, strangers } => {
                if system::is_readable(&[&*listener], Duration::ZERO) && open_files::make_room() {
                    let caller = listener.accept().and_then(|(it, _)| it.set_nonblocking(true).map(|()| it));
                    strangers.extend(caller.ok());
                }
                let knows = |stream: &TcpStream| {
                    let mut shown = [0; size_of::<u64>()];
                    stream.peek(&mut shown).is_ok_and(|len| shown[..len] == *password.as_bytes())
                };
                let Some(index) = strangers.iter().position(knows) else {
                    strangers.drain(..strangers.len().saturating_sub(MOST_STRANGERS));
                    return false;
                };
                *self = Self::Joined(Stream::new(Arc::new(strangers.swap_remove(index).into())));
                self.listen(password)
            }
            Self::Joined(stream) if stream.read_error.is_some() => {
                *self = Self::Ended;
                false
            }
            Self::Joined(stream) => stream.fill(usize::MAX),
            Self::Ended => false,
        }
    }

    /// The next payload that has been read.
    pub(super) fn take(&mut self) -> Option<Vec<u8>> {
        let Self::Joined(stream) = self else { return None };
        std::iter::from_fn(|| stream.next_frame().map(|(_, payload)| payload.to_vec())).find(|it| !it.is_empty())
    }
}

/// The end that calls the next host. A failure is left to show as silence there.
pub(super) struct Outbound {
    stream: Stream<Prefix>,
    password: u64,
}

impl Outbound {
    pub fn new(socket: OwnedFd, password: u64) -> Self {
        let mut outbound = Self { stream: Stream::new(Arc::new(socket)), password };
        outbound.send(&[]);
        outbound
    }

    /// Has it fail once the next host has taken nothing for so long.
    pub fn give_up_after(&self, time: Duration) {
        // Without it, a cut link ends the whole job.
        _ = sockopt::set_tcp_user_timeout(&self.stream, time.as_millis().min(i32::MAX as u128) as u32);
    }

    pub fn has_failed(&self) -> bool {
        self.stream.write_error.is_some()
    }

    pub fn send(&mut self, payload: &[u8]) {
        if !payload.is_empty() || !self.stream.has_backlog() {
            let prefix = Prefix { password: self.password, len: payload.len() as u64 };
            self.stream.write(prefix, Lent::new(payload).source());
        }
    }

    /// Sends what there has been no room for. True if some is still left.
    pub fn catch_up(&mut self) -> bool {
        while self.stream.has_backlog() && self.stream.flush() {}
        self.stream.has_backlog()
    }
}
