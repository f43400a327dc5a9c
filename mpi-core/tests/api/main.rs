//! The safe API on several ranks. `mpi-core/check` runs these again with a CPU for each rank, and over TCP.

mod aliases;
mod collectives;
mod communicators;
mod data;
mod files;
mod futures;
mod harness;
mod messages;
mod mismatches;
mod misuse;
mod windows;

use mpi_core::{Communicator, ErrorClass, Message, Result};

#[derive(Clone, Copy, Debug, PartialEq, Message)]
#[repr(i16)]
enum Species {
    Electron = -1,
    Ion = 300,
}

/// It has padding, and the compiler reorders its fields.
#[derive(Clone, Copy, Debug, PartialEq, Message)]
struct Particle {
    is_alive: bool,
    at: [f64; 3],
    species: Species,
    id: u32,
}

fn particle(id: usize) -> Particle {
    let species = if id.is_multiple_of(3) { Species::Electron } else { Species::Ion };
    Particle { is_alive: id.is_multiple_of(2), at: [id as f64, 0.5, -1.0], species, id: id as u32 }
}

fn class<T>(result: Result<T>) -> Option<ErrorClass> {
    result.err().map(|error| error.class())
}

/// The ranks after and before this one, in a ring.
fn ring(comm: &Communicator<'_>) -> (usize, usize) {
    ((comm.rank() + 1) % comm.size(), (comm.rank() + comm.size() - 1) % comm.size())
}
