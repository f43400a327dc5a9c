//! Put, get and the atomics.

use std::ops::{Bound, RangeBounds};
use std::ptr;
use std::sync::{Arc, OnceLock};

use super::{Element, MemoryDescriptor, Reduction, Swap, Target, Transfer};
use crate::error::{call, call_optional, require};
use crate::nic::Address;
use crate::queue::{Key, TransferRecord};
use crate::triggers::Fate;
use crate::{Counter, Error, Failed, sys};

pub(super) type Started = Result<Transfer, Failed<MemoryDescriptor>>;

#[derive(Clone, Copy)]
pub(super) enum Verb<T> {
    Put,
    Get,
    Atomic(Reduction),
    Fetch { result: usize, reduction: Reduction },
    Swap { result: usize, swap: Swap<T> },
}

/// Ranges and offsets count bytes. An operation that cannot start gives the descriptor back in its error.
impl MemoryDescriptor {
    /// Writes the bytes in `range` to the target.
    #[doc(alias = "PtlPut")]
    pub fn put(self, range: impl RangeBounds<usize>, target: Target) -> Started {
        self.start::<u8>(Verb::Put, range, target, None)
    }

    /// Fills `range` from the target. It hides the `get` of slices; write `descriptor[..].get(index)` for that.
    #[doc(alias = "PtlGet")]
    pub fn get(self, range: impl RangeBounds<usize>, target: Target) -> Started {
        self.start::<u8>(Verb::Get, range, target, None)
    }

    /// Combines the elements in `range`, in native byte order, with the target's.
    #[doc(alias = "PtlAtomic")]
    pub fn atomic<T: Element>(self, range: impl RangeBounds<usize>, reduction: Reduction, target: Target) -> Started {
        self.start::<T>(Verb::Atomic(reduction), range, target, None)
    }

    /// Like [`atomic`](Self::atomic), and stores the target's old elements from `result` on, outside `range`.
    #[doc(alias = "PtlFetchAtomic")]
    pub fn fetch_atomic<T: Element>(
        self,
        range: impl RangeBounds<usize>,
        result: usize,
        reduction: Reduction,
        target: Target,
    ) -> Started {
        self.start::<T>(Verb::Fetch { result, reduction }, range, target, None)
    }

    /// Replaces the target's elements with those in `range`, and stores the old ones from `result` on, outside `range`.
    #[doc(alias = "PtlSwap")]
    pub fn swap<T: Element>(
        self,
        range: impl RangeBounds<usize>,
        result: usize,
        swap: Swap<T>,
        target: Target,
    ) -> Started {
        self.start(Verb::Swap { result, swap }, range, target, None)
    }

    /// With a `trigger`, the operation waits until that counter reaches that threshold.
    pub(super) fn start<T: Element>(
        self,
        verb: Verb<T>,
        range: impl RangeBounds<usize>,
        target: Target,
        trigger: Option<(&Counter, u64)>,
    ) -> Started {
        let started = self.resolve(range).and_then(|(offset, length)| {
            self.validate(verb, offset, length, target)?;
            let by = Counter::handle_for(trigger.map(|(counter, _)| counter), self.queue.nic())?;
            let fate = trigger.map(|_| Arc::default());
            let key = self.enrol(verb, length, target, fate.clone())?;
            // SAFETY: The arguments are valid, and on success the descriptor moves into the `Transfer`.
            let post = |when| unsafe { self.post(verb, (offset, length), target, key, when) };
            let posted = match trigger.zip(fate) {
                Some(((counter, threshold), fate)) => counter.1.arm(threshold, &fate, || post(Some((by, threshold)))),
                None => post(None),
            };
            posted.inspect_err(|_| self.withdraw(key)).map(|()| key)
        });
        match started {
            Ok(key) => Ok(Transfer::new(key, self)),
            Err(error) => Err(Failed { error, value: self }),
        }
    }

