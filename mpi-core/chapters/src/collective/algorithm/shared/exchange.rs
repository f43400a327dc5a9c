//! Gathers, scatters and all-to-alls on a board, with equal blocks or not.
//!
//! A rank posts all that it sends as one *stream*, a slot in each step, and each reader takes its range of that. The
//! stream of a scatter or an all-to-all has the blocks in the order of the ranks after the writer, so that each step
//! gives every reader about the same to do. If they may differ in length, an index of their ends comes first.
//!
//! ```text
//! rank 1 of 4:   │ index │ for rank 2 │ for rank 3      │ for rank 0 │
//!                │      step 0      │      step 1      │   step 2    │
//! ```

use std::iter::once;
use std::ops::Range;

use mpi_base::{Result, ensure};
use mpi_memory::{Buffer, Stores};

use super::{Visit, fit, piece_len, steps_for};
use crate::collective::Blocks;
use crate::collective::board::{Call, MOST_STEPS, Part, SLOT, Span};
use crate::collective::team::Team;

/// What a stream holds for its readers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    /// One block, which they all read.
    Whole,
    EqualBlocks,
    IndexedBlocks,
}

impl Contents {
    fn of_blocks(even: bool) -> Self {
        if even { Self::EqualBlocks } else { Self::IndexedBlocks }
    }
}

/// This rank's stream, as far as it has not been posted.
enum Stream<'a> {
    Nothing,
    Whole(&'a Buffer, Span),
    /// From a byte of the block for the rank at some distance on.
    Blocks {
        blocks: &'a Blocks,
        has_index: bool,
        distance: usize,
        offset: usize,
    },
}

impl<'a> Stream<'a> {
    fn of_blocks(blocks: &'a Blocks, even: bool) -> Self {
        Self::Blocks { blocks, has_index: !even, distance: 1, offset: 0 }
    }

    fn total(&self, rank: usize) -> Option<usize> {
        match *self {
            Self::Nothing => None,
            Self::Whole(data, _) => Some(data.len()),
            Self::Blocks { blocks, has_index, .. } => {
                Some(if has_index { index_len(blocks.count()) } else { 0 } + blocks.total() - blocks.len_of(rank))
            }
        }
    }

    /// Fills the slot of the next step, and gives its readers.
    #[inline(always)]
    fn fill(&mut self, rank: usize, step: usize, slot: Part<'_>, stores: Stores) -> Span {
        let (blocks, has_index, distance, offset) = match self {
            Self::Nothing => return (0..0).into(),
            Self::Whole(data, readers) => {
                slot.fill_from(data, step * SLOT, stores);
                return *readers;
            }
            Self::Blocks { blocks, has_index, distance, offset } => (*blocks, *has_index, distance, offset),
        };
        let (size, first, mut filled) = (blocks.count(), *distance, 0);
        let at = |distance: usize| if rank + distance < size { rank + distance } else { rank + distance - size };
        if step == 0 && has_index {
            filled = index_len(size);
            let mut end = filled;
            for distance in 1..size {
                end += blocks.len_of(at(distance));
                slot.set_word(distance - 1, end);
            }
        }
        while filled < slot.len() {
            let block = blocks.block(at(*distance));
            let len = (block.len() - *offset).min(slot.len() - filled);
            slot.slice(filled, len).fill_from(&block, *offset, stores);
            filled += len;
            (*distance, *offset) =
                if *offset + len == block.len() { (*distance + 1, 0) } else { (*distance, *offset + len) };
        }
        // All read the label of the first step.
        if step == 0 { (0..size).into() } else { Span { first: at(first), count: size.min(*distance + 1) - first } }
    }
}

fn index_len(size: usize) -> usize {
    8 * (size - 1)
}

/// The bytes of a writer's stream that go into a buffer.
struct Reading {
    writer: usize,
    total: usize,
    range: Range<usize>,
    into: Buffer,
}

