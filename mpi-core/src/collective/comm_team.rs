//! The ranks of a communicator as the team of one collective operation.

use std::sync::OnceLock;

use super::team::Team;
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::matching::Envelope;
use crate::protocol::target::Target;
use crate::request::Request;
use crate::route::{ContextOffset, Route};
use crate::{Error, Result};

pub(crate) struct CommTeam<'a> {
    comm: &'a Communicator,
    route: &'a Route,
    rank: usize,
    offset: ContextOffset,
    tag: i32,
    blocks: bool,
    first_error: OnceLock<Error>,
}

impl<'a> CommTeam<'a> {
    fn new(comm: &'a Communicator, route: &'a Route, offset: ContextOffset, tag: i32) -> Self {
        Self { comm, route, rank: comm.rank(), offset, tag, blocks: false, first_error: OnceLock::new() }
    }

    /// This process's own group.
    pub fn within(comm: &'a Communicator, tag: i32) -> Result<Self> {
        let offset = if comm.is_inter() { ContextOffset::WithinGroup } else { ContextOffset::Collective };
        Ok(Self::new(comm, &comm.routes()?.within, offset, tag))
    }

    /// The remote group of an intercommunicator.
    pub fn across(comm: &'a Communicator, tag: i32) -> Result<Self> {
        Ok(Self::new(comm, &comm.routes()?.across, ContextOffset::Collective, tag))
    }

    /// The ranks that a call can name, under a tag of the user's.
    pub fn creating(comm: &'a Communicator, tag: i32) -> Result<Self> {
        Ok(Self::new(comm, &comm.routes()?.across, ContextOffset::Creation, tag))
    }

    /// Processes that have no communicator yet, in the context of one that each of them has.
    pub fn meeting(comm: &'a Communicator, route: &'a Route, rank: usize, tag: i32) -> Self {
        Self { rank, ..Self::new(comm, route, ContextOffset::Creation, tag) }
    }

    /// Says whether the call waits for the operation anyway.
    pub fn blocking(self, blocks: bool) -> Self {
        Self { blocks, ..self }
    }

    /// The first error of its transfers.
    pub fn verdict(self) -> Result<()> {
        self.first_error.into_inner().map_or(Ok(()), Err)
    }

    #[cold]
    fn fail(&self, error: Error) -> Request {
        self.first_error.get_or_init(|| error);
        Request::COMPLETE
    }
}

impl Team for CommTeam<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.route.size()
    }

    fn is_crowded(&self) -> bool {
        // It must be the same on all ranks, and hosts and jobs may differ.
        let job = self.comm.job();
        let is_meeting = matches!(self.offset, ContextOffset::Creation);
        job.host.crowded && !job.has_several_hosts() && !self.comm.spans_jobs() && !is_meeting
    }

    fn is_far(&self) -> bool {
        let job = self.comm.job();
        self.comm.spans_jobs() || job.has_several_hosts() || !job.shares_memory
    }

    #[inline(never)]
    fn start_send(&self, to: usize, data: &Buffer) -> Request {
        let to = self.route.to(to, self.offset, self.rank, self.tag);
        self.comm.engine().send(to, data, false).unwrap_or_else(|error| self.fail(error))
    }

    #[inline(never)]
    fn start_receive(&self, from: usize, target: Target) -> Request {
        let (context, source) = (self.comm.context(self.offset), from as i32);
        self.comm
            .engine()
            .receive(Envelope { context, source, tag: self.tag }, target)
            .unwrap_or_else(|error| self.fail(error))
    }

    #[inline(never)]
    fn try_finish(&self, request: Request) -> bool {
        request.try_finish().map(|outcome| outcome.error.map(|error| self.fail(error))).is_some()
    }

    #[inline(never)]
    fn finish_soon(&self, request: Request) -> bool {
        self.blocks && request.wait_fast().is_some()
    }
}
