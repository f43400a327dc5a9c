//! The ranks of a communicator as the team of one collective operation.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::OnceLock;

use mpi_base::{Error, Group, Result, error};
use mpi_engine::Engine;
use mpi_engine::task::{self, Trigger};
use mpi_engine::wait;
use mpi_engine::{ContextOffset, Envelope, OwnedRequest, Route, Status, Target};
use mpi_fabric::deaths;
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
    /// Set if only some processes take part, in making a communicator.
    meeting: Option<Meeting<'a>>,
    first_error: OnceLock<Error>,
}

/// The engine knows only a communicator's members, so the team itself gives up such an operation.
#[derive(Clone, Copy)]
struct Meeting<'a> {
    /// Those that it cannot do without.
    needed: &'a Group,
    /// Whether the program has named the communicator, so that revoking that ends it.
    is_revocable: bool,
}

const TURNS_PER_PROGRESS: u64 = 8;
/// How many looks of a task at a board are not thorough. A crowded host has no such looks, since a rank there may sleep after a few.
const QUICK_LOOKS: u32 = 64;
/// Of this many looks of a call that other packets keep awake, one is.
const LOOKS_PER_THOROUGH: u32 = 1024;

/// The slowest rank never waits in shared memory, nor does one that only sends, and its other operations must move all the same.
#[inline(always)]
pub(super) fn make_progress_in_turn(comm: &Communicator, number: u64) {
    if number.is_multiple_of(TURNS_PER_PROGRESS) {
        wait::progress(comm.engine());
    }
}

/// Takes a look at a board. It fails if the rank that is not ready never will be.
#[inline(always)]
fn look_at_board(comm: &Communicator, look: impl Fn() -> Option<usize>) -> Result<Option<usize>> {
    let (absent, condition) = (look(), comm.condition());
    let Some(rank) = absent.filter(|_| !condition.is_sound()) else { return Ok(absent) };
    // It may have posted just before it died.
    let is_lost = deaths::is_dead(comm.group.peer(rank)) && look() == absent;
    if is_lost || condition.is_broken() { Err(condition.error()) } else { Ok(absent) }
}

/// [`Team::watch`] for a blocking call. A report tells what is `awaited` of a rank.
#[inline(always)]
pub(super) fn watch_in_call(
    comm: &Communicator,
    look: impl Fn(bool) -> Option<usize>,
    awaited: impl Fn(usize) -> Envelope,
) -> Result<()> {
    let is_ready = wait::glance(
        comm.job(),
        #[inline(always)]
        || look(false).is_none(),
    );
    if is_ready { Ok(()) } else { watch_long(comm, &look, &awaited) }
}

/// The same after a glance in vain. A thorough look takes a line from the rank that all wait for, so few are, until this
/// one is about to sleep.
#[inline(never)]
pub(super) fn watch_long(
    comm: &Communicator,
    look: &dyn Fn(bool) -> Option<usize>,
    awaited: &dyn Fn(usize) -> Envelope,
) -> Result<()> {
    let (bell, mut looks) = (comm.engine().job().host.own_bell(), 0u32);
    let ready = || {
        looks = looks.wrapping_add(1);
        let thorough = looks.is_multiple_of(LOOKS_PER_THOROUGH) || bell.is_awaited();
        look_at_board(comm, || look(thorough)).map(|absent| absent.is_none().then_some(())).transpose()
    };
    wait::until_noting(comm.engine(), ready, || look(true).map(awaited))
}

