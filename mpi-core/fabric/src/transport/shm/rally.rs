//! Has a short packet and its answer go in the same cache line, while two ranks trade packets one for one.
//!
//! A line of a ring crosses between the cores twice: the producer takes it to write, and the consumer fetches it to read.
//! In a *rally* each record also goes in a *ball*, a line that the consumer takes for writing as it reads it, and answers in.
//! So that crosses once. Each of the two ranks has a ball at first, since both may send at the same time.
//!
//! The ring keeps the order and has every record. A ball only has a copy, which its receiver need not look for.

use mpi_base::peer::Peer;

use super::record::INLINE;
use super::ring::Consumer;
use super::short::{Ball, Opening, Short, Whose};
use super::tempo::Tempo;
use crate::host::layout::Line;

/// After so many looks at a ball, its answer is left to the ring.
const LOOKS: u8 = 32;

/// What a rank knows of the two balls that it shares with another. It names them as its own records do.
#[derive(Clone, Copy)]
pub(super) struct Balls {
    /// The one that is in this core's cache, if any is; and whether it holds the other too.
    next: Option<Whose>,
    holds_both: bool,
    /// The last that has gone either way.
    last: Whose,
    /// Whether the last has come straight back, as it does where the ranks send in turn.
    has_returned: bool,
}

impl Default for Balls {
    fn default() -> Self {
        Self { next: Some(Whose::Senders), holds_both: false, last: Whose::Senders, has_returned: false }
    }
}

impl Balls {
    /// Gives the next away, and tells whether the answer is likely to come in that one.
    #[inline(always)]
    fn send(&mut self, ball: Whose) -> bool {
        let comes_back = self.has_returned || self.holds_both;
        *self =
            Self { next: self.holds_both.then_some(ball.other()), holds_both: false, last: ball, has_returned: false };
        comes_back
    }

    /// Takes one that a record of the other rank names.
    #[inline(always)]
    pub fn take(&mut self, named: Whose) {
        let ball = named.other();
        *self = Self { next: Some(ball), holds_both: self.next.is_some(), last: ball, has_returned: ball == self.last };
    }
}

/// The other side of a rally.
#[derive(Clone, Copy)]
pub(super) struct Partner {
    /// Which of this rank's intakes has its records, and the number of that ring.
    pub intake: usize,
    pub ring: u32,
    /// By [`Whose`], as this rank's records name them.
    pub balls: [&'static [Line; 2]; 2],
}

/// The ball in which an answer is likely to come. This rank does not hold it.
#[derive(Clone, Copy)]
struct Awaited {
    /// As the answer will name it.
    ball: Ball,
    intake: usize,
    /// Whether this rank's own copy has taken both lines.
    is_wide: bool,
    looks_left: u8,
}

/// The rally of a rank, which has one at a time.
#[derive(Default)]
pub(super) struct Rally {
    /// Whom its last packet went to, and the packets that it had received by then; wrapping.
    last: (Peer, u32),
    has_begun: bool,
    pub partner: Option<Partner>,
    awaited: Option<Awaited>,
    tempo: Tempo,
}

impl Rally {
    /// Counts a short packet to a peer, once the rank has `received` so many. True if it is part of a rally: the last went
    /// to the same peer, and just one has come before each of the two.
    #[inline(always)]
    pub fn count(&mut self, peer: Peer, received: u32) -> bool {
        if std::mem::replace(&mut self.last, (peer, received)) != (peer, received.wrapping_sub(1)) {
            self.end();
            return false;
        }
        std::mem::replace(&mut self.has_begun, true)
    }

    #[inline(always)]
    pub fn end(&mut self) {
        (self.has_begun, self.partner, self.awaited) = (false, None, None);
    }

    /// Writes a packet to the ring of some number, with a copy in a ball if this rank holds one.
    #[inline(always)]
    pub fn hit(&mut self, opening: Opening<'_>, ring: u32, balls: &mut Balls) {
        let is_wide = opening.len() > INLINE;
        let (Some(partner), Some(whose)) = (&self.partner, balls.next) else {
            opening.fill(None);
            return;
        };
        if !opening.fill(Some(Ball { lines: partner.balls[whose as usize], whose, ring })) {
            return;
        }
        let comes_back = balls.send(whose);
        let answer = if comes_back { whose } else { whose.other() };
        let ball = Ball { lines: partner.balls[answer as usize], whose: answer.other(), ring: partner.ring };
        if !comes_back {
            ball.claim(is_wide);
        }
        self.tempo.begin(comes_back, is_wide);
        self.awaited = Some(Awaited { ball, intake: partner.intake, is_wide, looks_left: LOOKS });
    }

    /// Once a ball has come.
    #[inline(always)]
    pub fn stop_looking(&mut self) {
        self.awaited = None;
    }

    #[inline(always)]
    pub fn is_looking(&self) -> bool {
        self.awaited.is_some()
    }

    /// The index of an intake and its next record, if the ball that is awaited has a copy of that.
    #[inline(always)]
    pub fn look(&mut self, consumer_of: impl Fn(usize) -> Consumer) -> Option<(usize, Short)> {
        let awaited = self.awaited.as_mut()?;
        let (Awaited { ball, intake, is_wide, .. }, consumer) = (*awaited, consumer_of(awaited.intake));
        loop {
            let may_wait_again = self.tempo.hold_off();
            ball.claim(is_wide);
            if let Some(copy) = ball.copy_of_next(consumer) {
                self.tempo.is_quick = true;
                return Some((intake, copy));
            }
            if !may_wait_again {
                break;
            }
        }
        awaited.looks_left -= 1;
        if awaited.looks_left == 0 {
            self.awaited = None;
            self.tempo.is_quick = false;
        }
        None
    }
}
