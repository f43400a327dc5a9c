//! Keeps this rank's record while the job runs.

use std::collections::HashMap;

use mpi_base::{Guarded, Peer, peer, system};
use mpi_site::Site;

use super::record::{Record, Totals};
use super::timeline::{Event, Events, Timeline};
use crate::observe::origin::Origin;

/// A trace has about so many calls of all ranks together, and at least the second number of each.
const EVENTS: [usize; 2] = [200_000, 64];

/// One call. Its times are in seconds.
pub(in crate::observe) struct Sample {
    pub name: &'static str,
    pub site: Option<Site>,
    pub began: f64,
    pub waited: f64,
    pub bytes: usize,
}

struct Recorder {
    record: Record,
    /// The place of each call in the record, by the address of its name and its site.
    places: HashMap<(usize, Option<Site>), usize>,
    /// While it is on.
    on_since: Option<f64>,
}

static RECORDER: Guarded<Option<Recorder>> = Guarded::new(None);
/// `MPI_Pcontrol` may come before MPI starts.
static IS_WANTED: Guarded<bool> = Guarded::new(true);

/// With `traced`, the number of ranks that share a trace.
pub(super) fn start(traced: Option<usize>) {
    let (began, (calls, waits, traffic, message_sizes, collective_sizes)) = (system::time(), Default::default());
    let record = Record {
        host: system::host_name(),
        began,
        lasted: 0.0,
        measured: 0.0,
        is_on: true,
        calls,
        waits,
        traffic,
        message_sizes,
        collective_sizes,
        timeline: Timeline::new(),
        events: Events::with_room(traced.map_or(0, |ranks| (EVENTS[0] / ranks).max(EVENTS[1]))),
    };
    let on_since = IS_WANTED.lock().then_some(began);
    *RECORDER.lock() = Some(Recorder { record, places: HashMap::new(), on_since });
}

/// Ends it, and gives the record if it has not been ended before.
pub(super) fn stop() -> Option<Record> {
    let (Recorder { record, on_since, .. }, now) = (RECORDER.lock().take()?, system::time());
    let measured = record.measured + on_since.map_or(0.0, |since| now - since);
    Some(Record { lasted: now - record.began, measured, is_on: on_since.is_some(), ..record })
}

/// Turns the profiler off or on again.
#[doc(alias = "MPI_Pcontrol")]
pub fn switch_profiler(is_on: bool) {
    *IS_WANTED.lock() = is_on;
    if let Some(Recorder { record, on_since, .. }) = &mut *RECORDER.lock() {
        let now = system::time();
        record.measured += on_since.map_or(0.0, |since| now - since);
        *on_since = is_on.then_some(now);
    }
}

fn while_on(note: impl FnOnce(&mut Recorder)) {
    RECORDER.lock().as_mut().filter(|recorder| recorder.on_since.is_some()).map(note);
}

pub(in crate::observe) fn note_call(sample: &Sample, ended: f64) {
    thread_local!(static THREAD: i32 = rustix::thread::gettid().as_raw_pid());
    while_on(|Recorder { record, places, .. }| {
        // That is the call which has started MPI.
        if sample.began < record.began {
            return;
        }
        let place = *places.entry((sample.name.as_ptr().addr(), sample.site)).or_insert_with(|| {
            record.calls.push((Origin::new(sample.name, sample.site), Totals::default()));
            record.calls.len() - 1
        });
        let (began, time, bytes) = (sample.began - record.began, ended - sample.began, sample.bytes as u64);
        let waited = sample.waited.min(time);
        record.calls[place].1 += Totals { calls: 1, time, waited, bytes };
        record.timeline.add(began, waited, began + time);
        if record.events.wants(time) {
            record.events.add(Event { call: place as u32, thread: THREAD.with(|it| *it), began, time, waited, bytes });
        }
    });
}

pub(in crate::observe) fn note_wait_for(peer: Peer, seconds: f64) {
    while_on(|recorder| *recorder.record.waits.entry(peer).or_default() += seconds);
}

/// `None` is this rank.
pub(in crate::observe) fn note_message(from: Option<Peer>, to: Option<Peer>, bytes: usize) {
    while_on(|Recorder { record, .. }| {
        let cell = record.traffic.entry([from, to].map(|end| end.or_else(peer::this).unwrap_or(0))).or_default();
        *cell = [cell[0] + 1, cell[1] + bytes as u64];
        record.message_sizes.note(bytes);
    });
}

pub(in crate::observe) fn note_collective(bytes: usize) {
    while_on(|recorder| recorder.record.collective_sizes.note(bytes));
}
