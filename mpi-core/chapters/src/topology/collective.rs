//! From the arguments of a neighbourhood collective to a [`Collective`].

use mpi_base::Result;
use mpi_memory::Buffer;

use crate::collective::{BlocksArgument, BufferArgument, Collective};
use crate::communicator::Communicator;

impl Collective {
    /// `MPI_Neighbor_allgather` and `MPI_Neighbor_allgatherv`. A rank that sends to nobody needs no send buffer.
    pub fn neighbor_allgather(
        comm: &Communicator,
        send: impl BufferArgument,
        receive: impl BlocksArgument,
    ) -> Result<Self> {
        let neighbors = comm.neighbors()?;
        let send = if neighbors.destinations.is_empty() { Buffer::EMPTY } else { send.buffer()? };
        Ok(neighbors.allgather(&send, &receive.blocks(neighbors.sources.len())?))
    }

    /// `MPI_Neighbor_alltoall`, `MPI_Neighbor_alltoallv` and `MPI_Neighbor_alltoallw`.
    pub fn neighbor_alltoall<B: BlocksArgument>(comm: &Communicator, send: B, receive: B) -> Result<Self> {
        let neighbors = comm.neighbors()?;
        let send = send.blocks(neighbors.destinations.len())?;
        Ok(neighbors.alltoall(&send, &receive.blocks(neighbors.sources.len())?))
    }
}
