//! Which accesses to one rank's window are in conflict.

use std::collections::BTreeMap;
use std::ops::Range;

use iset::IntervalMap;
use mpi_base::Peer;
use mpi_memory::{Basic, Builtin};
use serde::{Deserialize, Serialize};

use crate::observe::check::finding::Finding;
use crate::observe::origin::Origin;

/// An access is compared with so many others that it overlaps, so that the time stays linear.
const MOST_COMPARED: usize = 64;

/// What an access does to its bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Effect {
    Read,
    Write,
    /// An accumulate, with the places of its operation and its type in their `ALL`.
    Update {
        operation: u8,
        basic: u8,
    },
    /// A compare-and-swap, which programs use beside any operation.
    Swap {
        basic: u8,
    },
}

impl Effect {
    pub fn update(operation: Builtin, basic: Basic) -> Self {
        Self::Update { operation: operation as u8, basic: basic as u8 }
    }

    fn writes(self) -> bool {
        !matches!(self, Self::Read)
            && !matches!(self, Self::Update { operation, .. } if operation == Builtin::NoOp as u8)
    }

    /// The accumulates of one rank take effect in their order.
    fn conflicts_with(self, other: Self, is_same_rank: bool) -> bool {
        use Effect::*;
        match (self, other) {
            _ if !self.writes() && !other.writes() => false,
            (Read | Write, _) | (_, Read | Write) => true,
            _ if is_same_rank => false,
            (Update { basic: one, .. } | Swap { basic: one }, Update { basic, .. } | Swap { basic })
                if one != basic =>
            {
                true
            }
            (Update { .. }, Update { .. }) => self != other && self.writes() && other.writes(),
            _ => false,
        }
    }

    fn describe(self, bytes: &Range<usize>) -> String {
        let bytes = format!("bytes {} to {}", bytes.start, bytes.end - 1);
        let basic_name = |basic: u8| Basic::ALL.get(usize::from(basic)).map_or("", |basic| basic.name());
        match self {
            Self::Read => format!("reads {bytes}"),
            Self::Write => format!("writes {bytes}"),
            Self::Swap { basic } => format!("swaps {bytes} as {}", basic_name(basic)),
            Self::Update { operation, basic } => {
                let operation = Builtin::ALL.get(usize::from(operation)).map_or("", |operation| operation.name());
                format!("applies {operation} to {bytes} as {}", basic_name(basic))
            }
        }
    }
}

/// One block of an access.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Touch {
    /// Counted from the base of the target's window.
    pub bytes: Range<usize>,
    pub effect: Effect,
    /// The one that has made the call, in `MPI_COMM_WORLD`.
    pub rank: Peer,
    pub origin: Origin,
    /// From that rank's horizon to the call that completes the access. Two are ordered only if these lie apart.
    pub time: Range<f64>,
}

impl Touch {
    pub fn report_conflict(&self, later: &Self, target: Peer) {
        let deed = |touch: &Self| format!("{} in the window of rank {target}", touch.effect.describe(&touch.bytes));
        let remedy = match (self.effect, later.effect) {
            (Effect::Read | Effect::Write, _) | (_, Effect::Read | Effect::Write) => {
                "Complete the one before the other starts, take an exclusive lock, or use accumulates for both."
            }
            _ => "Accumulates that overlap must have the same predefined type, and the same operation or MPI_NO_OP.",
        };
        Finding::new("two accesses to a window overlap and conflict within one epoch")
            .by(self.rank, &self.origin, &deed(self))
            .by(later.rank, &later.origin, &deed(later))
            .report(remedy);
    }
}

/// Touches of one window, by their effect. Of those that are alike in that and in their bytes, it keeps one.
#[derive(Default)]
pub(super) struct Touches(BTreeMap<Effect, IntervalMap<usize, Touch>>);

impl Touches {
    pub fn len(&self) -> usize {
        self.0.values().map(IntervalMap::len).sum()
    }

    pub fn insert(&mut self, touch: Touch) {
        let alike = self.0.entry(touch.effect).or_default();
        if alike.get(touch.bytes.clone()).is_none_or(|other| other.time.end <= touch.time.end) {
            alike.insert(touch.bytes.clone(), touch);
        }
    }

    /// One that is in conflict with a later one, and that is of the same rank or else of another.
    pub fn find_conflict(&self, later: &Touch, is_same_rank: bool) -> Option<&Touch> {
        let hostile = self.0.iter().filter(|(effect, _)| effect.conflicts_with(later.effect, is_same_rank));
        let mut overlapping = hostile.flat_map(|(_, touches)| touches.values(later.bytes.clone()).take(MOST_COMPARED));
        overlapping.find(|it| (it.rank == later.rank) == is_same_rank && it.time.end > later.time.start)
    }
}

/// Reports the conflicts between different ranks among the touches of one target's window.
pub(super) fn report_conflicts(mut all: Vec<Touch>, target: Peer) {
    all.sort_by(|one, other| one.time.start.total_cmp(&other.time.start));
    let mut earlier = Touches::default();
    for touch in all {
        earlier.find_conflict(&touch, false).inspect(|other| other.report_conflict(&touch, target));
        earlier.insert(touch);
    }
}
