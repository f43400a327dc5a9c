//! Type maps: what the standard's datatype constructors compute.
//!
//! A type's bounds come from the bounds of its parts, as in Open MPI and MPICH, and not from its data alone, as in the
//! standard's formula. So a struct keeps the padding at the end of a struct within it, as C does.

use std::any::Any;
use std::sync::Arc;

use mpi_base::{Error, Result, ensure, error};

use super::basic::{Basic, Format};
use super::layout::{Layout, Run};
use super::signature::Signature;

/// Walking and freeing a datatype recurse once a level, so the nesting is bounded to keep within a thread's stack.
const MAX_DEPTH: u32 = 2048;

/// A range of displacements.
#[derive(Clone, Copy, Debug)]
struct Span {
    low: isize,
    high: isize,
}

fn too_large() -> Error {
    error!(Arg, "the datatype would span more bytes than an address can count")
}

impl Span {
    const EMPTY: Self = Self { low: 0, high: 0 };

    fn width(self) -> Result<isize> {
        self.high.checked_sub(self.low).ok_or_else(too_large)
    }

    /// What `count` copies, at least one, cover together when they start at `offset` and lie `stride` apart.
    fn spread(self, offset: isize, count: usize, stride: isize) -> Option<Self> {
        let reach = isize::try_from(count - 1).ok()?.checked_mul(stride)?;
        let low = self.low.checked_add(offset)?.checked_add(reach.min(0))?;
        Some(Self { low, high: self.high.checked_add(offset)?.checked_add(reach.max(0))? })
    }

    fn union(left: Option<Self>, right: Option<Self>) -> Option<Self> {
        let both = left.zip(right).map(|(a, b)| Self { low: a.low.min(b.low), high: a.high.max(b.high) });
        both.or(left).or(right)
    }
}

/// The places, types and bounds of a datatype's data.
#[derive(Clone, Debug)]
pub struct TypeMap {
    /// Where its bytes lie.
    pub layout: Layout,
    /// Its sequence of predefined types.
    pub signature: Signature,
    /// The bytes that the data covers, if there is any.
    data: Option<Span>,
    lower_bound: isize,
    /// Whether a resize has set the bounds, here or in a part. They then outweigh other parts', and get no padding.
    is_resized: bool,
    alignment: usize,
    extent: isize,
    depth: u32,
    /// For the map of one buffer: the memory that it describes, which it keeps alive.
    pub(crate) memory: Option<Arc<dyn Any + Send + Sync>>,
}

impl TypeMap {
    /// That of a predefined type.
    pub fn of(basic: Basic) -> Self {
        let signature = Signature::Uniform(basic);
        let (layout, end, alignment) = match basic.format() {
            Format::Pair(value, index) => {
                let at = value.size().next_multiple_of(index.size());
                let parts = [Layout::block(value.size()), Layout::block(index.size()).shifted(at as isize)];
                (Layout::joined(parts), at + index.size(), value.size().max(index.size()))
            }
            format => (Layout::block(basic.size()), basic.size(), format.part().size()),
        };
        let (data, extent) = (Some(Span { low: 0, high: end as isize }), end.next_multiple_of(alignment) as isize);
        Self { layout, signature, data, lower_bound: 0, is_resized: false, alignment, extent, depth: 0, memory: None }
    }

    /// The bytes of runs that are not empty, in their order.
    pub fn of_runs(runs: &[Run]) -> Self {
        let span = |run: &Run| Span { low: 0, high: run.len as isize }.spread(run.offset, run.count, run.stride);
        let data = runs.iter().map(|run| span(run).expect("the runs can be counted")).map(Some).fold(None, Span::union);
        let layout = Layout::joined(
            runs.iter().map(|run| Layout::block(run.len).repeated(run.count, run.stride).shifted(run.offset)),
        );
        let Span { low, high } = data.unwrap_or(Span::EMPTY);
        Self { layout, data, lower_bound: low, extent: high - low, ..Self::of(Basic::Byte) }
    }

