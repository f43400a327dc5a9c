//! Which arguments of an accumulate count.

use mpi_base::{Result, ensure};
use mpi_memory::{Buffer, Builtin};

use super::Window;
use super::access::Place;
use crate::collective::BufferArgument;

impl Window {
    /// [`accumulate`](Self::accumulate), from arguments that have not been read yet. `MPI_NO_OP` has no operands, so
    /// with it `origin` may be anything.
    #[inline(always)]
    pub fn accumulate_from<'a, B: BufferArgument>(
        &self,
        origin: B,
        result: Option<B>,
        place: impl FnOnce() -> Result<Place<'a>>,
        op: Builtin,
    ) -> Result<()> {
        ensure!(op != Builtin::NoOp || result.is_some(), Op, "op is MPI_NO_OP, which is only for the calls that fetch");
        let result = if let Some(result) = result { Some(result.buffer()?) } else { None };
        let origin = if op == Builtin::NoOp { Buffer::EMPTY } else { origin.buffer()? };
        self.accumulate(&origin, result.as_ref(), place()?, op)
    }
}
