//! Collective access in two phases: ranks trade pieces with aggregators, which move whole stripes of the file.
//!
//! The stripes are dealt to the aggregators in turn. Each rank tells each aggregator, once, all the runs that it has
//! in that aggregator's stripes, and starts one message a stripe. The aggregators then go through the stripes that
//! have data, each at its own pace.

use std::collections::BTreeMap;

use mpi_base::{Result, ensure};
use mpi_memory::{Buffer, Run, TypeMap};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::coverage;
use super::region::Region;
use super::storage::Storage;
use crate::collective::Blocks;
use crate::collective::agreement::agree_in;
use crate::collective::algorithm::alltoall::{alltoall, transfers};
use crate::collective::census::gather_in;
use crate::collective::team::Team;

/// Pieces this long on average gain less from being merged than the extra copy costs, on a local disk.
const LONG_LOCAL: usize = 64 << 10;
/// The same on a file server, whose clients would contend for blocks that they share.
const LONG_REMOTE: usize = 1 << 20;

/// One collective access, with this rank's hints. Those of rank 0 count.
pub(super) struct Exchange<'a, T> {
    pub team: &'a T,
    pub storage: &'a Storage,
    /// The ranks in the order in which they are made aggregators.
    pub candidates: &'a [usize],
    pub aggregators: usize,
    pub stripe: usize,
    pub merging: Option<bool>,
    pub atomic: bool,
    pub writes: bool,
}

/// What a rank tells the others before an access.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Summary {
    len: usize,
    pieces: usize,
    /// Not zero if its access can be merged.
    is_able: usize,
    file_size: i64,
    /// Pieces that are this long on average are not merged.
    long: usize,
    stripe: usize,
    aggregators: usize,
}

/// What one rank has in one stripe.
struct Share {
    rank: usize,
    /// Their offsets count from the start of the stripe.
    runs: Vec<Run>,
}

/// The start of each stripe of this aggregator's that has data, with its shares.
type Stripes = BTreeMap<i64, Vec<Share>>;

fn end_of(run: &Run) -> usize {
    (run.offset + run.stride * (run.count - 1) as isize) as usize + run.len
}

