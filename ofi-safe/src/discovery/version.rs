//! Versions of the library and its providers.

use std::fmt;

use crate::{Result, sys};

/// A version of libfabric or of a provider.
///
/// ```
/// assert!(ofi_safe::version()? >= ofi_safe::Version { major: 1, minor: 9 });
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The first number.
    pub major: u16,
    /// The second number.
    pub minor: u16,
}

impl Version {
    pub(crate) fn unpack(packed: u32) -> Self {
        Self { major: (packed >> 16) as u16, minor: packed as u16 }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Loads libfabric, and gives its version.
#[doc(alias = "fi_version")]
pub fn version() -> Result<Version> {
    let library = sys::Library::load()?;
    // SAFETY: `fi_version` has no preconditions.
    Ok(Version::unpack(unsafe { (library.fi_version)() }))
}
