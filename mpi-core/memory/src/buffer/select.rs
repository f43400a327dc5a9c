//! Values of a datatype within a buffer that is scattered itself, as a Fortran array section is.

use std::sync::Arc;

use mpi_base::{Result, ensure};

use super::{Buffer, Keep};
use crate::datatype::TypeMap;
use crate::datatype::layout::Run;

impl Buffer {
    /// The bytes that `count` values of a datatype would have, `offset` bytes into a contiguous copy of this buffer.
    ///
    /// # Safety
    /// The buffer comes from [`typed`](Self::typed) or [`from_raw`](Self::from_raw): the result keeps no memory alive.
    pub unsafe fn select(&self, offset: isize, count: usize, map: &TypeMap) -> Result<Self> {
        let len = map.size().saturating_mul(count);
        if len == 0 {
            return Ok(Self::EMPTY);
        }
        let bounds = map.footprint(count).and_then(|(low, high)| low.checked_add(offset).zip(high.checked_add(offset)));
        let fits = bounds.is_some_and(|(low, high)| low >= 0 && high as usize <= self.len);
        ensure!(fits, Buffer, "the count and datatype reach beyond the array section, which has {} bytes", self.len);
        if let Some(start) = map.block_of(count) {
            return Ok(self.slice((start + offset) as usize, len));
        }

        let mut runs = Vec::new();
        map.layout.visit_row(offset, map.extent(), 0, len, &mut |wanted| {
            for start in (0..wanted.count).map(|index| wanted.offset + index as isize * wanted.stride) {
                self.for_each_run(start as usize, wanted.len, |first, run| {
                    runs.push(Run { offset: first.addr().wrapping_sub(self.base.addr()) as isize, ..run });
                });
            }
        });
        let map = Arc::new(TypeMap::of_runs(&runs));
        Ok(Self { base: self.base, len, keep: Some(Keep::Scattered { map, start: 0 }) })
    }
}
