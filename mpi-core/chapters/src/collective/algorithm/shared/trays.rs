//! Rounds in which every rank of a board hands a piece to every other, in *trays* that the two pass back and forth.
//!
//! The lines of a slot cross between the cores twice: the writer takes them back, and the reader fetches them. Here the
//! reader takes them for writing, and sends its own piece of the round after next in them. So they cross once.
//!
//! ```text
//! round                           0        1        2        3        4
//! in rank 0's panel, shelf 0   0 -> 1            1 -> 0            0 -> 1
//! in rank 1's panel, shelf 0   1 -> 0            0 -> 1            1 -> 0        shelf 1 has the odd rounds
//! ```
//!
//! A rank writes only to trays that it has emptied, so it never waits for one. The rounds count on from call to call. One
//! counts once all have posted for it alike, which all ranks see or none does; so all keep the same count, errors or not.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use mpi_base::Result;
use mpi_memory::{Buffer, Stores};

use super::{AHEAD, Visit};
use crate::collective::board::{LINE, Part, SHELF, SHELVES, SLOT};
use crate::collective::team::Team;

/// A shorter piece gains more by lying beside the others.
pub(super) const LEAST_PIECE: usize = 512;

const _: () = assert!(AHEAD < SHELVES);

/// The rounds of one call.
pub(super) struct Rounds<'a, T> {
    visit: &'a Visit<'a, T>,
    /// The count of the board as the call began.
    first: usize,
    /// The length that all ranks must have for the call.
    total: usize,
    /// The bytes of a tray.
    room: usize,
    /// Those of a whole piece.
    pub width: usize,
}

impl<'a, T: Team> Rounds<'a, T> {
    /// Pieces end at multiples of `grain` bytes.
    pub fn new(visit: &'a Visit<'a, T>, total: usize, grain: usize) -> Self {
        let room = SLOT.min(SHELF / visit.team.size() / LINE * LINE);
        Self { visit, first: visit.plan.rounds.load(Relaxed), total, room, width: room / grain * grain }
    }

    /// The bytes of a block that go in a round.
    pub fn piece_of(&self, Range { start, end }: Range<usize>, round: usize) -> Range<usize> {
        end.min(start + round * self.width)..end.min(start + (round + 1) * self.width)
    }

    fn tray(&self, round: usize, [from, to]: [usize; 2], len: usize) -> Part<'a> {
        let round = self.first + round;
        let [owner, other] = if (round / SHELVES).is_multiple_of(2) { [from, to] } else { [to, from] };
        self.visit.turn.shelf(owner, round % SHELVES).slice(other * self.room, self.room).slice(0, len)
    }

    /// The other ranks, from the next on.
    pub fn others(&self) -> impl Iterator<Item = usize> + use<T> {
        let rank = self.visit.team.rank();
        (rank + 1..self.visit.team.size()).chain(0..rank)
    }

    /// Posts a round as a step. `piece` gives the buffer that has the piece for a rank, and its start and length there.
    pub async fn post<'b>(
        &self,
        [round, step]: [usize; 2],
        piece: impl Fn(usize) -> (&'b Buffer, usize, usize),
    ) -> Result<()> {
        let Visit { team, turn, .. } = self.visit;
        self.visit.claim(step, 0).await?;
        for to in self.others() {
            let (buffer, start, len) = piece(to);
            self.tray(round, [team.rank(), to], len).fill_from(buffer, start, Stores::Owned);
            self.visit.count_posted(len);
        }
        turn.publish(step, [0, self.total], (0..team.size()).into());
        Ok(())
    }

    /// Waits for the others' posts of a round.
    pub async fn receive(&self, [round, step]: [usize; 2]) -> Result<()> {
        self.visit.await_alike(step, 0..self.visit.team.size(), self.total).await?;
        self.visit.plan.rounds.store(self.first + round + 1, Relaxed);
        Ok(())
    }

    /// The piece that a rank has sent in a round that has been received.
    pub fn piece_from(&self, writer: usize, round: usize, len: usize) -> Part<'a> {
        self.tray(round, [writer, self.visit.team.rank()], len)
    }

    /// Takes the lines of those from all ranks.
    pub fn claim_pieces(&self, round: usize, len: usize) {
        self.others().for_each(|writer| self.piece_from(writer, round, len).claim());
    }

    /// Takes the rounds of the `longest` block, of one step each. `piece` is as for [`post`](Self::post), and `take` reads a round.
    pub async fn run<'b>(
        &self,
        longest: usize,
        piece: impl Fn(usize, usize) -> (&'b Buffer, usize, usize),
        mut take: impl FnMut(usize),
    ) -> Result<()> {
        let (count, mut posted) = (longest.div_ceil(self.width), 0);
        for round in 0..count {
            while posted < count.min(round + 1 + AHEAD) {
                self.post([posted; 2], |to| piece(posted, to)).await?;
                posted += 1;
            }
            self.receive([round; 2]).await?;
            self.visit.turn.note_all_at(round.saturating_sub(AHEAD));
            take(round);
            self.visit.turn.advance(round + 1);
        }
        Ok(())
    }
}
