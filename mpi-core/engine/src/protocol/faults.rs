//! What a death and a revocation do to sends and receives.
//!
//! | Operation | Its peer dies | Its context is closed |
//! |---|---|---|
//! | A receive that is posted | It fails. With any source it is *stalled* until the death is acknowledged | It fails |
//! | A send that is not matched | It fails | It is cancelled, and fails |
//! | A rendezvous that is matched | It fails | It goes on |

use std::collections::HashSet;

use mpi_base::{Error, ErrorClass, Peer, error};
use mpi_fabric::deaths::{self, End};
use mpi_fabric::transport::Transport;

use super::Protocol;
use super::context::{Lease, Tenant, contexts};
use super::state::State;
use crate::condition::Trouble;
use crate::matching::{ANY_SOURCE, Envelope};
use crate::request::Request;
use crate::route::{ContextOffset, Destination, Routes};
use crate::status::{Outcome, Status};

/// What the dead have sent is first received, until so many rounds in a row find nothing. A network gets a look only in
/// some of them.
const QUIET_ROUNDS: u32 = 64;
/// So many rounds empty the inbox and all rings, whatever else goes on coming.
const MOST_ROUNDS: u32 = 2048;

#[derive(Default)]
pub(super) struct Faults {
    /// The numbers of the synchronous sends that a revocation has ended before their FIN came.
    pub unanswered: HashSet<u32>,
    /// Whether there has ever been one. Until then nothing asks any further.
    pub is_any: bool,
    /// How much of the list of deaths has been taken in.
    known: usize,
    dead: HashSet<Peer>,
}

impl Faults {
    #[inline(always)]
    pub fn is_dead(&self, peer: Peer) -> bool {
        self.is_any && self.dead.contains(&peer)
    }
}

impl Tenant {
    fn death_of(&self, peer: Peer) -> Error {
        let ranks = self.routes.as_ref().map(|it| (it.across.rank_of(peer), it.within.rank_of(peer), it.is_inter));
        match ranks {
            Some((Some(rank), _, true)) => error!(ProcFailed, "rank {rank} of the remote group has died"),
            Some((_, Some(rank), _)) => error!(ProcFailed, "rank {rank} has died"),
            _ => error!(ProcFailed, "a process has died"),
        }
    }

    fn blame(&self, error: Error) -> Error {
        error.with_origin(Some(self.reporter.clone()))
    }
}

impl Protocol {
    /// Takes in the deaths that it has not yet.
    pub(crate) fn take_in_deaths(&mut self, transport: &mut impl Transport) {
        if deaths::count() == self.faults.known {
            return;
        }
        let ended = deaths::after(self.faults.known);
        self.faults.known += ended.len();
        let dead: Vec<_> = ended.into_iter().filter(|&(_, end)| end == End::Died).map(|(peer, _)| peer).collect();
        if dead.is_empty() {
            return;
        }
        let (mut quiet, mut rounds) = (0, 0);
        while quiet < QUIET_ROUNDS && rounds < MOST_ROUNDS {
            (quiet, rounds) = (if self.progress(transport) { 0 } else { quiet + 1 }, rounds + 1);
        }
        self.note_fault();
        for &peer in &dead {
            self.faults.dead.insert(peer);
            transport.lose(peer);
            self.outbox.clear(peer);
            self.forget_heads_of(peer);
            self.relays.forget(peer);
        }
        (0..self.contexts.tenants.len() as u32).for_each(|id| self.note_dead_members(id, &dead));
        self.review(transport);
    }

    fn note_fault(&mut self) {
        self.faults.is_any = true;
        Lease::delay_reuse_after_fault();
    }

    fn note_dead_members(&mut self, id: u32, dead: &[Peer]) {
        let tenant = &mut self.contexts.tenants[id as usize];
        let Some(routes) = &tenant.routes else { return };
        tenant.dead.extend(dead.iter().filter(|&&peer| routes.contains(peer)));
        if let Some(&first) = tenant.dead.first() {
            tenant.condition.note_death(|| tenant.death_of(first));
            self.contexts.troubled.insert(tenant.serial, id);
        }
    }

