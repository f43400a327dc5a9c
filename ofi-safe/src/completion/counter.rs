//! Counters of completed operations.

use std::sync::Arc;
use std::time::Duration;
use std::{ptr, thread};

use super::wait::{Deadline, is_idle};
use crate::error::check;
use crate::fid::OwnedFid;
use crate::{Domain, Result, Wait, sys};

/// Counts operations as they end. Clones share it, and what it counts keeps it open.
///
/// Buffers still come back through their endpoint. Reading a counter moves its endpoints along, so it takes the
/// domain's lock, which keeps it clear of one that is closing.
///
/// ```
#[doc = loopback!()]
/// let sent = domain.counter(Wait::Provider)?;
/// let queue = domain.completion_queue(16, Wait::Poll)?;
/// let mut sender: Endpoint = domain.endpoint(&peers, queue, &[(&sent, Access::SEND)])?;
/// let itself = peers.insert(&sender.address()?)?;
/// sender.send(itself, sender.buffer(8)?, ())?;
/// sender.next_completion()?;
/// assert!(sent.wait(1, None)?);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone)]
#[doc(alias = "fid_cntr")]
pub struct Counter {
    pub(crate) fid: Arc<OwnedFid<sys::fid_cntr>>,
    pub(crate) domain: Domain,
    wait: Wait,
}

impl Domain {
    /// Opens a counter, at zero.
    #[doc(alias = "fi_cntr_open")]
    pub fn counter(&self, wait: Wait) -> Result<Counter> {
        let wait = wait.within(self);
        let mut attr =
            sys::fi_cntr_attr { events: sys::FI_CNTR_EVENTS_COMP, wait_obj: wait as u32, ..Default::default() };
        // SAFETY: the attributes outlive the call.
        let fid = unsafe {
            self.child("fi_cntr_open", |domain, out| sys::fi_cntr_open(domain, &mut attr, out, ptr::null_mut()))
        }?;
        Ok(Counter { fid: Arc::new(fid), domain: self.clone(), wait })
    }
}

impl Counter {
    /// How many operations have succeeded.
    #[doc(alias = "fi_cntr_read")]
    pub fn read(&self) -> u64 {
        // SAFETY: the counter is open.
        self.fid.with(|counter| unsafe { sys::fi_cntr_read(counter) })
    }

    /// How many operations have failed.
    #[doc(alias = "fi_cntr_readerr")]
    pub fn errors(&self) -> u64 {
        // SAFETY: the counter is open.
        self.fid.with(|counter| unsafe { sys::fi_cntr_readerr(counter) })
    }

    /// Adds to the count.
    #[doc(alias = "fi_cntr_add")]
    pub fn add(&self, value: u64) -> Result<()> {
        // SAFETY: the counter is open.
        check("fi_cntr_add", self.fid.with(|counter| unsafe { sys::fi_cntr_add(counter, value) }))
    }

    /// Sets the count.
    #[doc(alias = "fi_cntr_set")]
    pub fn set(&self, value: u64) -> Result<()> {
        // SAFETY: the counter is open.
        check("fi_cntr_set", self.fid.with(|counter| unsafe { sys::fi_cntr_set(counter, value) }))
    }

    /// Waits until the count reaches `threshold`, and says whether it did so in time. An operation that fails
    /// meanwhile ends the wait with `FI_EAVAIL`; its endpoint has the details.
    #[doc(alias = "fi_cntr_wait")]
    pub fn wait(&self, threshold: u64, timeout: Option<Duration>) -> Result<bool> {
        let (deadline, errors) = (Deadline::after(timeout), self.errors());
        while self.read() < threshold {
            if self.errors() != errors {
                check("fi_cntr_wait", -sys::FI_EAVAIL)?;
            }
            let Some(slice) = deadline.next_slice(true) else { return Ok(false) };
            if self.wait != Wait::Poll {
                // SAFETY: the counter is open, and has a wait object.
                let status = self.fid.with(|counter| unsafe { sys::fi_cntr_wait(counter, threshold, slice) });
                if !is_idle(status) {
                    check("fi_cntr_wait", status)?;
                }
            }
            thread::yield_now();
        }
        Ok(true)
    }

    /// The native object, valid while this value lives.
    pub fn as_raw(&self) -> *mut sys::fid_cntr {
        self.fid.as_ptr()
    }
}
