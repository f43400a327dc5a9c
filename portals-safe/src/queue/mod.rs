//! Event queues.
//!
//! Every native event passes through the [`Ledger`] before the program sees it. That is how an entry knows that Portals
//! has unlinked it, and a transfer that Portals has finished with its buffer.

mod binding;
mod event;
mod ledger;

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::error::{call, check, require};
use crate::handle::{PATIENCE, Raw, lock, milliseconds_until};
use crate::nic::{Nic, Owned};
use crate::{Error, sys};
pub(crate) use binding::Binding;
pub use event::{Arrival, Event, Operation, Unexpected};
pub(crate) use ledger::{EntryRecord, Key, Ledger, Link, Search, TransferRecord};

/// The longest that one thread sleeps in Portals, in milliseconds, while another may need the queue to itself.
const SLICE: u32 = 10;

/// Collects the events of portals and descriptors, which keep it alive. Clones are the same queue.
///
/// Waiting for a [`Transfer`](crate::Transfer) also reads the queue; the events that it meets are kept for
/// [`poll`](Self::poll) and [`wait`](Self::wait).
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let _entry = portal.append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::Put).quiet())?;
/// assert!(queue.poll()?.is_none());
/// let transfer = queue.bind(vec![1; 8])?.put(.., Target::new(0, portal.index()).notify(5))?;
/// assert!(matches!(queue.wait()?, Event::Done { tag: 5 }));
/// assert_eq!(transfer.wait()?.length, 8);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias("ptl_handle_eq_t", "PtlEQFree"))]
pub struct EventQueue(pub(crate) Arc<Queue>);

#[derive(Debug)]
pub(crate) struct Queue {
    state: Mutex<State>,
    /// Signals that `is_reading` or `claims` has dropped.
    turn: Condvar,
    pub capacity: usize,
    /// The number of ranks in the interface's map, or 0 if it is physical.
    pub ranks: u32,
    // Declared after the records, so that their descriptors are released first.
    pub handle: Owned,
}

#[derive(Debug)]
pub(crate) struct State {
    ledger: Ledger,
    /// A thread is asleep in Portals without the lock, and may hold an event that the ledger lacks.
    is_reading: bool,
    /// How many threads wait for that to end.
    claims: usize,
}

impl Deref for State {
    type Target = Ledger;
    fn deref(&self) -> &Ledger {
        &self.ledger
    }
}

impl DerefMut for State {
    fn deref_mut(&mut self) -> &mut Ledger {
        &mut self.ledger
    }
}

impl EventQueue {
    pub(crate) fn new(nic: &Arc<Nic>, capacity: usize, ranks: u32) -> Result<Self, Error> {
        // Sandia's library multiplies the capacity without a check.
        require!((2..=1 << 24).contains(&capacity), "an event queue holds from 2 to 2^24 events, not {capacity}");
        // SAFETY: The interface is open, and the new handle has no other owner.
        let handle = unsafe {
            let raw = Raw::acquire(|eq| call!(nic.functions(), PtlEQAlloc(nic.raw.0, capacity as _, eq)))?;
            Owned::new(raw, sys::Functions::PtlEQFree, nic)
        };
        let state = Mutex::new(State { ledger: Ledger::new(nic.is_physical()), is_reading: false, claims: 0 });
        Ok(Self(Arc::new(Queue { state, turn: Condvar::new(), capacity, ranks, handle })))
    }

    pub(crate) fn nic(&self) -> &Arc<Nic> {
        &self.0.handle.nic
    }

    /// The next event, if there is one.
    #[doc(alias = "PtlEQGet")]
    pub fn poll(&self) -> Result<Option<Event>, Error> {
        self.wait_timeout(Duration::ZERO)
    }

    /// Waits for the next event.
    #[doc(alias = "PtlEQWait")]
    pub fn wait(&self) -> Result<Event, Error> {
        loop {
            if let Some(event) = self.wait_timeout(Duration::MAX)? {
                return Ok(event);
            }
        }
    }

