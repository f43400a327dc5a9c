//! The one segment that holds a window: a control block for each rank, then each rank's memory.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::Exposure;
use crate::buffer::Buffer;
use crate::collective::{Blocks, Collective};
use crate::communicator::Communicator;
use crate::request::Ending;
use crate::transport::shm::handover::{Name, Offer};
use crate::transport::shm::segment::{Segment, shared_struct};
use crate::{Result, ensure, error, system};

shared_struct! {
    pub(super) struct Control {
        /// The lock of passive-target epochs: a count of sharers, or a mark of exclusion.
        pub lock: AtomicU32,
        /// How many wait for `lock`.
        pub waiting: AtomicU32,
        /// How many of those want it alone.
        pub waiting_alone: AtomicU32,
        /// Held for the few instructions of an update that no atomic instruction can do.
        pub updating: AtomicU32,
    }
}

struct Part {
    offset: usize,
    size: usize,
    unit: usize,
}

pub(super) struct Memory {
    segment: Segment,
    parts: Vec<Part>,
}

/// The numbers that each rank gives.
fn gather<const N: usize>(comm: &Communicator, own: [i64; N]) -> Result<Vec<[i64; N]>> {
    let (send, all) =
        (Buffer::holding(own.map(i64::to_le_bytes).as_flattened())?, Buffer::scratch(8 * N * comm.size())?);
    comm.run(Collective::Allgather { send: Some(send), receive: Blocks::even(all.clone(), comm.size()) })?;
    Ok(all.to_vec()?.as_chunks().0.as_chunks().0.iter().map(|record| record.map(i64::from_le_bytes)).collect())
}

/// A result that is an error on all ranks if it is one on any.
fn agree<T>(comm: &Communicator, own: Result<T>) -> Result<T> {
    let failed = gather(comm, [own.is_err().into()])?.iter().position(|&[failed]| failed != 0);
    own.and_then(|value| {
        failed.map_or(Ok(value), |rank| Err(error!(NoMem, "rank {rank} cannot get the window's memory")))
    })
}

fn share(comm: &Arc<Communicator>, len: usize) -> Result<Segment> {
    let made = (comm.rank() == 0)
        .then(|| Segment::create(len).and_then(|(segment, file)| Ok((segment, Offer::new(file, comm.size())?))));
    let made = agree(comm, made.transpose())?;
    let name =
        made.as_ref().map_or(Buffer::scratch(Name::BYTES), |(_, offer)| Buffer::holding(&offer.name.to_bytes()))?;
    comm.run(Collective::Broadcast { data: name.clone(), role: comm.role(0)? })?;
    let name = Name::from_bytes(&name.to_vec()?)?;

    let opened = made.is_none().then(|| name.open());
    let any_denied = gather(comm, [matches!(opened, Some(None)).into()])?.contains(&[1]);
    let (offer, segment) = match (made, opened.flatten()) {
        (Some((segment, offer)), _) => (Some(offer), Ok(segment)),
        (None, file) => (None, file.map_or_else(|| name.request(), Ok).and_then(|file| Segment::map(file, len))),
    };
    let mut served = Ok(());
    if any_denied {
        // The owner answers requests until every rank has joined this barrier.
        let barrier = comm.start(Collective::Barrier)?;
        if let Some(offer) = &offer {
            served = offer.serve_until(|| !matches!(barrier.test(Ending::Keep), Ok(None)));
        }
        barrier.finish();
    }
    agree(comm, served.and(segment))
}

impl Memory {
    /// With `spaced` on all ranks, no two ranks' memory shares a cache line; otherwise it is all in a row.
    pub fn allocate(comm: &Arc<Communicator>, size: i64, unit: i64, spaced: bool) -> Result<Self> {
        let asked = gather(comm, [size, unit, spaced.into()])?;
        let spacing = if asked.iter().all(|&[.., spaced]| spaced != 0) { align_of::<Control>() } else { 1 };
        let mut end = (asked.len() * size_of::<Control>()).next_multiple_of(rustix::param::page_size());
        let mut parts = Vec::with_capacity(asked.len());
        let limit = system::memory();
        for (rank, &[size, unit, _]) in asked.iter().enumerate() {
            ensure!(size >= 0, Size, "size is {size} on rank {rank}, which is negative");
            ensure!(unit > 0, Disp, "disp_unit is {unit} on rank {rank}, but must be at least 1");
            let offset = end.next_multiple_of(spacing);
            parts.push(Part { offset, size: size as usize, unit: unit as usize });
            end = offset.saturating_add(size as usize);
            // The kernel would grant it, and then kill the process that touches too much of it.
            ensure!(end <= limit, NoMem, "the window needs more than the {limit} bytes that the host has");
        }
        Ok(Self { segment: share(comm, end)?, parts })
    }

    #[inline(always)]
    pub fn of(&self, rank: usize) -> Exposure {
        let Part { offset, size, unit } = self.parts[rank];
        Exposure { base: self.segment.address(offset, size), size, unit }
    }

    #[inline(always)]
    pub fn control(&self, rank: usize) -> &Control {
        &self.segment.slice(0, self.parts.len())[rank]
    }
}
