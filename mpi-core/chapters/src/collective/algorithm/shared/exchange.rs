//! Gathers, scatters and all-to-alls on a board, with equal blocks or not.
//!
//! A rank posts all that it sends as one *stream*, a slot in each step, and each reader takes its range of that. The
//! stream of a scatter or an all-to-all has the blocks in the order of the ranks after the writer, so that each step
//! gives every reader about the same to do. If they may differ in length, an index of their ends comes first. An
//! all-to-all of long equal blocks is a [`transpose`] instead. A reader takes the posts of a step as they come, so a late
//! writer leaves it only that one to copy.
//!
//! ```text
//! rank 1 of 4:   │ index │ for rank 2 │ for rank 3      │ for rank 0 │
//!                │      step 0      │      step 1      │   step 2    │
//! ```

use std::iter::once;
use std::ops::Range;

use mpi_base::{Result, ensure};
use mpi_memory::{Buffer, Stores};

use super::{AHEAD, Visit, fit, piece_len, steps_for, transpose};
use crate::collective::Blocks;
use crate::collective::board::{Call, MOST_STEPS, Part, Posts, SLOT, Span, mismatch};
use crate::collective::team::Team;

/// What a stream holds for its readers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    /// One block, which they all read.
    Whole,
    EqualBlocks,
    IndexedBlocks,
}

impl Contents {
    fn of_blocks(even: bool) -> Self {
        if even { Self::EqualBlocks } else { Self::IndexedBlocks }
    }

    /// Where this rank's block lies in a writer's stream.
    #[inline(always)]
    fn locate(self, posts: Posts<'_>, team @ [_, size]: [usize; 2], writer: usize, total: usize) -> Range<usize> {
        let before = blocks_before(team, writer);
        match self {
            Self::Whole => 0..total,
            Self::EqualBlocks => {
                let len = total / (size - 1);
                before * len..(before + 1) * len
            }
            // The writer is in the other form of the call.
            Self::IndexedBlocks if total < index_len(size) => 0..0,
            Self::IndexedBlocks => {
                let index = posts.part(writer, piece_len(total, 0));
                let end = index.word(before).min(total);
                before.checked_sub(1).map_or(index_len(size), |last| index.word(last)).min(end)..end
            }
        }
    }
}

/// How many blocks come before that of a rank in a writer's stream, among `size` ranks.
#[inline(always)]
fn blocks_before([rank, size]: [usize; 2], writer: usize) -> usize {
    if rank > writer { rank - writer - 1 } else { rank + size - writer - 1 }
}

