//! Operations that Portals starts by itself.

use std::ops::RangeBounds;

use super::operations::{Started, Verb};
use super::{Element, MemoryDescriptor, Reduction, Swap, Target};
use crate::Counter;

/// A descriptor whose next operation waits for a counter. The operations are those of [`MemoryDescriptor`].
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let (inbox, ready) = (Region::zeroed(2), interface.counter()?);
/// let _entry = portal.append(&inbox, Match::any(), EntryOptions::new(Access::Put))?;
/// let transfer = queue.bind("go")?.after(&ready, 1).put(.., Target::new(0, portal.index()))?;
/// assert!(!transfer.is_done()?);
/// ready.add(1)?;
/// transfer.wait()?;
/// assert_eq!(inbox.to_vec(), b"go");
/// # Ok::<(), Error>(())
/// ```
///
/// The buffer is Portals' from the call on, not from the trigger:
///
/// ```compile_fail,E0382
/// # use portals_safe::*;
/// fn touch(mut buffer: MemoryDescriptor, ready: &Counter, target: Target) {
///     let transfer = buffer.after(ready, 1).put(.., target);
///     buffer[0] = 1;
/// }
/// ```
#[derive(Debug)]
#[must_use = "it does nothing until an operation is chosen"]
pub struct Triggered<'a> {
    descriptor: MemoryDescriptor,
    trigger: (&'a Counter, u64),
}

impl MemoryDescriptor {
    /// Has the next operation start once the successes and failures of `trigger` together reach `threshold`, with no
    /// help from this process. Until then, its events count against the queue's room.
    ///
    /// [`Counter::cancel_triggered`] cancels it, and so does the end of the counter.
    pub fn after(self, trigger: &Counter, threshold: u64) -> Triggered<'_> {
        Triggered { descriptor: self, trigger: (trigger, threshold) }
    }
}

impl Triggered<'_> {
    /// As [`MemoryDescriptor::put`].
    #[doc(alias = "PtlTriggeredPut")]
    pub fn put(self, range: impl RangeBounds<usize>, target: Target) -> Started {
        self.arm::<u8>(Verb::Put, range, target)
    }

    /// As [`MemoryDescriptor::get`].
    #[doc(alias = "PtlTriggeredGet")]
    pub fn get(self, range: impl RangeBounds<usize>, target: Target) -> Started {
        self.arm::<u8>(Verb::Get, range, target)
    }

    /// As [`MemoryDescriptor::atomic`].
    #[doc(alias = "PtlTriggeredAtomic")]
    pub fn atomic<T: Element>(self, range: impl RangeBounds<usize>, reduction: Reduction, target: Target) -> Started {
        self.arm::<T>(Verb::Atomic(reduction), range, target)
    }

    /// As [`MemoryDescriptor::fetch_atomic`].
    #[doc(alias = "PtlTriggeredFetchAtomic")]
    pub fn fetch_atomic<T: Element>(
        self,
        range: impl RangeBounds<usize>,
        result: usize,
        reduction: Reduction,
        target: Target,
    ) -> Started {
        self.arm::<T>(Verb::Fetch { result, reduction }, range, target)
    }

    /// As [`MemoryDescriptor::swap`].
    #[doc(alias = "PtlTriggeredSwap")]
    pub fn swap<T: Element>(
        self,
        range: impl RangeBounds<usize>,
        result: usize,
        swap: Swap<T>,
        target: Target,
    ) -> Started {
        self.arm(Verb::Swap { result, swap }, range, target)
    }

    fn arm<T: Element>(self, verb: Verb<T>, range: impl RangeBounds<usize>, target: Target) -> Started {
        self.descriptor.start(verb, range, target, Some(self.trigger))
    }
}
