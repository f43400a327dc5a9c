//! Hands the buffers of a [`Collective`] to its fast path. That serves persistent calls, a user's functions, a single value
//! of a padded type such as `MPI_DOUBLE_INT`, and Keel's own calls. With `None` nothing has happened.

use mpi_base::{Error, Result, error};
use mpi_engine::OwnedRequest;
use mpi_memory::{Buffer, Contiguous, Reducer};

use super::Collective::{self, *};
use super::algorithm::shared::Reduction;
use super::board::Part;
use super::pace::Pace;
use super::{Argument, Blocks, BlocksArgument, BufferArgument};
use crate::communicator::Communicator;

/// An argument that a collective has kept. It is missing where it is in place or does not count.
struct Kept<'a, T> {
    value: Option<&'a T>,
    /// Only then does the call end before a buffer's own memory may be freed.
    is_waited_for: bool,
}

impl<T> Clone for Kept<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Kept<'_, T> {}

impl<'a, T> Kept<'a, T> {
    #[inline(always)]
    fn at(pace: Pace<'_>, value: impl Into<Option<&'a T>>) -> Self {
        Self { value: value.into(), is_waited_for: matches!(pace, Pace::Wait) }
    }

    #[inline(always)]
    fn bytes_of(self, buffer: &Buffer) -> Option<Contiguous> {
        if self.is_waited_for { buffer.address().map(|_| Part::of(buffer).bytes()) } else { buffer.as_contiguous() }
    }
}

impl<T> Argument for Kept<'_, T> {
    fn address(self) -> Option<usize> {
        self.value.map(|kept| std::ptr::from_ref(kept).addr())
    }
}

impl BufferArgument for Kept<'_, Buffer> {
    fn buffer(self) -> Result<Buffer> {
        self.value.cloned().ok_or_else(not_in_place)
    }

    #[inline(always)]
    fn contiguous(self) -> Option<Contiguous> {
        self.bytes_of(self.value?)
    }
}

impl BlocksArgument for Kept<'_, Blocks> {
    const EVEN: bool = true;

    fn blocks(self, _: usize) -> Result<Blocks> {
        self.value.cloned().ok_or_else(not_in_place)
    }

    #[inline(always)]
    fn two_blocks(self) -> Option<[Contiguous; 2]> {
        let block = |index| {
            let (buffer, start, len) = self.value?.locate(index);
            Some(Part::from(self.bytes_of(buffer)?).slice(start, len).bytes())
        };
        Some([block(0)?, block(1)?])
    }

    #[inline(always)]
    fn even_blocks(self, _: usize) -> Option<Contiguous> {
        self.bytes_of(self.value?.whole()?)
    }
}

fn not_in_place() -> Error {
    error!(Buffer, "MPI_IN_PLACE is not allowed here")
}

impl Collective {
    /// It has been admitted, and has no checksum.
    #[inline(never)]
    pub(super) fn take_fast_path(&self, comm: &Communicator, pace: Pace<'_>) -> Option<Result<OwnedRequest>> {
        let waited = |done: Option<Result<()>>| Some(done?.map(|()| OwnedRequest::COMPLETE));
        let (buffer, all) = (|it| Kept::<Buffer>::at(pace, it), |it| Kept::<Blocks>::at(pace, it));
        let by_function = |reduction, reducer: &Reducer, send: Option<_>, receive: Option<_>| {
            matches!(pace, Pace::Wait).then_some(())?;
            let output = receive.map_or(Some(None), |_| buffer(receive).contiguous().map(Some))?;
            waited(comm.reduce_by_function_fast(reduction, reducer, buffer(send.or(receive)).contiguous()?, output))
        };
        match self {
            Barrier if matches!(pace, Pace::Wait) => waited(comm.barrier_fast()),
            Barrier => comm.start_barrier_fast(pace),
            Broadcast { data, role } => comm.broadcast_fast(pace, buffer(Some(data)), role.root as i32),
            Gather { own, blocks, role, .. } => {
                comm.gather_fast(pace, buffer(own.as_ref()), all(blocks.as_ref()), role.root as i32)
            }
            Scatter { own, blocks, even, role } if *even || comm.is_pair() => {
                comm.scatter_fast(pace, all(blocks.as_ref()), buffer(own.as_ref()), role.root as i32)
            }
            Allgather { send, receive } => comm.allgather_fast(pace, buffer(send.as_ref()), all(Some(receive))),
            Alltoall { send, receive } => comm.alltoall_fast(pace, all(send.as_ref()), all(Some(receive))),
            Reduce { send, receive, reducer, role } => match reducer.kernel() {
                None => by_function(Reduction::ForRoot(role.root), reducer, send.as_ref(), receive.as_ref()),
                kernel => {
                    comm.reduce_fast(pace, [send, receive].map(|it| buffer(it.as_ref())), || kernel, role.root as i32)
                }
            },
            ReduceScatter { send, receive, reducer, .. } if comm.is_pair() => {
                let buffers = [buffer(Some(send)).contiguous()?, buffer(Some(receive)).contiguous()?];
                comm.reduce_scatter_as_pair(pace, buffers, reducer.kernel()?)
            }
            &Scan { ref send, ref receive, ref reducer, inclusive } => match reducer.kernel() {
                None => by_function(Reduction::Scan { inclusive }, reducer, send.as_ref(), Some(receive)),
                kernel => comm.scan_fast(pace, [send.as_ref(), Some(receive)].map(buffer), || kernel, inclusive),
            },
            Allreduce { send, receive, reducer } => {
                let Some(kernel) = reducer.kernel() else {
                    return by_function(Reduction::ForAll, reducer, send.as_ref(), Some(receive));
                };
                let [input, output] =
                    [send.as_ref().unwrap_or(receive), receive].map(|it| buffer(Some(it)).contiguous());
                match pace {
                    Pace::Wait => waited(comm.allreduce_fast(input?, output?, kernel, 0)),
                    _ => comm.start_allreduce_fast(pace, input?, output?, kernel),
                }
            }
            Scatter { .. } | ReduceScatter { .. } | Transfers { .. } => None,
        }
    }
}