    /// Notes the members of a communicator. True if somebody has asked for them before.
    pub(crate) fn note_routes(&mut self, transport: &mut impl Transport, id: u32, routes: Routes) -> bool {
        self.take_in_deaths(transport);
        self.contexts.tenants[id as usize].routes = Some(routes);
        if self.faults.is_any {
            let known = deaths::after(0).into_iter().map(|(peer, _)| peer).filter(|&peer| self.faults.is_dead(peer));
            self.note_dead_members(id, &known.collect::<Vec<_>>());
            let dead = &self.contexts.tenants[id as usize].dead;
            let ids = (!dead.is_empty()).then_some(id);
            self.close(transport, ids, Trouble::Broken);
        }
        std::mem::take(&mut self.contexts.tenants[id as usize].is_awaited)
    }

    /// Fails the collectives of the communicators whose first dead member is among some.
    pub(crate) fn break_collectives(&mut self, transport: &mut impl Transport, dead: &HashSet<Peer>) {
        let is_due = |id: &u32| self.contexts.tenants[*id as usize].dead.first().is_some_and(|it| dead.contains(it));
        let ids: Vec<_> = self.contexts.troubled.values().copied().filter(is_due).collect();
        self.close(transport, ids, Trouble::Broken);
    }

    /// Adds a trouble to some communicators, and ends what they have under way in the contexts which that closes.
    pub(crate) fn close(
        &mut self,
        transport: &mut impl Transport,
        ids: impl IntoIterator<Item = u32>,
        trouble: Trouble,
    ) {
        let mut is_news = false;
        for id in ids {
            let tenant = &self.contexts.tenants[id as usize];
            if !tenant.condition.add(trouble) {
                continue;
            }
            is_news = true;
            self.contexts.troubled.insert(tenant.serial, id);
            for context in contexts(id) {
                self.discard_if_closed(context);
                self.contexts.take_listener(context).into_iter().for_each(|task| self.requests.wake(task));
            }
        }
        if is_news {
            self.note_fault();
            self.review(transport);
        }
    }

    /// The profiler takes its records from the checker's context with no receive.
    #[cold]
    pub(super) fn discard_if_closed(&mut self, context: u32) {
        let offset = ContextOffset::from(context);
        if offset != ContextOffset::Check && self.contexts.tenant(context).is_some_and(|it| it.condition.closes(offset))
        {
            self.discard_arrivals(context);
        }
    }

    /// The members of a communicator that have died, and how many of them have been acknowledged.
    pub(crate) fn dead_members(&self, id: u32) -> (Vec<Peer>, usize) {
        let tenant = &self.contexts.tenants[id as usize];
        (tenant.dead.clone(), tenant.acknowledged)
    }

    /// Acknowledges the first few of those. Gives how many have been.
    pub(crate) fn acknowledge_deaths(&mut self, transport: &mut impl Transport, id: u32, count: usize) -> usize {
        let tenant = &mut self.contexts.tenants[id as usize];
        let count = count.min(tenant.dead.len());
        if count <= tenant.acknowledged {
            return tenant.acknowledged;
        }
        tenant.acknowledged = count;
        self.review(transport);
        count
    }

    /// Why a receive or a probe should not wait for a message.
    pub(crate) fn obstacle_to_receive(&self, Envelope { context, source, .. }: Envelope) -> Option<Error> {
        use ContextOffset::*;
        let tenant = self.contexts.tenant(context).filter(|tenant| !tenant.condition.is_sound())?;
        let (offset, routes) = (ContextOffset::from(context), tenant.routes.as_ref()?);
        let route = match offset {
            _ if tenant.condition.closes(offset) => return Some(tenant.blame(tenant.condition.error())),
            PointToPoint | Collective | Pairing | Partitions => &routes.across,
            WithinGroup => &routes.within,
            // Their sources need not be ranks.
            Creation | Check | Recovery => return None,
        };
        if source != ANY_SOURCE {
            return route
                .peer(source)
                .filter(|&it| self.faults.is_dead(it))
                .map(|it| tenant.blame(tenant.death_of(it)));
        }
        let &peer = tenant.dead[tenant.acknowledged..].iter().find(|&&peer| route.rank_of(peer).is_some())?;
        let death = tenant.death_of(peer);
        Some(tenant.blame(error!(ProcFailedPending, "{death}, and may have been the sender; acknowledge that first")))
    }

