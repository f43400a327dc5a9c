//! Counting events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::{call, call_optional, check, require};
use crate::handle::{Raw, milliseconds_until};
use crate::nic::{Nic, Owned};
use crate::triggers::Triggers;
use crate::{Error, sys};

/// The value of a [`Counter`].
///
/// ```
/// # use portals_safe::*;
/// # let (interface, ..) = include!("../double/alone.rs");
/// assert_eq!(interface.counter()?.get()?, Count { success: 0, failure: 0 });
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias = "ptl_ct_event_t")]
pub struct Count {
    /// Operations that have succeeded, or their bytes.
    pub success: u64,
    /// Operations that have failed.
    pub failure: u64,
}

/// Counts the operations on the descriptors and entries that it is attached to, which keep it alive.
///
/// It can also be the trigger of [operations](crate::MemoryDescriptor::after). Those do not keep it alive: when it
/// goes, they are cancelled.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../double/alone.rs");
/// let arrivals = interface.counter()?;
/// let options = EntryOptions::new(Access::Put).count(&arrivals).quiet();
/// let _entry = portal.append(&Region::zeroed(8), Match::any(), options)?;
/// queue.bind(vec![1; 8])?.put(.., Target::new(0, portal.index()))?.wait()?;
/// assert_eq!(arrivals.wait(1, None)?, Some(Count { success: 1, failure: 0 }));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias("ptl_handle_ct_t", "PtlCTFree"))]
pub struct Counter(pub(crate) Arc<Owned>, pub(crate) Arc<Triggers>);

impl Counter {
    pub(crate) fn new(nic: &Arc<Nic>) -> Result<Self, Error> {
        // SAFETY: The interface is open, and the new handle has no other owner.
        unsafe {
            let raw = Raw::acquire(|ct| call!(nic.functions(), PtlCTAlloc(nic.raw.0, ct)))?;
            let handle = Arc::new(Owned::new(raw, sys::Functions::PtlCTFree, nic));
            Ok(Self(Arc::clone(&handle), Arc::new(Triggers::new(handle))))
        }
    }

    /// The handle for the `ct_handle` of something on `nic`.
    pub(crate) fn handle_for(counter: Option<&Self>, nic: &Arc<Nic>) -> Result<sys::ptl_handle_ct_t, Error> {
        let Some(counter) = counter else { return Ok(sys::PTL_CT_NONE) };
        require!(Arc::ptr_eq(&counter.0.nic, nic), "the counter belongs to another interface");
        Ok(counter.as_raw())
    }

    /// The value now.
    #[doc(alias = "PtlCTGet")]
    pub fn get(&self) -> Result<Count, Error> {
        let mut value = sys::ptl_ct_event_t::default();
        // SAFETY: The counter is allocated.
        unsafe { call!(self.0.nic.functions(), PtlCTGet(self.as_raw(), &mut value)) }?;
        Ok(Count { success: value.success, failure: value.failure })
    }

    /// Replaces the value.
    #[doc(alias = "PtlCTSet")]
    pub fn set(&self, Count { success, failure }: Count) -> Result<(), Error> {
        let _no_cancelling = self.1.before_set(success.saturating_add(failure));
        // SAFETY: The counter is allocated.
        unsafe { call!(self.0.nic.functions(), PtlCTSet(self.as_raw(), sys::ptl_ct_event_t { success, failure })) }
    }

    /// Adds to the successes.
    #[doc(alias = "PtlCTInc")]
    pub fn add(&self, success: u64) -> Result<(), Error> {
        self.1.before_add(success);
        // SAFETY: The counter is allocated.
        unsafe { call!(self.0.nic.functions(), PtlCTInc(self.as_raw(), sys::ptl_ct_event_t { success, failure: 0 })) }
    }

    /// Has Portals add to the successes once the successes and failures of `trigger` together reach `threshold`.
    ///
    /// ```
    /// # use portals_safe::*;
    /// # let (interface, ..) = include!("../double/alone.rs");
    /// let (children, parent) = (interface.counter()?, interface.counter()?);
    /// parent.add_after(1, &children, 2)?;
    /// children.add(2)?;
    /// assert_eq!(parent.wait(1, None)?, Some(Count { success: 1, failure: 0 }));
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "PtlTriggeredCTInc")]
    pub fn add_after(&self, success: u64, trigger: &Self, threshold: u64) -> Result<(), Error> {
        let (by, step) = (Self::handle_for(Some(trigger), &self.0.nic)?, sys::ptl_ct_event_t { success, failure: 0 });
        self.1.before_add(success);
        // SAFETY: Both counters are allocated on one interface, and the trigger keeps this one's handle.
        trigger.1.arm_change(&self.0, || unsafe {
            call_optional!(self.0.nic.functions(), PtlTriggeredCTInc(self.as_raw(), step, by, threshold))
        })
    }

    /// Has Portals replace the value, when [`add_after`](Self::add_after) would add to it.
    #[doc(alias = "PtlTriggeredCTSet")]
    pub fn set_after(&self, Count { success, failure }: Count, trigger: &Self, threshold: u64) -> Result<(), Error> {
        let (by, value) = (Self::handle_for(Some(trigger), &self.0.nic)?, sys::ptl_ct_event_t { success, failure });
        self.1.may_fall_at_any_time();
        // SAFETY: As in `add_after`.
        trigger.1.arm_change(&self.0, || unsafe {
            call_optional!(self.0.nic.functions(), PtlTriggeredCTSet(self.as_raw(), value, by, threshold))
        })
    }

    /// Cancels all that waits for this counter. Each such [`Transfer`](crate::Transfer) fails with
    /// [`Error::Cancelled`], and gives its descriptor back.
    ///
    /// Portals does not say what it has cancelled, so that is worked out from the value. A transfer whose threshold is
    /// reached during this call, or whose trigger has been set while it waited or by [`set_after`](Self::set_after),
    /// may have started. It fails with [`Error::MaybeCancelled`], and the queue keeps its descriptor.
    #[doc(alias = "PtlCTCancelTriggered")]
    pub fn cancel_triggered(&self) -> Result<(), Error> {
        self.1.cancel()
    }

    /// Waits until the successes reach `goal` or there is a failure. Gives `None` if the timeout comes first.
    #[doc(alias("PtlCTWait", "PtlCTPoll"))]
    pub fn wait(&self, goal: u64, timeout: Option<Duration>) -> Result<Option<Count>, Error> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        loop {
            let slice = milliseconds_until(deadline, 1000);
            let (handle, mut value) = (self.as_raw(), sys::ptl_ct_event_t::default());
            // SAFETY: The counter is allocated, and each array has the one element that is announced.
            let code = unsafe { self.0.nic.functions().PtlCTPoll(&handle, &goal, 1, slice, &mut value, &mut 0) };
            if code != sys::PTL_CT_NONE_REACHED {
                return check("PtlCTPoll", code)
                    .map(|()| Some(Count { success: value.success, failure: value.failure }));
            }
            if slice == 0 {
                return Ok(None);
            }
        }
    }

    /// The native handle, which stays this value's.
    pub fn as_raw(&self) -> sys::ptl_handle_ct_t {
        self.0.raw()
    }
}
