//! Collectives. Beside each runs an *agreement*, in which the ranks compare their parts.
//!
//! The tallies go up a tree, and their sum comes down it. Only if that shows a mismatch does the first member get all the
//! parts. The agreements of a communicator have a context and a count of their own, so they meet whatever the calls are.

mod members;
mod mismatch;
mod part;
mod tally;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use members::Members;
use mpi_base::{Guarded, Result, error, unless_fault};
use mpi_engine::{Engine, OwnedRequest, task, wait};
use mpi_memory::Buffer;
pub(in crate::observe) use part::Part;
pub use part::{Arguments, TypeOf};
use tally::Tally;

use super::finding::Finding;
use super::hold::{self, Hold};
use super::horizon;
use crate::collective::Collective;
use crate::communicator::Communicator;
use crate::observe::origin::Origin;

/// The tags above this are free for other uses of the checker's context.
pub(super) const LAST_TAG: i32 = i32::MAX >> 1;
/// What an agreement that nobody waits for counts as, in bytes.
const WEIGHT: usize = 4096;

/// How many agreements have begun on a communicator.
#[derive(Default)]
struct Count(AtomicU32);

/// The call of each agreement that is under way, and its communicator in words.
static OPEN: Guarded<BTreeMap<u64, (Origin, String)>> = Guarded::new(BTreeMap::new());

/// As in " on MPI_COMM_WORLD". A window's own communicator has no handle, and means nothing to the user.
fn on(comm: &Communicator) -> String {
    match String::from_utf8_lossy(&comm.name.lock()) {
        _ if comm.reporter.label.get() == 0 => String::new(),
        name if name.is_empty() => format!(" on an unnamed communicator of size {}", comm.size()),
        name => format!(" on {name}"),
    }
}

async fn sum_up(members: &Members, tag: i32, mut tally: Tally) -> Result<Tally> {
    for child in members.children() {
        tally.add(members.receive(child, tag, size_of::<Tally>()).await?.load(0));
    }
    if let Some(parent) = members.parent() {
        members.send(parent, tag, &Buffer::holding(&tally)?)?;
        tally = members.receive(parent, tag, size_of::<Tally>()).await?.load(0);
    }
    let sum = Buffer::holding(&tally)?;
    members.children().try_for_each(|child| members.send(child, tag, &sum)).map(|()| tally)
}

/// Has the first member report the mismatch. The others go on only if that does.
async fn explain(members: &Members, tag: i32, part: Part, on: &str) -> Result<()> {
    let garbled = |cause| error!(Intern, "cannot pass on a rank's part in a collective: {cause}");
    if members.own > 0 {
        let bytes = postcard::to_allocvec(&part).map_err(garbled)?;
        members.send(0, tag, &Buffer::holding(&bytes.len())?)?;
        members.send(0, tag, &Buffer::holding(&bytes[..])?)?;
        return members.receive(0, tag, 0).await.map(drop);
    }
    let mut parts = vec![part];
    for member in 1..members.count {
        let len = members.receive(member, tag, size_of::<usize>()).await?.load(0);
        parts.push(postcard::from_bytes(&members.receive(member, tag, len).await?.to_vec()?).map_err(garbled)?);
    }
    mismatch::report(&parts, on);
    (1..members.count).try_for_each(|member| members.send(member, tag, &Buffer::EMPTY))
}

/// Starts an agreement, which lets go of the `hold` as it ends.
fn begin(comm: &Arc<Communicator>, part: Part, hold: Option<Hold>) -> Result<OwnedRequest> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let tag = comm.annexes.get::<Count>().0.fetch_add(1, Relaxed) as i32 & LAST_TAG;
    let (members, id, on) = (Members::of(comm), NEXT.fetch_add(1, Relaxed), on(comm));
    let (tally, has_one_clock) = (Tally::of(&part, members.own), horizon::has_one_clock(comm));
    OPEN.lock().insert(id, (part.origin.clone(), on.clone()));
    task::spawn(comm.engine(), async move {
        let agree = async {
            let sum = sum_up(&members, tag, tally).await?;
            if has_one_clock {
                horizon::advance_to(sum.latest);
            }
            if sum.fits() { Ok(()) } else { explain(&members, tag, part, &on).await }
        };
        // After a death or a revocation, the call itself fails.
        let result = unless_fault(agree.await);
        OPEN.lock().remove(&id);
        drop(hold);
        result.into()
    })
}

#[allow(unsafe_code)]
fn leave_running(agreement: OwnedRequest) -> Result<()> {
    // SAFETY: an agreement borrows no memory.
    unsafe { agreement.into_raw() }.free()
}

/// Whether the ranks of a communicator can agree. Those of another job may have no checker.
pub(super) fn can_agree(comm: &Communicator) -> bool {
    !comm.spans_jobs() && comm.route_across().is_some()
}

impl Part {
    /// That in a collective which moves data.
    pub fn in_collective(
        origin: &Origin,
        comm: &Arc<Communicator>,
        call: &Collective,
        arguments: &Arguments<'_>,
    ) -> Self {
        Self::of(origin, &Members::of(comm), call, arguments)
    }

    /// Starts the agreement. Unless the call is not to be held, the request completes once all ranks have joined.
    pub fn start(self, comm: &Arc<Communicator>) -> Result<Option<OwnedRequest>> {
        if !can_agree(comm) || !hold::applies_to(&self.origin, WEIGHT) {
            return self.start_unheld(comm).map(|()| None);
        }
        let (hold, gate) = Hold::of_collective(&self.origin, comm.engine(), self.may_return_early)?;
        leave_running(begin(comm, self, Some(hold))?)?;
        Ok(Some(gate))
    }

    /// Starts the agreement, and leaves it to itself.
    pub fn start_unheld(self, comm: &Arc<Communicator>) -> Result<()> {
        if can_agree(comm) { begin(comm, self, None).and_then(leave_running) } else { Ok(()) }
    }

    /// For a blocking call. True if all ranks have joined, so that the horizon has moved for it.
    pub fn agree(self, comm: &Arc<Communicator>) -> Result<bool> {
        let began = mpi_base::system::time();
        self.start(comm)?.map(|gate| gate.finish().into_result()).transpose()?;
        Ok(horizon::has_one_clock(comm) && OPEN.lock().is_empty() && horizon::get() >= began)
    }

    /// As [`agree`](Self::agree), for a call that waits for all ranks anyway. It is never released.
    pub(super) fn agree_fully(self, comm: &Arc<Communicator>) -> Result<()> {
        begin(comm, self, None)?.finish().into_result().map(drop)
    }
}

/// All ranks are ending MPI, so an agreement that is still open has at most some messages to wait for.
pub(super) fn report_unjoined() {
    let began = Instant::now();
    wait::until(Engine::first(), || {
        wait::note_outside_wait();
        (OPEN.lock().is_empty() || began.elapsed() > Duration::from_secs(2)).then_some(())
    });
    wait::take_outside_wait();
    for (origin, on) in std::mem::take(&mut *OPEN.lock()).into_values() {
        Finding::new("mismatched collectives: some ranks never make this call")
            .by_this_rank(&origin, on.trim_start())
            .report("Make it on all ranks of the communicator. All ranks of the job must also run under --check.");
    }
}
