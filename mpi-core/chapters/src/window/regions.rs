//! The memory that is attached to a dynamic window.

use std::collections::BTreeMap;

use mpi_base::{Guarded, Result, ensure, error};
use mpi_memory::{Buffer, Run};

/// One rank's regions.
#[derive(Default)]
pub struct Regions(Guarded<Attached>);

#[derive(Default)]
struct Attached {
    /// Where each ends, by where it begins.
    ends: BTreeMap<usize, usize>,
    /// Those with no bytes, which overlap nothing.
    empty: Vec<usize>,
    /// Whether any has ever been a GPU's.
    has_had_gpu: bool,
}

impl Attached {
    fn holds(&self, mut start: usize, end: usize) -> bool {
        while start < end {
            match self.ends.range(..=start).next_back() {
                Some((_, &next)) if next > start => start = next,
                _ => return false,
            }
        }
        true
    }
}

impl Regions {
    /// Opens the user's memory, which is contiguous, to the accesses of all ranks until it is detached.
    pub fn attach(&self, memory: &Buffer) -> Result<()> {
        let start = memory.location().ok_or_else(|| error!(Base, "base is no block"))?.expose_provenance();
        let end = start.saturating_add(memory.len());
        let mut attached = self.0.lock();
        if memory.is_empty() {
            attached.empty.push(start);
            return Ok(());
        }
        let is_apart = attached.ends.range(..end).next_back().is_none_or(|(_, &before)| before <= start);
        ensure!(is_apart, RmaAttach, "the memory overlaps some that is attached already");
        attached.ends.insert(start, end);
        attached.has_had_gpu |= memory.is_on_gpu();
        Ok(())
    }

    /// Closes the region that begins at an address.
    pub fn detach(&self, start: usize) -> Result<()> {
        let Attached { ends, empty, .. } = &mut *self.0.lock();
        let was_attached =
            ends.remove(&start).is_some() || empty.extract_if(.., |each| *each == start).next().is_some();
        ensure!(was_attached, Base, "no memory is attached at base");
        Ok(())
    }

    /// Whether `len` bytes from `start` on are attached, and known to be on the host.
    pub(super) fn hold_on_host(&self, start: usize, len: usize) -> bool {
        let attached = self.0.lock();
        !attached.has_had_gpu && start.checked_add(len).is_some_and(|end| attached.holds(start, end))
    }

    /// Whether all the bytes of some runs are attached.
    pub(super) fn hold(&self, runs: &[Run]) -> bool {
        let attached = self.0.lock();
        runs.iter().all(|run| {
            let piece = |index: usize| {
                let start =
                    usize::try_from(run.offset.checked_add(run.stride.checked_mul(index.try_into().ok()?)?)?).ok()?;
                Some((start, start.checked_add(run.len)?))
            };
            let holds = |range: Option<(usize, usize)>| range.is_some_and(|(start, end)| attached.holds(start, end));
            let span = piece(0).zip(piece(run.count.saturating_sub(1))).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
            holds(span) || (0..run.count).all(|index| holds(piece(index)))
        })
    }
}
