//! The loaded hwloc.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use hwloc_sys::shared;

use crate::Result;

/// One loaded hwloc. A process may hold several, and each topology remembers its own.
///
/// ```
/// let (major, minor) = hwloc_safe::Library::get()?.api_version();
/// assert!((major, minor) >= (1, 11));
/// # Ok::<(), hwloc_safe::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Library(&'static hwloc_sys::Library);

impl Library {
    /// The process's default hwloc, which [`hwloc_sys::Library::find`] loads on first use. A failure is not kept.
    pub fn get() -> Result<Self> {
        static DEFAULT: OnceLock<hwloc_sys::Library> = OnceLock::new();
        if let Some(library) = DEFAULT.get() {
            return Ok(Self(library));
        }
        let found = hwloc_sys::Library::find()?;
        Ok(Self(DEFAULT.get_or_init(|| found)))
    }

    /// Uses tables that were loaded some other way.
    ///
    /// # Safety
    /// Every entry must come from the same hwloc, or keep the contract of the function that it replaces.
    pub unsafe fn from_raw(library: &'static hwloc_sys::Library) -> Self {
        Self(library)
    }

    /// The function tables.
    pub fn as_raw(self) -> &'static hwloc_sys::Library {
        self.0
    }

    /// The major and minor version of the API, which is that of the last release to change it.
    #[doc(alias = "hwloc_get_api_version")]
    pub fn api_version(self) -> (u32, u32) {
        // SAFETY: the call has no preconditions.
        let version = unsafe { self.shared().hwloc_get_api_version() };
        (version >> 16, (version >> 8) & 0xff)
    }

    pub(crate) fn shared(self) -> &'static shared::Functions {
        &self.0.shared
    }
}

/// A function of [`hwloc_sys::later`], or the error that names the release which brought it.
macro_rules! later {
    ($library:expr, $name:ident, $since:literal) => {
        ($library.as_raw().later().and_then(|table| table.$name.as_ref().ok().copied()))
            .ok_or($crate::Error::Unsupported { call: stringify!($name), since: $since })
    };
}
pub(crate) use later;

/// hwloc sets up libxml2 and libpciaccess, which have global state, without a lock in some versions. And to write
/// XML, or to ask for distances or memory attributes, is no mere read: it rebuilds those of a topology that was copied
/// or changed.
pub(crate) fn exclusive() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}
