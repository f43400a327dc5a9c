//! How much a rank may have in flight.
//!
//! Over UDP, Sandia's library corrupts a put of more than one datagram, and never sends again what the receiver's
//! socket has had no room for. So a frame is one datagram, and what all ranks together can have in flight fits in one
//! socket.

use std::net::SocketAddr;

use mpi_base::system;
use portals_safe::PhysicalId;
use rustix::net::{SocketType, getsockname, sockopt};

pub(super) const LONGEST_FRAME: usize = 16 << 10;
const SHORTEST_FRAME: usize = 1 << 10;
const MOST_PUTS: usize = 2;
/// What Sandia's library puts in front of each datagram, and a little more.
const HEADER: usize = 2 << 10;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub puts: usize,
    pub longest_frame: usize,
}

/// The room of the UDP socket that has an interface's `pid` as its port, as in Sandia's library.
fn socket_room(id: PhysicalId) -> Option<usize> {
    let port = |socket: &_| SocketAddr::try_from(getsockname(socket).ok()?).ok().map(|address| address.port());
    let is_it = |socket: &_| {
        sockopt::socket_type(socket) == Ok(SocketType::DGRAM) && port(socket).map(u32::from) == Some(id.process)
    };
    sockopt::socket_recv_buffer_size(system::copies_of_sockets().find(is_it)?).ok()
}

impl Budget {
    pub fn of(id: PhysicalId, ranks: usize) -> Self {
        let Some(room) = socket_room(id) else { return Self { puts: MOST_PUTS, longest_frame: LONGEST_FRAME } };
        // Linux charges a datagram up to twice its length, and may go on charging a quarter of the room after a read.
        // A rank's own share is for its acknowledgements.
        let share = room * 3 / 4 / 2 / ranks;
        let puts = (share / (HEADER + LONGEST_FRAME)).clamp(1, MOST_PUTS);
        Self { puts, longest_frame: (share / puts).saturating_sub(HEADER).clamp(SHORTEST_FRAME, LONGEST_FRAME) }
    }
}
