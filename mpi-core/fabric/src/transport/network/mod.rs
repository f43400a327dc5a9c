//! The transport between hosts. Read the modules in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `fault`, `directory` | The error of a network, and the ranks' addresses |
//! | `interface` | The IP addresses that a job uses |
//! | `frame`, `wire`, `flow`, `transfers`, `wired` | Packets over a library that delivers frames in any order |
//! | `batch` | Joining the short messages of a burst |
//! | `ofi`, `portals` | Those libraries |
//! | `tcp` | Packets over the kernel's sockets |
//! | `watch` | The ring that joins the hosts |
//! | `choice` | How the ranks agree on one network |

// Only libfabric uses all that a wire may do.
#![cfg_attr(not(feature = "libfabric"), allow(dead_code))]

mod batch;
pub mod choice;
mod directory;
mod fault;
mod flow;
mod frame;
mod interface;
#[cfg_attr(not(feature = "libfabric"), path = "no_ofi.rs")]
pub(crate) mod ofi;
#[cfg_attr(not(feature = "portals"), path = "no_portals.rs")]
pub(crate) mod portals;
mod tcp;
#[cfg(test)]
mod tests;
mod transfers;
pub mod watch;
mod wire;
mod wired;

use directory::Directory;
use mpi_base::peer::Peer;
use mpi_base::{Result, standard_streams};
use mpi_memory::{Buffer, Source};
use tcp::Tcp;
use watch::Watch;
use wired::Wired;

use super::direct::{Direction, Remote, Rma, Start, Tag, Tagging, Token};
use super::sleep::Rest;
use super::{ExposedMemory, Header, Sink, Traffic, Transport, Way};

enum Carrier {
    Tcp(Box<Tcp>),
    Wired(Box<Wired>),
}

/// Evaluates an expression for whichever carrier there is.
macro_rules! carried {
    ($carrier:expr, $it:ident => $expression:expr) => {
        match $carrier {
            Carrier::Tcp($it) => $expression,
            Carrier::Wired($it) => $expression,
        }
    };
}

/// The network that a job has agreed on.
pub struct Network {
    carrier: Carrier,
    directory: Directory,
    /// The job's secret.
    pub key: u64,
    watch: Option<Watch>,
    /// Sockets are made whenever a peer calls.
    _reservation: standard_streams::Reservation,
}

impl Network {
    /// Which transport it is.
    pub fn way(&self) -> Way {
        carried!(&self.carrier, it => it.way())
    }

    /// What has gone over it.
    pub fn traffic(&self) -> Traffic {
        carried!(&self.carrier, it => it.traffic)
    }

    /// Arms it. `None` if it has work.
    pub fn prepare_sleep(&mut self) -> Option<Rest> {
        carried!(&mut self.carrier, it => it.prepare_sleep())
    }

    /// Which puts and gets it wants by RMA, if any. All ranks get the same answer.
    ///
    /// After a death each rank frees a window by itself, and could not keep the others' RMA from its memory.
    pub fn rma(&self) -> Option<Rma> {
        match &self.carrier {
            Carrier::Wired(wired) if !crate::deaths::are_tolerated() => wired.rma(),
            _ => None,
        }
    }

    /// Opens the memory of a window to the reads and writes of peers, if it can.
    pub fn expose_window(&mut self, memory: &Buffer) -> Option<ExposedMemory> {
        match &mut self.carrier {
            Carrier::Tcp(_) => None,
            Carrier::Wired(wired) => wired.expose_window(memory),
        }
    }

    /// Starts to put or to get all of `data`, which is contiguous. A put is done once its target can see it.
    pub fn start_access(&mut self, place: Remote<'_>, direction: Direction, data: &Buffer, token: Token) -> Start {
        match &mut self.carrier {
            Carrier::Tcp(_) => Start::Refused,
            Carrier::Wired(wired) => wired.start_access(place, direction, data, token),
        }
    }

    /// Waits until all ranks have come to close theirs: a peer may yet need its last frame.
    pub fn close(mut self) -> Result<()> {
        if let Some(watch) = &self.watch {
            watch.begin_closing();
        }
        carried!(&mut self.carrier, it => it.linger(self.directory.exchange))
    }
}

impl Transport for Network {
    #[inline(never)]
    fn eager_limit(&mut self, peer: Peer) -> Option<usize> {
        carried!(&mut self.carrier, it => it.eager_limit(peer))
    }

    fn set_congested(&mut self, congested: bool) {
        carried!(&mut self.carrier, it => it.set_congested(congested));
    }

    fn chunk_size(&mut self, peer: Peer) -> usize {
        carried!(&mut self.carrier, it => it.chunk_size(peer))
    }

    #[inline(never)]
    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool {
        carried!(&mut self.carrier, it => it.try_send(peer, header, payload))
    }

    fn receive(&mut self, sink: &mut impl Sink) -> bool {
        carried!(&mut self.carrier, it => it.receive(sink))
    }

    fn lose(&mut self, peer: Peer) {
        carried!(&mut self.carrier, it => it.lose(peer));
    }

    fn expose(&mut self, peer: Peer, data: &Buffer) -> Option<ExposedMemory> {
        carried!(&mut self.carrier, it => it.expose(peer, data))
    }

    fn start_read(&mut self, peer: Peer, key: &[u8], into: &Buffer, token: Token) -> bool {
        carried!(&mut self.carrier, it => it.start_read(peer, key, into, token))
    }

    fn tagging(&mut self, peer: Peer) -> Option<Tagging> {
        carried!(&mut self.carrier, it => it.tagging(peer))
    }

    fn start_tagged(&mut self, peer: Peer, direction: Direction, tag: Tag, data: &Buffer, token: Token) -> bool {
        carried!(&mut self.carrier, it => it.start_tagged(peer, direction, tag, data, token))
    }
}
