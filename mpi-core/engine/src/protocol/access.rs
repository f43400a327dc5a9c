//! Puts and gets by RMA. Each is a request that ends when the network says so; no packet is sent for it.

use mpi_base::Result;
use mpi_fabric::transport::direct::{Direction, Remote, Start};
use mpi_fabric::transport::network::Network;
use mpi_memory::Buffer;

use super::Protocol;
use super::state::State;
use super::token::Errand;
use crate::request::Request;
use crate::status::Outcome;

impl Protocol {
    /// Starts to put or to get all of `data`, which is contiguous.
    pub(crate) fn start_access(
        &mut self,
        network: &mut Network,
        place: Remote<'_>,
        direction: Direction,
        data: &Buffer,
    ) -> Result<Start<Request>> {
        let request = self.requests.insert(State::Task(None))?;
        let failure = match network.start_access(place, direction, data, Errand::Access(request).token()) {
            Start::Started(()) => {
                self.accesses += 1;
                return Ok(Start::Started(request));
            }
            Start::NoRoom => Start::NoRoom,
            Start::Refused => Start::Refused,
        };
        self.requests.remove(request);
        Ok(failure)
    }

    pub(super) fn on_accessed(&mut self, request: Request) {
        self.accesses -= 1;
        self.requests.complete(request, Outcome::EMPTY);
    }
}