    fn resolve(&self, range: impl RangeBounds<usize>) -> Result<(usize, usize), Error> {
        let size = self.size();
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => size,
        };
        require!(start <= end && end <= size, "{start}..{end} is not within a descriptor of {size} bytes");
        Ok((start, end - start))
    }

    /// A library that is built for speed checks nothing, so every rule is checked here.
    fn validate<T: Element>(&self, verb: Verb<T>, offset: usize, length: usize, target: Target) -> Result<(), Error> {
        let (limits, ranks, element) = (&self.queue.nic().limits, self.queue.0.ranks, size_of::<T>());
        target.process.check_form(self.queue.nic())?;
        if let Address::Rank(rank) = target.process {
            require!(rank < ranks, "there is no rank {rank} in a map of {ranks}");
        }
        require!(target.portal <= limits.max_portal_index, "the highest portal index is {}", limits.max_portal_index);
        let (longest, needs_integers) = match verb {
            Verb::Put | Verb::Get => (limits.max_message_size, false),
            Verb::Atomic(reduction) => (limits.max_atomic_size, reduction.to_raw().1),
            Verb::Fetch { reduction, .. } => (limits.max_fetch_atomic_size, reduction.to_raw().1),
            Verb::Swap { swap: Swap::Always, .. } => (limits.max_fetch_atomic_size, false),
            Verb::Swap { swap, .. } => {
                require!(
                    length == element,
                    "a conditional swap takes one element of {element} bytes, not {length} bytes"
                );
                (element, matches!(swap, Swap::Masked(_)))
            }
        };
        require!(length <= longest, "this interface moves at most {longest} bytes in such an operation, not {length}");
        require!(T::IS_INTEGER || !needs_integers, "logical and bitwise operations need integers");
        require!(
            length.is_multiple_of(element) && target.offset.is_multiple_of(element),
            "the length and the target's offset must be multiples of the element's {element} bytes"
        );
        if let Verb::Fetch { result, .. } | Verb::Swap { result, .. } = verb {
            self.resolve(result..result.saturating_add(length))?;
            require!(result.abs_diff(offset) >= length, "the result at {result} overlaps the source at {offset}");
        }
        Ok(())
    }

    /// The record comes first, because another thread may read the operation's events before the call returns.
    fn enrol<T>(
        &self,
        verb: Verb<T>,
        length: usize,
        target: Target,
        trigger: Option<Arc<OnceLock<Fate>>>,
    ) -> Result<Key, Error> {
        let events_due = match verb {
            Verb::Get => 1,
            Verb::Put | Verb::Atomic(_) => 1 + u8::from(target.acknowledged),
            Verb::Fetch { .. } | Verb::Swap { .. } => 2,
        };
        let queue = &self.queue.0;
        let fits = |due: usize| due + usize::from(events_due) <= queue.capacity;
        let mut ledger = queue.lock();
        if !fits(ledger.events_due) {
            drop(ledger);
            ledger = queue.lock_current()?;
            if !fits(ledger.events_due) {
                return Err(Error::QueueFull);
            }
        }
        let key = ledger.new_key();
        let record = TransferRecord {
            events_due,
            notify: target.notify,
            length,
            offset: target.offset,
            trigger,
            ..Default::default()
        };
        ledger.transfers.insert(key, record);
        ledger.events_due += usize::from(events_due);
        Ok(key)
    }

    fn withdraw(&self, key: Key) {
        let mut ledger = self.queue.0.lock();
        if let Some(record) = ledger.transfers.remove(&key).filter(|record| !record.is_suspect) {
            ledger.events_due -= usize::from(record.events_due);
        }
    }

    /// # Safety
    /// The arguments have passed `validate`, and nothing may touch or release the descriptor until the record is done.
    unsafe fn post<T: Element>(
        &self,
        verb: Verb<T>,
        (offset, length): (usize, usize),
        target: Target,
        key: Key,
        trigger: Option<(sys::ptl_handle_ct_t, u64)>,
    ) -> Result<(), Error> {
        let (functions, md, user) = (self.queue.nic().functions(), self.as_raw(), ptr::without_provenance_mut(key));
        let (offset, length, remote, portal) = (offset as _, length as _, target.offset as _, target.portal as _);
        let (bits, header, datatype) = (target.match_bits, target.header, T::DATATYPE);
        let ack = if target.acknowledged { sys::PTL_ACK_REQ } else { sys::PTL_NO_ACK_REQ };
        let to = target.process.to_raw();
        // A triggered form has the arguments of the plain one, and then the trigger.
        macro_rules! post {
            ($plain:ident, $triggered:ident: $($argument:expr),*) => {
                match trigger {
                    None => call!(functions, $plain($($argument),*)),
                    Some((by, threshold)) => call_optional!(functions, $triggered($($argument),*, by, threshold)),
                }
            };
        }
        // SAFETY: The caller's promises are all that these calls need. Portals copies a swap's operand before it returns.
        unsafe {
            match verb {
                Verb::Put => {
                    post!(PtlPut, PtlTriggeredPut: md, offset, length, ack, to, portal, bits, remote, user, header)
                }
                Verb::Get => post!(PtlGet, PtlTriggeredGet: md, offset, length, to, portal, bits, remote, user),
                Verb::Atomic(reduction) => {
                    let op = reduction.to_raw().0;
                    post!(PtlAtomic, PtlTriggeredAtomic:
                        md, offset, length, ack, to, portal, bits, remote, user, header, op, datatype)
                }
                Verb::Fetch { result, reduction } => {
                    let (at, op) = (result as _, reduction.to_raw().0);
                    post!(PtlFetchAtomic, PtlTriggeredFetchAtomic:
                        md, at, md, offset, length, to, portal, bits, remote, user, header, op, datatype)
                }
                Verb::Swap { result, swap } => {
                    let (at, (op, operand)) = (result as _, swap.into_raw());
                    let operand = operand.as_ref().map_or(ptr::null(), |operand| ptr::from_ref(operand).cast());
                    post!(PtlSwap, PtlTriggeredSwap:
                        md, at, md, offset, length, to, portal, bits, remote, user, header, operand, op, datatype)
                }
            }
        }
    }
}
