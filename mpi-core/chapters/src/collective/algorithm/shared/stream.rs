//! All that a rank sends in a gather, a scatter or an all-to-all, as one *stream* of posts, and how a reader finds its range
//! of that.
//!
//! The stream of a scatter or an all-to-all has the blocks in the order of the ranks after the writer, so that each step
//! gives every reader about the same to do. If they may differ in length, an index of their ends comes first.
//!
//! ```text
//! rank 1 of 4:   │ index │ for rank 2 │ for rank 3      │ for rank 0 │
//!                │      step 0      │      step 1      │   step 2    │
//! ```

use std::ops::Range;

use mpi_base::Result;
use mpi_memory::{Buffer, Contiguous, Stores, prefetch};
use smallvec::SmallVec;

use super::{fit, piece_len};
use crate::collective::Blocks;
use crate::collective::board::{Part, Posts, SLOT, Span, Turn};

/// What a stream holds for its readers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    /// One block, which they all read.
    Whole,
    EqualBlocks,
    IndexedBlocks,
}

impl Contents {
    pub(super) fn of_blocks(even: bool) -> Self {
        if even { Self::EqualBlocks } else { Self::IndexedBlocks }
    }

    /// Where this rank's block lies in a writer's stream.
    #[inline(always)]
    pub(super) fn locate(
        self,
        posts: Posts<'_>,
        team @ [_, size]: [usize; 2],
        writer: usize,
        total: usize,
    ) -> Range<usize> {
        let before = blocks_before(team, writer);
        match self {
            Self::Whole => 0..total,
            Self::EqualBlocks => {
                let len = total / (size - 1);
                before * len..(before + 1) * len
            }
            // The writer is in the other form of the call.
            Self::IndexedBlocks if total < index_len(size) => 0..0,
            Self::IndexedBlocks => look_up(posts.part(writer, piece_len(total, 0)), before, size, total),
        }
    }
}

/// Where the block lies that so many come `before`, by the index of a stream of `total` bytes among `size` ranks.
#[inline(always)]
fn look_up(index: Part<'_>, before: usize, size: usize, total: usize) -> Range<usize> {
    let end = index.word(before).min(total);
    before.checked_sub(1).map_or(index_len(size), |last| index.word(last)).min(end)..end
}

/// Asks for the lines of an index that [`look_up`] will read.
#[inline(always)]
pub(super) fn prefetch_entry(index: Part<'_>, before: usize) {
    [before.saturating_sub(1), before].into_iter().for_each(|word| prefetch(index.address().wrapping_add(8 * word)));
}

/// How many blocks come before that of a rank in a writer's stream, among `size` ranks.
#[inline(always)]
pub(super) fn blocks_before([rank, size]: [usize; 2], writer: usize) -> usize {
    if rank > writer { rank - writer - 1 } else { rank + size - writer - 1 }
}

/// Where a rank puts what it reads.
pub(super) enum Places<'a> {
    One(&'a Buffer),
    ByWriter(&'a Blocks),
}

impl Places<'_> {
    /// As [`Blocks::locate`].
    #[inline(always)]
    pub fn of(&self, writer: usize) -> (&Buffer, usize, usize) {
        match self {
            Self::One(buffer) => (buffer, 0, buffer.len()),
            Self::ByWriter(blocks) => blocks.locate(writer),
        }
    }

    /// As [`Blocks::separate`].
    #[inline(always)]
    pub fn separate(&self) -> Option<&[Buffer]> {
        if let Self::ByWriter(blocks) = self { blocks.separate() } else { None }
    }

    pub fn buffer_of(&self, writer: usize) -> Buffer {
        match self {
            Self::One(buffer) => (*buffer).clone(),
            Self::ByWriter(blocks) => blocks.block(writer),
        }
    }
}

/// This rank's stream, as far as it has not been posted.
pub(super) enum Stream<'a> {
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
    pub fn of_blocks(blocks: &'a Blocks, even: bool) -> Self {
        Self::Blocks { blocks, has_index: !even, distance: 1, offset: 0 }
    }

    pub fn total(&self, rank: usize) -> Option<usize> {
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
    pub fn fill(&mut self, rank: usize, step: usize, slot: Part<'_>, stores: Stores) -> Span {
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
        if let Some(blocks) = blocks.separate().filter(|_| step == 0 && has_index && slot.len() < SLOT) {
            fill_whole(rank, blocks, slot, stores);
            return (0..size).into();
        }
        if step == 0 && has_index {
            filled = index_len(size);
            let mut end = filled;
            for distance in 1..size {
                end += blocks.len_of(at(distance));
                slot.set_word(distance - 1, end);
            }
        }
        while filled < slot.len() {
            let (buffer, start, block_len) = blocks.locate(at(*distance));
            let len = (block_len - *offset).min(slot.len() - filled);
            slot.slice(filled, len).fill_from(buffer, start + *offset, stores);
            filled += len;
            (*distance, *offset) =
                if *offset + len == block_len { (*distance + 1, 0) } else { (*distance, *offset + len) };
        }
        // All read the label of the first step.
        if step == 0 { (0..size).into() } else { Span { first: at(first), count: size.min(*distance + 1) - first } }
    }
}

/// Fills the one post of a stream with an index, in few instructions.
#[inline(never)]
fn fill_whole(rank: usize, blocks: &[Buffer], slot: Part<'_>, stores: Stores) {
    let (mut end, mut word) = (index_len(blocks.len()), 0);
    for half in [&blocks[rank + 1..], &blocks[..rank]] {
        for block in half {
            slot.slice(end, block.len()).fill_from(block, 0, stores);
            end += block.len();
            slot.set_word(word, end);
            word += 1;
        }
    }
}

