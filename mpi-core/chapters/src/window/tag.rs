//! The tags of a window's own communicator.

use mpi_base::Result;
use mpi_engine::OwnedRequest;
use mpi_memory::Buffer;

use crate::communicator::Communicator;
use crate::point_to_point::SendMode;

/// From `MPI_Win_post` to `MPI_Win_start`.
pub(super) const POSTED: i32 = 0;
/// From `MPI_Win_complete` to `MPI_Win_wait`.
pub(super) const COMPLETED: i32 = 1;
/// Operands that are too long for their active message.
pub(super) const DATA: i32 = 3;
pub(super) const REPLY: i32 = 4;
pub(super) const GRANT: i32 = 5;
/// The notice of an access that has missed the memory of a dynamic window.
pub(super) const MISSED: i32 = 6;
/// Active messages take the next tag at each fence, so that none overtakes one from before it.
pub(super) const FIRST_ACTIVE: i32 = 7;

/// Starts a send.
#[inline(never)]
pub(super) fn send(comm: &Communicator, data: &Buffer, rank: i32, tag: i32) -> Result<OwnedRequest> {
    let sent = data.as_contiguous().and_then(|data| comm.send_fast(data, rank, tag));
    sent.map_or_else(|| comm.start_send(SendMode::Standard, data, rank, tag), Ok)
}

/// The same for bytes that may change once it returns. Unless they can go at once, a copy does.
#[inline]
pub(super) fn send_bytes(comm: &Communicator, bytes: &[u8], rank: i32, tag: i32) -> Result<OwnedRequest> {
    match comm.destination(rank, tag)? {
        Some(to) if comm.condition().is_sound() && comm.engine().send_bytes_now(to, bytes) => {
            Ok(OwnedRequest::COMPLETE)
        }
        _ => send(comm, &Buffer::holding(bytes)?, rank, tag),
    }
}

/// Sends a message with no data, which goes on by itself.
pub(super) fn signal(comm: &Communicator, rank: i32, tag: i32) -> Result<()> {
    send(comm, &Buffer::EMPTY, rank, tag).map(drop)
}
