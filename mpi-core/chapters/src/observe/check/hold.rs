//! Finds programs that work only because sends are buffered, or collectives return early.
//!
//! The checker *holds* a short standard send until it is matched, and a collective until all ranks have joined it, as any
//! MPI may. If the job then proves to be deadlocked, what is held is released, and the job goes on as it would have with
//! no checker.
//!
//! ```text
//! held ──> matched, or joined by all: nothing to say
//!   ├────> deadlock ──> released, and suspect ──> matched or joined after all: the report
//!   │                                       └───> never: that is the mistake, and has its own report
//!   └────> held for long, where no deadlock can be proved ──> released in silence
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use mpi_base::{Guarded, Result};
use mpi_engine::{Engine, Outcome, OwnedRequest, Request, task};
use serde::{Deserialize, Serialize};

use super::finding::{Finding, is_first_to_find};
use crate::observe::origin::Origin;
use crate::runtime;

/// After a release, so many bytes of the same call are not held. Then it is again, or it could run ahead for ever.
const CREDIT: usize = 32 << 20;
/// What an operation counts for beside its bytes.
const OVERHEAD: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Send,
    /// A request that stands between a collective and its return.
    Gate {
        may_return_early: bool,
    },
}

struct Held {
    request: Request,
    kind: Kind,
    origin: Origin,
    since: Instant,
    /// Whether a thread was waiting for it in the last deadlock.
    is_awaited: bool,
}

struct Holds {
    next: u64,
    /// The oldest first.
    held: BTreeMap<u64, Held>,
    credit: BTreeMap<Origin, usize>,
    /// Each with what the ranks were waiting for.
    suspects: BTreeMap<u64, (Held, String)>,
}

static HOLDS: Guarded<Holds> =
    Guarded::new(Holds { next: 0, held: BTreeMap::new(), credit: BTreeMap::new(), suspects: BTreeMap::new() });

/// What a deadlocked rank could release. The job tries the highest that any rank has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Remedy {
    Nothing,
    /// All that it holds.
    Everything,
    /// The send that it waits for. That goes first, since a collective that waits in turn is not to blame.
    AwaitedSends,
}

/// An operation that is held. Dropping that of a collective lets it return.
pub(in crate::observe) struct Hold(u64);

/// Whether an operation of so many bytes is to be held.
pub(super) fn applies_to(origin: &Origin, bytes: usize) -> bool {
    let mut holds = HOLDS.lock();
    let Some(credit) = holds.credit.get_mut(origin) else { return true };
    *credit = credit.saturating_sub(bytes + OVERHEAD);
    *credit == 0
}

impl Hold {
    fn new(origin: &Origin, request: Request, kind: Kind) -> Self {
        let mut holds = HOLDS.lock();
        let id = holds.next;
        holds.next += 1;
        holds.held.insert(id, Held { request, kind, origin: origin.clone(), since: Instant::now(), is_awaited: false });
        Self(id)
    }

    /// For a send that can be released.
    pub fn of_send(origin: &Origin, request: Request) -> Self {
        Self::new(origin, request, Kind::Send)
    }

    /// For a collective, with the request that it is to wait for.
    pub(super) fn of_collective(
        origin: &Origin,
        engine: &Engine,
        may_return_early: bool,
    ) -> Result<(Self, OwnedRequest)> {
        let gate = task::reserve(engine)?;
        Ok((Self::new(origin, gate.id(), Kind::Gate { may_return_early }), gate))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut holds = HOLDS.lock();
        let gate = holds.held.remove(&self.0).filter(|held| held.kind != Kind::Send);
        let is_gate = holds.suspects.get(&self.0).is_some_and(|(held, _)| held.kind != Kind::Send);
        let suspect = is_gate.then(|| holds.suspects.remove(&self.0)).flatten();
        drop(holds);
        gate.iter().for_each(|gate| _ = gate.release());
        suspect.into_iter().for_each(convict);
    }
}

impl Held {
    fn is_in_the_way(&self) -> bool {
        self.kind != Kind::Send || self.request.is_matched() != Some(true)
    }

    /// False for a send that was not waiting any more.
    fn release(&self) -> bool {
        if self.kind == Kind::Send {
            return self.request.release();
        }
        task::spawn_as(self.request, async { Outcome::EMPTY });
        Engine::first().wake_threads();
        true
    }
}

fn convict((held, waits): (Held, String)) {
    let (headline, remedy) = match held.kind {
        Kind::Send => (
            "the program works only because sends are buffered; without that, it waits here for ever",
            "Post the receive before waiting for the send, or use MPI_Sendrecv or MPI_Bsend.",
        ),
        Kind::Gate { .. } => (
            "the program works only because a collective returns early; without that, it waits here for ever",
            "Order the calls so that the program goes on even if every collective waits for all its ranks.",
        ),
    };
    if is_first_to_find(&waits) {
        Finding::new(headline).about(&held.origin).saying(&waits).report(remedy);
    }
}

/// Reports the suspect sends that have been matched by now.
pub(super) fn review_suspects() {
    let is_guilty =
        |(_, (held, _)): &(&u64, &(Held, String))| held.kind == Kind::Send && held.request.is_matched() == Some(true);
    let mut holds = HOLDS.lock();
    let guilty: Vec<u64> = holds.suspects.iter().filter(is_guilty).map(|(&id, _)| id).collect();
    let guilty: Vec<_> = guilty.iter().filter_map(|id| holds.suspects.remove(id)).collect();
    drop(holds);
    guilty.into_iter().for_each(convict);
}

/// For a thread of a deadlocked job, which waits on an engine.
pub(crate) fn remedy(engine: &Engine) -> Remedy {
    let awaited = engine.inspect(|protocol| protocol.awaited_request());
    let mut holds = HOLDS.lock();
    let remedy_of = |held: &mut Held| {
        held.is_awaited |= Some(held.request) == awaited;
        if held.is_awaited && held.kind == Kind::Send { Remedy::AwaitedSends } else { Remedy::Everything }
    };
    holds.held.values_mut().filter(|held| held.is_in_the_way()).map(remedy_of).max().unwrap_or(Remedy::Nothing)
}

/// Does what the job has chosen. `waits` gives the lines that say what the ranks were waiting for.
pub(crate) fn apply(remedy: Remedy, waits: impl Fn() -> String) {
    let mut holds = HOLDS.lock();
    let is_awaited_send = |held: &&Held| held.is_awaited && held.kind == Kind::Send;
    // A loop of sends needs no deadlock for each.
    let calls: BTreeSet<_> = holds.held.values().filter(is_awaited_send).map(|held| held.origin.clone()).collect();
    for (id, mut held) in std::mem::take(&mut holds.held) {
        if remedy != Remedy::Everything && !calls.contains(&held.origin) {
            held.is_awaited = false;
            holds.held.insert(id, held);
        } else if held.release() && held.is_awaited {
            holds.credit.insert(held.origin.clone(), CREDIT);
            if held.kind != (Kind::Gate { may_return_early: false }) {
                holds.suspects.insert(id, (held, waits()));
            }
        }
    }
}

/// Releases what has been held for much longer than the proof of a deadlock takes. There may be none to come, as
/// while a rank polls.
pub(crate) fn release_overdue() {
    let patience = Duration::from_secs(5) + runtime::job().host.ranks() as u32 * Duration::from_millis(20);
    let mut holds = HOLDS.lock();
    while let Some(oldest) = holds.held.first_entry().filter(|oldest| oldest.get().since.elapsed() > patience) {
        let held = oldest.remove();
        if held.release() {
            holds.credit.insert(held.origin, CREDIT);
        }
    }
}
