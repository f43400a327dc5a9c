//! A copy of some values for a function of the user's, which expects them where their datatype puts them.

use std::sync::Arc;

use mpi_base::{Result, error};

use super::Buffer;
use crate::datatype::TypeMap;

/// Values in the host's memory, with their datatype's gaps.
pub struct Image {
    origin: *mut u8,
    values: Buffer,
    _memory: Buffer,
}

impl Image {
    /// Lays out the first `count` values of a buffer.
    pub fn new(source: &Buffer, count: usize, map: &Arc<TypeMap>) -> Result<Self> {
        // A function may assign whole C structs, padding and all, so the memory spans the bounds as well as the data.
        let too_wide = || error!(NoMem, "{count} values of the datatype span more than memory can hold");
        let (low, high) = map.footprint(count).ok_or_else(too_wide)?;
        let end = map.distance(count as i64)?.saturating_add(map.lower_bound());
        let (low, high) = (low.min(map.lower_bound()) & !15, high.max(end));
        let memory = Buffer::scratch(high.checked_sub(low).ok_or_else(too_wide)? as usize)?;
        let origin = memory.base.wrapping_offset(low.wrapping_neg());
        // SAFETY: the data of `count` values lies within `low..high`, and the view goes with `memory`.
        let values = unsafe { Buffer::typed(origin, count, map) }?;
        source.copy_to(&values);
        Ok(Self { origin, values, _memory: memory })
    }

    /// The address that the datatype's displacements count from.
    pub fn origin(&self) -> *mut u8 {
        self.origin
    }

    /// Copies the values as they now are.
    pub fn copy_to(&self, target: &Buffer) {
        self.values.copy_to(target);
    }
}
