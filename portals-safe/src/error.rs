//! What can go wrong.

use std::ffi::c_int;
use std::fmt;

use crate::sys;

/// Why a call has failed.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../double/alone.rs");
/// let error = interface.portal(&queue, PortalOptions::new().index(portal.index())).unwrap_err();
/// assert!(matches!(error, Error::Native { call: "PtlPTAlloc", code: sys::PTL_PT_IN_USE }));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no library to call.
    #[error(transparent)]
    Load(#[from] sys::LoadError),
    /// Portals has refused a call.
    #[error("{call} failed with code {code}: {}", describe(*code))]
    Native {
        /// The C function.
        call: &'static str,
        /// What it returned: one of the `PTL_*` codes in [`sys`].
        code: c_int,
    },
    /// The library lacks an optional function.
    #[error("this Portals library has no {0}")]
    Unsupported(&'static str),
    /// An argument breaks a rule of Portals, which has not been called.
    #[error("{0}")]
    InvalidArgument(String),
    /// This process has an interface of this kind on this device.
    #[error("an interface of this kind is open on this device already; share that one")]
    AlreadyOpen,
    /// The events of one more operation might not fit in the queue.
    #[error("too many operations are in flight for the event queue; wait for one, or make the queue larger")]
    QueueFull,
    /// The queue has overflowed, so the state of the operation or entry cannot be known.
    #[error("the event queue has overflowed and lost events; make it larger, or poll it more often")]
    EventsLost,
    /// An operation has started, and failed on its way.
    #[error(transparent)]
    Delivery(#[from] Failure),
    /// A triggered operation will never start.
    #[error("the operation was cancelled before its trigger was reached")]
    Cancelled,
    /// A triggered operation was cancelled, but may have started first. Portals does not say which.
    #[error("the operation may have started before it was cancelled; cancel only while its trigger stands still")]
    MaybeCancelled,
}

/// Portals has no function that does this.
fn describe(code: c_int) -> &'static str {
    match code {
        sys::PTL_ARG_INVALID => "an argument is invalid (PTL_ARG_INVALID)",
        sys::PTL_FAIL => "the library or the device has failed (PTL_FAIL)",
        sys::PTL_IGNORED => "the call had no effect (PTL_IGNORED)",
        sys::PTL_IN_USE => "operations are pending on it (PTL_IN_USE)",
        sys::PTL_LIST_TOO_LONG => "the list is at its limit (PTL_LIST_TOO_LONG)",
        sys::PTL_NO_INIT => "the library is not initialised, or has no such device (PTL_NO_INIT)",
        sys::PTL_NO_SPACE => "memory or a limit of the interface has run out (PTL_NO_SPACE)",
        sys::PTL_PID_IN_USE => "the process id is taken (PTL_PID_IN_USE)",
        sys::PTL_PT_FULL => "the portal table is full (PTL_PT_FULL)",
        sys::PTL_PT_EQ_NEEDED => "flow control needs an event queue (PTL_PT_EQ_NEEDED)",
        sys::PTL_PT_IN_USE => "the portal is in use (PTL_PT_IN_USE)",
        _ => "see the library's portals4.h",
    }
}

pub(crate) fn check(call: &'static str, code: c_int) -> Result<(), Error> {
    if code == sys::PTL_OK { Ok(()) } else { Err(Error::Native { call, code }) }
}

/// Calls a function of the table, and turns its code into a `Result` that names it.
macro_rules! call {
    ($functions:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $crate::error::check(stringify!($name), $functions.$name($($argument),*))
    };
}
pub(crate) use call;

/// As [`call`], for a function that a library may lack.
macro_rules! call_optional {
    ($functions:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match $functions.$name {
            Ok(function) => $crate::error::check(stringify!($name), function($($argument),*)),
            Err(_) => Err($crate::Error::Unsupported(stringify!($name))),
        }
    };
}
pub(crate) use call_optional;

/// Returns [`Error::InvalidArgument`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::InvalidArgument(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Why a message has not had its effect.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../double/alone.rs");
/// // The portal has no entry.
/// let failed = queue.bind(vec![1])?.put(.., Target::new(0, portal.index()))?.wait().unwrap_err();
/// assert!(matches!(failed.error, Error::Delivery(Failure::Dropped)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[doc(alias = "ptl_ni_fail_t")]
#[non_exhaustive]
pub enum Failure {
    /// `PTL_NI_UNDELIVERABLE`
    #[error("the target cannot be reached (PTL_NI_UNDELIVERABLE)")]
    Undeliverable,
    /// `PTL_NI_DROPPED`
    #[error("the target has no portal or entry for the message (PTL_NI_DROPPED)")]
    Dropped,
    /// `PTL_NI_PT_DISABLED`
    #[error("the target's portal is disabled (PTL_NI_PT_DISABLED)")]
    PortalDisabled,
    /// `PTL_NI_PERM_VIOLATION`
    #[error("the target's entry is for another user (PTL_NI_PERM_VIOLATION)")]
    WrongUser,
    /// `PTL_NI_OP_VIOLATION`
    #[error("the target's entry does not allow the operation (PTL_NI_OP_VIOLATION)")]
    Forbidden,
    /// Any other `ptl_ni_fail_t`.
    #[error("the network interface reports failure {0}")]
    Other(u32),
}

impl Failure {
    pub(crate) fn from_raw(raw: sys::ptl_ni_fail_t) -> Option<Self> {
        Some(match raw {
            sys::PTL_NI_OK => return None,
            sys::PTL_NI_UNDELIVERABLE => Self::Undeliverable,
            sys::PTL_NI_DROPPED => Self::Dropped,
            sys::PTL_NI_PT_DISABLED => Self::PortalDisabled,
            sys::PTL_NI_PERM_VIOLATION => Self::WrongUser,
            sys::PTL_NI_OP_VIOLATION => Self::Forbidden,
            other => Self::Other(other as u32),
        })
    }
}

/// An error, with the value that the failed call had taken. `?` turns it into the [`Error`] alone.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../double/alone.rs");
/// let Failed { error, value } = queue.bind(vec![1, 2])?.put(.., Target::new(99, 0)).unwrap_err();
/// assert_eq!(error.to_string(), "there is no rank 99 in a map of 1");
/// assert_eq!(*value, [1, 2]);
/// # Ok::<(), Error>(())
/// ```
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Failed<T> {
    /// What went wrong.
    pub error: Error,
    /// The caller's again.
    pub value: T,
}

impl<T> fmt::Debug for Failed<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Failed").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<T> From<Failed<T>> for Error {
    fn from(failed: Failed<T>) -> Self {
        failed.error
    }
}
