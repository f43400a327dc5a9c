//! The usual sends and receives, in few instructions. With `None` nothing has happened, and the caller takes the
//! general path, which also reports what is wrong with the arguments.

use mpi_engine::{ANY_SOURCE, ANY_TAG, ContextOffset, Envelope, OwnedRequest, Status};
use mpi_memory::{Buffer, Contiguous};

use super::SendTag;
use crate::communicator::Communicator;

impl Communicator {
    #[inline(always)]
    fn valid_pattern(&self, source: i32, tag: i32) -> Option<Envelope> {
        let is_valid = ((source as usize) < self.peer_count() || source == ANY_SOURCE) && (tag >= 0 || tag == ANY_TAG);
        let pattern = Envelope::new(self.context(ContextOffset::PointToPoint), source, tag);
        (is_valid && self.condition().is_sound()).then_some(pattern)
    }

    /// Sends a message that can go whole and now. The request is complete.
    #[inline(always)]
    pub fn send_fast(&self, data: Contiguous, rank: i32, tag: impl Into<SendTag>) -> Option<OwnedRequest> {
        self.condition().is_sound().then_some(())?;
        let SendTag { tag, checksum } = tag.into();
        let route = self.route_across().filter(|route| tag >= 0 && (rank as usize) < route.size())?;
        let to = route.to(rank as usize, ContextOffset::PointToPoint, self.rank(), tag).with_checksum(checksum);
        self.engine().send_at_once(to, data).map(|()| OwnedRequest::COMPLETE)
    }

    /// Receives a message that is the next to come, and that comes soon.
    #[inline(always)]
    pub fn receive_fast(&self, buffer: Contiguous, source: i32, tag: i32) -> Option<Status> {
        self.engine().receive_fast(self.valid_pattern(source, tag)?, &Buffer::from(buffer), 16)
    }

    /// Starts a receive whose message has not been seen yet.
    #[inline(always)]
    pub fn post_fast(&self, buffer: Contiguous, source: i32, tag: i32) -> Option<OwnedRequest> {
        self.engine().post_fast(self.valid_pattern(source, tag)?, buffer)
    }
}