/// Where a rank puts what it reads.
enum Places<'a> {
    One(&'a Buffer),
    ByWriter(&'a Blocks),
}

impl Places<'_> {
    /// As [`Blocks::locate`].
    #[inline(always)]
    fn of(&self, writer: usize) -> (&Buffer, usize, usize) {
        match self {
            Self::One(buffer) => (buffer, 0, buffer.len()),
            Self::ByWriter(blocks) => blocks.locate(writer),
        }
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

fn index_len(size: usize) -> usize {
    8 * (size - 1)
}

/// The bytes of a writer's stream that are for this rank.
struct Reading {
    writer: usize,
    total: usize,
    range: Range<usize>,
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
fn read(posts: Posts<'_>, step: usize, readings: &[Reading], places: &Places<'_>) {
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

/// Splits readings into those that it `picks` and the rest. It asks once about each.
#[inline(always)]
fn partition(readings: &mut [Reading], picks: impl Fn(&Reading) -> bool) -> (&mut [Reading], &mut [Reading]) {
    let mut count = 0;
    for index in 0..readings.len() {
        if picks(&readings[index]) {
            readings.swap(count, index);
            count += 1;
        }
    }
    readings.split_at_mut(count)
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
        reading.piece(posts, 0).into_iter().for_each(|(piece, _)| piece.copy_to(places(writer)));
        fits = fits.and(fit(0, reading.range.len(), places(writer).len()));
    }
    fits
}

impl<T: Team> Visit<'_, T> {
    /// Finds what this rank is to read of some streams whose first posts have come, and whether all of that fits.
    #[inline(never)]
    fn plan_readings(&self, contents: Contents, readings: &mut [Reading], places: &Places<'_>) -> Result<Result<()>> {
        let (team, posts, mut fits) = ([self.team.rank(), self.team.size()], self.turn.posts(0), Ok(()));
        if contents == Contents::IndexedBlocks {
            for &Reading { writer, .. } in &*readings {
                let index = posts.part(writer, piece_len(posts.total(writer)?, 0));
                let start = index.len().min(8 * blocks_before(team, writer).saturating_sub(1));
                index.slice(start, 16.min(index.len() - start)).prefetch();
            }
        }
        for reading in readings {
            let writer = reading.writer;
            let (total, room) = (posts.total(writer)?, places.of(writer).2);
            let range = contents.locate(posts, team, writer, total);
            if range.len() != room && fits.is_ok() {
                fits = fit(self.team.checksum(), range.len(), room);
            }
            *reading = Reading { writer, total, range: range.start..range.end.min(range.start + room) };
            self.turn.note_present(writer);
        }
        Ok(fits)
    }

    /// Posts a stream, and meanwhile reads those of some writers into their `places`.
    async fn exchange(
        &self,
        mut stream: Stream<'_>,
        contents: Contents,
        writers: impl Iterator<Item = usize> + Send,
        places: Places<'_>,
    ) -> Result<()> {
        let rank = self.team.rank();
        let (total, steps) = stream.total(rank).map_or((0, 0), |total| (total, steps_for(total)));
        ensure!(steps <= MOST_STEPS, Count, "one rank sends {total} bytes in one call; set KEEL_COLLECTIVES=messages");
        let mut readings = Vec::with_capacity(writers.size_hint().1.unwrap_or(0));
        readings.extend(writers.filter(|&it| it != rank).map(|writer| Reading { writer, total: 0, range: 0..0 }));
        let (mut fits, mut step, mut posted) = (Ok(()), 0, 0);
        while step < steps.max(1) || !readings.is_empty() {
            while posted < steps.min(step + 1 + AHEAD) {
                let fill = |slot: Part<'_>, stores| stream.fill(rank, posted, slot, stores);
                self.post(posted, [piece_len(total, posted), total], true, fill).await?;
                posted += 1;
            }
            let (mut awaited, _) = partition(&mut readings, |it| it.range.start < (step + 1) * SLOT);
            while !awaited.is_empty() {
                let posts = self.await_any(step, awaited.iter().map(|it| it.writer)).await?;
                let come;
                (come, awaited) = partition(awaited, |it| !posts.is_absent(it.writer, false));
                match step {
                    _ if come.is_empty() => return Err(mismatch()),
                    0 => fits = fits.and(self.plan_readings(contents, come, &places)?),
                    _ => come.iter().try_for_each(|it| posts.total(it.writer).map(drop))?,
                }
                read(posts, step, come, &places);
            }
            if step == 0 && readings.len() + 1 == self.team.size() {
                self.turn.note_all_at(0);
            }
            readings.retain(|it| !it.range.is_empty() && (step + 1) * SLOT < it.range.end);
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
    let nothing = Buffer::EMPTY;
    let places = blocks.map_or(Places::One(&nothing), Places::ByWriter);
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
    let nothing = Buffer::EMPTY;
    let places = Places::One(own.unwrap_or(&nothing));
    let result = visit.exchange(stream, Contents::of_blocks(even), once(root), places).await;
    visit.end(result)
}

/// This rank's block is in place.
pub(crate) async fn allgather(team: &impl Team, blocks: &Blocks) -> bool {
    let (own, all) = (blocks.block(team.rank()), 0..team.size());
    let len = blocks.even_len().unwrap_or_else(|| blocks.total() / team.size());
    let Some(visit) = Visit::begin(team, Call::Allgather, 0, len).await else { return false };
    let stream = Stream::Whole(&own, all.clone().into());
    let result = visit.exchange(stream, Contents::Whole, all, Places::ByWriter(blocks)).await;
    visit.end(result)
}

/// With no `send`, the blocks are swapped in place. Otherwise this rank's own is left to the caller.
pub(crate) async fn alltoall(team: &impl Team, send: Option<&Blocks>, receive: &Blocks) -> bool {
    let (even, size) = (receive.even_len().is_some(), team.size());
    let blocks = send.unwrap_or(receive);
    if transpose::suits(blocks) {
        return transpose::alltoall(team, send, receive).await;
    }
    // In place, all must be posted before any is overwritten.
    if send.is_none() && !(even && receive.total() <= SLOT) {
        return false;
    }
    let Some(visit) = Visit::begin(team, Call::Alltoall, 0, if even { receive.total() } else { 0 }).await else {
        return false;
    };
    let stream = Stream::of_blocks(blocks, even);
    let writers = (0..size).filter(|&writer| even || team.checksum() != 0 || receive.len_of(writer) > 0);
    let result = visit.exchange(stream, Contents::of_blocks(even), writers, Places::ByWriter(receive)).await;
    visit.end(result)
}
