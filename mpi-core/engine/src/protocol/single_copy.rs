//! Finds out by trial whether the kernel should copy long messages within a host.
//!
//! A receiver that reads the sender's memory saves one of the two copies. But the kernel pins each page first, and whether
//! that pays differs severalfold between processors and hypervisors. So a receiver now and then times some chunks, and then
//! some of the kernel's copies.

use std::time::Instant;

/// Shorter chunks are not timed.
const LEAST_TIMED: usize = 16 << 10;
/// The bytes before the first trial. Each trial that confirms the choice makes them four times as many, up to 4 GiB.
const BETWEEN_TRIALS: u64 = 16 << 20;
const MOST_CONFIRMATIONS: u32 = 4;
/// A trial times either way for so many bytes.
const TRIAL: usize = 512 << 10;
/// The sender pays for the kernel's copy too, when it next writes to the lines that the receiver has read.
const LEAST_GAIN: f32 = 1.25;
/// What writing a chunk and reading one take, in units of the reading. The two overlap unless a rank does both.
const BOTH_COPIES: f32 = 1.5;

/// How the data of a message reaches its receive buffer.
#[derive(Clone, Copy)]
pub(super) enum Mover {
    Chunks,
    Kernel,
}

/// Which messages the kernel copies.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Choice {
    #[default]
    None,
    /// Those to a rank that has long sends of its own under way.
    Exchanged,
    All,
}

/// What a trial has seen of one way.
#[derive(Clone, Copy, Default)]
struct Timings {
    bytes: usize,
    /// The least seconds for a byte. Page faults and interrupts only add to them.
    best: Option<f32>,
}

#[derive(Default)]
pub(super) struct SingleCopy {
    /// Whether the user has asked for it.
    is_forced: bool,
    choice: Choice,
    /// What the last trial has spoken for. It takes two in a row to change the choice.
    advice: Choice,
    confirmations: u32,
    /// The bytes that have come since the last trial.
    received: u64,
    /// By [`Mover`].
    trial: Option<[Timings; 2]>,
}

impl SingleCopy {
    pub fn new(is_forced: bool) -> Self {
        Self { is_forced, ..Self::default() }
    }

    /// Whether the kernel should copy a long message that has been matched.
    pub fn is_for(&mut self, len: usize, is_sending_too: bool) -> bool {
        self.received += len as u64;
        if self.received >= BETWEEN_TRIALS << (2 * self.confirmations) {
            self.trial.get_or_insert_default();
        }
        self.is_forced
            || match self.trial {
                Some([chunks, _]) => chunks.bytes >= TRIAL,
                None => self.choice == Choice::All || (self.choice == Choice::Exchanged && is_sending_too),
            }
    }

    /// Has `copy` move some bytes, and times it if a trial needs that. It gives false if it has failed.
    #[inline]
    pub fn time(&mut self, mover: Mover, len: usize, copy: impl FnOnce() -> bool) -> bool {
        let is_needed = len >= LEAST_TIMED && self.trial.is_some_and(|trial| trial[mover as usize].bytes < TRIAL);
        let start = is_needed.then(Instant::now);
        let has_copied = copy();
        if let Some(start) = start.filter(|_| has_copied) {
            self.note(mover, len, start.elapsed().as_secs_f32());
        }
        has_copied
    }

    fn note(&mut self, mover: Mover, len: usize, seconds: f32) {
        let Some(trial) = &mut self.trial else { return };
        let (timings, cost) = (&mut trial[mover as usize], seconds / len as f32);
        *timings = Timings { bytes: timings.bytes + len, best: Some(timings.best.map_or(cost, |best| best.min(cost))) };
        let [Some(chunks), Some(kernel)] = trial.map(|timings| timings.best.filter(|_| timings.bytes >= TRIAL)) else {
            return;
        };
        let advice = match kernel * LEAST_GAIN / chunks {
            ..1.0 => Choice::All,
            ..BOTH_COPIES => Choice::Exchanged,
            _ => Choice::None,
        };
        self.confirmations = if advice == self.choice { MOST_CONFIRMATIONS.min(self.confirmations + 1) } else { 0 };
        self.choice = if advice == self.advice { advice } else { self.choice };
        (self.advice, self.received, self.trial) = (advice, 0, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 256 << 10;

    /// How many of 40,000 messages the kernel copies. Their chunks take one second, and `kernel` gives its time.
    fn by_kernel(gauge: &mut SingleCopy, is_sending_too: bool, mut kernel: impl FnMut() -> f32) -> usize {
        let receive = |_: &u32| {
            let is_single = gauge.is_for(LEN, is_sending_too);
            let (mover, seconds) = if is_single { (Mover::Kernel, kernel()) } else { (Mover::Chunks, 1.0) };
            gauge.note(mover, LEN, seconds);
            is_single
        };
        (0..40_000).filter(receive).count()
    }

    #[test]
    fn the_kernel_copies_where_it_is_faster_and_few_messages_are_trials() {
        for (seconds, is_sending_too, is_faster) in
            [(0.5, false, true), (1.0, false, false), (1.0, true, true), (1.4, true, false), (3.0, true, false)]
        {
            let count = by_kernel(&mut SingleCopy::default(), is_sending_too, || seconds);
            assert!(if is_faster { count > 39_800 } else { count < 20 }, "{seconds} s: {count}");
        }
    }

    #[test]
    fn it_goes_back_to_chunks() {
        let mut gauge = SingleCopy::default();
        by_kernel(&mut gauge, true, || 0.5);
        assert!(by_kernel(&mut gauge, true, || 3.0) < 17_000);
        assert!(by_kernel(&mut gauge, true, || 3.0) < 20);
    }

    #[test]
    fn one_trial_changes_nothing() {
        let mut times = [0.1].into_iter();
        assert!(by_kernel(&mut SingleCopy::default(), true, || times.next().unwrap_or(3.0)) < 20);
    }
}
