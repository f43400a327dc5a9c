//! The memory of a window: a segment with a [control block](control) for each rank that maps it, and then the ranks' memory.
//!
//! Within a host all ranks map one segment, and otherwise each has its own. Memory that lies outside a rank's segment is
//! reached by messages, and its window mostly needs none.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mpi_base::{Result, ensure, error, system};
use mpi_engine::Ending;
use mpi_fabric::host::handover::{Name, Offer};
use mpi_fabric::host::segment::Segment;
use mpi_memory::{Basic, Buffer, Contiguous, Datatype, Run, TypeMap};

use super::Exposure;
use super::control::{self, Control, Lent};
use super::regions::Regions;
use crate::collective::Collective;
use crate::collective::agreement::agree;
use crate::collective::census::gather;
use crate::communicator::Communicator;

struct Part {
    /// Zero for memory that this process does not map.
    address: usize,
    size: usize,
    unit: usize,
}

/// Where the control blocks are that this process maps.
enum Home {
    Segment(Segment),
    /// With this rank's among them.
    Host(Vec<&'static Control>, Lent),
}

pub(super) struct Memory {
    home: Home,
    parts: Vec<Part>,
    rank: usize,
    /// Whether all ranks map all control blocks, and so take each other's locks themselves.
    pub has_all_controls: bool,
    /// Whether they map the memory of all too.
    pub is_shared: bool,
    /// Whether this rank's is not a GPU's.
    is_on_host: bool,
    /// The largest alignment that a rank has asked for.
    pub alignment: usize,
    /// Those of a dynamic window, whose parts begin at address zero.
    pub regions: Option<Regions>,
}

/// Where a window's memory comes from.
pub(super) enum Supply {
    /// One segment. With `spaced` on all ranks, no two ranks' memory shares a cache line; otherwise it is contiguous,
    /// and only its start has the `alignment`.
    Shared { spaced: bool, alignment: usize },
    /// A segment for each rank.
    Private { alignment: usize },
    /// The user's memory at this address.
    Given { address: usize, is_on_gpu: bool },
    /// What the user attaches later.
    Attached,
}

fn share(comm: &Arc<Communicator>, len: usize) -> Result<Segment> {
    let make = || Segment::create(len).and_then(|(segment, file)| Ok((segment, Offer::new(file, comm.size())?)));
    let made = agree(comm, (comm.rank() == 0).then(make).transpose())?;
    let name =
        made.as_ref().map_or(Buffer::scratch(Name::BYTES), |(_, offer)| Buffer::holding(&offer.name.to_bytes()[..]))?;
    comm.run(Collective::Broadcast { data: name.clone(), role: comm.role(0)? })?;
    let name = Name::from_bytes(&name.to_vec()?)?;

    let opened = made.is_none().then(|| name.open());
    let any_denied = gather(comm, [u32::from(matches!(opened, Some(None)))])?.contains(&[1]);
    let (offer, segment) = match (made, opened.flatten()) {
        (Some((segment, offer)), _) => (Some(offer), Ok(segment)),
        (None, file) => (None, file.map_or_else(|| name.request(), Ok).and_then(|file| Segment::map(file, len))),
    };
    let mut served = Ok(());
    if any_denied {
        // The owner answers requests until every rank has joined this barrier.
        let barrier = comm.start(Collective::Barrier)?;
        if let Some(offer) = &offer {
            served = offer.serve_until(|| !matches!(barrier.id().test(Ending::Keep), Ok(None)));
        }
        barrier.finish();
    }
    agree(comm, served.and(segment))
}

impl Home {
    /// From the blocks that some ranks have lent, by their numbers.
    fn lent(comm: &Communicator, own: Lent, numbers: impl Iterator<Item = (usize, u32)>) -> Self {
        let job = comm.job();
        let index = |rank| job.near(comm.group().peer(rank)).unwrap_or(job.host.index);
        own.is_in_use.store(true, Relaxed);
        Self::Host(numbers.map(|(rank, number)| control::lent_by(job.host, index(rank), number)).collect(), own)
    }
}

/// How a segment is laid out. The fields are as in [`Supply`] and [`Memory`].
struct Arrangement {
    spaced: bool,
    alignment: usize,
    is_shared: bool,
    has_all_controls: bool,
}

impl Arrangement {
    /// Makes the segment, and gives some parts their addresses in it.
    fn make_segment(self, comm: &Arc<Communicator>, placed: &mut [Part]) -> Result<Segment> {
        let Self { spaced, alignment, is_shared, has_all_controls } = self;
        let (rank, controls) = (comm.rank(), if has_all_controls { comm.size() } else { 1 });
        let page = rustix::param::page_size();
        let limit = system::memory();
        let spacing = if spaced { alignment.clamp(align_of::<Control>(), page) } else { 1 };
        // Each process maps the segment at some page, so a wider alignment is met by shifting the memory afterwards.
        let slack = alignment.saturating_sub(page);
        let mut end = (controls * size_of::<Control>()).next_multiple_of(page);
        for part in placed.iter_mut() {
            part.address = end.min(limit).next_multiple_of(spacing);
            end = part.address.saturating_add(part.size).saturating_add(if spaced { slack } else { 0 });
        }
        end = end.saturating_add(if spaced { 0 } else { slack });
        // The kernel would grant it, and then kill the process that touches too much of it.
        let fits = if end <= limit {
            Ok(end)
        } else {
            Err(error!(
                NoMem,
                "the window needs more than the {limit} bytes that the host has, or its control group allows"
            ))
        };
        let segment = if has_all_controls {
            share(comm, fits?)
        } else {
            agree(comm, fits.and_then(Segment::create).map(|(segment, _)| segment))
        }?;
        if slack > 0 {
            let own = segment.address(placed[if is_shared { rank } else { 0 }].address, 0).addr();
            let shift = (own.wrapping_neg() % alignment) as i64;
            let shifts = if is_shared { gather(comm, [shift])? } else { vec![[shift]] };
            let first = placed.iter().position(|part| part.size > 0).unwrap_or(0);
            for (index, part) in placed.iter_mut().enumerate() {
                part.address += shifts[if spaced { index } else { first }][0] as usize;
            }
        }
        placed.iter_mut().for_each(|part| part.address = segment.address(part.address, part.size).expose_provenance());
        Ok(segment)
    }
}

impl Memory {
    pub fn allocate(comm: &Arc<Communicator>, size: i64, unit: i64, supply: Supply) -> Result<Self> {
        let (spaced, alignment) = match supply {
            Supply::Shared { spaced, alignment } => (spaced, alignment),
            Supply::Private { alignment } => (true, alignment),
            Supply::Given { .. } | Supply::Attached => (true, 1),
        };
        let lent = matches!(supply, Supply::Given { .. } | Supply::Attached).then(Lent::take).flatten();
        let number = lent.as_ref().map_or(-1, |lent| lent.number.into());
        let asked = gather(comm, [size, unit, spaced.into(), alignment.ilog2().into(), number])?;
        let spaced = asked.iter().all(|&[_, _, spaced, ..]| spaced != 0);
        let alignment = asked.iter().map(|&[.., bits, _]| 1 << bits).max().unwrap_or(1);
        let mut parts = Vec::with_capacity(asked.len());
        for (rank, &[size, unit, ..]) in asked.iter().enumerate() {
            ensure!(size >= 0, Size, "size is {size} on rank {rank}, which is negative");
            ensure!(unit > 0, Disp, "disp_unit is {unit} on rank {rank}, but must be at least 1");
            parts.push(Part { address: 0, size: size as usize, unit: unit as usize });
        }
        let rank = comm.rank();
        let is_shared = matches!(supply, Supply::Shared { .. });
        let has_all_controls = is_shared || (comm.is_near() && !matches!(supply, Supply::Private { .. }));
        let placed = match supply {
            Supply::Shared { .. } => &mut parts[..],
            Supply::Private { .. } => &mut parts[rank..=rank],
            Supply::Given { address, .. } => {
                parts[rank].address = address;
                &mut []
            }
            Supply::Attached => &mut [],
        };
        let home = match lent.filter(|_| asked.iter().all(|&[.., number]| number >= 0)) {
            Some(lent) => {
                let mapped = if has_all_controls { 0..asked.len() } else { rank..rank + 1 };
                Home::lent(comm, lent, mapped.map(|rank| (rank, asked[rank][4] as u32)))
            }
            None => {
                let layout = Arrangement { spaced, alignment, is_shared, has_all_controls };
                Home::Segment(layout.make_segment(comm, placed)?)
            }
        };
        let regions = matches!(supply, Supply::Attached).then(Regions::default);
        let is_on_host = !matches!(supply, Supply::Given { is_on_gpu: true, .. });
        Ok(Self { home, parts, rank, has_all_controls, is_shared, is_on_host, alignment, regions })
    }

