//! The ranks of a communicator as the team of one collective operation.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::OnceLock;

use mpi_base::{Error, Result};
use mpi_engine::Engine;
use mpi_engine::task::{self, Trigger};
use mpi_engine::wait;
use mpi_engine::{ContextOffset, Envelope, OwnedRequest, Route, Status, Target};
use mpi_fabric::host::Host;
use mpi_memory::Buffer;

use super::lazy_board::LazyBoard;
use super::team::Team;
use super::verifier::Verifier;
use crate::communicator::Communicator;

pub(crate) struct CommTeam<'a> {
    comm: &'a Communicator,
    route: &'a Route,
    rank: usize,
    offset: ContextOffset,
    tag: i32,
    blocks: bool,
    /// That of its ranks on this host.
    pub(super) board: Option<&'a LazyBoard>,
    verifier: Option<&'a Verifier>,
    first_error: OnceLock<Error>,
}

const TURNS_PER_PROGRESS: u64 = 8;
/// How many looks of a task at a board are not thorough.
const QUICK_LOOKS: u32 = 64;

/// The slowest rank never waits in shared memory, and its other operations must move all the same.
#[inline(always)]
pub(super) fn make_progress_in_turn(comm: &Communicator, number: u64) {
    if number.is_multiple_of(TURNS_PER_PROGRESS) {
        wait::progress(comm.engine());
    }
}

/// [`Team::watch`] for a blocking call. A report tells what is `awaited` of a rank.
#[inline(always)]
pub(super) fn watch_in_call(
    comm: &Communicator,
    look: impl Fn(bool) -> Option<usize>,
    awaited: impl Fn(usize) -> Envelope,
) {
    #[inline(never)]
    fn watch_long(comm: &Communicator, look: &dyn Fn(bool) -> Option<usize>, awaited: &dyn Fn(usize) -> Envelope) {
        wait::until_noting(comm.engine(), || look(true).is_none().then_some(()), || look(true).map(awaited));
    }
    if !wait::glance(
        #[inline(always)]
        || look(false).is_none(),
    ) {
        watch_long(comm, &look, &awaited);
    }
}

impl<'a> CommTeam<'a> {
    fn new(comm: &'a Communicator, route: &'a Route, offset: ContextOffset, tag: i32) -> Self {
        Self {
            comm,
            route,
            rank: comm.rank(),
            offset,
            tag,
            blocks: false,
            board: None,
            verifier: None,
            first_error: OnceLock::new(),
        }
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

    pub fn engine(&self) -> &'static Engine {
        self.comm.engine()
    }

    /// Says whether the call waits for the operation anyway.
    pub fn blocking(self, blocks: bool) -> Self {
        Self { blocks, ..self }
    }

    /// Has its messages verified.
    #[inline(always)]
    pub(super) fn verified(self, verifier: Option<&'a Verifier>) -> Self {
        Self { verifier, ..self }
    }

    #[inline(always)]
    fn expect(&self, target: &Target) {
        if let Some(verifier) = self.verifier {
            verifier.expect(target.len());
        }
    }

    #[inline(always)]
    fn verify(&self, status: Status) {
        if let Some(Err(error)) = self.verifier.map(|verifier| verifier.verify(status)) {
            self.fail(error);
        }
    }

    /// The first error of its transfers.
    pub fn verdict(self) -> Result<()> {
        self.first_error.into_inner().map_or(Ok(()), Err)
    }

    /// Ends a request, if it is complete. At its first look, a blocking call polls for a moment. That stops at the
    /// request's own message, so the next one is not copied as unexpected.
    #[inline(never)]
    fn try_finish(&self, request: &mut OwnedRequest, is_first: bool) -> bool {
        if request.has_ended() {
            return true;
        }
        if let Some(status) = (is_first && self.blocks).then(|| request.finish_fast()).flatten() {
            self.verify(status);
            return true;
        }
        let Some(outcome) = request.try_finish() else { return false };
        self.verify(outcome.status);
        if let Some(error) = outcome.error {
            self.fail(error);
        }
        true
    }

    /// Waits for a transfer in a blocking call, and ends it.
    #[inline(always)]
    pub(super) fn finish(&self, request: OwnedRequest) {
        if !request.has_ended() {
            wait::block_on(self.engine(), self.wait(request));
        }
    }

    #[inline(always)]
    fn pattern(&self, from: usize) -> Envelope {
        Envelope::new(self.comm.context(self.offset), from as i32, self.tag)
    }

    #[cold]
    fn failed_request(&self, error: Error) -> OwnedRequest {
        self.fail(error);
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
        let to = self.route.to(to, self.offset, self.rank, self.tag).with_checksum(self.checksum());
        self.comm.engine().send(to, data, false).unwrap_or_else(|error| self.failed_request(error))
    }

    #[inline(never)]
    fn start_receive(&self, from: usize, target: Target) -> OwnedRequest {
        self.expect(&target);
        self.comm.engine().receive(self.pattern(from), target).unwrap_or_else(|error| self.failed_request(error))
    }

    #[inline(never)]
    fn receive_or_start(&self, from: usize, target: Target) -> OwnedRequest {
        match self.blocks.then(|| self.comm.engine().receive_fast(self.pattern(from), &target, 1)).flatten() {
            Some(status) => {
                self.expect(&target);
                self.verify(status);
                OwnedRequest::COMPLETE
            }
            None => self.start_receive(from, target),
        }
    }

    fn wait(&self, mut request: OwnedRequest) -> impl Future<Output = ()> + Send {
        let mut is_first = true;
        task::on(move || {
            let has_ended = self.try_finish(&mut request, std::mem::take(&mut is_first));
            if has_ended { Break(()) } else { Continue(Trigger::Completion(request.id())) }
        })
    }

    #[cold]
    fn fail(&self, error: Error) {
        self.verifier.into_iter().for_each(Verifier::fail);
        self.first_error.get_or_init(|| error);
    }

    #[inline(always)]
    fn checksum(&self) -> u32 {
        self.verifier.map_or(0, Verifier::checksum)
    }

    #[inline(always)]
    fn board(&self) -> Option<&LazyBoard> {
        self.board
    }

    fn place(&self, rank: usize) -> (&'static Host, usize) {
        let job = self.comm.job();
        (job.host, job.near(self.route.group().peer(rank)).expect("the ranks of a board share a host"))
    }

    #[inline(always)]
    fn watch(&self, look: impl Fn(bool) -> Option<usize> + Send + Sync) -> impl Future<Output = ()> + Send {
        let mut looks = 0u32;
        task::on(move || {
            if self.blocks {
                watch_in_call(self.comm, &look, |rank| self.pattern(rank));
                return Break(());
            }
            looks = looks.saturating_add(1);
            match look(looks > QUICK_LOOKS) {
                None => Break(()),
                Some(rank) => Continue(Trigger::Watch { awaited: self.pattern(rank), has_moved: looks == 1 }),
            }
        })
    }

    #[inline(always)]
    fn blocks(&self) -> bool {
        self.blocks
    }

    #[inline(always)]
    fn note_turn(&self, number: u64) {
        if self.blocks {
            make_progress_in_turn(self.comm, number);
        }
    }
}