impl<T: Team> Exchange<'_, T> {
    /// Moves this rank's region, which `data` is as long as. Gives how many bytes have moved.
    pub async fn run(mut self, region: Region<'_>, data: &Buffer) -> Result<usize> {
        let moved = match self.plan(region).await? {
            Some(size) => self.merge(if self.writes { region } else { region.split_at(size).0 }, data).await,
            None => self.storage.move_region(region, data, self.writes, self.atomic),
        };
        agree_in(self.team, moved).await
    }

    /// Decides whether to merge. If so, gives the size of the file, which ends a read.
    async fn plan(&mut self, region: Region<'_>) -> Result<Option<i64>> {
        let size = if self.writes { Ok(0) } else { self.storage.size() };
        // An atomic access holds one lock on all its bytes. A file of no size may be a device that has data.
        let is_able = region.ascends && !self.atomic && size.as_ref().is_ok_and(|&size| self.writes || size > 0);
        let long = match self.merging {
            None if self.storage.is_local => LONG_LOCAL,
            None => LONG_REMOTE,
            Some(true) => usize::MAX,
            Some(false) => 0,
        };
        let own = Summary {
            len: region.len,
            pieces: region.pieces(),
            is_able: is_able.into(),
            file_size: size.unwrap_or(0),
            long,
            stripe: self.stripe,
            aggregators: self.aggregators,
        };
        let ranks = gather_in(self.team, own).await?;
        let first = ranks[0];
        (self.stripe, self.aggregators) = (first.stripe, first.aggregators);
        let bytes = ranks.iter().map(|rank| rank.len).fold(0, usize::saturating_add);
        let pieces = ranks.iter().map(|rank| rank.pieces).fold(0, usize::saturating_add);
        let is_shared = ranks.iter().filter(|rank| rank.len > 0).count() > 1;
        // Ranks that see different sizes may see different files.
        let are_able = ranks.iter().all(|rank| rank.is_able != 0 && rank.file_size == first.file_size);
        Ok((is_shared && are_able && bytes / pieces < first.long).then_some(first.file_size))
    }

    fn stripe_of(&self, offset: i64) -> i64 {
        offset - offset % self.stripe as i64
    }

    fn aggregator_of(&self, stripe: i64) -> usize {
        self.candidates[stripe as usize / self.stripe % self.aggregators]
    }

    async fn merge(&self, region: Region<'_>, data: &Buffer) -> Result<usize> {
        let team = self.team;
        let mut runs = vec![Vec::new(); team.size()];
        let mut parts = Vec::new();
        for part in region.parts(|first| self.stripe_of(first).saturating_add(self.stripe as i64)) {
            let aggregator = self.aggregator_of(self.stripe_of(part.offset_of(0)));
            part.for_each_run(|run| runs[aggregator].push(run));
            parts.push((aggregator, data.slice(part.start - region.start, part.len)));
        }
        let stripes = self.describe(runs).await?;
        let (own, others): (Vec<_>, Vec<_>) = parts.into_iter().partition(|(aggregator, _)| *aggregator == team.rank());
        let requests = others.iter().map(|(aggregator, part)| self.start(*aggregator, part, self.writes)).collect();
        let served = self.serve(stripes, own.into_iter().map(|(_, part)| part)).await;
        team.wait_all(requests).await;
        served.map(|()| region.len)
    }

    fn start(&self, rank: usize, data: &Buffer, sends: bool) -> T::Request {
        if sends { self.team.start_send(rank, data) } else { self.team.start_receive(rank, data.clone().into()) }
    }

    /// Sends each aggregator its runs, and learns this rank's own stripes.
    async fn describe(&self, runs: Vec<Vec<Run>>) -> Result<Stripes> {
        let size = self.team.size();
        let lens: Vec<_> = runs.iter().map(|runs| size_of_val(&runs[..])).collect();
        let coming = Buffer::scratch(size_of_val(&lens[..]))?;
        alltoall(
            self.team,
            Some(&Blocks::even(Buffer::holding(&lens[..])?, size)),
            &Blocks::even(coming.clone(), size),
        )
        .await?;
        self.team.check()?;
        let sends = runs.into_iter().enumerate().filter(|(_, runs)| !runs.is_empty());
        let sends =
            sends.map(|(rank, runs)| Ok((rank, Buffer::holding(runs.as_bytes())?))).collect::<Result<Vec<_>>>()?;
        let receives = coming.records::<usize>().into_iter().enumerate().filter(|&(_, len)| len > 0);
        let receives = receives.map(|(rank, len)| Ok((rank, Buffer::scratch(len)?))).collect::<Result<Vec<_>>>()?;
        transfers(self.team, &sends, &receives).await;
        self.team.check()?;

        let mut stripes = Stripes::new();
        for (rank, bytes) in receives {
            let runs = bytes.records::<Run>();
            let stripe_of = |run: &Run| self.stripe_of(run.offset as i64);
            for runs in runs.chunk_by(|left, right| stripe_of(left) == stripe_of(right)) {
                let stripe = stripe_of(&runs[0]);
                let runs = runs.iter().map(|&run| Run { offset: run.offset - stripe as isize, ..run }).collect();
                stripes.entry(stripe).or_default().push(Share { rank, runs });
            }
        }
        Ok(stripes)
    }

    /// The aggregator's work. After an error it goes on trading, so that no rank waits for ever.
    async fn serve(&self, stripes: Stripes, mut own: impl Iterator<Item = Buffer>) -> Result<()> {
        let reach =
            |shares: &[Share]| shares.iter().filter_map(|share| share.runs.last()).map(end_of).max().unwrap_or(0);
        let stage = Buffer::scratch(stripes.values().map(|shares| reach(shares)).max().unwrap_or(0));
        let mut result = stage.clone().map(drop);
        for (&stripe, shares) in &stripes {
            let access = |result: Result<()>| {
                result.and_then(|()| self.access(stripe, shares, &stage.clone()?.slice(0, reach(shares))))
            };
            let place = |share: &Share| stage.as_ref().map_or(Buffer::EMPTY, |stage| stage.pieces(&share.runs));
            if !self.writes {
                result = access(result);
            }
            let (mine, others): (Vec<_>, Vec<_>) = shares.iter().partition(|share| share.rank == self.team.rank());
            let requests = others.iter().map(|share| self.start(share.rank, &place(share), !self.writes)).collect();
            for (share, data) in mine.into_iter().zip(&mut own) {
                if self.writes { data.copy_to(&place(share)) } else { place(share).copy_to(&data) }
            }
            self.team.wait_all(requests).await;
            if self.writes {
                result = access(result.and(self.team.check()));
            }
        }
        result
    }

    /// Moves the bytes that the shares cover between the file and the stage, which ends with the last of them.
    fn access(&self, stripe: i64, shares: &[Share], stage: &Buffer) -> Result<()> {
        let runs = shares.iter().flat_map(|share| &share.runs);
        let first = shares.iter().map(|share| share.runs[0].offset as usize).min().unwrap_or(0);
        let len = stage.len() - first;
        let is_dense = runs.clone().map(|run| run.len * run.count).sum::<usize>() >= len / 4;
        let covered = if is_dense && !self.writes {
            vec![Run { offset: first as isize, len, count: 1, stride: 0 }]
        } else {
            coverage::union(runs, stage.len())
        };
        let (tile, data) = (TypeMap::of_runs(&covered), stage.pieces(&covered));
        let moved = self.storage.move_region(Region::of(&tile, stripe), &data, self.writes, false)?;
        ensure!(moved == data.len(), Io, "the file was cut off while it was being read");
        Ok(())
    }
}