    /// Whether this process can reach the memory of a rank with no message.
    #[inline(always)]
    pub fn maps(&self, rank: usize) -> bool {
        self.is_shared || (rank == self.rank && self.regions.is_none())
    }

    /// The base is null for memory that this process does not map.
    #[inline(always)]
    pub fn of(&self, rank: usize) -> Exposure {
        let Part { address, size, unit } = self.parts[rank];
        Exposure { base: std::ptr::with_exposed_provenance_mut(address), size, unit }
    }

    /// This rank's, or any if it has them all.
    #[inline(always)]
    pub fn control(&self, rank: usize) -> &Control {
        let index = if self.has_all_controls { rank } else { 0 };
        match &self.home {
            Home::Segment(segment) => &segment.slice(index * size_of::<Control>(), 1)[0],
            Home::Host(controls, _) => controls[index],
        }
    }

    #[inline(always)]
    pub fn own_control(&self) -> &Control {
        self.control(self.rank)
    }

    /// All that this process maps.
    pub fn controls(&self) -> impl Iterator<Item = &Control> {
        (0..if self.has_all_controls { self.parts.len() } else { 1 }).map(|rank| self.control(rank))
    }

    /// Notes that all ranks have ended their epochs for good.
    pub fn note_unused(&self) {
        if let Home::Host(_, own) = &self.home {
            own.is_in_use.store(false, Relaxed);
        }
    }

