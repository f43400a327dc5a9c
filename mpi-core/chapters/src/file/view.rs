//! Views: which bytes of a file a rank sees, and in what representation.

use std::sync::Arc;

use mpi_base::{Error, Result, ensure, error};
use mpi_memory::{Basic, Datatype, TypeMap};

use super::Datarep;
use super::region::Region;

/// A rank's view of a file.
pub struct View {
    /// The byte at which it begins.
    pub displacement: i64,
    /// The type that positions count.
    pub etype: Arc<Datatype>,
    /// The type that tiles the file.
    pub filetype: Arc<Datatype>,
    /// How data is stored.
    pub datarep: Datarep,
    /// Both types as they are in the file.
    unit: Arc<TypeMap>,
    tile: Arc<TypeMap>,
    /// Whether pieces of one tile overlap.
    overlaps: bool,
}

/// Whether the pieces of a type overlap. They must not begin before 0, or before the one that they follow.
fn overlaps(map: &TypeMap, name: &str) -> Result<bool> {
    ensure!(map.true_bounds().0 >= 0, Io, "{name} has a negative displacement");
    let (mut last, mut end, mut overlaps, mut descends) = (0, 0, false, false);
    Region::of(map, 0).for_each_run(|run| {
        descends |= run.offset < last || run.stride < 0;
        overlaps |= run.offset < end || (run.count > 1 && run.stride < run.len as isize);
        last = run.offset + run.stride * (run.count - 1) as isize;
        end = end.max(last + run.len as isize);
    });
    ensure!(!descends, Io, "the displacements of {name} decrease; sort them, and reorder the data in memory instead");
    Ok(overlaps)
}

fn too_far() -> Error {
    error!(Arg, "the access lies outside the offsets that a file can have")
}

impl View {
    /// The view of a file that has just been opened.
    pub(super) fn of_bytes() -> Self {
        Self::native(Datatype::predefined(Basic::Byte).clone(), Datatype::predefined(Basic::Byte).clone())
    }

    /// A view from the start of the file, with no conversion.
    pub fn native(etype: Arc<Datatype>, filetype: Arc<Datatype>) -> Self {
        let stored = [etype.map.clone(), filetype.map.clone()];
        Self::new([etype, filetype], stored, Datarep::Native)
    }

    /// From the etype and the filetype, and from the maps that they have in the representation.
    pub fn new([etype, filetype]: [Arc<Datatype>; 2], [unit, tile]: [Arc<TypeMap>; 2], datarep: Datarep) -> Self {
        Self { displacement: 0, etype, filetype, datarep, unit, tile, overlaps: false }
    }

    pub(super) fn checked(self, is_written: bool) -> Result<Self> {
        let (unit, size) = (self.unit(), self.tile.size());
        let (in_unit, overlaps) = (overlaps(&self.unit, "etype")?, overlaps(&self.tile, "filetype")?);
        ensure!(!(is_written && (in_unit || overlaps)), Io, "parts of the view overlap, which needs MPI_MODE_RDONLY");
        ensure!(size.is_multiple_of(unit), Type, "filetype has {size} bytes, which are no whole etypes of {unit}");
        Ok(Self { overlaps, ..self })
    }

    pub(super) fn placed(self, displacement: i64) -> Result<Self> {
        ensure!(displacement >= 0, Arg, "disp is {displacement}, which is negative");
        Ok(Self { displacement, ..self })
    }

    /// The bytes of an etype in the file.
    fn unit(&self) -> usize {
        self.unit.size()
    }

    /// Whether it has no bytes at all.
    pub(super) fn is_empty(&self) -> bool {
        self.tile.size() == 0
    }

    /// How many etypes so many bytes in the file make.
    pub(super) fn etypes_in(&self, len: usize) -> Result<i64> {
        let unit = self.unit();
        ensure!(len.is_multiple_of(unit), Type, "the data takes {len} bytes, which are no whole etypes of {unit}");
        Ok(len.checked_div(unit).unwrap_or(0) as i64)
    }

    /// The `len` bytes from a position on. A view that is empty has none.
    pub(super) fn region(&self, position: i64, len: usize) -> Result<Region<'_>> {
        ensure!(position >= 0, Arg, "offset is {position}, which is negative");
        let (tile, origin) = (&*self.tile, self.displacement);
        if len == 0 || self.is_empty() {
            return Ok(Region { len: 0, ..Region::of(tile, origin) });
        }
        let start = (position as usize).checked_mul(self.unit()).ok_or_else(too_far)?;
        let end = start.checked_add(len).filter(|&end| end <= i64::MAX as usize).ok_or_else(too_far)?;
        let ((low, width), tiles) = (tile.true_bounds(), [start, end - 1].map(|byte| byte / tile.size()));
        let lows = tiles.map(|index| origin as i128 + index as i128 * tile.extent() as i128 + low as i128);
        if lows.iter().any(|&low| low < 0 || low + width as i128 > i64::MAX.into()) {
            return Err(too_far());
        }
        let ascends = !self.overlaps && (tiles[0] == tiles[1] || tile.extent() >= width);
        Ok(Region { tile, origin, start, len, ascends })
    }

    /// Where the etype at a position begins in the file.
    pub fn byte_offset(&self, position: i64) -> Result<i64> {
        self.region(position, 1).map(|region| if region.len == 0 { self.displacement } else { region.offset_of(0) })
    }

    /// The position of the first etype that begins at or after the end of a file of this size.
    pub(super) fn end(&self, size: i64) -> i64 {
        let each = self.tile.size().checked_div(self.unit()).unwrap_or(0) as i64;
        // Tiles that do not advance never come to the end.
        let tiles = if self.tile.extent() > 0 { (size / self.tile.extent() as i64).saturating_add(1) } else { 1 };
        let (mut low, mut high) = (0, tiles.saturating_mul(each));
        while low < high {
            let middle = low.midpoint(high);
            if self.byte_offset(middle).is_ok_and(|offset| offset < size) { low = middle + 1 } else { high = middle }
        }
        low
    }
}
