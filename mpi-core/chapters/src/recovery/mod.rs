//! Outliving a rank: the calls of the extension for fault tolerance (ULFM). Read the modules in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `consensus`, `flood` | The algorithms of agreeing and of revoking |
//! | `members` | Whom they run on, and what they send |
//! | `record` | Both, for one communicator |
//! | `abort` | Ending a part of the job |
//! | `service` | The task that drives all records |
//! | `threads` | How a rank hears of a death |

mod abort;
mod consensus;
mod flood;
mod members;
mod record;
mod service;
#[cfg(test)]
mod tests;
mod threads;

use std::collections::HashMap;
use std::sync::Arc;

pub use abort::confine_abort;
use consensus::{Ballot, Sum};
use members::{Members, Series};
use mpi_base::{Error, ErrorClass, Group, Reporter, Result, error};
use mpi_engine::{Engine, Membership, OwnedRequest, Route, task, wait};
use mpi_fabric::bootstrap::FENCE_NAP;
use mpi_memory::Buffer;
use record::Record;
pub(crate) use service::forget;

use crate::collective::Collective;
use crate::communicator::{Communicator, Seed};
use crate::runtime;

/// For when the engine has started.
pub(crate) fn start() -> Result<()> {
    service::start()?;
    runtime::tolerant_seat().map_or(Ok(()), threads::start)
}

/// In a job that tolerates faults, serves the other ranks until all have come. One may yet need this one's last decision.
pub(crate) fn linger() {
    let serve = || while wait::progress_everywhere() {};
    runtime::tolerant_seat().into_iter().for_each(|seat| seat.fence(Some((&serve, FENCE_NAP))));
}

/// For a binding, before it passes on an error. A call may fail by a fault without having made progress, and a program
/// that repeats it must still hear of a revocation, and serve the ranks that are recovering.
#[cold]
#[inline(never)]
pub fn make_progress_after(error: &Error) {
    if (error.is_fault() || error.class() == ErrorClass::InStatus) && runtime::world_if_any().is_some() {
        wait::take_turn(Engine::first());
    }
}

impl Communicator {
    fn with_record<T>(&self, work: impl FnOnce(&mut Record) -> Result<T>) -> Result<T> {
        let (routes, condition) = (self.routes()?.clone(), self.lease.condition.clone());
        service::with_record(Membership { engine: self.engine(), id: self.lease.context_id(), routes, condition }, work)
    }

    /// Has all that is under way on it fail on all ranks, and all that follows, but for agreeing and shrinking.
    pub fn revoke(&self) -> Result<()> {
        self.with_record(|record| {
            record.revoke(record.members.own);
            Ok(())
        })
    }

    /// Makes progress, and tells whether this rank knows it to be revoked.
    pub fn is_revoked(&self) -> bool {
        wait::once(Engine::first(), || self.condition().is_revoked().then_some(())).is_some()
    }

    /// A copy for a window or a file, which the program cannot revoke. So if a revocation of this one has kept it from some
    /// rank, the others revoke it.
    pub(crate) fn duplicate_privately(&self) -> Result<Arc<Self>> {
        let copy = self.duplicate_fragile()?;
        let mut meeting = copy.start(Collective::Barrier)?;
        let is_over =
            || meeting.try_finish().or_else(|| self.condition().is_revoked().then(|| self.condition().check().into()));
        let met = wait::until(Engine::first(), is_over).into_result();
        if self.condition().is_revoked() && met.is_err() {
            copy.revoke()?;
        }
        met.map(|_| copy).map_err(|error| self.blame(error))
    }

    /// Its members that this rank knows to have died, in the order in which it has heard of them; or only those that it
    /// has `acknowledged`.
    pub fn failed(&self, acknowledged: bool) -> Group {
        // The end of another job's process shows only to a look at its socket.
        wait::take_turn(Engine::first());
        let (dead, count) = self.engine().dead_members(&self.lease);
        let count = if acknowledged { count } else { dead.len() };
        Group::from_iter(dead.into_iter().take(count)).in_session(self.group.session().cloned())
    }

    /// Acknowledges the first few of those. Gives how many have been so far.
    pub fn acknowledge(&self, count: usize) -> usize {
        self.engine().acknowledge_deaths(&self.lease, count)
    }

