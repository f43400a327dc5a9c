//! The ranks of a communicator as the team of one collective operation.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::OnceLock;

use mpi_base::{Error, Result};
use mpi_engine::matching::Envelope;
use mpi_engine::protocol::target::Target;
use mpi_engine::request::OwnedRequest;
use mpi_engine::route::{ContextOffset, Route};
use mpi_engine::task::{self, Trigger};
use mpi_memory::buffer::Buffer;

use super::team::Team;
use crate::communicator::Communicator;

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

    /// Ends a request, if it is complete. At its first look, a blocking call polls for a moment. That stops at the
    /// request's own message, so the next one is not copied as unexpected.
    #[inline(never)]
    fn try_finish(&self, request: &mut OwnedRequest, is_first: bool) -> bool {
        if request.has_ended() || (is_first && self.blocks && request.finish_fast().is_some()) {
            return true;
        }
        let Some(outcome) = request.try_finish() else { return false };
        if let Some(error) = outcome.error {
            self.first_error.get_or_init(|| error);
        }
        true
    }

    #[cold]
    fn fail(&self, error: Error) -> OwnedRequest {
        self.first_error.get_or_init(|| error);
        OwnedRequest::COMPLETE
    }
}

impl Team for CommTeam<'_> {
    type Request = OwnedRequest;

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
    fn start_send(&self, to: usize, data: &Buffer) -> OwnedRequest {
        let to = self.route.to(to, self.offset, self.rank, self.tag);
        self.comm.engine().send(to, data, false).unwrap_or_else(|error| self.fail(error))
    }

    #[inline(never)]
    fn start_receive(&self, from: usize, target: Target) -> OwnedRequest {
        let (context, source) = (self.comm.context(self.offset), from as i32);
        self.comm
            .engine()
            .receive(Envelope { context, source, tag: self.tag }, target)
            .unwrap_or_else(|error| self.fail(error))
    }

    fn wait(&self, mut request: OwnedRequest) -> impl Future<Output = ()> + Send {
        let mut is_first = true;
        task::on(move || {
            let has_ended = self.try_finish(&mut request, std::mem::take(&mut is_first));
            if has_ended { Break(()) } else { Continue(Trigger::Completion(request.id())) }
        })
    }
}
