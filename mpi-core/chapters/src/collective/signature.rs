//! The call and the root of a collective, as a part of its tag. Ranks that differ in them then wait for each other and
//! are reported, where they would otherwise take each other's data.

use std::fmt;

use super::Collective::{self, *};
use super::board::Call;

/// A tag has a bit for persistence, a count with a bit for blocking, the kind and the root.
pub(super) const COUNT_BITS: u32 = 20;
const KIND_SHIFT: u32 = 1 + COUNT_BITS;
const ROOT_SHIFT: u32 = KIND_SHIFT + 4;
const ROOTS: usize = 64;

/// The name of each [`Call`].
pub(super) const KINDS: [&str; 11] = [
    "a broadcast",
    "a gather",
    "a scatter",
    "a reduce",
    "a barrier",
    "an all-gather",
    "an all-to-all",
    "an all-reduce",
    "a reduce-scatter",
    "a scan",
    "an exchange",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Signature {
    kind: usize,
    /// Unless the tag has too few bits for it.
    pub root: Option<usize>,
}

impl Signature {
    /// That of a tag on a communicator of this size, if it has one.
    pub fn of_tag(tag: i32, size: usize) -> Option<Self> {
        let kind =
            (tag as usize >> KIND_SHIFT & 15).checked_sub(1).filter(|&kind| kind < KINDS.len() && tag & 1 == 0)?;
        let root = (tag as usize >> ROOT_SHIFT).checked_sub(1).filter(|_| size < ROOTS);
        Some(Self { kind, root })
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(KINDS[self.kind])?;
        self.root.map_or(Ok(()), |root| write!(formatter, " with root {root}"))
    }
}

impl Call {
    /// The bits that a collective adds to its tag.
    #[inline(always)]
    pub(super) fn signature(self, root: Option<usize>) -> i32 {
        (self as i32 + 1) << KIND_SHIFT | (root.map_or(0, |root| (root + 1) % ROOTS) as i32) << ROOT_SHIFT
    }
}

impl Collective {
    /// The bits that it adds to its tag. The groups of an intercommunicator name the root differently.
    #[inline]
    pub(super) fn signature(&self, is_inter: bool) -> i32 {
        let (kind, role) = match self {
            Broadcast { role, .. } => (Call::Broadcast, Some(role)),
            Gather { role, .. } => (Call::Gather, Some(role)),
            Scatter { role, .. } => (Call::Scatter, Some(role)),
            Reduce { role, .. } => (Call::Reduce, Some(role)),
            Barrier => (Call::Barrier, None),
            Allgather { .. } => (Call::Allgather, None),
            Alltoall { .. } => (Call::Alltoall, None),
            Allreduce { .. } => (Call::Allreduce, None),
            ReduceScatter { .. } => (Call::ReduceScatter, None),
            Scan { .. } => (Call::Scan, None),
            Transfers { .. } => (Call::Transfers, None),
        };
        kind.signature(role.filter(|_| !is_inter).map(|role| role.root))
    }
}
