//! Errors, and the conversion of libfabric's return values.

use std::ffi::{CStr, c_char};
use std::fmt;
use std::time::Duration;

use crate::{Caps, Kind, sys};

/// The result of most calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One of libfabric's error numbers, positive. It prints as the library's own text.
///
/// ```
/// # ofi_safe::version()?;
/// assert_eq!(ofi_safe::Code::TRUNCATED.to_string(), "Truncation error");
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[doc(alias = "fi_strerror")]
pub struct Code(pub i32);

impl Code {
    /// `FI_ECANCELED`: the receive was cancelled.
    pub const CANCELLED: Self = Self(sys::FI_ECANCELED);
    /// `FI_ETRUNC`: the message was longer than the buffer.
    pub const TRUNCATED: Self = Self(sys::FI_ETRUNC);
    /// `FI_ENOSYS`: the provider does not implement the call, or cannot work on this host.
    pub const NOT_IMPLEMENTED: Self = Self(sys::FI_ENOSYS);
    /// `FI_ENOMEM`: memory or a resource of the NIC has run out.
    pub const NO_MEMORY: Self = Self(sys::FI_ENOMEM);
    /// `FI_ECONNREFUSED`: nobody listens at the address, or the listener has rejected the request.
    pub const REFUSED: Self = Self(sys::FI_ECONNREFUSED);
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: `fi_strerror` takes any number that is not negative, and gives a C string.
        let known = sys::Library::load().ok().and_then(|lib| unsafe { text((lib.fi_strerror)(self.0.max(0))) });
        f.write_str(known.as_deref().unwrap_or("unknown error"))
    }
}

/// Everything that can go wrong.
///
/// ```
/// use ofi_safe::{Error, Hints};
///
/// let error = Hints::new().provider("carrier-pigeon").first().unwrap_err();
/// assert!(matches!(error, Error::NoProvider { .. }), "{error}");
/// ```
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// libfabric is missing or too old.
    #[error(transparent)]
    Load(#[from] sys::LoadError),
    /// Nothing matches the hints.
    #[error("no libfabric provider offers {wanted} on this host; fi_info lists the providers that there are")]
    NoProvider {
        /// The hints, in words.
        wanted: String,
    },
    /// A native call failed.
    #[error("{call} failed: {code} (error {})", code.0)]
    Native {
        /// The C function.
        call: &'static str,
        /// What it returned.
        code: Code,
    },
    /// A queue is full, or a connection is still being made. Poll the endpoint, and try again.
    #[error("the endpoint cannot take the operation now: poll it, then try again")]
    #[doc(alias = "FI_EAGAIN")]
    Again,
    /// An operation failed after it was posted.
    #[error(transparent)]
    Transfer(Box<ErrorEntry>),
    /// A scalable endpoint was asked for more contexts than the provider has.
    #[error("provider {provider} has {available} {side} contexts for an endpoint, and {asked} were asked for")]
    TooManyContexts {
        /// The provider's name.
        provider: Box<str>,
        /// `"transmit"` or `"receive"`.
        side: &'static str,
        /// How many were asked for.
        asked: usize,
        /// How many there are.
        available: usize,
    },
    /// The operation needs capabilities that the hints did not ask for.
    #[error("the endpoint lacks {0:?}: add that to the hints")]
    MissingCaps(Caps),
    /// A size or an index is past its limit.
    #[error("{what} is {value}, and the limit is {limit}")]
    TooLarge {
        /// What was measured.
        what: &'static str,
        /// Its value.
        value: usize,
        /// The largest value allowed.
        limit: usize,
    },
    /// An argument does not fit the object or the provider.
    #[error("{0}")]
    Invalid(&'static str),
    /// The system has no memory for a buffer, a region or a queue.
    #[error("cannot allocate {0} bytes")]
    OutOfMemory(usize),
    /// A peer has taken no operation for the time that [`crate::Endpoint::give_up_after`] allows.
    #[error("the peer has taken no operation for {0:?}: see whether it runs, and polls its endpoint")]
    Unreachable(Duration),
    /// The connection has ended, or was never made.
    #[error("the connection has ended: connect again")]
    Disconnected,
    /// A call to the operating system or to a reactor failed.
    #[error("cannot {what}: {reason}")]
    System {
        /// What was tried.
        what: &'static str,
        /// The system's own words.
        reason: Box<str>,
    },
}

impl Error {
    /// libfabric's number for this error, if it came from there.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Native { code, .. } => Some(*code),
            Self::Transfer(entry) => Some(entry.code),
            Self::Again => Some(Code(sys::FI_EAGAIN)),
            Self::NoProvider { .. } => Some(Code(sys::FI_ENODATA)),
            _ => None,
        }
    }
}

/// For `map_err` on a call that is not libfabric's.
pub(crate) fn cannot<E: fmt::Display>(what: &'static str) -> impl Fn(E) -> Error {
    move |error| Error::System { what, reason: error.to_string().into() }
}

/// Converts the status of a control call. Its `FI_EAGAIN` stays a plain failure, since polling does not cure it.
pub(crate) fn check(call: &'static str, status: i32) -> Result<()> {
    if status >= 0 { Ok(()) } else { Err(Error::Native { call, code: Code(status.saturating_neg()) }) }
}

/// Converts the status of a data transfer.
#[inline]
pub(crate) fn posted(call: &'static str, status: isize) -> Result<()> {
    match status as i32 {
        0 => Ok(()),
        status if status == -sys::FI_EAGAIN => Err(Error::Again),
        status => check(call, status),
    }
}

#[inline]
pub(crate) fn at_most(what: &'static str, value: usize, limit: usize) -> Result<()> {
    if value <= limit { Ok(()) } else { Err(Error::TooLarge { what, value, limit }) }
}

#[inline]
pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(otherwise)) }
}

/// # Safety
/// `string` is null or ends in NUL.
pub(crate) unsafe fn text(string: *const c_char) -> Option<String> {
    // SAFETY: by the caller's promise.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned())
}

/// The provider's account of a failed operation.
///
/// ```
#[doc = loopback!()]
/// endpoint.recv(Filter::any(), endpoint.buffer(2)?, ())?;
/// endpoint.inject(me, b"hello")?;
/// let Err(Error::Transfer(entry)) = endpoint.next_completion() else { panic!("the message cannot fit") };
/// assert_eq!((entry.code, entry.overflow), (Code::TRUNCATED, 3));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, thiserror::Error)]
#[error("an operation failed: {code} (error {}; the provider says: {provider_text})", code.0)]
#[doc(alias = "fi_cq_err_entry")]
#[non_exhaustive]
pub struct ErrorEntry {
    /// What the operation was. An injected one leaves no record.
    pub kind: Option<Kind>,
    /// libfabric's number for the error.
    pub code: Code,
    /// The provider's own number.
    pub provider_code: i32,
    /// The provider's own words.
    pub provider_text: String,
    /// How many bytes did not fit, after [`Code::TRUNCATED`].
    pub overflow: usize,
    /// The tag, if the operation had one.
    pub tag: u64,
}

impl ErrorEntry {
    /// For a provider that has reported such a message as a success.
    #[cold]
    pub(crate) fn truncated(overflow: usize, tag: u64) -> Box<Self> {
        let provider_text = "the message is longer than the buffer".into();
        Box::new(Self { kind: None, code: Code::TRUNCATED, provider_code: 0, provider_text, overflow, tag })
    }
}
