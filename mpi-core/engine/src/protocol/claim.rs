//! The word in shared memory on which the two sides of a rendezvous settle their races: a match against a
//! cancel, and sending the data against fetching it.

use std::num::NonZeroU32;

use mpi_base::Peer;
use mpi_fabric::host::layout::CLAIMS;
use mpi_fabric::host::sync::AtomicU32;
use mpi_fabric::host::sync::Ordering::*;
use mpi_fabric::job::Job;

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Open,
    Matched,
    /// One side is moving data. The sender goes back to `Matched` whenever it pauses.
    Moving,
    Void,
}

/// One use of one of a sender's words.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ticket {
    index: u32,
    serial: NonZeroU32,
}

impl Ticket {
    pub fn to_bits(self) -> u64 {
        u64::from(self.index) << 32 | u64::from(self.serial.get())
    }

    pub fn from_bits(bits: u64) -> Option<Self> {
        Some(Self { index: (bits >> 32) as u32, serial: NonZeroU32::new(bits as u32)? })
    }

    fn at(self, stage: Stage) -> u32 {
        self.serial.get() << 2 | stage as u32
    }
}

pub(super) struct Claims {
    job: &'static Job,
    engine: usize,
    /// The last use of each word that is free again.
    returned: Vec<Ticket>,
    used: u32,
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
        let ticket = match self.returned.pop() {
            Some(last) => Ticket { serial: last.serial.checked_add(1).unwrap_or(NonZeroU32::MIN), ..last },
            None if self.used as usize == CLAIMS => return None,
            None => {
                self.used += 1;
                Ticket { index: self.used - 1, serial: NonZeroU32::MIN }
            }
        };
        self.word(self.job.rank, ticket)?.store(ticket.at(Stage::Open), Release);
        Some(ticket)
    }

    /// How many sends have a word.
    pub fn in_use(&self) -> usize {
        self.used as usize - self.returned.len()
    }

    /// Frees the word of an RTS that is past `Open`, or that was never sent.
    pub fn retire(&mut self, ticket: Option<Ticket>) {
        self.returned.extend(ticket);
    }

    /// Moves an RTS on, unless the other side has done so first. An RTS with no word has no race to lose.
    pub fn advance(&self, sender: Peer, ticket: Option<Ticket>, from: Stage, to: Stage) -> bool {
        ticket.is_none_or(|ticket| {
            let exchange = |word: &AtomicU32| word.compare_exchange(ticket.at(from), ticket.at(to), AcqRel, Acquire);
            self.word(sender, ticket).is_some_and(|word| exchange(word).is_ok())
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
        self.advance(sender, ticket, Stage::Open, Stage::Open)
    }
}