    fn bounds(&self) -> Span {
        Span { low: self.lower_bound, high: self.lower_bound + self.extent }
    }

    /// Sets the bounds, pads them to the alignment, and checks that they can be counted.
    #[inline(always)]
    fn bounded(self, bounds: Span) -> Result<Self> {
        ensure!(self.depth <= MAX_DEPTH, Type, "datatypes nest at most {MAX_DEPTH} deep; put the parts in one struct");
        self.data.map(Span::width).transpose()?;
        let width = bounds.width()?;
        let padding = if self.is_resized { 0 } else { width.wrapping_neg().rem_euclid(self.alignment as isize) };
        let padded = Span { high: bounds.high.checked_add(padding).ok_or_else(too_large)?, ..bounds };
        Ok(Self { lower_bound: bounds.low, extent: padded.width()?, ..self })
    }

    /// `count` copies from `offset` on, `stride` bytes apart.
    #[inline(always)]
    fn spread(&self, offset: isize, count: usize, stride: isize) -> Result<Self> {
        self.size().checked_mul(count).filter(|&size| size <= isize::MAX as usize).ok_or_else(too_large)?;
        if count == 0 {
            return Ok(self.none());
        }
        let spread = |span: Span| span.spread(offset, count, stride).ok_or_else(too_large);
        let (data, bounds) = (self.data.map(spread).transpose()?, spread(self.bounds())?);
        let layout = self.layout.repeated(count, stride).shifted(offset);
        Self { layout, signature: self.signature.clone(), data, memory: None, ..*self }.bounded(bounds)
    }

    /// No value of this type.
    fn none(&self) -> Self {
        Self { signature: self.signature.clone(), ..Self::of_runs(&[]) }
    }

    /// One value. Unlike a row of one, it keeps its bounds if it has no data.
    pub fn duplicate(&self) -> Result<Self> {
        self.vector(1, 1, 0)
    }

    /// `count` values in a row. As in Open MPI and MPICH, values with no data take no room.
    pub fn contiguous(&self, count: usize) -> Result<Self> {
        self.vector(1, if self.size() == 0 { 0 } else { count }, 0)
    }

    /// `count` blocks of `length` values, `stride` bytes apart.
    pub fn vector(&self, count: usize, length: usize, stride: isize) -> Result<Self> {
        let block = Self { depth: self.depth + 1, ..self.spread(0, length, self.extent)? };
        block.spread(0, if length == 0 { 0 } else { count }, stride)
    }

    /// Blocks that each have a length and a displacement in bytes. As in a row, values with no data take no room.
    pub fn indexed(&self, blocks: &[(usize, isize)]) -> Result<Self> {
        let filled = blocks.iter().copied().filter(|&(length, _)| length > 0 && self.size() > 0);
        let (mut starts, mut count) = (None, 0usize);
        for (length, offset) in filled.clone() {
            starts = Span::union(starts, Some(Span::EMPTY.spread(offset, length, self.extent).ok_or_else(too_large)?));
            count = count.checked_add(length).ok_or_else(too_large)?;
        }
        let Some(Span { low, high }) = starts else {
            return Self::blocks(blocks.first().map(|_| (0, 0, self)));
        };
        self.size().checked_mul(count).filter(|&size| size <= isize::MAX as usize).ok_or_else(too_large)?;
        // The lowest value and the highest decide all but the layout.
        let outermost = if count == 1 { &[low][..] } else { &[low, high] };
        let hull = Self::blocks(outermost.iter().map(|&offset| (1, offset, self)))?;
        let layout = match self.dense_offset() {
            Some(first) => Layout::of_blocks(filled.map(|(length, at)| (at.wrapping_add(first), length * self.size()))),
            None => Layout::joined(filled.map(|(length, at)| self.layout.repeated(length, self.extent).shifted(at))),
        };
        Ok(Self { layout, ..hull })
    }

