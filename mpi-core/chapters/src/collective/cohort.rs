//! Keeps a non-blocking collective from meeting the messages of an older one, once their count has come round.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mpi_base::{Result, ensure};

use super::signature::COUNT_BITS;

/// The tags repeat after four cohorts of this many.
const SIZE: u32 = 1 << (COUNT_BITS - 3);

/// How many collectives of each cohort are under way.
#[derive(Default)]
pub(crate) struct Cohorts([AtomicU32; 4]);

impl Cohorts {
    fn of(&self, number: u32) -> &AtomicU32 {
        &self.0[(number / SIZE % 4) as usize]
    }

    /// Whether the collective with this number may begin: the next cohort has no members from its last turn.
    #[inline]
    pub fn admits(&self, number: u32) -> bool {
        self.of(number.wrapping_add(SIZE)).load(Relaxed) == 0
    }

    /// Lets it begin, if it may.
    pub fn join(&self, number: u32) -> Result<()> {
        let limit = 2 * SIZE;
        ensure!(
            self.admits(number),
            Other,
            "a non-blocking collective has outlasted {limit} later ones; complete it first"
        );
        self.of(number).fetch_add(1, Relaxed);
        Ok(())
    }

    pub fn leave(&self, number: u32) {
        self.of(number).fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::{Cohorts, SIZE};

    #[test]
    fn a_collective_is_refused_before_it_gets_the_tag_of_a_live_one() {
        let (cohorts, old) = (Cohorts::default(), SIZE - 1);
        cohorts.join(old).unwrap();
        let refused = (old + 1..).find(|&number| cohorts.join(number).map(|()| cohorts.leave(number)).is_err());
        assert_eq!(refused, Some(old + 2 * SIZE + 1));
        cohorts.leave(old);
        assert!(cohorts.join(3 * SIZE).is_ok());
    }
}
