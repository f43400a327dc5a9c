//! Sets of CPUs and of NUMA nodes.

mod mask;
mod native;
mod text;

use std::marker::PhantomData;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Not, RangeInclusive, Sub, SubAssign};

pub(crate) use native::{NativeBitmap, copy_bitmap};

/// A set of processing units, by the operating system's numbers.
#[doc(alias = "hwloc_cpuset_t")]
pub type CpuSet = Bitmap<Cpus>;

/// A set of NUMA nodes, by the operating system's numbers.
#[doc(alias = "hwloc_nodeset_t")]
pub type NodeSet = Bitmap<Nodes>;

/// Marks a [`Bitmap`] as a [`CpuSet`].
///
/// ```
/// let _: hwloc_safe::CpuSet = hwloc_safe::Bitmap::<hwloc_safe::Cpus>::new();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cpus {}

/// Marks a [`Bitmap`] as a [`NodeSet`].
///
/// ```
/// let _: hwloc_safe::NodeSet = hwloc_safe::Bitmap::<hwloc_safe::Nodes>::new();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Nodes {}

/// A set of indices, which may be endless. `K` keeps CPUs and NUMA nodes apart.
///
/// It is a plain Rust value, copied to and from hwloc at each call. So it needs no library, outlives its topology,
/// and passes between topologies of different hwloc versions. Its text is the list form of hwloc and Linux.
///
/// ```
/// use hwloc_safe::CpuSet;
///
/// let package: CpuSet = "0-3,8-11".parse()?;
/// let even: CpuSet = (0..12).step_by(2).collect();
/// assert_eq!((&package & &even).to_string(), "0,2,8,10");
/// assert_eq!((!&package).to_string(), "4-7,12-");
/// assert_eq!(package.weight(), Some(8));
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[doc(alias = "hwloc_bitmap_t", alias = "hwloc_bitmap_free", alias = "hwloc_bitmap_dup", alias = "hwloc_bitmap_copy")]
#[doc(alias = "hwloc_bitmap_and", alias = "hwloc_bitmap_or", alias = "hwloc_bitmap_xor", alias = "hwloc_bitmap_not")]
#[doc(alias = "hwloc_bitmap_andnot", alias = "hwloc_bitmap_isequal", alias = "hwloc_bitmap_list_sscanf")]
#[doc(alias = "hwloc_bitmap_list_snprintf", alias = "hwloc_bitmap_list_asprintf")]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Bitmap<K> {
    /// The indices at which membership changes, strictly rising. An odd count leaves the last run open.
    edges: Vec<u32>,
    kind: PhantomData<K>,
}

impl<K> Bitmap<K> {
    const fn from_edges(edges: Vec<u32>) -> Self {
        Self { edges, kind: PhantomData }
    }

    /// The empty set.
    #[doc(alias = "hwloc_bitmap_alloc", alias = "hwloc_bitmap_zero")]
    pub const fn new() -> Self {
        Self::from_edges(Vec::new())
    }

    /// The set of every index.
    #[doc(alias = "hwloc_bitmap_alloc_full", alias = "hwloc_bitmap_fill")]
    pub fn full() -> Self {
        Self::from_edges(vec![0])
    }

    /// The set of `index` alone.
    #[doc(alias = "hwloc_bitmap_only")]
    pub fn only(index: u32) -> Self {
        Self::from(index..=index)
    }

    /// The set of the lowest index alone. A thread that is bound to it does not move between CPUs.
    #[doc(alias = "hwloc_bitmap_singlify")]
    pub fn single(&self) -> Self {
        self.first().map(Self::only).unwrap_or_default()
    }

    /// Whether `index` is in the set.
    #[doc(alias = "hwloc_bitmap_isset")]
    pub fn contains(&self, index: u32) -> bool {
        self.edges.partition_point(|&edge| edge <= index) % 2 == 1
    }

    /// Adds `index`.
    #[doc(alias = "hwloc_bitmap_set")]
    pub fn insert(&mut self, index: u32) {
        *self |= &Self::from(index..=index);
    }

    /// Takes `index` out.
    #[doc(alias = "hwloc_bitmap_clr")]
    pub fn remove(&mut self, index: u32) {
        *self -= &Self::from(index..=index);
    }

    /// Adds `indices`.
    #[doc(alias = "hwloc_bitmap_set_range")]
    pub fn insert_range(&mut self, indices: RangeInclusive<u32>) {
        *self |= &Self::from(indices);
    }

    /// Takes `indices` out.
    #[doc(alias = "hwloc_bitmap_clr_range")]
    pub fn remove_range(&mut self, indices: RangeInclusive<u32>) {
        *self -= &Self::from(indices);
    }

