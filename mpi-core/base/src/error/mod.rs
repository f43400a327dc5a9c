//! Errors, their classes, and the handlers that they are raised on.

mod class;
pub mod handler;
pub mod registry;

use std::fmt;
use std::sync::Arc;

pub use class::ErrorClass;
use handler::Reporter;

/// The result of an MPI operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an MPI operation failed.
// Boxed, so that the `Result` of a fast call fits in registers.
#[derive(Clone, thiserror::Error)]
#[error("{}", .0.cause)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    class: ErrorClass,
    cause: String,
    code: Option<i32>,
    origin: Option<Arc<Reporter>>,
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
    pub fn class(&self) -> ErrorClass {
        self.0.class
    }
}

/// For language bindings.
#[doc(hidden)]
impl Error {
    #[cold]
    #[inline(never)]
    pub fn lazily(class: ErrorClass, cause: impl FnOnce() -> String) -> Self {
        Self(Box::new(Details { class, cause: cause(), code: None, origin: None }))
    }

    /// An error that user code reported by a code of its own ABI, which goes back to the user unchanged.
    pub fn from_code(code: i32, cause: &str) -> Self {
        let mut error = error!(Other, "{cause} {code}");
        error.0.code = Some(code);
        error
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
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.0.class.name(), self.0.cause)
    }
}
