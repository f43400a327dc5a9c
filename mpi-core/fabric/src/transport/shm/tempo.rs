//! When to look for the answer in a [rally](super::rally).
//!
//! A look that takes the ball after the other rank has read it, and before it has answered, costs two more crossings. So the
//! first look waits for as long as a rank takes from one call to the next. That goes by the clock, since the calls' own work
//! between a send and that look varies by as much.

/// The ticks from a send to the first look, and between the next ones. They suit AMD's Zen 3, where the first is 85 ns; no
/// other processor has been timed.
const FIRST_HOLD: u64 = 210;
const LATER_HOLD: u64 = 100;
/// A round of more ticks than this is one between cores that share no cache. A ball of two lines is away twice as long there.
const FAR_ROUND: u64 = 750;
/// So many looks are held off, and go to the ball alone. One at a ring would take a line that the other rank is about to write.
const HOLDS: u8 = 6;

#[derive(Default)]
pub(super) struct Tempo {
    /// Whether the last answer was found in its ball.
    pub is_quick: bool,
    sent_at: u64,
    /// The ticks from then to the next look, and how many more are held off.
    due: u64,
    holds: u8,
}

impl Tempo {
    /// After this rank has sent a ball, and the answer either `comes_back` in that or may be under way already.
    #[inline(always)]
    pub fn begin(&mut self, comes_back: bool, is_wide: bool) {
        self.holds = 0;
        if let Some(now) = (comes_back && self.is_quick).then(ticks).flatten() {
            let is_slow = is_wide && now.wrapping_sub(self.sent_at) > FAR_ROUND;
            (self.sent_at, self.due, self.holds) = (now, FIRST_HOLD << u32::from(is_slow), HOLDS);
        }
    }

    /// Waits until the next look is due. True if the one after that is held off too.
    #[inline(always)]
    pub fn hold_off(&mut self) -> bool {
        if self.holds == 0 {
            return false;
        }
        while ticks().is_some_and(|now| now.wrapping_sub(self.sent_at) < self.due) {}
        (self.due, self.holds) = (self.due + LATER_HOLD, self.holds - 1);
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
