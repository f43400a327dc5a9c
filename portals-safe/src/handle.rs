//! Native handles that exist only between their acquisition and their release.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::interface::Nic;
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

type Release = unsafe fn(&sys::Functions, sys::ptl_handle_any_t) -> c_int;

/// An event queue, counter or memory descriptor, which keeps its interface open.
#[derive(Debug)]
pub(crate) struct Owned {
    raw: Raw,
    release: Release,
    abandoned: AtomicBool,
    pub nic: Arc<Nic>,
}

impl Owned {
    /// # Safety
    /// `raw` is a handle of `nic` with no other owner, and `release` is the function for its kind.
    pub unsafe fn new(raw: Raw, release: Release, nic: &Arc<Nic>) -> Self {
        Self { raw, release, abandoned: AtomicBool::new(false), nic: Arc::clone(nic) }
    }

    pub fn raw(&self) -> sys::ptl_handle_any_t {
        self.raw.0
    }

    /// Leaves the release to `PtlNIFini`, because something that cannot be released depends on this handle.
    pub fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
    }

    /// Releases the handle unless it has been abandoned. Says whether Portals has let go of it.
    pub fn release(&mut self) -> bool {
        let is_ours = !std::mem::replace(self.abandoned.get_mut(), true);
        // SAFETY: The flag makes this the only release, and `nic` is open.
        is_ours && unsafe { (self.release)(self.nic.functions(), self.raw.0) } == sys::PTL_OK
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.release();
    }
}
