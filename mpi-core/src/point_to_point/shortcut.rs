//! The usual sends and receives, in few instructions. With `None` nothing has happened, and the caller takes the long
//! way, which also reports what is wrong with the arguments.

use crate::buffer::{Buffer, Row};
use crate::communicator::Communicator;
use crate::engine;
use crate::matching::{ANY_SOURCE, ANY_TAG, Envelope};
use crate::protocol::context::Plane;
use crate::request::{Request, Status};
use crate::transport::shm::INLINE;

/// Receives a message that comes first and soon. It polls for one part in `parts` of the time that a wait may spin.
#[inline(always)]
pub(super) fn catch(pattern: Envelope, buffer: &Buffer, parts: u32) -> Option<Status> {
    engine::alone(
        #[inline(always)]
        |engine| {
            let polls = engine.may_linger().then(|| engine.job.polls().div_ceil(parts))?;
            engine.protocol.catch(&mut engine.transport, pattern, buffer, polls)
        },
    )
}

impl Communicator {
    #[inline(always)]
    fn plain_pattern(&self, source: i32, tag: i32) -> Option<Envelope> {
        let is_valid = ((source as usize) < self.peer_count() || source == ANY_SOURCE) && (tag >= 0 || tag == ANY_TAG);
        is_valid.then_some(Envelope { context: self.context(Plane::PointToPoint), source, tag })
    }

    /// Sends a few bytes to a rank of this host. The request is complete.
    #[inline(always)]
    pub fn send_plainly(&self, data: Row, rank: i32, tag: i32) -> Option<Request> {
        let route =
            self.route_across().filter(|route| data.len() <= INLINE && tag >= 0 && (rank as usize) < route.size())?;
        let to = route.to(rank as usize, Plane::PointToPoint, self.rank(), tag);
        engine::alone(
            #[inline(always)]
            |engine| engine.protocol.send_plainly(&mut engine.transport, to, data).map(|()| Request::COMPLETE),
        )
    }

    /// Receives a message that is the next to come, and that comes soon.
    #[inline(always)]
    pub fn receive_plainly(&self, buffer: Row, source: i32, tag: i32) -> Option<Status> {
        catch(self.plain_pattern(source, tag)?, &buffer.into(), 16)
    }

    /// Starts a receive whose message has not been seen yet.
    #[inline(always)]
    pub fn post_plainly(&self, buffer: Row, source: i32, tag: i32) -> Option<Request> {
        let pattern = self.plain_pattern(source, tag)?;
        engine::alone(
            #[inline(always)]
            |engine| engine.protocol.post_plainly(pattern, buffer),
        )
    }
}