    /// Whether the set has every index.
    #[doc(alias = "hwloc_bitmap_isfull")]
    pub fn is_full(&self) -> bool {
        self.edges == [0]
    }

    /// The indices that are not in the set, rising.
    #[doc(alias = "hwloc_bitmap_first_unset", alias = "hwloc_bitmap_next_unset")]
    pub fn unset(&self) -> impl Iterator<Item = u32> {
        (!self).ranges().collect::<Vec<_>>().into_iter().flatten()
    }

    /// Whether the set has no index.
    #[doc(alias = "hwloc_bitmap_iszero")]
    pub fn is_empty(&self) -> bool {
        self.edges.is_empty()
    }

    /// How many indices the set has, or `None` if it is endless, which is to say that it holds `u32::MAX`.
    #[doc(alias = "hwloc_bitmap_weight", alias = "len")]
    pub fn weight(&self) -> Option<usize> {
        self.edges.chunks(2).map(|run| Some((run.get(1)? - run[0]) as usize)).sum()
    }

    /// The lowest index.
    #[doc(alias = "hwloc_bitmap_first")]
    pub fn first(&self) -> Option<u32> {
        self.edges.first().copied()
    }

    /// The highest index, or `None` if the set is empty or endless.
    #[doc(alias = "hwloc_bitmap_last")]
    pub fn last(&self) -> Option<u32> {
        self.edges.chunks(2).next_back()?.get(1).map(|end| end - 1)
    }

    /// The indices, rising.
    #[doc(alias = "hwloc_bitmap_next")]
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.ranges().flatten()
    }

    /// The runs of consecutive indices, rising.
    pub fn ranges(&self) -> impl Iterator<Item = RangeInclusive<u32>> {
        self.edges.chunks(2).map(|run| run[0]..=run.get(1).map_or(u32::MAX, |end| end - 1))
    }

    /// Whether the two sets have an index in common.
    #[doc(alias = "hwloc_bitmap_intersects")]
    pub fn intersects(&self, other: &Self) -> bool {
        !(self & other).is_empty()
    }

    /// Whether `other` has every index of this set.
    #[doc(alias = "hwloc_bitmap_isincluded")]
    pub fn is_subset(&self, other: &Self) -> bool {
        (self - other).is_empty()
    }

    /// `keep(false, false)` must be false.
    fn combine(&self, other: &Self, keep: fn(bool, bool) -> bool) -> Self {
        let mut edges = [&self.edges[..], &other.edges[..]].concat();
        edges.sort();
        let mut inside = false;
        edges.retain(|&edge| {
            let now = keep(self.contains(edge), other.contains(edge));
            std::mem::replace(&mut inside, now) != now
        });
        Self::from_edges(edges)
    }
}

impl<K> Default for Bitmap<K> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K> From<RangeInclusive<u32>> for Bitmap<K> {
    fn from(range: RangeInclusive<u32>) -> Self {
        if range.is_empty() {
            return Self::new();
        }
        Self::from_edges([*range.start()].into_iter().chain(range.end().checked_add(1)).collect())
    }
}

impl<K> Extend<u32> for Bitmap<K> {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, indices: I) {
        indices.into_iter().for_each(|index| self.insert(index));
    }
}

impl<K> FromIterator<u32> for Bitmap<K> {
    fn from_iter<I: IntoIterator<Item = u32>>(indices: I) -> Self {
        let mut set = Self::new();
        set.extend(indices);
        set
    }
}

impl<K> Not for &Bitmap<K> {
    type Output = Bitmap<K>;

    fn not(self) -> Bitmap<K> {
        &Bitmap::full() - self
    }
}

macro_rules! operator {
    ($Op:ident $op:ident, $Assign:ident $assign:ident, $keep:expr) => {
        impl<K> $Op for &Bitmap<K> {
            type Output = Bitmap<K>;

            fn $op(self, other: Self) -> Bitmap<K> {
                self.combine(other, $keep)
            }
        }

        impl<K> $Assign<&Self> for Bitmap<K> {
            fn $assign(&mut self, other: &Self) {
                *self = self.combine(other, $keep);
            }
        }
    };
}

operator!(BitAnd bitand, BitAndAssign bitand_assign, |a, b| a && b);
operator!(BitOr bitor, BitOrAssign bitor_assign, |a, b| a || b);
operator!(BitXor bitxor, BitXorAssign bitxor_assign, |a, b| a != b);
operator!(Sub sub, SubAssign sub_assign, |a, b| a && !b);
