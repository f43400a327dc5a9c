//! When to look for the answer in a [rally](super::rally).
//!
//! A look that takes the ball after the other rank has read it, and before it has answered, costs two more crossings. So the
//! first look waits for as long as a rank takes from one call to the next. That goes by the clock, since the calls' own work
//! between a send and that look varies by as much.

/// The ticks from a send to the first look, and between the next ones. They suit AMD's Zen 3, where the first is 85 ns; no
/// other processor has been timed.
const FIRST_HOLD: u64 = 210;
const LATER_HOLD: u64 = 60;
/// So many looks are held off, and go to the ball alone. One at a ring would take a line that the other rank is about to write.
const HOLDS: u8 = 8;

#[derive(Default)]
pub(super) struct Tempo {
    /// Whether the last answer was found in its ball.
    pub is_quick: bool,
    /// From when on the next look is held off, and how many more are.
    since: u64,
    holds: u8,
}

impl Tempo {
    /// After this rank has sent a ball, and the answer either `comes_back` in that or may be under way already.
    #[inline(always)]
    pub fn begin(&mut self, comes_back: bool) {
        let now = (comes_back && self.is_quick).then(ticks).flatten();
        (self.since, self.holds) = now.map_or((0, 0), |now| (now, HOLDS));
    }

    /// Waits until the next look is due. True if the one after that is held off too.
    #[inline(always)]
    pub fn hold_off(&mut self) -> bool {
        if self.holds == 0 {
            return false;
        }
        let hold = if self.holds == HOLDS { FIRST_HOLD } else { LATER_HOLD };
        while ticks().is_some_and(|now| now.wrapping_sub(self.since) < hold) {}
        (self.since, self.holds) = (self.since.wrapping_add(hold), self.holds - 1);
        self.holds != 0
    }
}

/// The processor's time stamp, if that is quick to read and counts about its cycles.
#[inline(always)]
fn ticks() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: it only reads a counter, which every x86-64 has.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}
