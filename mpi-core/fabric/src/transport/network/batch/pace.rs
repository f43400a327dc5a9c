//! Foretells whether a short send will be followed by more at once, and the last of them by a call that waits.

use std::time::{Duration, Instant};

use mpi_base::peer::Peer;

/// So many sends of a burst always go on their own.
const LEAD: u32 = 2;
/// A shorter burst saves less than its alarm costs.
const WORTHWHILE: u32 = 8;
/// The trust from which on frames are held, and what a burst loses that the program has left lying.
const TRUSTED: u32 = 8;
/// An interrupt looks like such a burst, and must not use up all the trust.
const MOST_TRUST: u32 = 3 * TRUSTED;
/// The most slack that a burst gains, in sends.
const MOST_SLACK: u32 = 8;
/// A send that takes longer has lost its core.
const MOST_COST: Duration = Duration::from_micros(20);

/// Short sends to one peer, each within the slack of those before.
struct Burst {
    peer: Peer,
    sends: u32,
    last: Instant,
}

impl Burst {
    /// Half of what its sends take on their own. Batches gain at least that, so a frame may lose it and not be late.
    fn slack(&self, cost: Duration) -> Duration {
        cost * (self.sends / 2).clamp(1, MOST_SLACK)
    }
}

#[derive(Default)]
pub(in crate::transport::network) struct Pace {
    burst: Option<Burst>,
    trust: u32,
    /// How long the last short frame that went on its own has taken.
    pub cost: Duration,
}

impl Pace {
    /// Notes a short send. True if it may wait for the next.
    pub fn send(&mut self, peer: Peer, now: Instant) -> bool {
        if self.burst.as_ref().is_some_and(|burst| burst.peer != peer || now - burst.last > burst.slack(self.cost)) {
            self.end(|| now);
        }
        let burst = self.burst.get_or_insert(Burst { peer, sends: 0, last: now });
        (burst.sends, burst.last) = (burst.sends.saturating_add(1), now);
        burst.sends > LEAD && self.trust >= TRUSTED
    }

    /// How long the frame of the last send may wait for more.
    pub fn slack(&self) -> Duration {
        self.burst.as_ref().map_or(Duration::ZERO, |burst| burst.slack(self.cost))
    }

    /// Notes that the send has kept the library busy until now, and what it has `cost` if it went on its own.
    pub fn sent(&mut self, now: Instant, cost: Option<Duration>) {
        self.cost = cost.map_or(self.cost, |cost| cost.min(MOST_COST));
        self.burst.iter_mut().for_each(|burst| burst.last = now);
    }

    #[inline]
    pub fn is_in_burst(&self) -> bool {
        self.burst.is_some()
    }

    /// Notes any other use of the wire.
    #[inline]
    pub fn end(&mut self, now: impl FnOnce() -> Instant) {
        self.trust = match self.burst.take().filter(|burst| burst.sends > LEAD) {
            Some(burst) if now() - burst.last > burst.slack(self.cost) => self.trust.saturating_sub(TRUSTED),
            Some(burst) if burst.sends < WORTHWHILE => self.trust.saturating_sub(1),
            Some(_) => MOST_TRUST.min(self.trust + 1),
            None => self.trust,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many frames are held in each of some bursts, given by their sends and the microseconds until the next call.
    fn held(bursts: impl IntoIterator<Item = (u32, u64)>) -> Vec<usize> {
        let (mut pace, mut now, cost) = (Pace::default(), Instant::now(), Duration::from_micros(5));
        let run = |(sends, pause)| {
            let send = |_: &u32| {
                let is_held = pace.send(1, now);
                now += if is_held { Duration::ZERO } else { cost };
                pace.sent(now, (!is_held).then_some(cost));
                is_held
            };
            let count = (0..sends).filter(send).count();
            now += Duration::from_micros(pause);
            pace.end(|| now);
            count
        };
        bursts.into_iter().map(run).collect()
    }

    #[test]
    fn bursts_that_are_waited_for_come_to_be_held() {
        assert_eq!(held([(10, 1); 10]), [0, 0, 0, 0, 0, 0, 0, 0, 8, 8]);
    }

    #[test]
    fn nothing_is_held_in_a_program_that_computes_after_its_bursts_or_has_none() {
        for pattern in [&[(10, 100)][..], &[(10, 1), (10, 1), (10, 100)], &[(1, 1), (2, 1), (7, 1)]] {
            assert_eq!(held(pattern.repeat(100)).iter().sum::<usize>(), 0);
        }
    }

    #[test]
    fn interrupts_that_cost_less_than_batches_gain_do_not_prevent_them() {
        assert_eq!(held([(64, 1), (64, 1), (64, 1), (64, 30)].repeat(3))[8..], [62; 4]);
    }

    #[test]
    fn holding_ends_soon_after_a_program_begins_to_compute() {
        assert_eq!(held([[(10, 1); 100], [(10, 100); 100]].concat())[100..105], [8, 8, 8, 0, 0]);
    }
}
