//! The processes of other jobs that this one has heard of. Their peer numbers follow those of its own job.

pub mod address;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi_base::{Guarded, Peer};

use crate::foreign::address::{Address, this_host};
use crate::job::Job;

/// A process, by a name that is the same everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    /// The id of its job.
    pub job: u64,
    /// Its rank there.
    pub rank: u32,
}

struct Foreigner {
    identity: Identity,
    /// Unknown for one that has called before this process was told of it.
    address: Option<Address>,
    /// How many communicators have it as a member.
    connections: usize,
    has_left: bool,
}

static IS_ANY_KNOWN: AtomicBool = AtomicBool::new(false);
static KNOWN: Guarded<(Vec<Foreigner>, BTreeMap<Identity, Peer>)> = Guarded::new((Vec::new(), BTreeMap::new()));

fn with<R>(job: &Job, peer: Peer, work: impl FnOnce(&mut Foreigner) -> R) -> Option<R> {
    let index = peer.checked_sub(job.size)?;
    KNOWN.lock().0.get_mut(index as usize).map(work)
}

impl Identity {
    /// That of a process of any job.
    pub fn of(job: &Job, peer: Peer) -> Self {
        with(job, peer, |it| it.identity).unwrap_or(Self { job: job.id, rank: peer })
    }

    /// Its number in this process, which it gets now if it has none.
    pub fn peer(self, job: &Job, address: Option<Address>) -> Peer {
        if self.job == job.id {
            return self.rank;
        }
        IS_ANY_KNOWN.store(true, Relaxed);
        let (all, numbers) = &mut *KNOWN.lock();
        let peer = *numbers.entry(self).or_insert_with(|| {
            all.push(Foreigner { identity: self, address: None, connections: 0, has_left: false });
            job.size + all.len() as Peer - 1
        });
        if address.is_some() {
            let known = &mut all[(peer - job.size) as usize];
            (known.address, known.has_left) = (address, false);
        }
        peer
    }
}

/// `None` for one that has left MPI.
pub(crate) fn address_of(job: &Job, peer: Peer) -> Option<Address> {
    with(job, peer, |it| it.address.clone().filter(|_| !it.has_left))?
}

impl Job {
    /// Whether a process, of any job, runs on this one's host.
    pub fn shares_host(&self, peer: Peer) -> bool {
        let is_here = |it: &mut Foreigner| it.address.as_ref().is_some_and(|address| address.host == this_host());
        if peer < self.size {
            self.host_of(peer) == self.host_of(self.rank)
        } else {
            with(self, peer, is_here) == Some(true)
        }
    }
}

pub(crate) fn note_departure(job: &Job, peer: Peer) {
    with(job, peer, |it| it.has_left = true);
}

impl Foreigner {
    fn is_connected(&self) -> bool {
        self.connections > 0 && !self.has_left
    }
}

pub(crate) fn is_connected(job: &Job, peer: Peer) -> bool {
    with(job, peer, |it| it.is_connected()) == Some(true)
}

/// Whether a process is of another job, and is not known to have ended or left MPI.
pub fn is_present(job: &Job, peer: Peer) -> bool {
    with(job, peer, |it| !it.has_left) == Some(true)
}

/// Whether a communicator has a member of another job that has not left.
pub fn is_any_connected() -> bool {
    KNOWN.lock().0.iter().any(Foreigner::is_connected)
}

/// A communicator's hold on its members of other jobs. The death of one ends this process too.
pub struct Connection {
    job: &'static Job,
    members: Guarded<Vec<Peer>>,
}

impl Connection {
    /// `None` if all the members are of this job.
    pub fn of(job: &'static Job, members: impl Iterator<Item = Peer>) -> Option<Self> {
        if !IS_ANY_KNOWN.load(Relaxed) {
            return None;
        }
        let foreigners: Vec<_> = members.filter(|&peer| with(job, peer, |it| it.connections += 1).is_some()).collect();
        (!foreigners.is_empty()).then(|| Self { job, members: Guarded::new(foreigners) })
    }

    /// Ends the hold. Gives the processes that this one shares no other communicator with.
    pub fn release(&self) -> BTreeSet<Peer> {
        let is_last = |it: &mut Foreigner| {
            it.connections -= 1;
            it.connections == 0
        };
        self.members.lock().drain(..).filter(|&peer| with(self.job, peer, is_last) == Some(true)).collect()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.release();
    }
}