fn index_len(size: usize) -> usize {
    8 * (size - 1)
}

/// The bytes of a writer's stream that are for this rank.
pub(super) struct Reading {
    pub writer: usize,
    pub total: usize,
    pub range: Range<usize>,
}

impl Reading {
    /// What the post of a step has of it, and where in the buffer that belongs.
    #[inline(always)]
    fn piece<'a>(&self, posts: Posts<'a>, step: usize) -> Option<(Part<'a>, usize)> {
        let (start, end) = (self.range.start.max(step * SLOT), self.range.end.min((step + 1) * SLOT));
        let post = || posts.part(self.writer, piece_len(self.total, step));
        (start < end).then(|| (post().slice(start - step * SLOT, end - start), start - self.range.start))
    }
}

/// Copies out what the posts of a step have of some readings.
#[inline(never)]
pub(super) fn read(posts: Posts<'_>, step: usize, readings: &[Reading], places: &Places<'_>) {
    if readings.len() > 1 {
        readings.iter().filter_map(|reading| reading.piece(posts, step)).for_each(|(piece, _)| piece.prefetch());
    }
    for reading in readings {
        if let Some((piece, start)) = reading.piece(posts, step) {
            let (buffer, first, _) = places.of(reading.writer);
            piece.deliver_to(buffer, first + start);
        }
    }
}

/// Reads all of some readings in few instructions, if each stream is one post and its block fills a contiguous place. Otherwise it
/// does nothing. The blocks of the call need not be equal.
#[inline(never)]
pub(super) fn read_single_posts(
    turn: &Turn<'_>,
    team @ [_, size]: [usize; 2],
    has_index: bool,
    readings: &[Reading],
    places: &[Buffer],
) -> Option<()> {
    let (posts, least) = (turn.posts(0), if has_index { index_len(size) } else { 0 });
    let mut copies: SmallVec<[[Contiguous; 2]; 32]> = SmallVec::from_elem([Contiguous::EMPTY; 2], readings.len());
    for (copy, &Reading { writer, .. }) in copies.iter_mut().zip(readings) {
        let post = posts.part(writer, posts.total(writer).ok().filter(|total| (least..=SLOT).contains(total))?);
        match has_index {
            true => prefetch_entry(post, blocks_before(team, writer)),
            false if post.len() > Posts::LONGEST_BESIDE_STAMP => post.prefetch(),
            false => {}
        }
        *copy = [post.bytes(), places[writer].as_contiguous()?];
        turn.note_present(writer);
    }
    if has_index {
        for ([block, _], &Reading { writer, .. }) in copies.iter_mut().zip(readings) {
            let post = Part::from(*block);
            let Range { start, end } = look_up(post, blocks_before(team, writer), size, post.len());
            *block = post.slice(start, end - start).bytes();
            Part::from(*block).prefetch();
        }
    }
    copies.iter().all(|[block, place]| block.len() == place.len()).then(|| {
        copies.iter().for_each(|&[block, place]| Part::from(block).deliver_to(&place.into(), 0));
    })
}

/// Reads the first posts of some writers into `places`, which has `len` bytes for each. The streams that would fit those take
/// one step. `are_alike` tells whether they all [have the total](Posts::have_total) of such a stream.
#[inline(always)]
pub(crate) fn read_step(
    (posts, are_alike): (Posts<'_>, bool),
    team @ [rank, size]: [usize; 2],
    contents: Contents,
    writers: Range<usize>,
    (len, places): (usize, Part<'_>),
) -> Result<()> {
    if !are_alike {
        let first = writers.start;
        return read_unlike(posts, team, contents, writers, &|writer| places.slice((writer - first) * len, len));
    }
    let (total, stride) = if contents == Contents::Whole { (len, 0) } else { ((size - 1) * len, len) };
    if writers.len() == 1 {
        posts.part(writers.start, total).slice(blocks_before(team, writers.start) * stride, len).copy_to(places);
    } else {
        read_all(posts, [rank, size], [total, stride, len], places);
    }
    Ok(())
}

/// The same for all other ranks. The blocks of a stream lie `stride` bytes apart.
#[inline(never)]
fn read_all(posts: Posts<'_>, [rank, size]: [usize; 2], [total, stride, len]: [usize; 3], places: Part<'_>) {
    let blocks = |writers: Range<usize>, turned: usize| {
        posts.parts(writers.clone(), total).zip(writers).map(move |(post, writer)| {
            [post.slice((turned - writer - 1) * stride, len), places.slice(writer * len, len)]
        })
    };
    let halves = [blocks(0..rank, rank), blocks(rank + 1..size, rank + size)];
    if total > Posts::LONGEST_BESIDE_STAMP {
        halves.clone().into_iter().for_each(|half| half.for_each(|[block, _]| block.prefetch()));
    }
    halves.into_iter().for_each(|half| Part::copy_each(len, half));
}

#[cold]
fn read_unlike<'a>(
    posts: Posts<'_>,
    team @ [rank, _]: [usize; 2],
    contents: Contents,
    writers: Range<usize>,
    places: &dyn Fn(usize) -> Part<'a>,
) -> Result<()> {
    let mut fits = Ok(());
    for writer in writers.filter(|&it| it != rank) {
        let total = posts.total(writer)?;
        let reading = Reading { writer, total, range: contents.locate(posts, team, writer, total) };
        // A longer stream may have been diverted, and does not fit anyway.
        reading
            .piece(posts, 0)
            .filter(|_| total <= SLOT)
            .into_iter()
            .for_each(|(piece, _)| piece.copy_to(places(writer)));
        fits = fits.and(fit(0, reading.range.len(), places(writer).len()));
    }
    fits
}
