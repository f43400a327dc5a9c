//! What a window asks of the network, for puts and gets that need no work by their target.

use mpi_base::Result;
use mpi_fabric::transport::direct::{Direction, ExposedMemory, Remote, Rma, Start};
use mpi_memory::Buffer;

use super::Engine;
use crate::request::OwnedRequest;

impl Engine {
    /// Which puts and gets the network wants by RMA, if any. All ranks of the job get the same answer.
    pub fn rma(&self) -> Option<Rma> {
        self.with(|engine| engine.transport.network.as_ref()?.rma())
    }

    /// Opens the memory of a window to the reads and writes of the job's ranks, if the network can.
    pub fn expose_window(&self, memory: &Buffer) -> Option<ExposedMemory> {
        self.with(|engine| engine.transport.network.as_mut()?.expose_window(memory))
    }

    /// Starts to put or to get all of `data`, which is contiguous. A put is complete once its target can see it.
    pub fn start_access(&self, place: Remote<'_>, direction: Direction, data: &Buffer) -> Result<Start<OwnedRequest>> {
        self.operate(|engine| {
            let Some(network) = &mut engine.transport.network else { return Ok(Start::Refused) };
            Ok(match engine.protocol.start_access(network, place, direction, data)? {
                Start::Started(request) => Start::Started(OwnedRequest(request)),
                Start::NoRoom => Start::NoRoom,
                Start::Refused => Start::Refused,
            })
        })
    }
}
