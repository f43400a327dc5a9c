//! Finds hwloc at run time, and chooses the bindings that fit it.

use std::ffi::{OsStr, c_uint};
use std::mem::ManuallyDrop;
use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;
use std::{env, fmt};

use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};

use crate::{later, shared, v1, v2};

/// The environment variable that names the file for [`Library::find`] to load.
pub const LIBRARY_VARIABLE: &str = "HWLOC_SYS_LIBRARY";

const SONAMES: [&str; 2] = ["libhwloc.so.15", "libhwloc.so.5"];
const REMEDY: &str = "install hwloc 2.x or 1.11.3 and later (Debian: libhwloc15, Fedora: hwloc-libs)";

/// Why no usable hwloc was loaded.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The dynamic loader could not open the library.
    #[error("cannot load hwloc: {reason}; {REMEDY}, or name its file in {LIBRARY_VARIABLE}")]
    Missing {
        /// What the loader said of each file.
        reason: String,
    },
    /// The library lacks a function, so it is too old or is not hwloc.
    #[error("cannot use hwloc: {reason}; {REMEDY}")]
    Incomplete {
        /// What the loader said.
        reason: String,
    },
    /// The library's layouts are neither those of 1.11 nor those of 2.x.
    #[error("cannot use hwloc with API version {}.{}; {REMEDY}", api_version >> 16, (api_version >> 8) & 0xff)]
    Unsupported {
        /// What `hwloc_get_api_version` returned.
        api_version: u32,
    },
}

impl LoadError {
    fn incomplete(error: libloading::Error) -> Self {
        Self::Incomplete { reason: error.to_string() }
    }
}

/// The functions that differ between versions. The variant also says which layout objects have.
///
/// It is exhaustive on purpose: code that reads objects must not compile against a layout that it does not know.
pub enum Versioned {
    /// hwloc 1.11.
    V1(v1::Functions),
    /// hwloc 2.x.
    V2(v2::Functions),
}

/// The function tables of one hwloc, which stays loaded until the process ends.
///
/// The entries are public, so a test can replace one to inject a fault.
pub struct Library {
    /// The functions that every version has.
    pub shared: shared::Functions,
    /// The rest.
    pub versioned: Versioned,
    handle: ManuallyDrop<unix::Library>,
    later: AssertUnwindSafe<Box<LazyLock<Option<later::Functions>, LookUp>>>,
}

type LookUp = Box<dyn FnOnce() -> Option<later::Functions> + Send>;

impl Library {
    /// Loads the file named in [`LIBRARY_VARIABLE`]; without one, the system's hwloc 2.x, or else its 1.11.
    pub fn find() -> Result<Self, LoadError> {
        if let Some(file) = env::var_os(LIBRARY_VARIABLE).filter(|file| !file.is_empty()) {
            // SAFETY: whoever sets the environment chooses the code that runs, as with `LD_LIBRARY_PATH`.
            return unsafe { Self::open(file) };
        }
        let mut reasons = Vec::new();
        for soname in SONAMES {
            // SAFETY: these names belong to hwloc.
            match unsafe { Self::open(soname) } {
                Err(LoadError::Missing { reason }) => reasons.push(reason),
                result => return result,
            }
        }
        Err(LoadError::Missing { reason: reasons.join(", and ") })
    }

    /// Loads hwloc from `file`, which is a path or a name for the loader to search for.
    ///
    /// # Safety
    /// Loading `file` runs its initialisers, and any `hwloc_*` symbol in it or its dependencies must be hwloc's.
    pub unsafe fn open(file: impl AsRef<OsStr>) -> Result<Self, LoadError> {
        // SAFETY: the caller vouches for the file.
        unsafe { Self::bind(Some(file.as_ref())) }
    }

    /// Finds the hwloc that the shared library `file` calls, which is the only one that can read its topologies.
    ///
    /// # Safety
    /// As for [`open`](Self::open). No hwloc may have joined the global scope since `file` was first loaded.
    pub unsafe fn used_by(file: impl AsRef<OsStr>) -> Result<Self, LoadError> {
        // The loader binds a reference in the global scope first, and only then among the file's dependencies.
        // SAFETY: the symbol is not used.
        let global = unsafe { unix::Library::this().get::<*const ()>(b"hwloc_get_api_version\0") }.is_ok();
        // SAFETY: the caller vouches for the file, and the global scope is loaded already.
        unsafe { Self::bind((!global).then_some(file.as_ref())) }
    }

    /// # Safety
    /// As for [`open`](Self::open). `None` is the global scope.
    unsafe fn bind(file: Option<&OsStr>) -> Result<Self, LoadError> {
        let open = || {
            // SAFETY: the caller vouches for the file. A local scope lets two versions share a process.
            unsafe { unix::Library::open(file, RTLD_NOW | RTLD_LOCAL) }
                .map_err(|error| LoadError::Missing { reason: error.to_string() })
        };
        // This reference is never given up: hwloc's dependencies leave exit handlers and thread-local data behind.
        let handle = ManuallyDrop::new(open()?);
        // SAFETY: every hwloc has this function with this signature, and each table is read only from the version
        // whose headers made it.
        unsafe {
            let version = handle.get::<unsafe extern "C" fn() -> c_uint>(b"hwloc_get_api_version\0");
            let versioned = match version.map_err(LoadError::incomplete)?() {
                0x1_0b00..0x1_0c00 => v1::Functions::from_library(open()?).map(Versioned::V1),
                0x2_0000..0x3_0000 => v2::Functions::from_library(open()?).map(Versioned::V2),
                api_version => return Err(LoadError::Unsupported { api_version }),
            };
            let versioned = versioned.map_err(LoadError::incomplete)?;
            let shared = shared::Functions::from_library(open()?).map_err(LoadError::incomplete)?;
            let spare = matches!(versioned, Versioned::V2(_)).then(open).transpose()?;
            let look_up: LookUp = Box::new(|| later::Functions::from_library(spare?).ok());
            Ok(Self { shared, versioned, handle, later: AssertUnwindSafe(Box::new(LazyLock::new(look_up))) })
        }
    }

    /// The functions for distances, memory attributes, kinds of CPU and filters, or `None` for hwloc 1.11.
    ///
    /// They are looked up on the first call, so a program that uses none does not pay for them.
    pub fn later(&self) -> Option<&later::Functions> {
        Option::as_ref(&self.later)
    }

    /// Looks up a function that the tables leave out.
    ///
    /// # Safety
    /// `F` must be the function's pointer type in this version of hwloc.
    pub unsafe fn symbol<F: Copy>(&self, name: &str) -> Result<F, LoadError> {
        // SAFETY: the caller gives the type, and the library is never unloaded.
        unsafe { self.handle.get::<F>(name.as_bytes()) }.map(|symbol| *symbol).map_err(LoadError::incomplete)
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Library").field("handle", &*self.handle).finish_non_exhaustive()
    }
}
