//! Some of the items of a slice, chosen once and used with any slice.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use mpi_base::{Result, ensure, error};
use mpi_memory::{Order, Section, TypeMap};

use super::message::{Message, size_of_item};
use crate::call::call;

/// Which items of a slice a call takes, and in which order: MPI's derived datatype. Making one costs about as much as
/// a short message, so a loop keeps it.
///
/// ```
/// use mpi_core::Selection;
///
/// let world = mpi_core::world()?;
/// let (table, mut other) = ([1, 2, 3, 4, 5, 6], [0; 6]);
/// let (first, last) = (Selection::strided(0, 2, 3)?, Selection::strided(2, 2, 3)?);
/// world.send_receive(&last.of(&table)?, world.rank(), &mut first.of_mut(&mut other)?, world.rank(), 0)?;
/// assert_eq!(other, [3, 0, 0, 6, 0, 0]);
/// # Ok::<(), mpi_core::Error>(())
/// ```
///
/// Its items have data:
///
/// ```compile_fail,E0080
/// mpi_core::Selection::<()>::strided(0, 2, 3);
/// ```
#[doc(alias = "MPI_Type_commit", alias = "MPI_Type_dup", alias = "MPI_Type_free")]
#[derive(Clone)]
pub struct Selection<T> {
    shape: Shape,
    /// For items as they lie in memory.
    pub(super) map: Arc<TypeMap>,
    span: Range<usize>,
    item: PhantomData<fn(T)>,
}

#[derive(Clone, Debug)]
enum Shape {
    Blocks { start: usize, count: usize, len: usize, stride: usize },
    Ranges(Arc<[Range<usize>]>),
    Subarray(Arc<[[usize; 3]]>),
}

fn signed(number: usize) -> Result<i64> {
    number.try_into().map_err(|_| error!(Count, "{number} is more than any slice has"))
}

impl Shape {
    fn map(&self, item: &TypeMap) -> Result<TypeMap> {
        let bytes = |items: usize| item.distance(signed(items)?);
        match *self {
            Self::Blocks { start, count, len, stride } => {
                item.vector(count, len, bytes(stride)?)?.indexed(&[(1, bytes(start)?)])
            }
            Self::Ranges(ref ranges) => item.indexed(
                &ranges.iter().map(|range| Ok((range.len(), bytes(range.start)?))).collect::<Result<Vec<_>>>()?,
            ),
            Self::Subarray(ref dimensions) => {
                let section = |&[size, start, length]: &[usize; 3]| {
                    Ok(Section { size: signed(size)?, length: signed(length)?, start: signed(start)? })
                };
                item.subarray(dimensions.iter().map(section).collect::<Result<_>>()?, Order::C)
            }
        }
    }
}

impl<T: Message> Selection<T> {
    fn new(shape: Shape) -> Result<Self> {
        // A type with no data has no indices to work out, and does not compile.
        size_of_item::<T>();
        let map = shape.map(T::LAYOUT.map()?)?;
        let (low, high) = map.footprint(1).filter(|_| map.size() > 0).unwrap_or_default();
        let span = low as usize / size_of::<T>()..(high as usize).div_ceil(size_of::<T>());
        Ok(Self { shape, map: map.into(), span, item: PhantomData })
    }

    /// `count` items from `start` on, `stride` apart: a column of a table that is `stride` wide.
    #[track_caller]
    pub fn strided(start: usize, count: usize, stride: usize) -> Result<Self> {
        Self::blocks(start, count, 1, stride)
    }

    /// `count` blocks of `len` items from `start` on, each `stride` items after the last.
    #[doc(alias = "MPI_Type_vector", alias = "MPI_Type_create_hvector")]
    #[track_caller]
    pub fn blocks(start: usize, count: usize, len: usize, stride: usize) -> Result<Self> {
        call("Selection::blocks", || Self::new(Shape::Blocks { start, count, len, stride }))
    }

    /// The items in some ranges.
    #[doc(alias = "MPI_Type_indexed", alias = "MPI_Type_create_hindexed")]
    #[track_caller]
    pub fn ranges(ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Self> {
        let ranges: Arc<[_]> = ranges.into_iter().collect();
        call("Selection::ranges", || {
            let backward = ranges.iter().find(|range| range.start > range.end);
            backward.map_or(Ok(()), |range| Err(error!(Arg, "the range {range:?} ends before it starts")))?;
            Self::new(Shape::Ranges(ranges))
        })
    }

    /// The items at some indices.
    #[doc(alias = "MPI_Type_create_indexed_block", alias = "MPI_Type_create_hindexed_block")]
    #[track_caller]
    pub fn indices(indices: impl IntoIterator<Item = usize>) -> Result<Self> {
        Self::ranges(indices.into_iter().map(|index| index..index.wrapping_add(1)))
    }

    /// A box of `size` at `start`, within an array of `shape` in row-major order.
    #[doc(alias = "MPI_Type_create_subarray")]
    #[track_caller]
    pub fn subarray<const N: usize>(shape: [usize; N], start: [usize; N], size: [usize; N]) -> Result<Self> {
        let dimensions = (0..N).map(|index| [shape[index], start[index], size[index]]).collect();
        call("Selection::subarray", || Self::new(Shape::Subarray(dimensions)))
    }

    /// How many items it has.
    pub fn count(&self) -> usize {
        self.map.size() / size_of_item::<T>()
    }

    /// From its lowest index to the one after its highest.
    #[doc(alias = "MPI_Type_get_true_extent")]
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    pub(crate) fn require_within(&self, len: usize) -> Result<()> {
        let end = self.span.end;
        ensure!(end <= len, Buffer, "the selection needs a slice of {end} items, but this one has {len}");
        Ok(())
    }

    /// Its datatype for items that are packed.
    pub(crate) fn packed_map(&self) -> Result<TypeMap> {
        self.shape.map(&T::LAYOUT.packed_map()?)
    }
}

impl<T> fmt::Debug for Selection<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Selection").field(&self.shape).finish()
    }
}