impl<T: Team> Visit<'_, T> {
    /// Where this rank's block lies in a writer's stream.
    #[inline(always)]
    fn locate(&self, contents: Contents, writer: usize, total: usize) -> Range<usize> {
        let (rank, size) = (self.team.rank(), self.team.size());
        let before = if rank > writer { rank - writer - 1 } else { rank + size - writer - 1 };
        match contents {
            Contents::Whole => 0..total,
            Contents::EqualBlocks => {
                let len = total / (size - 1);
                before * len..(before + 1) * len
            }
            // The writer is in the other form of the call.
            Contents::IndexedBlocks if total < index_len(size) => 0..0,
            Contents::IndexedBlocks => {
                let index = self.turn.part(writer, 0, piece_len(total, 0));
                let end = index.word(before).min(total);
                before.checked_sub(1).map_or(index_len(size), |last| index.word(last)).min(end)..end
            }
        }
    }

    /// Copies out what the post of a step has of a reading. True if there is more to come.
    #[inline(always)]
    fn read(&self, step: usize, Reading { writer, total, range, into }: &Reading) -> bool {
        let (start, end) = (range.start.max(step * SLOT), range.end.min((step + 1) * SLOT));
        if start < end {
            let piece = self.turn.part(*writer, step, piece_len(*total, step));
            piece.slice(start - step * SLOT, end - start).deliver_to(into, start - range.start);
        }
        end < range.end
    }

    /// Posts a stream, and meanwhile reads those of some writers into their `places`.
    async fn exchange(
        &self,
        mut stream: Stream<'_>,
        contents: Contents,
        writers: impl Iterator<Item = usize> + Clone + Send + Sync,
        places: impl Fn(usize) -> Buffer + Send,
    ) -> Result<()> {
        let rank = self.team.rank();
        let (total, steps) = stream.total(rank).map_or((0, 0), |total| (total, steps_for(total)));
        ensure!(steps <= MOST_STEPS, Count, "one rank sends {total} bytes in one call; set KEEL_COLLECTIVES=messages");
        let (mut readings, mut fits, mut step) = (Vec::new(), Ok(()), 0);
        while step < steps.max(1) || !readings.is_empty() {
            if step < steps {
                self.post(step, [piece_len(total, step), total], true, |slot, stores| {
                    stream.fill(rank, step, slot, stores)
                })
                .await?;
            }
            if step == 0 {
                self.await_posts(0, writers.clone()).await?;
                let mut heard = 1;
                for writer in writers.clone().filter(|&writer| writer != rank) {
                    let (total, into) = (self.turn.total(writer, 0)?, places(writer));
                    let range = self.locate(contents, writer, total);
                    fits = fits.and(fit(self.team, range.len(), into.len()));
                    let range = range.start..range.end.min(range.start + into.len());
                    let reading = Reading { writer, total, range, into };
                    if self.read(0, &reading) && !reading.range.is_empty() {
                        readings.push(reading);
                    }
                    heard += 1;
                }
                if heard == self.team.size() {
                    self.turn.note_all_at(0);
                }
            } else {
                let due = readings.iter().filter(|it| it.range.start < (step + 1) * SLOT).map(|it| it.writer);
                self.await_posts(step, due.clone()).await?;
                due.into_iter().try_for_each(|writer| self.turn.total(writer, step).map(drop))?;
                readings.retain(|reading| self.read(step, reading));
            }
            step += 1;
            self.turn.advance(step);
        }
        fits
    }
}

/// The root has `blocks`, and the others their `own`.
pub(crate) async fn gather(team: &impl Team, own: Option<&Buffer>, blocks: Option<&Blocks>, root: usize) -> bool {
    let Some(visit) = Visit::begin(team, Call::Gather, root, 0).await else { return false };
    let (stream, writers) = match own {
        Some(own) if team.rank() != root => (Stream::Whole(own, (root..root + 1).into()), 0..0),
        _ => (Stream::Nothing, 0..team.size()),
    };
    let places = |writer| blocks.map_or(Buffer::EMPTY, |blocks| blocks.block(writer));
    let result = visit.exchange(stream, Contents::Whole, writers, places).await;
    visit.end(result)
}

/// As for [`gather`].
pub(crate) async fn scatter(
    team: &impl Team,
    own: Option<&Buffer>,
    blocks: Option<&Blocks>,
    even: bool,
    root: usize,
) -> bool {
    let Some(visit) = Visit::begin(team, Call::Scatter, root, 0).await else { return false };
    let stream = blocks.map_or(Stream::Nothing, |blocks| Stream::of_blocks(blocks, even));
    let places = |_| own.cloned().unwrap_or(Buffer::EMPTY);
    let result = visit.exchange(stream, Contents::of_blocks(even), once(root), places).await;
    visit.end(result)
}

/// This rank's block is in place.
pub(crate) async fn allgather(team: &impl Team, blocks: &Blocks) -> bool {
    let (own, all) = (blocks.block(team.rank()), 0..team.size());
    let len = blocks.even_len().unwrap_or_else(|| blocks.total() / team.size());
    let Some(visit) = Visit::begin(team, Call::Allgather, 0, len).await else { return false };
    let stream = Stream::Whole(&own, all.clone().into());
    let result = visit.exchange(stream, Contents::Whole, all, |writer| blocks.block(writer)).await;
    visit.end(result)
}

/// With no `send`, the blocks are swapped in place. Otherwise this rank's own is left to the caller.
pub(crate) async fn alltoall(team: &impl Team, send: Option<&Blocks>, receive: &Blocks) -> bool {
    let (even, size) = (receive.even_len().is_some(), team.size());
    // In place, all must be posted before any is overwritten.
    if send.is_none() && !(even && receive.total() <= SLOT) {
        return false;
    }
    let Some(visit) = Visit::begin(team, Call::Alltoall, 0, if even { receive.total() } else { 0 }).await else {
        return false;
    };
    let stream = Stream::of_blocks(send.unwrap_or(receive), even);
    let writers = (0..size).filter(|&writer| even || team.checksum() != 0 || receive.len_of(writer) > 0);
    let result = visit.exchange(stream, Contents::of_blocks(even), writers, |writer| receive.block(writer)).await;
    visit.end(result)
}