    /// Blocks that each have a length, a displacement in bytes, and a type.
    pub fn blocks<'a>(blocks: impl IntoIterator<Item = (usize, isize, &'a Self)>) -> Result<Self> {
        let (mut data, mut plain, mut resized, mut alignment, mut depth, mut size) = (None, None, None, 1, 0, 0isize);
        let (mut layouts, mut signatures) = (Vec::new(), Vec::new());
        for (length, offset, map) in blocks {
            let part = map.spread(offset, length, map.extent)?;
            let bounds = if part.is_resized { &mut resized } else { &mut plain };
            *bounds = Span::union(*bounds, (length > 0).then(|| part.bounds()));
            data = Span::union(data, part.data);
            (alignment, depth) = (part.alignment.max(alignment), depth.max(map.depth + 1));
            size = size.checked_add(part.size() as isize).ok_or_else(too_large)?;
            signatures.push((part.size(), &map.signature));
            layouts.push(part.layout);
        }
        let (layout, signature) = (Layout::joined(layouts), Signature::joined(signatures));
        let map =
            Self { layout, signature, data, is_resized: resized.is_some(), alignment, depth, ..Self::of(Basic::Byte) };
        map.bounded(resized.or(plain).unwrap_or(Span::EMPTY))
    }

    /// The same data between other bounds.
    pub fn resized(&self, lower_bound: isize, extent: isize) -> Result<Self> {
        let bounds = Span { low: lower_bound, high: lower_bound.checked_add(extent).ok_or_else(too_large)? };
        Self { is_resized: true, depth: self.depth + 1, ..self.clone() }.bounded(bounds)
    }

    /// The distance in bytes of `count` values.
    pub fn distance(&self, count: i64) -> Result<isize> {
        isize::try_from(count).ok().and_then(|count| count.checked_mul(self.extent)).ok_or_else(too_large)
    }

    /// The bytes of data in one value.
    #[inline]
    pub fn size(&self) -> usize {
        self.layout.size()
    }

    /// The distance from one value to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.extent
    }

    /// The offset of the data of `count` values in a row, if that is all in one block.
    #[inline(always)]
    pub fn block_of(&self, count: usize) -> Option<isize> {
        self.layout.as_block().filter(|_| count <= 1 || self.extent == self.size() as isize)
    }

    /// The same for any number.
    #[inline(always)]
    pub fn dense_offset(&self) -> Option<isize> {
        self.block_of(usize::MAX)
    }

    /// Where a value begins, for the purpose of laying values out.
    pub fn lower_bound(&self) -> isize {
        self.lower_bound
    }

    /// The first byte of the data, and the distance from there to its end.
    pub fn true_bounds(&self) -> (isize, isize) {
        self.data.map_or((0, 0), |span| (span.low, span.high - span.low))
    }

    /// The first byte of the data of `count` values and the byte after its last, or `None` on overflow.
    #[inline]
    pub fn footprint(&self, count: usize) -> Option<(isize, isize)> {
        match self.data.filter(|_| count > 0) {
            Some(data) => data.spread(0, count, self.extent).map(|span| (span.low, span.high)),
            None => Some((0, 0)),
        }
    }

    /// The one predefined type that all the data has, if there is one.
    #[inline]
    pub fn uniform(&self) -> Option<Basic> {
        match self.signature {
            Signature::Uniform(basic) => Some(basic),
            Signature::Mixed(_) => None,
        }
    }

    /// How many values `bytes` of data make, if they are whole.
    pub fn count_in(&self, bytes: usize) -> Option<usize> {
        match self.size() {
            0 => Some(0).filter(|_| bytes == 0),
            size => Some(bytes / size).filter(|_| bytes.is_multiple_of(size)),
        }
    }

    /// How many predefined elements `bytes` of data make, if they are whole.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        let (whole, elements) = self.signature.prefix(bytes, |totals| totals.bytes);
        (whole == bytes && (self.size() > 0 || bytes == 0)).then_some(elements)
    }

    /// The bytes in the first `elements` predefined elements.
    pub fn bytes_of(&self, elements: usize) -> usize {
        if self.size() == 0 { 0 } else { self.signature.prefix(elements, |totals| totals.elements).0 }
    }
}
