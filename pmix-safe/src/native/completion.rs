//! Calls that PMIx finishes on its own thread.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use pmix_sys::{PMIX_SUCCESS, pmix_status_t};

use super::{Arguments, Native};
use crate::Result;

/// Shared by the caller and the callback, so that the arguments live as long as either needs them.
struct Completion {
    outcome: OnceLock<pmix_status_t>,
    _arguments: Arguments,
}

/// A call that has been started. Dropping or forgetting it is harmless.
pub(crate) struct Pending {
    native: Native,
    call: &'static str,
    completion: Arc<Completion>,
}

impl Pending {
    /// # Safety
    /// `start` must pass its argument as the `cbdata` of [`on_done`] or [`on_registered`], to a function that calls
    /// back at most once, and not at all unless it returns `PMIX_SUCCESS`.
    pub(crate) unsafe fn start(
        native: Native,
        call: &'static str,
        arguments: Arguments,
        start: impl FnOnce(*mut c_void) -> pmix_status_t,
    ) -> Result<Self> {
        let completion = Arc::new(Completion { outcome: OnceLock::new(), _arguments: arguments });
        let data = Arc::into_raw(Arc::clone(&completion)).cast_mut().cast();
        let status = start(data);
        if status != PMIX_SUCCESS {
            // SAFETY: PMIx will not call back, so this is the only use of `data`.
            unsafe { on_done(status, data) };
        }
        native.check(call, status).map(|()| Self { native, call, completion })
    }

    pub(crate) fn is_done(&self) -> bool {
        self.completion.outcome.get().is_some()
    }

    pub(crate) fn wait(self) -> Result<()> {
        self.native.check(self.call, *self.completion.outcome.wait())
    }
}

/// # Safety
/// `data` must come from [`Pending::start`], and be used once.
pub(crate) unsafe extern "C" fn on_done(status: pmix_status_t, data: *mut c_void) {
    // SAFETY: `data` carries one count of the `Arc`.
    unsafe { Arc::from_raw(data.cast::<Completion>()) }.outcome.get_or_init(|| status);
}

/// # Safety
/// As for [`on_done`].
pub(crate) unsafe extern "C" fn on_registered(status: pmix_status_t, _reference: usize, data: *mut c_void) {
    // SAFETY: the contract is the same.
    unsafe { on_done(status, data) }
}