    /// Whether `count` values from `offset` on lie within a rank's memory, as far as an origin can tell.
    #[inline(always)]
    pub fn holds(&self, rank: usize, offset: isize, count: usize, map: &TypeMap) -> bool {
        let ends = map.footprint(count).and_then(|(low, high)| offset.checked_add(low).zip(offset.checked_add(high)));
        ends.is_some_and(|(low, high)| low >= 0 && (high as usize <= self.parts[rank].size || self.regions.is_some()))
    }

    /// The buffer of values that `holds` has passed, in memory that this process maps. It must not outlive the window.
    #[inline(always)]
    pub fn buffer(&self, rank: usize, offset: isize, count: usize, map: &Arc<TypeMap>) -> Result<Buffer> {
        debug_assert!((self.is_shared || rank == self.rank) && self.holds(rank, offset, count, map));
        // SAFETY: the data lies within the window, and the user's epochs keep conflicting accesses apart.
        let buffer = unsafe { Buffer::typed(self.of(rank).base.wrapping_offset(offset), count, map) }?;
        if self.is_shared { Ok(buffer) } else { buffer.located() }
    }

    /// `len` bytes at a displacement in a rank's memory, if all ranks map that. It must not outlive the window.
    #[inline(always)]
    pub fn mapped_block(&self, rank: usize, displacement: isize, len: usize) -> Option<Contiguous> {
        let Part { address, size, unit } = *self.parts.get(rank).filter(|_| self.is_shared)?;
        let offset = usize::try_from(displacement).ok()?.checked_mul(unit)?;
        // SAFETY: the bytes lie within the window, and the user's epochs keep conflicting accesses apart.
        (len <= size.checked_sub(offset)?)
            .then(|| unsafe { Contiguous::new(std::ptr::with_exposed_provenance_mut(address + offset), len) })
    }

    /// `len` bytes of this rank's memory, which another rank has named, if they are all in the window and on the host.
    #[inline(always)]
    pub fn own_block(&self, offset: usize, len: usize) -> Option<Contiguous> {
        let Exposure { base, size, .. } = self.of(self.rank);
        let is_held = match &self.regions {
            Some(regions) => regions.hold_on_host(offset, len),
            None => self.is_on_host && len <= size.checked_sub(offset)?,
        };
        let first = std::ptr::with_exposed_provenance_mut(base.addr().wrapping_add(offset));
        // SAFETY: the bytes lie within the window, and the user's epochs keep conflicting accesses apart.
        is_held.then(|| unsafe { Contiguous::new(first, len) })
    }

    /// The buffer of runs of whole elements in this rank's memory, which another rank has named.
    /// `None` if they miss what is attached.
    pub fn own_runs(&self, runs: &[Run], element: Basic) -> Result<Option<Buffer>> {
        if self.regions.as_ref().is_some_and(|regions| !regions.hold(runs)) {
            return Ok(None);
        }
        let byte = &Datatype::predefined(Basic::Byte).map;
        let map_of = |run: &Run| byte.vector(run.count, run.len, run.stride);
        let made;
        // Most messages name one block or none, and need no map of their own.
        let (offset, count, map) = match runs {
            [] => return Ok(Some(Buffer::EMPTY)),
            &[Run { count: 1, offset, len, .. }] => (offset, len, byte),
            [run] => {
                made = Arc::new(map_of(run)?);
                (run.offset, 1, &made)
            }
            _ => {
                let maps = runs.iter().map(map_of).collect::<Result<Vec<_>>>()?;
                made = Arc::new(TypeMap::blocks(runs.iter().zip(&maps).map(|(run, map)| (1, run.offset, map)))?);
                (0, 1, &made)
            }
        };
        let are_whole = !element.is_dense() || runs.iter().all(|run| run.len.is_multiple_of(element.size()));
        ensure!(are_whole && self.holds(self.rank, offset, count, map), RmaRange, "an access leaves the window");
        self.buffer(self.rank, offset, count, map).map(Some)
    }
}

/// The blocks of an origin's buffer, if the CPU may touch them and there are at most `most`. They must not outlive the
/// access that the buffer was given for.
pub(super) fn blocks_of(data: &Buffer, most: usize) -> Option<Vec<Buffer>> {
    if data.address().is_some() || data.is_on_gpu() {
        return data.address().map(|_| vec![data.clone()]);
    }
    let mut blocks = Vec::new();
    data.for_each_run(0, data.len(), |first, Run { len, count, stride, .. }| {
        for block in 0..count.min((most + 1).saturating_sub(blocks.len())) {
            // SAFETY: these are bytes of a scattered buffer, which owns none: its maker has vouched for them.
            blocks.push(unsafe { Buffer::from_raw(first.wrapping_offset(block as isize * stride), len) });
        }
    });
    (blocks.len() <= most).then_some(blocks)
}
