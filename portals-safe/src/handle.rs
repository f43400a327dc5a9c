//! Native handles, and what all that use them need in order to lock and to wait.

use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::{Error, sys};

/// How long a `Drop` waits for Portals to finish with memory, before it leaves that to the closing of the interface.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// No code of the user runs under this crate's locks, so none is ever left half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A handle that Portals has given out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Raw(pub sys::ptl_handle_any_t);

// SAFETY: A handle is valid on any thread, even where a site's header makes it a pointer.
unsafe impl Send for Raw {}
// SAFETY: Portals allows concurrent calls on one handle.
unsafe impl Sync for Raw {}

impl Raw {
    /// # Safety
    /// `acquire` must write the handle if it succeeds.
    pub unsafe fn acquire(
        acquire: impl FnOnce(*mut sys::ptl_handle_any_t) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut handle = MaybeUninit::uninit();
        acquire(handle.as_mut_ptr())?;
        // SAFETY: The call has succeeded.
        Ok(Self(unsafe { handle.assume_init() }))
    }
}

/// Rounded up, so 0 means that the deadline has passed.
pub(crate) fn milliseconds_until(deadline: Option<Instant>, most: u32) -> sys::ptl_time_t {
    let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
    left.as_nanos().div_ceil(1_000_000).min(most.into()) as _
}
