//! What a rank remembers of its accesses to a window, until they are complete and their targets have heard of them.

use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::sync::Arc;

use mpi_base::{Guarded, system};

use super::conflict::{Touch, Touches};
use crate::observe::check::horizon;
use crate::observe::check::memory::Loan;
use crate::observe::origin::Origin;

/// The most touches and loans that are kept for a window. Further accesses are compared with those, and forgotten.
const MOST_KEPT: usize = 1 << 16;

/// The buffers of an access, which its request or a synchronisation gives back, whichever comes first.
pub(in crate::observe) type SharedLoan = Arc<Guarded<Option<Loan>>>;

/// The accesses to one target that are not complete.
#[derive(Default)]
pub(super) struct Unfinished {
    /// Those that fetch nothing, and those that do. The second are complete at the target once they are here.
    pub touches: [Touches; 2],
    loans: Vec<SharedLoan>,
    /// Those of a passive epoch, which wait for the time of their end.
    untimed: [Vec<Touch>; 2],
}

/// What a target has yet to hear of.
#[derive(Default)]
pub(super) struct Untold {
    pub fenced: Vec<Touch>,
    pub started: Vec<Touch>,
    pub passive: Vec<Touch>,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub unfinished: BTreeMap<usize, Unfinished>,
    pub untold: BTreeMap<usize, Untold>,
    /// How many touches have gone there since the last fence, and how many loans are open.
    touches: usize,
    loans: usize,
    /// An access since the last fence, in that fence's epoch.
    pub fenced_access: Option<Origin>,
    /// The origins of an open `MPI_Win_post`.
    pub posted: Vec<usize>,
    pub has_locked_exclusively: bool,
    /// The horizon before this window's shared locks have moved it, with the count of news up to which that holds.
    pub before_locks: (f64, u64),
}

impl Ledger {
    /// The horizon for accesses to this window. Its own shared locks order none of them.
    pub fn horizon(&self) -> f64 {
        if self.before_locks.1 == horizon::news() { self.before_locks.0 } else { horizon::get() }
    }

    pub fn keep_loan(&mut self, target: usize, loan: Loan) -> Option<SharedLoan> {
        let loan = (self.loans < MOST_KEPT).then(|| Arc::new(Guarded::new(Some(loan))))?;
        self.loans += 1;
        self.unfinished.entry(target).or_default().loans.push(loan.clone());
        Some(loan)
    }

    pub fn keep_open(&mut self, target: usize, touch: Touch, fetches: bool) {
        let touches = &mut self.unfinished.entry(target).or_default().touches[usize::from(fetches)];
        if touches.len() < MOST_KEPT {
            touches.insert(touch);
        }
    }

    /// Adds a touch to a list that `pick` chooses, if there is room.
    pub fn keep_for_target(&mut self, target: usize, touch: Touch, pick: fn(&mut Untold) -> &mut Vec<Touch>) {
        if self.touches < MOST_KEPT {
            self.touches += 1;
            pick(self.untold.entry(target).or_default()).push(touch);
        }
    }

    /// The same for one of a passive epoch that lasts until it is completed.
    pub fn keep_until_complete(&mut self, target: usize, touch: Touch, fetches: bool) {
        if self.touches < MOST_KEPT {
            self.touches += 1;
            self.unfinished.entry(target).or_default().untimed[usize::from(fetches)].push(touch);
        }
    }

    pub fn take_started(&mut self) -> Vec<(usize, Vec<Touch>)> {
        let started = self.untold.iter_mut().map(|(&target, untold)| (target, std::mem::take(&mut untold.started)));
        let started: Vec<_> = started.filter(|(_, touches)| !touches.is_empty()).collect();
        self.touches = self.touches.saturating_sub(started.iter().map(|(_, touches)| touches.len()).sum());
        started
    }

    pub fn take_untold(&mut self) -> BTreeMap<usize, Untold> {
        self.touches = 0;
        std::mem::take(&mut self.untold)
    }

    /// For a call that is about to complete the accesses to some targets; if it is `local`, only as far as their buffers go.
    pub fn complete(&mut self, targets: impl RangeBounds<usize>, local: bool, completer: &Origin) {
        let now = system::time();
        let targets: Vec<usize> = self.unfinished.range(targets).map(|(&target, _)| target).collect();
        for target in targets {
            let Some(mut unfinished) = self.unfinished.remove(&target) else { continue };
            self.loans -= unfinished.loans.len();
            unfinished.loans.drain(..).filter_map(|loan| loan.lock().take()).for_each(|loan| loan.end(completer));
            for fetches in usize::from(local)..2 {
                unfinished.touches[fetches] = Touches::default();
                for touch in unfinished.untimed[fetches].drain(..) {
                    self.untold.entry(target).or_default().passive.push(Touch { time: touch.time.start..now, ..touch });
                }
            }
            if local {
                self.unfinished.insert(target, unfinished);
            }
        }
    }
}