    fn begin_agreement(&self, series: Series, flag: u32) -> Result<impl Future<Output = (u32, Result<()>)> + use<>> {
        let (dead, acknowledged) = self.engine().dead_members(&self.lease);
        let (promise, group) = self.with_record(|record| {
            let (mut ballot, group) = (Ballot::BLANK, record.members.own_group);
            ballot.flags[group] = flag;
            Ok((record.propose(series, ballot, &dead[..acknowledged])?, group ^ usize::from(self.is_inter())))
        })?;
        Ok(async move {
            let Ballot { flags, is_acknowledged, .. } = promise.decision().await.ballot;
            let failure = || error!(ProcFailed, "a rank has died, and not all the others have acknowledged that");
            (flags[group], if is_acknowledged { Ok(()) } else { Err(failure()) })
        })
    }

    /// Replaces a flag of 32 bits by the AND of those of the living ranks; on an intercommunicator, of the remote ones.
    /// It does so even if it fails since a death is not acknowledged, which it then does on all.
    pub fn agree(&self, flag: &Buffer) -> Result<()> {
        let (agreed, result) = wait::block_on(Engine::first(), self.begin_agreement(Series::Program, flag.load(0))?);
        flag.store(0, agreed);
        result
    }

    /// Starts to [`agree`](Self::agree).
    pub fn start_agree(self: &Arc<Self>, flag: Buffer) -> Result<OwnedRequest> {
        let (comm, agreement) = (self.clone(), self.begin_agreement(Series::Program, flag.load(0))?);
        task::spawn(Engine::first(), async move {
            let (agreed, result) = agreement.await;
            flag.store(0, agreed);
            comm.ending(result)
        })
    }

    /// For the end of MPI: meets the living ranks, whatever has happened to it, and tells whether any has given true.
    pub(crate) fn meet_survivors(&self, own: bool) -> Result<bool> {
        let agreement = self.begin_agreement(Series::Farewell, (!own).into())?;
        Ok(wait::block_on(Engine::first(), agreement).0 == 0)
    }

    /// The ranks decide twice. One that took the first decision and then died may have been alone with it, and what it
    /// had sent on its new communicator would pass for another rank's. Nobody comes through the second so.
    fn begin_shrink(&self, seed: Seed) -> Result<impl Future<Output = Option<Arc<Self>>> + use<>> {
        let (members, first, second) = self.with_record(|record| {
            let ballot = Ballot { ids: vec![(record.members.own, seed.lease.context_id())], ..Ballot::BLANK };
            let first = record.propose(Series::Program, ballot, &[])?;
            Ok((record.members.clone(), first, record.propose(Series::Program, Ballot::BLANK, &[])?))
        })?;
        Ok(async move {
            let decision = first.decision().await;
            second.decision().await;
            survivors(&members, decision, seed)
        })
    }

    /// A communicator of its living ranks. An intercommunicator whose other group has none gives none.
    pub fn shrink(&self) -> Result<Option<Arc<Self>>> {
        Ok(wait::block_on(Engine::first(), self.begin_shrink(self.seed_on(self.engine()))?))
    }

    /// Starts to [`shrink`](Self::shrink). The new communicator gets `reporter`, and is handed to a function at the end.
    pub fn start_shrink(
        self: &Arc<Self>,
        reporter: Option<Arc<Reporter>>,
        deliver: impl FnOnce(Result<Arc<Self>>) + Send + 'static,
    ) -> Result<OwnedRequest> {
        let seed = match reporter {
            Some(reporter) => Seed::reporting_on(self.engine(), reporter, self.group.session().cloned()),
            None => self.seed_on(self.engine()),
        };
        let (comm, shrinking) = (self.clone(), self.begin_shrink(seed)?);
        task::spawn(Engine::first(), async move {
            let nobody = || comm.blame(error!(ProcFailed, "all ranks of the remote group have died"));
            deliver(shrinking.await.ok_or_else(nobody));
            comm.ending(Ok(()))
        })
    }

    /// What a handle can stand for until a [`start_shrink`](Self::start_shrink) has ended. It only takes an error handler.
    pub fn stand_in(&self) -> Arc<Self> {
        Arc::new(self.unrouted_copy(self.engine()))
    }
}

/// The communicator of the members that have given an id.
fn survivors(members: &Members, decision: Sum, seed: Seed) -> Option<Arc<Communicator>> {
    let ids: HashMap<_, _> = decision.ballot.ids.into_iter().collect();
    let route = |(first, route): (u32, &Route)| {
        let living = (first..).zip(route.group().peers()).filter_map(|(member, peer)| Some((peer, *ids.get(&member)?)));
        let living: Vec<_> = living.collect();
        (!living.is_empty()).then(|| Route::new(living.into_iter()))
    };
    let mut routes: Vec<_> = members.groups().map(route).collect::<Option<_>>()?;
    let within = routes.remove(members.own_group);
    Some(Arc::new(seed.grow(within, routes.pop())))
}
