//! The word in shared memory on which the two sides of a rendezvous settle their races: a match against a
//! cancel, and sending the data against fetching it.
//!
//! An RTS is *open* for as long as the word still names the use before its own. So a sender that neither cancels nor
//! streams never touches the word, and its line stays in the receiver's cache.

use std::num::NonZeroU32;

use mpi_base::Peer;
use mpi_fabric::host::layout::CLAIMS;
use mpi_fabric::host::sync::AtomicU32;
use mpi_fabric::host::sync::Ordering::*;
use mpi_fabric::job::Job;

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Matched,
    /// One side is moving data. The sender goes back to `Matched` whenever it pauses.
    Moving,
    Void,
}

/// One use of one of a sender's words.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ticket {
    index: u16,
    /// It counts up to [`SERIALS`].
    serial: NonZeroU32,
}

const STAGE_BITS: u32 = 2;
const SERIALS: u32 = 1 << (u32::BITS - STAGE_BITS);

impl Ticket {
    pub fn to_bits(self) -> u64 {
        u64::from(self.index) << 32 | u64::from(self.serial.get())
    }

    pub fn from_bits(bits: u64) -> Option<Self> {
        Some(Self { index: (bits >> 32) as u16, serial: NonZeroU32::new(bits as u32)? })
    }

    fn at(self, stage: Stage) -> u32 {
        self.serial.get() << STAGE_BITS | stage as u32
    }

    fn is_open(self, word: u32) -> bool {
        word >> STAGE_BITS == self.serial.get() - 1
    }

    fn next(self) -> Self {
        Self { serial: NonZeroU32::MIN.saturating_add(self.serial.get() % SERIALS), ..self }
    }

    fn previous(self) -> Self {
        Self { serial: NonZeroU32::MIN.saturating_add((self.serial.get() + SERIALS - 2) % SERIALS), ..self }
    }
}

pub(super) struct Claims {
    job: &'static Job,
    engine: usize,
    /// The last use of each word that is free again.
    returned: Vec<Ticket>,
    used: u16,
}

impl Claims {
    pub fn new(job: &'static Job, engine: usize) -> Self {
        Self { job, engine, returned: Vec::new(), used: 0 }
    }

    /// Copies this rank's words to another segment. No other rank has seen any of them.
    pub fn move_to(&mut self, job: &'static Job) {
        let own = |job: &Job, index| job.host.layout.claim(self.engine, job.host.index, index);
        for (old, new) in (0..self.used as usize).filter_map(|index| own(self.job, index).zip(own(job, index))) {
            new.store(old.load(Relaxed), Relaxed);
        }
        self.job = job;
    }

    fn word(&self, sender: Peer, ticket: Ticket) -> Option<&'static AtomicU32> {
        self.job.host.layout.claim(self.engine, self.job.near(sender)?, ticket.index as usize)
    }

    /// A word for a new RTS, unless all are in use.
    pub fn issue(&mut self) -> Option<Ticket> {
        let ticket = self.returned.pop().map(Ticket::next);
        ticket.or_else(|| {
            let index = Some(self.used).filter(|&index| usize::from(index) < CLAIMS)?;
            self.used += 1;
            Some(Ticket { index, serial: NonZeroU32::MIN })
        })
    }

    /// How many sends have a word.
    pub fn in_use(&self) -> usize {
        self.used as usize - self.returned.len()
    }

    /// Frees the word of an RTS that has not gone, so that its next use has the same serial number.
    pub fn take_back(&mut self, ticket: Option<Ticket>) {
        self.retire(ticket.map(Ticket::previous));
    }

    /// Frees the word of an RTS that is no longer open.
    pub fn retire(&mut self, ticket: Option<Ticket>) {
        self.returned.extend(ticket);
    }

    /// Matches or cancels an RTS, unless it is no longer open. An RTS with no word has no race to lose.
    pub fn close(&self, sender: Peer, ticket: Option<Ticket>, to: Stage) -> bool {
        ticket.is_none_or(|ticket| {
            // A guess at the last use takes the line in one crossing, where a load would first take a copy.
            let mut last = ticket.at(Stage::Matched).wrapping_sub(1 << STAGE_BITS);
            self.word(sender, ticket).is_some_and(|word| {
                while let Err(found) = word.compare_exchange(last, ticket.at(to), AcqRel, Acquire) {
                    if !ticket.is_open(found) {
                        return false;
                    }
                    last = found;
                }
                true
            })
        })
    }

    /// Takes an RTS from `Matched` to `Moving`, unless the other side has done so first.
    pub fn begin_move(&self, sender: Peer, ticket: Option<Ticket>) -> bool {
        ticket.is_none_or(|ticket| {
            let [from, to] = [Stage::Matched, Stage::Moving].map(|stage| ticket.at(stage));
            self.word(sender, ticket).is_some_and(|word| word.compare_exchange(from, to, AcqRel, Acquire).is_ok())
        })
    }

    /// Takes an RTS that this side has moved to `Moving` back to `Matched`. An exchange would first wait for all the stores
    /// of the data.
    pub fn pause(&self, sender: Peer, ticket: Option<Ticket>) {
        if let Some((ticket, word)) = ticket.and_then(|ticket| Some((ticket, self.word(sender, ticket)?))) {
            word.store(ticket.at(Stage::Matched), Release);
        }
    }

    /// Whether an RTS has been neither matched nor cancelled.
    pub fn is_open(&self, sender: Peer, ticket: Option<Ticket>) -> bool {
        ticket.is_none_or(|ticket| self.word(sender, ticket).is_some_and(|word| ticket.is_open(word.load(Acquire))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_use_is_open_after_any_end_of_the_last_though_its_serial_wraps() {
        let mut ticket = Ticket { index: 0, serial: NonZeroU32::new(SERIALS - 2).unwrap() };
        for _ in 0..5 {
            for word in [Stage::Matched, Stage::Moving, Stage::Void].map(|stage| ticket.at(stage)) {
                assert!(ticket.next().is_open(word) && !ticket.is_open(word) && !ticket.next().next().is_open(word));
            }
            assert!(ticket.next().previous() == ticket);
            ticket = ticket.next();
        }
    }
}