    /// Why a send cannot succeed.
    #[inline(always)]
    pub(crate) fn obstacle_to_send(&self, to: Destination) -> Option<Error> {
        if self.faults.is_any { self.find_obstacle_to_send(to) } else { None }
    }

    /// The same, before the send takes its request.
    #[inline(always)]
    pub(super) fn prepare_send(&mut self, to: Destination) -> Result<(), Error> {
        if !self.faults.is_any {
            return Ok(());
        }
        self.skip_unanswered();
        self.find_obstacle_to_send(to).map_or(Ok(()), Err)
    }

    /// Takes the next requests out of use for good, while a late FIN could name them.
    #[cold]
    fn skip_unanswered(&mut self) {
        while self.requests.next().is_some_and(|request| self.faults.unanswered.remove(&request.to_bits())) {
            self.requests.insert_with(|_| State::Done(Outcome::EMPTY));
        }
    }

    #[cold]
    fn find_obstacle_to_send(&self, Destination { peer, envelope, origin }: Destination) -> Option<Error> {
        let (offset, is_dead) = (ContextOffset::from(envelope.context), self.faults.is_dead(peer));
        let Some(tenant) = self.contexts.troubled.get(&origin).map(|&id| &self.contexts.tenants[id as usize]) else {
            return is_dead.then(|| error!(ProcFailed, "the receiver has died"));
        };
        if offset != ContextOffset::Check && tenant.condition.closes(offset) {
            return Some(tenant.blame(tenant.condition.error()));
        }
        is_dead.then(|| tenant.blame(tenant.death_of(peer)))
    }

    /// How the receive of a message ends whose sender has died before all of it has come.
    #[cold]
    pub(super) fn cut_short(&self, envelope: Envelope) -> Outcome {
        self.failure(envelope, error!(ProcFailed, "rank {} has died while it sent the message", envelope.source))
    }

    /// Looks at all requests again, after something has happened to a peer or a communicator.
    fn review(&mut self, transport: &mut impl Transport) {
        let is_live = |state: &State| !matches!(state, State::Free(_));
        let live: Vec<_> = self.requests.entries().filter(|(_, state)| is_live(state)).map(|(it, _)| it).collect();
        for request in live {
            match self.requests.peek(request) {
                Some(State::Posted(_) | State::Stalled(..)) => self.review_receive(request),
                Some(State::Receiving(incoming)) if self.faults.is_dead(incoming.rts.sender) => {
                    self.requests.complete(request, self.cut_short(incoming.envelope));
                }
                Some(State::Sending(send)) => {
                    self.obstacle_to_send(send.to).into_iter().for_each(|error| self.fail_send(request, error));
                }
                _ => {}
            }
        }
        self.tend(transport);
        self.job.host.wake_own();
    }

    /// Fails, stalls or resumes a receive that is posted.
    #[cold]
    pub(super) fn review_receive(&mut self, request: Request) {
        let Some(&(State::Posted(posting) | State::Stalled(posting, _))) = self.requests.peek(request) else { return };
        match self.obstacle_to_receive(self.matcher.pattern(posting)) {
            None => drop(self.requests.replace(request, State::Posted(posting))),
            Some(error) if error.class() == ErrorClass::ProcFailedPending => {
                self.requests.stall(request, posting, error)
            }
            Some(error) => self.fail_receive(request, error),
        }
    }

    /// Ends a receive that is posted with an error.
    pub(crate) fn fail_receive(&mut self, request: Request, error: Error) {
        let Some(&(State::Posted(posting) | State::Stalled(posting, _))) = self.requests.peek(request) else { return };
        let Envelope { source, tag, .. } = self.matcher.pattern(posting);
        self.matcher.withdraw(posting);
        self.notes.forget(request);
        self.requests
            .complete(request, Outcome { status: Status { source, tag, ..Status::EMPTY }, error: Some(error) });
    }

    /// The communicator that has an id, or has had it last. Without its members, it is to tell when it has them.
    pub(crate) fn look_up(&mut self, id: u32) -> Option<&Tenant> {
        let tenant = self.contexts.tenants.get_mut(id as usize)?;
        tenant.is_awaited |= tenant.routes.is_none();
        Some(tenant)
    }
}
