//! Windows. An origin finds the conflicts among its own accesses at once. It tells each target what it has touched
//! there, and the target finds those between ranks:
//!
//! | Epoch | The target hears of it | Two accesses are unordered |
//! |---|---|---|
//! | Fence | At the next fence | Always |
//! | Start and complete | As it ends its exposure | Always |
//! | Shared lock | At the next fence, or as the window is freed | If neither was complete by the other's horizon |
//! | Exclusive lock | Never | Never |

pub(in crate::observe) mod access;
mod conflict;
mod ledger;

use std::sync::MutexGuard;

use conflict::{Touch, report_conflicts};
use ledger::Ledger;
pub(in crate::observe) use ledger::SharedLoan;
use mpi_base::{Error, Group, Guarded, Result, error, unless_fault};
use mpi_engine::{ContextOffset, Envelope};
use mpi_memory::Buffer;

use super::collective::{self, LAST_TAG, Part};
use super::finding::Finding;
use super::horizon;
use crate::collective::{Blocks, Collective};
use crate::observe::origin::Origin;
use crate::point_to_point::probe::Message;
use crate::window::Window;

/// That of what an origin tells a target as it completes its epoch.
const STARTED_TOUCHES: i32 = LAST_TAG + 1;
/// So many fit an eager message, for which the target need not wait until the origin calls MPI again.
const MOST_STARTED_TOUCHES: usize = 256;

/// A call that begins or ends an epoch, or completes accesses.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the standard defines each")]
pub enum Synchronization<'a> {
    Fence {
        no_precede: bool,
        no_succeed: bool,
    },
    Post(&'a Group),
    Start,
    Complete,
    /// Or a test.
    Wait,
    Lock {
        is_exclusive: bool,
    },
    /// Or an unlock. With no rank it is for all.
    Flush {
        rank: Option<i32>,
        is_local: bool,
    },
    Free,
}

fn ledger_of(window: &Window) -> MutexGuard<'_, Ledger> {
    window.comm.annexes.get::<Guarded<Ledger>>().lock()
}

fn garbled(cause: postcard::Error) -> Error {
    error!(Intern, "cannot pass on the accesses to a window: {cause}")
}

fn own_rank(window: &Window) -> u32 {
    window.group().peer(window.comm.rank())
}

/// Each rank tells each other of its accesses there since the last such meeting, and looks at those that it hears of.
fn meet(window: &Window, part: Part) -> Result<()> {
    let (comm, size) = (&window.comm, window.comm.size());
    let (untold, has_locked_exclusively) = {
        let mut ledger = ledger_of(window);
        (ledger.take_untold(), std::mem::take(&mut ledger.has_locked_exclusively))
    };
    if !collective::can_agree(comm) {
        return Ok(());
    }
    part.agree_fully(comm)?;
    let mut letters = vec![Buffer::EMPTY; size];
    for (target, it) in untold {
        letters[target] = Buffer::adopting(postcard::to_allocvec(&(it.fenced, it.passive)).map_err(garbled)?.into());
    }
    let heads: Vec<_> = letters.iter().map(|letter| [letter.len(), has_locked_exclusively.into()]).collect();
    let heads = Buffer::holding(&heads[..])?;
    comm.run(Collective::Alltoall { send: None, receive: Blocks::even(heads.clone(), size) })?;
    let heads: Vec<[usize; 2]> = heads.records();
    let heard = heads.iter().map(|&[len, _]| Buffer::scratch(len)).collect::<Result<Vec<_>>>()?;
    comm.run(Collective::Alltoall { send: Some(Blocks::uneven(letters)), receive: Blocks::uneven(heard.clone()) })?;

    let (mut fenced, mut passive) = (Vec::new(), Vec::new());
    for letter in heard.iter().filter(|letter| !letter.is_empty()) {
        let touches: (Vec<Touch>, Vec<Touch>) = postcard::from_bytes(&letter.to_vec()?).map_err(garbled)?;
        fenced.extend(touches.0);
        passive.extend(touches.1);
    }
    report_conflicts(fenced, own_rank(window));
    // A shared lock that has had to wait for an exclusive one orders what the horizons do not show.
    if horizon::has_one_clock(comm) && heads.iter().all(|&[_, exclusive]| exclusive == 0) {
        report_conflicts(passive, own_rank(window));
    }
    Ok(())
}

