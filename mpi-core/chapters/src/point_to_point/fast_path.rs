//! The usual sends and receives, in few instructions. With `None` nothing has happened, and the caller takes the
//! general path, which also reports what is wrong with the arguments.

use mpi_base::PROC_NULL;
use mpi_engine::{ANY_SOURCE, ANY_TAG, ContextOffset, Engine, Envelope, Outcome, OwnedRequest, Status};
use mpi_memory::{Buffer, Contiguous};

use super::{FROM_NOBODY, SendTag};
use crate::communicator::Communicator;

impl Communicator {
    #[inline(always)]
    fn valid_pattern(&self, source: i32, tag: i32) -> Option<(&'static Engine, Envelope)> {
        let (engine, id, is_valid_tag) = match self.track(tag) {
            None => (self.engine(), self.lease.id(), tag >= 0 || tag == ANY_TAG),
            Some(track) => (track.engine, track.lease.id(), tag >= 0),
        };
        let is_valid = ((source as usize) < self.peer_count() || source == ANY_SOURCE) && is_valid_tag;
        let pattern = Envelope::new(ContextOffset::PointToPoint.of(id), source, tag);
        (is_valid && self.condition().is_sound()).then_some((engine, pattern))
    }

    /// Sends a message that can go whole and now. The request is complete.
    #[inline(always)]
    pub fn send_fast(&self, data: Contiguous, rank: i32, tag: impl Into<SendTag>) -> Option<OwnedRequest> {
        self.condition().is_sound().then_some(())?;
        let SendTag { tag, checksum } = tag.into();
        let (engine, route) = match self.track(tag) {
            None => (self.engine(), self.route_across()?),
            Some(track) => (track.engine, &track.route),
        };
        if tag < 0 || rank as usize >= route.size() {
            return (tag >= 0 && rank == PROC_NULL).then_some(OwnedRequest::COMPLETE);
        }
        let to = route.to(rank as usize, ContextOffset::PointToPoint, self.rank(), tag).with_checksum(checksum);
        engine.send_at_once(to, data).map(|()| OwnedRequest::COMPLETE)
    }

    /// Receives a message that is the next to come, and that comes soon.
    #[inline(always)]
    pub fn receive_fast(&self, buffer: Contiguous, source: i32, tag: i32) -> Option<Status> {
        let (engine, pattern) = self.valid_pattern(source, tag)?;
        engine.receive_fast(pattern, &Buffer::from(buffer), 16)
    }

    /// Sends a message to another rank that can go whole and now, and then receives one.
    #[inline(always)]
    pub fn send_receive_fast(
        &self,
        (data, rank, send_tag): (Contiguous, i32, i32),
        (buffer, source, tag): (Contiguous, i32, i32),
    ) -> Option<Outcome> {
        (rank != self.rank() as i32).then_some(())?;
        let (engine, pattern) = self.valid_pattern(source, tag)?;
        drop(self.send_fast(data, rank, send_tag)?);
        Some(self.catch_or_post(engine, pattern, &buffer.into()))
    }

    /// Starts a receive whose message has not been seen yet.
    #[inline(always)]
    pub fn post_fast(&self, buffer: Contiguous, source: i32, tag: i32) -> Option<OwnedRequest> {
        match self.valid_pattern(source, tag) {
            Some((engine, pattern)) => engine.post_fast(pattern, buffer),
            None if source == PROC_NULL => self.post_from_nobody(tag),
            None => None,
        }
    }

    /// Most sides of a rank at the edge of a grid are such.
    #[inline(never)]
    fn post_from_nobody(&self, tag: i32) -> Option<OwnedRequest> {
        self.valid_pattern(ANY_SOURCE, tag)?.0.succeed_fast(FROM_NOBODY.status)
    }
}
