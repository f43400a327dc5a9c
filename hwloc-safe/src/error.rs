//! What can go wrong.

use std::ffi::{CString, c_char, c_int};
use std::io;
use std::path::PathBuf;

/// The result of a call to hwloc.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The text holds the cause, so printing it once is enough.
///
/// ```
/// use hwloc_safe::{Error, Topology};
///
/// let error = Topology::from_synthetic("teapot:2").unwrap_err();
/// assert!(matches!(error, Error::Description { call: "hwloc_topology_set_synthetic", .. }));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// hwloc is missing, or has a version that this crate cannot read.
    #[error(transparent)]
    Library(#[from] hwloc_sys::LoadError),
    /// A native call failed.
    #[error("{call} failed: {cause}")]
    Call {
        /// The C function.
        call: &'static str,
        /// Its `errno`.
        cause: io::Error,
    },
    /// hwloc did not accept the XML or the synthetic description of a topology.
    #[error("cannot load {what}: {call} failed: {cause}; {remedy}")]
    #[non_exhaustive]
    Description {
        /// Which description it was.
        what: String,
        /// The C function.
        call: &'static str,
        /// Its `errno`.
        cause: io::Error,
        /// How to get a good description.
        remedy: &'static str,
    },
    /// An XML file could not be read.
    #[error("cannot read the topology in {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A text does not have the form that it must have.
    #[error("{text:?} is not {expected}")]
    Syntax {
        /// The text.
        text: String,
        /// The form, with an example.
        expected: &'static str,
    },
    /// A set is empty, or names CPUs or NUMA nodes that the topology does not have.
    #[error("cannot use the set {{{asked}}}: choose at least one of {{{available}}}, and no others")]
    OutOfRange {
        /// The set that was given.
        asked: String,
        /// What the topology has.
        available: String,
    },
    /// Binding needs this machine's topology. On any other, hwloc would report success and do nothing.
    #[error("cannot bind with another machine's topology: use Topology::load, or TopologyBuilder::this_system")]
    NotThisSystem,
    /// The loaded hwloc is too old for the call.
    #[error("the loaded hwloc has no {call}: install hwloc {since} or later")]
    #[non_exhaustive]
    Unsupported {
        /// The C function.
        call: &'static str,
        /// The first release that has it.
        since: &'static str,
    },
    /// An argument does not fit the topology or the call. The text says which, and what would.
    #[error("{0}")]
    Argument(String),
}

/// Runs a native call, and turns `None` into its `errno`.
pub(crate) fn call_with<T>(call: &'static str, native: impl FnOnce() -> Option<T>) -> Result<T> {
    errno::set_errno(errno::Errno(0));
    native().ok_or_else(|| {
        let cause = match errno::errno().0 {
            // hwloc's parsers often fail without setting `errno`.
            0 => io::ErrorKind::InvalidInput.into(),
            code => io::Error::from_raw_os_error(code),
        };
        Error::Call { call, cause }
    })
}

/// Runs a native call that returns a negative number on failure.
pub(crate) fn call(call: &'static str, native: impl FnOnce() -> c_int) -> Result<()> {
    call_with(call, || (native() >= 0).then_some(()))
}

pub(crate) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Syntax { text: text.into(), expected: "a text without a NUL" })
}

/// The text of a call that works like `snprintf`, or `None` if it fails. `print` gets a buffer and its size.
pub(crate) fn printed_by(print: impl Fn(*mut c_char, usize) -> c_int) -> Option<String> {
    let mut text = vec![0u8; 256];
    loop {
        let length = usize::try_from(print(text.as_mut_ptr().cast(), text.len())).ok()?;
        if length < text.len() {
            return Some(String::from_utf8_lossy(&text[..length]).into_owned());
        }
        text.resize(length + 1, 0);
    }
}
