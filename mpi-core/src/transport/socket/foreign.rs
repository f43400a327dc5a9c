//! The processes of other jobs that this one has heard of. Their peer numbers follow those of its own job.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::address::{Address, this_host};
use crate::object::Guarded;
use crate::runtime;
use crate::transport::Peer;

/// A process, by a name that is the same everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Identity {
    pub job: u64,
    pub rank: u32,
}

struct Foreigner {
    identity: Identity,
    /// Unknown for one that has called before this process was told of it.
    address: Option<Address>,
    /// How many communicators have it as a member.
    ties: usize,
    has_left: bool,
}

static IS_ANY_KNOWN: AtomicBool = AtomicBool::new(false);
static KNOWN: Guarded<(Vec<Foreigner>, BTreeMap<Identity, Peer>)> = Guarded::new((Vec::new(), BTreeMap::new()));

fn with<R>(peer: Peer, work: impl FnOnce(&mut Foreigner) -> R) -> Option<R> {
    let index = peer.checked_sub(runtime::job().size)?;
    KNOWN.lock().0.get_mut(index as usize).map(work)
}

impl Identity {
    pub fn of(peer: Peer) -> Self {
        with(peer, |it| it.identity).unwrap_or(Self { job: runtime::job().id, rank: peer })
    }

    /// Its number in this process, which it gets now if it has none.
    pub fn peer(self, address: Option<Address>) -> Peer {
        let job = runtime::job();
        if self.job == job.id {
            return self.rank;
        }
        IS_ANY_KNOWN.store(true, Relaxed);
        let (all, numbers) = &mut *KNOWN.lock();
        let peer = *numbers.entry(self).or_insert_with(|| {
            all.push(Foreigner { identity: self, address: None, ties: 0, has_left: false });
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
pub(super) fn address_of(peer: Peer) -> Option<Address> {
    with(peer, |it| it.address.clone().filter(|_| !it.has_left))?
}

pub(crate) fn is_on_this_host(peer: Peer) -> bool {
    with(peer, |it| it.address.as_ref().is_some_and(|address| address.host == this_host())) == Some(true)
}

pub(super) fn note_departure(peer: Peer) {
    with(peer, |it| it.has_left = true);
}

impl Foreigner {
    fn is_connected(&self) -> bool {
        self.ties > 0 && !self.has_left
    }
}

pub(crate) fn is_connected(peer: Peer) -> bool {
    with(peer, |it| it.is_connected()) == Some(true)
}

/// Whether a process is of another job, and is not known to have ended or left MPI.
pub(crate) fn is_present(peer: Peer) -> bool {
    with(peer, |it| !it.has_left) == Some(true)
}

pub(crate) fn is_any_connected() -> bool {
    KNOWN.lock().0.iter().any(Foreigner::is_connected)
}

/// A communicator's hold on its members of other jobs. The death of one ends this process too.
pub(crate) struct Tie(Guarded<Vec<Peer>>);

impl Tie {
    /// `None` if all the members are of this job.
    pub fn of(members: impl Iterator<Item = Peer>) -> Option<Self> {
        if !IS_ANY_KNOWN.load(Relaxed) {
            return None;
        }
        let tied: Vec<_> = members.filter(|&peer| with(peer, |it| it.ties += 1).is_some()).collect();
        (!tied.is_empty()).then(|| Self(Guarded::new(tied)))
    }

    /// Ends the hold. Gives the processes that this one shares no other communicator with.
    pub fn release(&self) -> BTreeSet<Peer> {
        let untie = |it: &mut Foreigner| {
            it.ties -= 1;
            it.ties == 0
        };
        self.0.lock().drain(..).filter(|&peer| with(peer, untie) == Some(true)).collect()
    }
}

impl Drop for Tie {
    fn drop(&mut self) {
        self.release();
    }
}