/// Notes an error of a collective. After a fault, the communicator's later ones fail at once.
#[cold]
pub(super) fn note_failure(comm: &Communicator, error: &Error) {
    if error.is_fault() {
        comm.engine().break_collectives_of(&comm.lease);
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
            meeting: None,
            first_error: OnceLock::new(),
        }
    }

    /// This process's own group. No collective begins after a death or a revocation.
    pub fn within(comm: &'a Communicator, tag: i32) -> Result<Self> {
        comm.condition().check()?;
        let offset = if comm.is_inter() { ContextOffset::WithinGroup } else { ContextOffset::Collective };
        Ok(Self::new(comm, &comm.routes()?.within, offset, tag))
    }

    /// The remote group of an intercommunicator.
    pub fn across(comm: &'a Communicator, tag: i32) -> Result<Self> {
        Ok(Self::new(comm, &comm.routes()?.across, ContextOffset::Collective, tag))
    }

    /// The ranks that a call can name, under a tag of the user's. Only some of them are `needed`.
    pub fn creating(comm: &'a Communicator, needed: &'a Group, tag: i32) -> Result<Self> {
        let meeting = Some(Meeting { needed, is_revocable: true });
        Self { meeting, ..Self::new(comm, &comm.routes()?.across, ContextOffset::Creation, tag) }.unless_hopeless()
    }

    /// Processes that have no communicator yet, in the context of one that each of them has.
    pub fn meeting(comm: &'a Communicator, route: &'a Route, rank: usize, tag: i32) -> Result<Self> {
        let meeting = Some(Meeting { needed: route.group(), is_revocable: false });
        Self { rank, meeting, ..Self::new(comm, route, ContextOffset::Creation, tag) }.unless_hopeless()
    }

    fn unless_hopeless(self) -> Result<Self> {
        self.meeting.and_then(|meeting| self.obstacle_to(meeting)).map_or(Ok(self), Err)
    }

    #[cold]
    fn obstacle_to(&self, Meeting { needed, is_revocable }: Meeting<'_>) -> Option<Error> {
        if is_revocable && self.comm.condition().is_revoked() {
            return Some(self.comm.condition().error());
        }
        let has_death = deaths::is_any_settled(|peer| needed.rank_of(peer).is_some());
        self.check()
            .err()
            .or_else(|| has_death.then(|| error!(ProcFailed, "a process of the new communicator has died")))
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

    /// The first error of its transfers, or the fault that has ended them.
    #[inline(always)]
    pub fn verdict(self) -> Result<()> {
        let Some(error) = self.first_error.into_inner() else { return Ok(()) };
        let condition = self.comm.condition();
        Err(if self.meeting.is_none() && condition.is_broken() { condition.error() } else { error })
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
        let Some(outcome) = request.try_finish() else {
            if let Some(error) = self.meeting.and_then(|meeting| self.obstacle_to(meeting)) {
                self.fail(error);
                // It fails only for a request that is not live.
                _ = request.id().cancel();
            }
            return false;
        };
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
        self.comm.is_far()
    }

    #[inline(never)]
    fn start_send(&self, to: usize, data: &Buffer) -> OwnedRequest {
        if let Err(error) = self.check() {
            return self.failed_request(error);
        }
        let to = self.route.to(to, self.offset, self.rank, self.tag).with_checksum(self.checksum());
        self.comm.engine().send(to, data, false).unwrap_or_else(|error| self.failed_request(error))
    }

    #[inline(always)]
    fn has_gone(&self, sending: &OwnedRequest) -> bool {
        sending.has_ended()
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
        if self.meeting.is_none() {
            note_failure(self.comm, &error);
        }
        self.first_error.get_or_init(|| error);
    }

    #[inline(always)]
    fn check(&self) -> Result<()> {
        let condition = self.comm.condition();
        match self.meeting {
            Some(_) => self.first_error.get().filter(|error| error.is_fault()).cloned().map_or(Ok(()), Err),
            None if condition.is_broken() => Err(condition.error()),
            None => Ok(()),
        }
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
    fn watch(&self, look: impl Fn(bool) -> Option<usize> + Send + Sync) -> impl Future<Output = Result<()>> + Send {
        let mut looks = 0u32;
        task::on(move || {
            if self.blocks {
                return Break(watch_in_call(self.comm, &look, |rank| self.pattern(rank)));
            }
            looks = looks.saturating_add(1);
            match look_at_board(self.comm, || look(looks > QUICK_LOOKS || self.comm.job().host.crowded)) {
                Ok(Some(rank)) => Continue(Trigger::Watch { awaited: self.pattern(rank), has_moved: looks == 1 }),
                ended => Break(ended.map(drop)),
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
