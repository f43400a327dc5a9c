//! Errors, their classes, and the handlers that they are raised on.

mod class;
pub mod handler;
pub mod registry;

use std::any::Any;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

pub use class::ErrorClass;
use handler::Reporter;
use mpi_site::RustCall;

use crate::lock::Guarded;

/// The result of an MPI operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an MPI operation failed. Its text names the cause, the call and the line that has made it.
#[doc(alias = "MPI_Error_string")]
// Boxed, so that the `Result` of a fast call fits in registers.
#[derive(Clone)]
pub struct Error(Box<Details>);

/// A vector, until one of the clones of its error has given it back.
type AnyBuffer = Option<Box<dyn Any + Send>>;

#[derive(Clone)]
struct Details {
    class: ErrorClass,
    cause: String,
    code: Option<i32>,
    origin: Option<Arc<Reporter>>,
    call: Option<RustCall>,
    buffer: Option<Arc<Guarded<AnyBuffer>>>,
}

/// Makes an [`Error`] from the name of a class and a format string.
#[macro_export]
#[doc(hidden)]
macro_rules! error {
    ($class:ident, $($cause:tt)*) => {
        // The closure keeps the formatting, and the spilling of its arguments, off the caller's fast path.
        $crate::Error::lazily($crate::ErrorClass::$class, || format!($($cause)*))
    };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
#[doc(hidden)]
macro_rules! ensure {
    ($holds:expr, $($error:tt)*) => {
        if !$holds {
            return Err($crate::error!($($error)*));
        }
    };
}

impl Error {
    /// The kind of the error.
    #[doc(alias = "MPI_Error_class")]
    pub fn class(&self) -> ErrorClass {
        self.0.class
    }

    /// Whether a process has died or the communicator has been revoked, so that the program may recover.
    pub fn is_fault(&self) -> bool {
        matches!(self.0.class, ErrorClass::ProcFailed | ErrorClass::ProcFailedPending | ErrorClass::Revoked)
    }

    /// Where the program has made the call that failed.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.0.call.map(|call| call.location)
    }

    /// Gives back the vector that a failed operation has owned, once. That of a receive may have been written to.
    pub fn take_buffer<T: 'static>(&mut self) -> Option<Vec<T>> {
        let buffer = self.0.buffer.as_ref()?.lock().take_if(|buffer| buffer.is::<Vec<T>>())?;
        buffer.downcast().ok().map(|buffer| *buffer)
    }
}

/// For language bindings.
#[doc(hidden)]
impl Error {
    #[cold]
    #[inline(never)]
    pub fn lazily(class: ErrorClass, cause: impl FnOnce() -> String) -> Self {
        Self(Box::new(Details { class, cause: cause(), code: None, origin: None, call: None, buffer: None }))
    }

    /// An error that user code reported by a code of its own ABI, which goes back to the user unchanged.
    pub fn from_code(code: i32, cause: &str) -> Self {
        let mut error = error!(Other, "{cause} {code}");
        error.0.code = Some(code);
        error
    }

    /// For a receive from any source that a death has stalled, and that cannot stay pending.
    pub fn no_longer_pending(mut self) -> Self {
        if self.0.class == ErrorClass::ProcFailedPending {
            self.0.class = ErrorClass::ProcFailed;
        }
        self
    }

    pub fn code(&self) -> Option<i32> {
        self.0.code
    }

    /// The object to raise the error on, where the call's arguments do not tell.
    pub fn origin(&self) -> Option<&Arc<Reporter>> {
        self.0.origin.as_ref()
    }

    pub fn with_origin(mut self, origin: Option<Arc<Reporter>>) -> Self {
        self.0.origin = origin;
        self
    }

    #[cold]
    pub fn with_call(mut self, call: RustCall) -> Self {
        self.0.call = Some(call);
        self
    }

    #[cold]
    pub fn with_buffer<T: Send + 'static>(mut self, buffer: Vec<T>) -> Self {
        self.0.buffer = Some(Arc::new(Guarded::new(Some(Box::new(buffer)))));
        self
    }
}

/// For a step that a death or a revocation makes needless, as in freeing an object.
pub fn unless_fault(result: Result<()>) -> Result<()> {
    result.or_else(|error| if error.is_fault() { Ok(()) } else { Err(error) })
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.cause)?;
        self.0.call.map_or(Ok(()), |call| write!(formatter, " (in {}, called from {})", call.name, call.place()))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {self}", self.0.class.name())
    }
}
