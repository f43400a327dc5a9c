//! What waits on a counter.
//!
//! Portals cancels in silence: an operation that it has dropped looks like one whose events are still to come. Yet the
//! buffer may go back to the program only in the first case. The counter's value tells them apart:
//!
//! ```text
//! threshold <= value before cancelling     it has started; its events will come
//! threshold  > value after cancelling      it never started, unless the value has fallen since it was armed
//! otherwise                                unknown
//! ```
//!
//! A counter can be dropped under a ledger's lock, so this module takes none. It leaves each verdict in a cell that
//! the ledger reads.

use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use crate::error::{call, call_optional};
use crate::handle::lock;
use crate::nic::Owned;
use crate::{Error, sys};

/// While the program has added less than this, messages cannot carry the value past 2^64.
const FAR_FROM_WRAPPING: u64 = 1 << 62;

/// What cancelling has done to an operation that is not known to have started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Cancelled,
    Unknown,
}

#[derive(Debug)]
struct Armed {
    threshold: u64,
    /// It is dead once the operation has started.
    fate: Weak<OnceLock<Fate>>,
    has_seen_set: bool,
}

#[derive(Debug, Default)]
pub(crate) struct State {
    armed: Vec<Armed>,
    /// The counters that this one is to change. They are only handles, so counters that trigger each other still go.
    changed: Vec<Arc<Owned>>,
    /// All that the program has added to the value or set it to.
    added: u64,
}

/// The triggered operations of one counter. Dropping it cancels them.
#[derive(Debug)]
pub(crate) struct Triggers {
    /// Held to arm and to cancel, so that each operation comes wholly before or after.
    state: Mutex<State>,
    counter: Arc<Owned>,
}

impl Triggers {
    pub fn new(counter: Arc<Owned>) -> Self {
        Self { state: Mutex::default(), counter }
    }

    pub fn before_add(&self, amount: u64) {
        let mut state = lock(&self.state);
        state.added = state.added.saturating_add(amount);
    }

    pub fn may_fall_at_any_time(&self) {
        self.before_add(FAR_FROM_WRAPPING);
    }

    /// The guard must be held until the value is set.
    pub fn before_set(&self, value: u64) -> MutexGuard<'_, State> {
        self.before_add(value);
        let mut state = lock(&self.state);
        state.armed.iter_mut().for_each(|armed| armed.has_seen_set = true);
        state
    }

    /// Nothing is armed that could not be cancelled.
    fn lock_to_arm(&self) -> Result<MutexGuard<'_, State>, Error> {
        let cancel = self.counter.nic.functions().PtlCTCancelTriggered.as_ref();
        cancel.map(|_| lock(&self.state)).map_err(|_| Error::Unsupported("PtlCTCancelTriggered"))
    }

    /// Runs `post`, which gives Portals an operation with this trigger.
    pub fn arm(
        &self,
        threshold: u64,
        fate: &Arc<OnceLock<Fate>>,
        post: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut state = self.lock_to_arm()?;
        post()?;
        if state.armed.len() == state.armed.capacity() {
            state.armed.retain(|armed| armed.fate.strong_count() > 0);
        }
        state.armed.push(Armed { threshold, fate: Arc::downgrade(fate), has_seen_set: false });
        Ok(())
    }

    /// Runs `post`, which gives Portals a change of the counter `changed` with this trigger.
    pub fn arm_change(&self, changed: &Arc<Owned>, post: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        let mut state = self.lock_to_arm()?;
        post()?;
        if !state.changed.iter().any(|known| Arc::ptr_eq(known, changed)) {
            state.changed.push(Arc::clone(changed));
        }
        Ok(())
    }

    pub fn cancel(&self) -> Result<(), Error> {
        let mut state = self.lock_to_arm()?;
        let (functions, counter) = (self.counter.nic.functions(), self.counter.raw());
        let before = self.total()?;
        // Sandia's library counts first and looks for what is due later. Adding nothing has it look now.
        // SAFETY: The counter is allocated.
        unsafe {
            call!(functions, PtlCTInc(counter, sys::ptl_ct_event_t::default()))?;
            call_optional!(functions, PtlCTCancelTriggered(counter))?;
        }
        let after = self.total().unwrap_or(u64::MAX);
        let only_rises = state.added < FAR_FROM_WRAPPING;
        for armed in state.armed.drain(..).filter(|armed| armed.threshold > before || !only_rises) {
            let is_sure = only_rises && !armed.has_seen_set && armed.threshold > after;
            if let Some(fate) = armed.fate.upgrade() {
                fate.get_or_init(|| if is_sure { Fate::Cancelled } else { Fate::Unknown });
            }
        }
        state.changed.clear();
        self.counter.nic.cancellations.fetch_add(1, Release);
        Ok(())
    }

    fn total(&self) -> Result<u64, Error> {
        let mut value = sys::ptl_ct_event_t::default();
        // SAFETY: The counter is allocated.
        unsafe { call!(self.counter.nic.functions(), PtlCTGet(self.counter.raw(), &mut value)) }?;
        Ok(value.success.wrapping_add(value.failure))
    }
}

impl Drop for Triggers {
    fn drop(&mut self) {
        let state = lock(&self.state);
        let is_idle = state.changed.is_empty() && state.armed.iter().all(|armed| armed.fate.strong_count() == 0);
        drop(state);
        if !is_idle && self.cancel().is_err() {
            lock(&self.state).changed.iter().chain([&self.counter]).for_each(|counter| counter.abandon());
        }
    }
}
