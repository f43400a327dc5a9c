//! The active messages that name one short block or none. The target carries them out inside its engine, as they come.

use std::sync::Arc;

use mpi_engine::{Condition, ContextOffset, Enclosure, Envelope, LONGEST_SERVED, Route, Served, Server};
use mpi_memory::Contiguous;

use super::counters::Counters;
use super::message::{Action, BlockMessage};
use crate::window::atomic::Update;
use crate::window::memory::Memory;
use crate::window::tag::{COMPLETED, REPLY};
use crate::window::updating::Updating;

pub(super) struct BlockServer {
    pub counters: Arc<Counters>,
    pub memory: Arc<Memory>,
    pub condition: Arc<Condition>,
    pub route: Route,
    pub rank: usize,
}

/// Makes the bytes of a place the reply.
fn fetch(place: Contiguous, reply: &mut Enclosure) {
    reply.resize(place.len(), 0);
    mpi_memory::Buffer::from(place).read(reply);
}

impl BlockServer {
    /// Carries out an access, and tells whether it has a reply.
    #[inline(always)]
    fn access(&self, message: BlockMessage<'_>, reply: &mut Enclosure) -> Option<bool> {
        let BlockMessage { action, offset, len, operands } = message;
        let place = self.memory.own_block(offset, len).filter(|_| len <= LONGEST_SERVED)?;
        let updating = Updating { memory: &self.memory, target: self.rank, condition: &self.condition };
        match action {
            Action::Put if operands.len() == len => place.write(operands),
            Action::Get => fetch(place, reply),
            Action::Accumulate { operation, basic, fetches } if basic.is_dense() => {
                let is_whole = len.is_multiple_of(basic.size()) && (operands.is_empty() || operands.len() == len);
                let update = Update::new(operation, basic, updating).ok().filter(|_| is_whole)?;
                let _hold = updating.try_lock()?;
                if fetches {
                    fetch(place, reply);
                }
                update.combine(operands, place);
            }
            Action::Swap(_) if operands.len() == 2 * len => {
                let ((compare, new), _hold) = (operands.split_at(len), updating.try_lock()?);
                fetch(place, reply);
                if **reply == *compare {
                    place.write(new);
                }
            }
            _ => return None,
        }
        Some(action.fetches())
    }
}

impl Server for BlockServer {
    fn serve(&self, envelope: Envelope, message: &[u8], reply: &mut Enclosure) -> Option<Served> {
        let origin = usize::try_from(envelope.source).ok().filter(|&origin| origin < self.route.size())?;
        (envelope.tag == self.counters.tag() && self.condition.is_sound()).then_some(())?;
        let answer = || Served::Reply(self.route.to(origin, ContextOffset::PointToPoint, self.rank, REPLY));
        let served = match BlockMessage::decode(message)? {
            BlockMessage { action: Action::Flush, .. } => answer(),
            BlockMessage { action: Action::Complete, .. } => {
                Served::Signal(Envelope::new(envelope.context, envelope.source, COMPLETED))
            }
            access if self.access(access, reply)? => answer(),
            _ => Served::Done,
        };
        self.counters.count_served();
        Some(served)
    }
}
