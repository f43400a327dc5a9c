//! What the engine counts and tells of, for the tool interface.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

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

impl Happening {
    #[inline(always)]
    pub fn bit(self) -> u8 {
        1 << self as u8
    }
}

pub(crate) struct Event {
    pub happening: Happening,
    pub envelope: Envelope,
    pub bytes: usize,
    /// By [`system::time`].
    pub time: f64,
}

const MOST_KEPT: usize = 4096;

/// Events, and how many of each happening found no room.
type Backlog = (VecDeque<Event>, [u64; Happening::TransferEnded as usize + 1]);

static WANTED: AtomicU8 = AtomicU8::new(0);
/// No callback may run inside the engine, so events wait here.
static EVENTS: Guarded<Backlog> = Guarded::new((VecDeque::new(), [0; _]));
static HAS_EVENTS: AtomicBool = AtomicBool::new(false);

/// From now on, keeps the happenings whose bits are set.
pub(crate) fn want_events(bits: u8) {
    WANTED.store(bits, Relaxed);
}

#[inline(always)]
pub(crate) fn has_events() -> bool {
    HAS_EVENTS.load(Relaxed)
}

/// What has happened since the last call.
pub(crate) fn take_events() -> Backlog {
    let mut backlog = EVENTS.lock();
    HAS_EVENTS.store(false, Relaxed);
    std::mem::take(&mut *backlog)
}

#[inline(always)]
pub(crate) fn note(happening: Happening, envelope: Envelope, bytes: usize) {
    if WANTED.load(Relaxed) & happening.bit() != 0 {
        keep(Event { happening, envelope, bytes, time: system::time() });
    }
}

#[cold]
fn keep(event: Event) {
    let (events, dropped) = &mut *EVENTS.lock();
    HAS_EVENTS.store(true, Relaxed);
    if events.len() < MOST_KEPT { events.push_back(event) } else { dropped[event.happening as usize] += 1 }
}