    /// Waits for the next event. Gives `None` if the timeout comes first.
    #[doc(alias = "PtlEQPoll")]
    pub fn wait_timeout(&self, timeout: Duration) -> Result<Option<Event>, Error> {
        self.0.wait_for(timeout, |ledger| ledger.backlog.pop_front())
    }

    /// The native handle, which stays this value's. Only this value may take events from it.
    pub fn as_raw(&self) -> sys::ptl_handle_eq_t {
        self.0.handle.raw()
    }
}

impl Queue {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The ledger, with every event that Portals has posted so far.
    pub fn lock_current(&self) -> Result<MutexGuard<'_, State>, Error> {
        let mut state = self.lock();
        if state.is_reading {
            state.claims += 1;
            state = self.turn.wait_while(state, |state| state.is_reading).unwrap_or_else(PoisonError::into_inner);
            state.claims -= 1;
            self.turn.notify_all();
        }
        self.drain(&mut state)?;
        Ok(state)
    }

    /// Applies the events that are there. The caller has made sure that no other thread is reading.
    pub fn drain(&self, ledger: &mut Ledger) -> Result<(), Error> {
        // This many are all that can have been there at the start, so a flood cannot keep the thread here. Sandia's
        // queues hold a few more than they were asked to.
        for _ in 0..2 * self.capacity + 1024 {
            let mut event = sys::ptl_event_t::default();
            // SAFETY: The queue is allocated.
            let code = unsafe { self.handle.nic.functions().PtlEQGet(self.handle.raw(), &mut event) };
            if !record(ledger, "PtlEQGet", code, &event)? {
                break;
            }
        }
        ledger.note_cancellations(self.handle.nic.cancellations.load(Acquire));
        Ok(())
    }

    /// Reads events until `find` gives something or the time is up. One thread at a time sleeps in Portals.
    pub fn wait_for<T>(
        &self,
        timeout: Duration,
        mut find: impl FnMut(&mut Ledger) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let deadline = Instant::now().checked_add(timeout);
        let mut state = self.lock();
        loop {
            if !state.is_reading {
                self.drain(&mut state)?;
            }
            let (found, slice) = (find(&mut state), milliseconds_until(deadline, SLICE));
            if found.is_some() || slice == 0 {
                return Ok(found);
            }
            if state.is_reading || state.claims > 0 {
                let waited = self.turn.wait_timeout(state, Duration::from_millis(slice as u64));
                state = waited.unwrap_or_else(PoisonError::into_inner).0;
                continue;
            }
            state.is_reading = true;
            drop(state);
            let (handle, mut event) = (self.handle.raw(), sys::ptl_event_t::default());
            // SAFETY: The queue is allocated, and the array has the one element that is announced.
            let code = unsafe { self.handle.nic.functions().PtlEQPoll(&handle, 1, slice, &mut event, &mut 0) };
            state = self.lock();
            state.is_reading = false;
            self.turn.notify_all();
            record(&mut state, "PtlEQPoll", code, &event)?;
        }
    }
}

/// Says whether there was an event.
fn record(
    ledger: &mut Ledger,
    call: &'static str,
    code: std::ffi::c_int,
    event: &sys::ptl_event_t,
) -> Result<bool, Error> {
    match code {
        sys::PTL_EQ_EMPTY => return Ok(false),
        sys::PTL_EQ_DROPPED => ledger.note_overflow(),
        code => check(call, code)?,
    }
    ledger.apply(event);
    Ok(true)
}

impl Drop for Queue {
    /// What is left are transfers that were dropped in flight.
    fn drop(&mut self) {
        let _ = self
            .wait_for(PATIENCE, |ledger| ledger.transfers.values().all(|transfer| transfer.is_suspect).then_some(()));
        for binding in self.lock().transfers.drain().filter_map(|(_, transfer)| transfer.orphan) {
            binding.abandon();
            self.handle.abandon();
        }
    }
}
