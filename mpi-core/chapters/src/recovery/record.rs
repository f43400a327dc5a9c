//! What this process keeps of a communicator that has been revoked or agreed on.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use mpi_base::{Peer, Result};
use mpi_engine::{Engine, Membership, Outcome, OwnedRequest, Request, task};
use mpi_fabric::deaths::{self, End};

use super::consensus::{Ballot, Consensus, Note, Sum};
use super::flood::Flood;
use super::members::{Letter, Members, Series, process_of};

type Decision = Arc<OnceLock<Sum>>;

/// A decision that this process has contributed to.
pub(super) struct Promise {
    /// It completes once the decision is there.
    request: OwnedRequest,
    decision: Decision,
}

impl Promise {
    pub async fn decision(self) -> Sum {
        self.request.await;
        self.decision.get().cloned().expect("the request completes after the decision")
    }
}

pub(super) struct Record {
    pub members: Arc<Members>,
    flood: Flood,
    /// By [`Series`], with the other ends of its promises.
    series: [(Consensus, VecDeque<(Request, Decision)>); 2],
}

impl Record {
    /// It has heard of the first few of the list of deaths.
    pub fn new(membership: Membership, deaths: usize) -> Self {
        let members = Arc::new(Members::new(membership));
        let (own, size) = (members.own, members.count());
        let series = [(); 2].map(|()| (Consensus::new(own, size), VecDeque::new()));
        let mut record = Self { members, flood: Flood::new(own, size), series };
        record.mourn(&deaths::after(0)[..deaths]);
        record
    }

    /// Goes on without the members among some processes that have ended, which are all that it has heard of.
    ///
    /// One of another job may end MPI as soon as it has decided. That matters only if a death has changed the tree, so
    /// that another might wait to hear from it.
    pub fn mourn(&mut self, ended: &[(Peer, End)]) {
        let members = ended.iter().filter_map(|&(peer, end)| Some((self.members.number_of(peer)?, end)));
        let (absent, ends): (Vec<_>, Vec<_>) = members.unzip();
        absent.iter().for_each(|&member| self.flood.pass_over(member));
        if ends.contains(&End::Died) {
            self.series.iter_mut().for_each(|(consensus, _)| consensus.leave_out(&absent));
        }
        self.act();
    }

    /// Takes in a revocation from a member, which may be this process.
    pub fn revoke(&mut self, sender: u32) {
        if self.flood.hear(sender) {
            self.members.membership.revoke();
            self.act();
        }
    }

    /// Notes that a member has returned the news of that.
    pub fn pass_over(&mut self, member: u32) {
        self.flood.pass_over(member);
        self.act();
    }

    pub fn hear(&mut self, sender: u32, series: Series, note: Note) {
        self.series[series as usize].0.hear(sender, note);
        self.act();
    }

    /// Contributes to the next decision of a series. The caller is to see the promise through.
    pub fn propose(&mut self, series: Series, ballot: Ballot, acknowledged: &[Peer]) -> Result<Promise> {
        let promise = Promise { request: task::reserve(Engine::first())?, decision: Arc::default() };
        let (consensus, promised) = &mut self.series[series as usize];
        promised.push_back((promise.request.id(), promise.decision.clone()));
        consensus.propose(ballot, acknowledged.iter().filter_map(|&peer| self.members.number_of(peer)).collect());
        self.act();
        Ok(promise)
    }

    /// Whether the program is through with it.
    pub fn is_finished(&self) -> bool {
        self.members.membership.condition.is_freed() && self.series.iter().all(|(_, promised)| promised.is_empty())
    }

    /// Sends what is to be sent, and keeps the promises that can be kept.
    fn act(&mut self) {
        for member in self.flood.outbox.drain(..) {
            self.members.send(member, |heading| Letter::Revoked(heading, process_of(Engine::first().job().rank)));
        }
        for ((consensus, promised), series) in self.series.iter_mut().zip([Series::Program, Series::Farewell]) {
            for (member, note) in consensus.outbox.drain(..) {
                self.members.send(member, |heading| Letter::Note(heading, series, note));
            }
            while let Some(sum) = consensus.take()
                && let Some((request, decision)) = promised.pop_front()
            {
                decision.get_or_init(|| sum);
                task::spawn_as(request, async { Outcome::EMPTY });
                Engine::first().wake_threads();
            }
        }
    }
}
