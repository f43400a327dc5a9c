//! Puts, gets and accumulates.

use std::sync::Arc;

use mpi_base::{Result, ensure, error};
use mpi_engine::OwnedRequest;
use mpi_fabric::transport::direct::Direction;
use mpi_memory::{Basic, Buffer, Builtin, Format, TypeMap};

use super::Window;
use super::atomic::Update;
use super::remote::{Action, Remote, Span};
use super::updating::Updating;

/// The memory at a target that a one-sided call names.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The target.
    pub rank: i32,
    /// Where in its window, in its units.
    pub displacement: isize,
    /// How many values.
    pub count: usize,
    /// Their type.
    pub map: &'a Arc<TypeMap>,
}

fn require_room(len: usize, room: usize) -> Result<()> {
    ensure!(len <= room, Truncate, "the call moves {len} bytes, but the buffer or target that gets them holds {room}");
    Ok(())
}

/// The memory of an access that has been checked, and that is not empty.
struct Located<'a> {
    target: usize,
    len: usize,
    reach: Reach<'a>,
}

enum Reach<'a> {
    Mapped(Buffer),
    Remote(&'a Remote, Span<'a>),
}

impl Window {
    /// Checks an access, and that its target has room for `sent` bytes. `None` if there is nothing to do.
    #[inline(always)]
    fn locate<'a>(&'a self, place: Place<'a>, sent: usize) -> Result<Option<Located<'a>>> {
        let Place { rank, displacement, count, map } = place;
        let Some(target) = self.target(rank)? else { return Ok(None) };
        self.guard(|| self.epochs.require_open(target))?;
        ensure!(displacement >= 0, Disp, "target_disp is {displacement}, which is negative");
        let len =
            count.checked_mul(map.size()).ok_or_else(|| error!(Count, "target_count is {count}, which is too many"))?;
        require_room(sent, len)?;
        if len == 0 {
            return Ok(None);
        }
        let super::Exposure { size, unit, .. } = self.memory.of(target);
        let offset =
            displacement.checked_mul(unit as isize).filter(|&offset| self.memory.holds(target, offset, count, map));
        let offset = offset.ok_or_else(|| {
            error!(RmaRange, "the data at target_disp {displacement} leaves the {size} bytes of rank {rank}")
        })?;
        let reach = match self.remote.as_deref().filter(|_| !self.memory.maps(target)) {
            None => Reach::Mapped(self.memory.buffer(target, offset, count, map)?),
            Some(remote) => Reach::Remote(remote, Span { map, offset, len }),
        };
        Ok(Some(Located { target, len, reach }))
    }

    /// Whether no other process can update a target's memory, so that a lock does for the atomic instructions.
    #[inline(always)]
    fn is_exclusive_at(&self, target: usize) -> bool {
        !self.memory.is_shared || self.epochs.excludes_others(target)
    }

    #[inline(always)]
    pub(super) fn updating(&self, target: usize) -> Updating<'_> {
        Updating { memory: &self.memory, target, condition: self.comm.condition() }
    }

    /// Copies data to a target.
    #[inline]
    pub fn put(&self, origin: &Buffer, place: Place<'_>) -> Result<()> {
        let Some(Located { target, reach, .. }) = self.locate(place, origin.len())? else { return Ok(()) };
        match reach {
            Reach::Mapped(memory) => origin.copy_to(&memory),
            Reach::Remote(remote, span) => {
                remote.copy(target, Direction::Outward, span, origin, self.epochs.is_locked(target))?
            }
        }
        Ok(())
    }

    /// Copies data from a target.
    #[inline]
    pub fn get(&self, origin: &Buffer, place: Place<'_>) -> Result<()> {
        let Some(Located { target, len, reach }) = self.locate(place, 0)? else { return Ok(()) };
        require_room(len, origin.len())?;
        match reach {
            Reach::Mapped(memory) => memory.copy_to(origin),
            Reach::Remote(remote, span) => {
                remote.copy(target, Direction::Inward, span, origin, self.epochs.is_locked(target))?
            }
        }
        Ok(())
    }

    /// Combines `origin` into a target, one atomic element at a time, and gives the old values to `result`.
    #[inline(always)]
    pub fn accumulate(
        &self,
        origin: &Buffer,
        result: Option<&Buffer>,
        place: Place<'_>,
        operation: Builtin,
    ) -> Result<()> {
        let Some(Located { target, len, reach }) = self.locate(place, origin.len())? else { return Ok(()) };
        result.map_or(Ok(()), |result| require_room(len, result.len()))?;
        let basic = place.map.uniform().ok_or_else(|| error!(Type, "target_datatype mixes predefined types"))?;
        let update = Update::new(operation, basic, self.updating(target))?;
        match reach {
            Reach::Mapped(memory) => update.apply(&memory, origin, result, self.is_exclusive_at(target)),
            Reach::Remote(remote, span) => {
                let action = Action::Accumulate { operation, basic, fetches: result.is_some() };
                remote.accumulate(target, action, span, origin, result)
            }
        }
    }

    /// Replaces one element at a target by `origin` if it equals `compare`, and gives its old value to `result`.
    #[inline]
    pub fn compare_and_swap(
        &self,
        [origin, compare, result]: [&Buffer; 3],
        basic: Basic,
        place: Place<'_>,
    ) -> Result<()> {
        let comparable =
            matches!(basic.format(), Format::Signed(_) | Format::Unsigned(_) | Format::Logical(_) | Format::Bits);
        ensure!(comparable, Type, "datatype is {}, but must be an integer, logical or byte type", basic.name());
        let Some(Located { target, reach, .. }) = self.locate(place, origin.len())? else { return Ok(()) };
        let update = Update::new(Builtin::Replace, basic, self.updating(target))?;
        match reach {
            Reach::Mapped(memory) => update.swap_if(&memory, compare, origin, result, self.is_exclusive_at(target)),
            Reach::Remote(remote, span) => remote.swap(target, basic, span.offset, [origin, compare, result]),
        }
    }

    /// Does an access in its request-based form, which needs a passive epoch.
    pub fn requested(&self, rank: i32, access: impl FnOnce() -> Result<()>) -> Result<OwnedRequest> {
        let target = self.target(rank)?;
        self.guard(|| target.map_or(Ok(()), |target| self.epochs.require_locked(target)))?;
        access()?;
        let request = match (&self.remote, target) {
            (Some(remote), Some(target)) if !self.memory.maps(target) => {
                remote.request(target, self.reporter.clone())?
            }
            _ => OwnedRequest::COMPLETE,
        };
        if request.has_ended() {
            // Waiting for it makes no progress, and a program may poll with no other call.
            self.epochs.count_poll();
        }
        Ok(request)
    }
}
