//! Gathers, scatters and all-to-alls on a board, with equal blocks or not.
//!
//! A rank posts its [stream](super::stream), a slot in each step. A reader takes the posts of a step as they come, so a late
//! writer leaves it only that one to copy. An all-to-all of long equal blocks is a [`transpose`] instead.
//!
//! Where ranks share CPUs, a stream of several slots is [*diverted*](diverts): only its label is posted, and each block
//! follows as a message. The writer alone decides that, so ranks that differ in their lengths still meet.

use std::iter::once;

use mpi_base::{ErrorClass, Result, ensure};
use mpi_memory::Buffer;

use super::stream::{Contents, Places, Reading, Stream, blocks_before, prefetch_entry, read, read_single_posts};
use super::{AHEAD, Visit, diverts, fit, piece_len, steps_for, transpose};
use crate::collective::Blocks;
use crate::collective::board::{Call, MOST_STEPS, Part, SHELF, SHELVES, SLOT, mismatch};
use crate::collective::team::Team;

/// Whether a stream is diverted where ranks share CPUs. That of an all-gather is not, since one post serves all its readers.
#[inline(always)]
pub(crate) fn is_diverted_in_crowd(call: Call, total: usize) -> bool {
    total > SLOT && matches!(call, Call::Gather | Call::Scatter | Call::Alltoall)
}

/// Splits readings into those that it `picks` and the rest. It asks once about each.
#[inline(always)]
fn partition(readings: &mut [Reading], picks: impl Fn(&Reading) -> bool) -> (&mut [Reading], &mut [Reading]) {
    let mut count = readings.iter().take_while(|it| picks(it)).count();
    for index in count + 1..readings.len() {
        if picks(&readings[index]) {
            readings.swap(count, index);
            count += 1;
        }
    }
    readings.split_at_mut(count)
}

impl<T: Team> Visit<'_, T> {
    #[inline(always)]
    fn is_diverted(&self, total: usize) -> bool {
        is_diverted_in_crowd(self.call, total) && diverts(self.team)
    }

    /// Posts the label of a stream, and starts its messages.
    async fn divert(&self, stream: &Stream<'_>, total: usize, messages: &mut Vec<T::Request>) -> Result<()> {
        let (team, rank, size) = (self.team, self.team.rank(), self.team.size());
        match *stream {
            Stream::Nothing => {}
            Stream::Whole(data, readers) => {
                self.post_length(total, readers).await?;
                messages.push(team.start_send(readers.first, data));
            }
            Stream::Blocks { blocks, .. } => {
                self.post_length(total, (0..size).into()).await?;
                let readers = (rank + 1..size).chain(0..rank);
                let readers = readers.filter(|&it| self.call == Call::Scatter || blocks.len_of(it) > 0);
                messages.extend(readers.map(|reader| team.start_send(reader, &blocks.block(reader))));
            }
        }
        Ok(())
    }

    /// As [`read_single_posts`], for a call with an array of counts.
    #[inline(always)]
    fn read_at_once(&self, contents: Contents, readings: &[Reading], places: &Places<'_>) -> Option<()> {
        let team = [self.team.rank(), self.team.size()];
        read_single_posts(&self.turn, team, contents == Contents::IndexedBlocks, readings, places.separate()?)
    }

    /// Finds what this rank is to read of some streams whose first posts have come, and whether all of that fits.
    #[inline(never)]
    fn plan_readings(
        &self,
        contents: Contents,
        readings: &mut [Reading],
        places: &Places<'_>,
        messages: &mut Vec<T::Request>,
    ) -> Result<Result<()>> {
        let (team, posts, mut fits) = ([self.team.rank(), self.team.size()], self.turn.posts(0), Ok(()));
        if contents == Contents::IndexedBlocks {
            for &Reading { writer, .. } in &*readings {
                let index = posts.part(writer, piece_len(posts.total(writer)?, 0));
                prefetch_entry(index, blocks_before(team, writer));
            }
        }
        for reading in readings {
            let writer = reading.writer;
            let (total, room) = (posts.total(writer)?, places.of(writer).2);
            self.turn.note_present(writer);
            if self.is_diverted(total) {
                messages.push(self.team.start_receive(writer, places.buffer_of(writer).into()));
                continue;
            }
            let range = contents.locate(posts, team, writer, total);
            if range.len() != room && fits.is_ok() {
                fits = fit(self.team.checksum(), range.len(), room);
            }
            *reading = Reading { writer, total, range: range.start..range.end.min(range.start + room) };
        }
        Ok(fits)
    }

    /// Posts a stream, meanwhile reads those of some writers into their `places`, and ends the call.
    #[inline(always)]
    async fn exchange(
        self,
        stream: Stream<'_>,
        contents: Contents,
        writers: impl Iterator<Item = usize> + Send,
        places: Places<'_>,
    ) -> bool {
        let (team, mut messages) = (self.team, Vec::new());
        let result = self.post_and_read(stream, contents, writers, places, &mut messages).await;
        // A rank in another call would never take its message. Those that are dropped are cancelled.
        if result.as_ref().is_err_and(|error| error.class() == ErrorClass::NotSame) {
            messages.clear();
        }
        self.end(result);
        team.wait_all(messages).await;
        true
    }

    async fn post_and_read(
        &self,
        mut stream: Stream<'_>,
        contents: Contents,
        writers: impl Iterator<Item = usize> + Send,
        places: Places<'_>,
        messages: &mut Vec<T::Request>,
    ) -> Result<()> {
        let rank = self.team.rank();
        let (total, mut steps) = stream.total(rank).map_or((0, 0), |total| (total, steps_for(total)));
        if self.is_diverted(total) {
            Box::pin(self.divert(&stream, total, messages)).await?;
            steps = 0;
        }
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
                    0 if self.read_at_once(contents, come, &places).is_some() => continue,
                    0 => fits = fits.and(self.plan_readings(contents, come, &places, messages)?),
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
    visit.exchange(stream, Contents::Whole, writers, places).await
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
    visit.exchange(stream, Contents::of_blocks(even), once(root), places).await
}

/// This rank's block is in place.
pub(crate) async fn allgather(team: &impl Team, blocks: &Blocks) -> bool {
    let (own, all) = (blocks.block(team.rank()), 0..team.size());
    let len = blocks.even_len().unwrap_or_else(|| blocks.total() / team.size());
    let Some(visit) = Visit::begin(team, Call::Allgather, 0, len).await else { return false };
    let stream = Stream::Whole(&own, all.clone().into());
    visit.exchange(stream, Contents::Whole, all, Places::ByWriter(blocks)).await
}

/// With no `send`, the blocks are swapped in place. Otherwise this rank's own is left to the caller.
pub(crate) async fn alltoall(team: &impl Team, send: Option<&Blocks>, receive: &Blocks) -> bool {
    let (even, size) = (receive.even_len().is_some(), team.size());
    let blocks = send.unwrap_or(receive);
    let is_better_diverted = || send.is_some() && blocks.total() > SHELVES * SHELF && diverts(team);
    if transpose::suits(blocks) && !is_better_diverted() {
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
    visit.exchange(stream, Contents::of_blocks(even), writers, Places::ByWriter(receive)).await
}
