//! What the engine counts and tells of, for the tool interface.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::matching::Envelope;
use crate::object::Guarded;
use crate::transport::{Traffic, Way};
use crate::{engine, system};

/// The counts of this process. All are zero before MPI starts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    /// In the order of [`Way::ALL`].
    pub traffic: [Traffic; Way::ALL.len()],
    pub posted_receives: usize,
    pub unexpected_messages: usize,
    pub unexpected_bytes: usize,
}

pub(crate) fn read() -> Reading {
    engine::if_started(|engine| {
        let (posted_receives, unexpected_messages, unexpected_bytes) = engine.protocol.queue_lengths();
        let traffic = Way::ALL.map(|way| engine.transport.traffic(way));
        Reading { traffic, posted_receives, unexpected_messages, unexpected_bytes }
    })
    .unwrap_or_default()
}

/// What happens to a message, off the fast path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Happening {
    /// It has come before its receive.
    Unexpected,
    /// It has been matched, and its data begins to move.
    TransferBegun,
    TransferEnded,
}

pub(crate) struct Event {
    pub happening: Happening,
    pub envelope: Envelope,
    pub bytes: usize,
    /// By [`system::time`].
    pub time: f64,
}

const MOST_KEPT: usize = 4096;

static IS_WANTED: AtomicBool = AtomicBool::new(false);
/// No callback may run inside the engine, so events wait here; with the number that found no room.
static EVENTS: Guarded<(VecDeque<Event>, u64)> = Guarded::new((VecDeque::new(), 0));

pub(crate) fn want_events(wanted: bool) {
    IS_WANTED.store(wanted, Relaxed);
}

/// The events since the last call, and how many more were dropped.
pub(crate) fn take_events() -> (VecDeque<Event>, u64) {
    std::mem::take(&mut *EVENTS.lock())
}

#[inline(always)]
pub(crate) fn note(happening: Happening, envelope: Envelope, bytes: usize) {
    if IS_WANTED.load(Relaxed) {
        keep(Event { happening, envelope, bytes, time: system::time() });
    }
}

#[cold]
fn keep(event: Event) {
    let (events, dropped) = &mut *EVENTS.lock();
    if events.len() < MOST_KEPT { events.push_back(event) } else { *dropped += 1 }
}