/// These messages go ahead of those that complete the epoch, so they are there when a target's wait ends.
fn tell_targets(window: &Window) -> Result<()> {
    let (comm, started) = (&window.comm, ledger_of(window).take_started());
    for (target, touches) in started.into_iter().filter(|_| collective::can_agree(comm)) {
        let letter = postcard::to_allocvec(&touches[..touches.len().min(MOST_STARTED_TOUCHES)]).map_err(garbled)?;
        let to = comm.routes()?.within.to(target, ContextOffset::Check, comm.rank(), STARTED_TOUCHES);
        // It owns its memory, so it goes on by itself.
        drop(comm.engine().send(to, &Buffer::adopting(letter.into()), false)?);
    }
    Ok(())
}

fn hear_origins(window: &Window) -> Result<()> {
    let (engine, context) = (window.comm.engine(), window.comm.context(ContextOffset::Check));
    let (origins, mut touches) = (std::mem::take(&mut ledger_of(window).posted), Vec::new());
    for origin in origins {
        let pattern = Envelope::new(context, origin as i32, STARTED_TOUCHES);
        let Some((envelope, arrival)) = engine.take_message(pattern, false) else { continue };
        let (letter, request) = Message(Some((engine, envelope, arrival))).start_receive_anew()?;
        request.finish().into_result()?;
        touches.extend(postcard::from_bytes::<Vec<Touch>>(&letter.to_vec()?).map_err(garbled)?);
    }
    report_conflicts(touches, own_rank(window));
    Ok(())
}

fn refuse_fenced_access(ledger: &Ledger, origin: &Origin, deed: &str) {
    if let Some(access) = &ledger.fenced_access {
        Finding::new("a fence's epoch is still open")
            .by_this_rank(access, "is in that epoch")
            .by_this_rank(origin, deed)
            .report("End the epoch with a plain MPI_Win_fence first.");
    }
}

/// The buffers are looked at before the call, since other ranks may write to those in the window as soon as it is made.
pub(in crate::observe) fn before(origin: &Origin, window: &Window, call: Synchronization<'_>) -> Result<()> {
    use Synchronization::*;
    match call {
        Fence { no_precede, no_succeed } => {
            window.require_only_fences()?;
            let mut ledger = ledger_of(window);
            if no_precede {
                refuse_fenced_access(&ledger, origin, "asserts MPI_MODE_NOPRECEDE");
            }
            ledger.fenced_access = None;
            ledger.complete(.., false, origin);
            drop(ledger);
            let assertions = match (no_precede, no_succeed) {
                (false, false) => "neither MPI_MODE_NOPRECEDE nor MPI_MODE_NOSUCCEED",
                (true, false) => "MPI_MODE_NOPRECEDE",
                (false, true) => "MPI_MODE_NOSUCCEED",
                (true, true) => "MPI_MODE_NOPRECEDE and MPI_MODE_NOSUCCEED",
            };
            meet(window, Part::plain(origin, assertions))?;
        }
        Free => {
            unless_fault(window.require_no_epoch())?;
            ledger_of(window).complete(.., false, origin);
            unless_fault(meet(window, Part::plain(origin, "")))?;
        }
        Start | Lock { .. } => refuse_fenced_access(&ledger_of(window), origin, "begins another"),
        Complete => {
            ledger_of(window).complete(.., false, origin);
            tell_targets(window)?;
        }
        Flush { rank: None, is_local } => ledger_of(window).complete(.., is_local, origin),
        Flush { rank: Some(rank), is_local } => {
            ledger_of(window).complete(rank as usize..=rank as usize, is_local, origin)
        }
        Post(_) | Wait => {}
    }
    Ok(())
}

/// For a call that has done what it was asked to.
pub(in crate::observe) fn after(window: &Window, call: Synchronization<'_>) -> Result<()> {
    let (news, before) = (horizon::news(), ledger_of(window).horizon());
    horizon::advance_to_now();
    match call {
        Synchronization::Post(group) => ledger_of(window).posted = group.ranks_in(window.group())?,
        Synchronization::Wait => hear_origins(window)?,
        Synchronization::Lock { is_exclusive: true } => ledger_of(window).has_locked_exclusively = true,
        Synchronization::Lock { is_exclusive: false } => ledger_of(window).before_locks = (before, news + 1),
        _ => {}
    }
    Ok(())
}
