//! Puts, gets and accumulates.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::Window;
use super::atomic::Update;
use crate::buffer::Buffer;
use crate::datatype::basic::Format;
use crate::datatype::{Basic, TypeMap};
use crate::reduction::Builtin;
use crate::request::Request;
use crate::{Result, ensure, error};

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

impl Window {
    /// The target and its memory, unless the target is `PROC_NULL`. The buffer must not outlive the call.
    #[inline(always)]
    fn locate(&self, Place { rank, displacement, count, map }: Place<'_>) -> Result<Option<(usize, Buffer)>> {
        let Some(target) = self.target(rank)? else { return Ok(None) };
        self.epochs.require_open(target)?;
        ensure!(displacement >= 0, Disp, "target_disp is {displacement}, which is negative");
        if count == 0 || map.size() == 0 {
            return Ok(Some((target, Buffer::EMPTY)));
        }
        let memory = self.memory.of(target);
        let inside = |offset: &isize| {
            let ends =
                map.footprint(count).and_then(|(low, high)| offset.checked_add(low).zip(offset.checked_add(high)));
            ends.is_some_and(|(low, high)| low >= 0 && high as usize <= memory.size)
        };
        let Some(offset) = displacement.checked_mul(memory.unit as isize).filter(inside) else {
            let size = memory.size;
            return Err(error!(
                RmaRange,
                "the data at target_disp {displacement} leaves the {size} bytes of rank {rank}"
            ));
        };
        // SAFETY: the data lies within the window's mapping, and the user's epochs keep conflicting accesses apart.
        Ok(Some((target, unsafe { Buffer::typed(memory.base.wrapping_offset(offset), count, map) }?)))
    }

    /// Copies data to a target.
    #[inline]
    pub fn put(&self, origin: &Buffer, place: Place<'_>) -> Result<()> {
        let Some((_, remote)) = self.locate(place)? else { return Ok(()) };
        require_room(origin.len(), remote.len()).map(|()| origin.copy_to(&remote))
    }

    /// Copies data from a target.
    #[inline]
    pub fn get(&self, origin: &Buffer, place: Place<'_>) -> Result<()> {
        let Some((_, remote)) = self.locate(place)? else { return Ok(()) };
        require_room(remote.len(), origin.len()).map(|()| remote.copy_to(origin))
    }

    /// Combines `origin` into a target, one atomic element at a time, and gives the old values to `result`.
    #[inline(always)]
    pub fn accumulate(&self, origin: &Buffer, result: Option<&Buffer>, place: Place<'_>, op: Builtin) -> Result<()> {
        let Some((target, remote)) = self.locate(place)? else { return Ok(()) };
        require_room(origin.len(), remote.len())?;
        result.map_or(Ok(()), |result| require_room(remote.len(), result.len()))?;
        if remote.is_empty() {
            return Ok(());
        }
        let basic = place.map.uniform().ok_or_else(|| error!(Type, "target_datatype mixes predefined types"))?;
        let update = Update::new(op, basic, &self.memory.control(target).updating)?;
        update.apply(&remote, origin, result, self.epochs.excludes_others(target))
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
        let Some((target, remote)) = self.locate(place)? else { return Ok(()) };
        Update::new(Builtin::Replace, basic, &self.memory.control(target).updating)?.swap_if(
            &remote,
            compare,
            origin,
            result,
            self.epochs.excludes_others(target),
        );
        Ok(())
    }

    /// Does an access in its request-based form, which needs a passive epoch. The request is complete at once.
    pub fn requested(&self, rank: i32, access: impl FnOnce() -> Result<()>) -> Result<Request> {
        self.target(rank)?.map_or(Ok(()), |target| self.epochs.require_locked(target))?;
        access().map(|()| Request::COMPLETE)
    }
}
