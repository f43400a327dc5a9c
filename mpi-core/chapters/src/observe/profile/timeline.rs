//! When a rank has been in MPI, in memory that does not grow with the length of the job.

use serde::{Deserialize, Serialize};

pub(super) const BINS: usize = 128;
/// In seconds.
const FIRST_WIDTH: f64 = 1e-5;

/// The seconds that a rank has spent in one stretch of time.
#[derive(Clone, Copy, Default)]
pub(super) struct Bin {
    pub waiting: f32,
    pub moving: f32,
}

/// Bins of equal width from the start of MPI on. When they run out, each two become one.
#[derive(Serialize, Deserialize)]
pub(super) struct Timeline {
    pub width: f64,
    /// In double precision while they fill, since a short call adds nothing to a large `f32`.
    bins: Vec<[f64; 2]>,
}

impl Timeline {
    pub fn new() -> Self {
        Self { width: FIRST_WIDTH, bins: vec![[0.0; 2]; BINS] }
    }

    /// Makes room up to a time.
    pub fn reach(&mut self, time: f64) {
        while time >= self.width * BINS as f64 {
            self.bins =
                self.bins.chunks(2).map(|two| [0, 1].map(|kind| two.iter().map(|bin| bin[kind]).sum())).collect();
            self.bins.resize(BINS, [0.0; 2]);
            self.width *= 2.0;
        }
    }

    /// Adds a call, which is taken to wait first and then to move its data.
    pub fn add(&mut self, began: f64, waited: f64, ended: f64) {
        self.reach(ended);
        for (kind, (from, to)) in [(began, began + waited), (began + waited, ended)].into_iter().enumerate() {
            for index in (from / self.width) as usize..((to / self.width) as usize + 1).min(BINS) {
                let start = index as f64 * self.width;
                self.bins[index][kind] += (to.min(start + self.width) - from.max(start)).max(0.0);
            }
        }
    }

    pub fn bins(&self) -> impl Iterator<Item = Bin> {
        self.bins.iter().map(|&[waiting, moving]| Bin { waiting: waiting as f32, moving: moving as f32 })
    }
}

/// One call in a trace. Its times count from the start of MPI.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Event {
    /// Its place among the rank's calls.
    pub call: u32,
    pub thread: i32,
    pub began: f64,
    pub time: f64,
    pub waited: f64,
    pub bytes: u64,
}

/// The longest calls. When there is no more room, the shorter half goes.
#[derive(Serialize, Deserialize)]
pub(super) struct Events {
    pub kept: Vec<Event>,
    /// Some calls of up to this length have been left out.
    pub longest_dropped: f64,
    room: usize,
}

impl Events {
    pub fn with_room(room: usize) -> Self {
        Self { kept: Vec::new(), longest_dropped: 0.0, room }
    }

    pub fn wants(&self, time: f64) -> bool {
        self.room > 0 && time > self.longest_dropped
    }

    pub fn add(&mut self, event: Event) {
        self.kept.push(event);
        if self.kept.len() > self.room {
            let (_, median, _) =
                self.kept.select_nth_unstable_by(self.room / 2, |one, other| other.time.total_cmp(&one.time));
            self.longest_dropped = median.time;
            self.kept.truncate(self.room / 2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{BINS, Event, Events, Timeline};

    #[test]
    fn a_long_job_keeps_all_its_time_in_the_same_bins() {
        let mut timeline = Timeline::new();
        (0..100_000).for_each(|step| timeline.add(f64::from(step), 0.25, f64::from(step) + 0.75));
        let sum = |part: fn(super::Bin) -> f32| timeline.bins().map(part).sum::<f32>().round();
        assert_eq!((timeline.bins().count(), sum(|bin| bin.waiting), sum(|bin| bin.moving)), (BINS, 25e3, 50e3));
    }

    #[test]
    fn the_longest_calls_stay() {
        let mut events = Events::with_room(100);
        for time in (1..=10_000).map(|step| f64::from(step * 7919 % 10_007)) {
            if events.wants(time) {
                events.add(Event { call: 0, thread: 0, began: 0.0, time, waited: 0.0, bytes: 0 });
            }
        }
        assert!(events.kept.len() <= 100 && events.kept.iter().filter(|event| event.time > 9966.0).count() >= 39);
    }
}
