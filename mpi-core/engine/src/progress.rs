//! Rounds of progress, on one engine and now and then on the others of the process.
//!
//! A call serves the engine that it waits on. Threads on different engines share no lock and no cache line by that. Yet
//! MPI promises progress on every operation, so a round also serves one *sibling* that no other thread owns. One that
//! another thread does own is served only once that has been out of MPI for a while, since it then loses its bias.

use std::time::{Duration, Instant};

use mpi_fabric::host::layout::MOST_ENGINES;

use crate::engine::Engine;
use crate::gate::Reason;
use crate::protocol::state::Awaited;
use crate::task;

/// An engine that has not ticked for this long has no thread in MPI.
pub(crate) const UNATTENDED: Duration = Duration::from_micros(500);
/// The most rounds in a row that an unattended engine gets.
const ROUNDS_FOR_A_SIBLING: usize = 16;

/// One round of progress. True if anything moved.
#[inline]
pub fn progress(engine: &'static Engine) -> bool {
    progress_until(engine, None)
}

/// One that receives nothing after some event has come, which for [`Awaited::Nothing`] is with the first packet. A look for
/// a further packet would wait for a line that its sender holds, and so take as long as the message did.
#[inline]
pub(crate) fn progress_until(engine: &'static Engine, event: Option<&Awaited>) -> bool {
    engine.deliver_events();
    let (may_spin, is_shared) = (engine.yields.may_spin(), engine.is_shared());
    let (moved, has_tasks, countdown) = engine.with(|engine| {
        // A fast path serves no sibling, and lets no other thread in.
        let parts = if is_shared {
            128
        } else if Engine::has_siblings() {
            16
        } else {
            1
        };
        engine.patience = if may_spin { engine.job.polls().div_ceil(parts) } else { 1 };
        engine.countdown = engine.countdown.wrapping_sub(1);
        let moved = engine.protocol.progress_until(&mut engine.transport, event);
        (moved, engine.tasks.gate.has(Reason::Tasks), engine.countdown)
    });
    let moved = (has_tasks && task::poll_due(engine)) | moved;
    if engine.is_shared() && !engine.roll.is_empty() {
        engine.with(|inner| inner.waiters.call(&engine.roll, &mut inner.protocol));
    }
    ((Engine::has_siblings() && serve_at_hand(engine, countdown)) | moved) | (countdown == u8::MAX && tick(engine))
}

/// As [`progress`], on each engine.
pub fn progress_everywhere() -> bool {
    Engine::all().fold(false, |moved, engine| progress(engine) | moved)
}

/// A round for an engine that this thread does not wait on, if that may have work.
pub(crate) fn serve(engine: &'static Engine) -> bool {
    engine.may_have_work() && {
        let moved = engine.with(|engine| engine.protocol.progress(&mut engine.transport));
        (engine.gate.has(Reason::Tasks) && task::poll_due(engine)) | moved
    }
}

#[inline(never)]
fn serve_at_hand(engine: &'static Engine, turn: u8) -> bool {
    let sibling = Engine::if_started(usize::from(turn) % MOST_ENGINES);
    sibling.is_some_and(|sibling| sibling.number() != engine.number() && sibling.is_at_hand() && serve(sibling))
}

/// What is done once in 256 rounds or waits.
#[cold]
fn tick(engine: &'static Engine) -> bool {
    engine.note_tick();
    engine.with(|engine| engine.transport.tidy());
    let mut moved = false;
    for sibling in engine.siblings() {
        let (ticks, now) = (sibling.ticks(), Instant::now());
        let since = engine.with(|engine| {
            let seen = &mut engine.sightings[sibling.number()];
            *seen = seen.filter(|&(before, _)| before == ticks);
            seen.get_or_insert((ticks, now)).1
        });
        if sibling.is_at_hand() || now - since > UNATTENDED {
            moved |= (0..ROUNDS_FOR_A_SIBLING).take_while(|_| serve(sibling)).count() > 0;
        }
    }
    moved
}
