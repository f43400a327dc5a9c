//! Finds PMIx at run time.

use std::ffi::{OsStr, OsString};
use std::mem::ManuallyDrop;
use std::{env, fmt};

use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};

use crate::Functions;

/// The environment variable that names the file for [`Library::find`] to load.
// It does not start with `PMIX_`, since prterun drops such variables.
pub const LIBRARY_VARIABLE: &str = "RUST_PMIX_LIBRARY";

const REMEDY: &str = "install PMIx 4.2.2 or later (Debian: libpmix2, Fedora: pmix)";

/// Why no usable PMIx was loaded.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The dynamic loader could not open the library.
    #[error("cannot load PMIx: {reason}; {REMEDY}, or name its file in {LIBRARY_VARIABLE}")]
    Missing {
        /// What the loader said.
        reason: String,
    },
    /// The library lacks a function. Every version since 2 has the same file name, so this is how an old one shows.
    #[error("this PMIx is too old: {reason}; {REMEDY}")]
    TooOld {
        /// What the loader said.
        reason: String,
    },
}

/// The function table of one PMIx, which stays loaded until the process ends.
pub struct Library {
    /// The functions. Their entries are public, so a test can replace one to inject a fault.
    pub functions: Functions,
    file: OsString,
    // Never closed, since PMIx leaves threads and thread-local destructors behind.
    handle: ManuallyDrop<unix::Library>,
}

impl Library {
    /// Loads the file named in [`LIBRARY_VARIABLE`], or without one, `libpmix.so.2`.
    pub fn find() -> Result<Self, LoadError> {
        let file = env::var_os(LIBRARY_VARIABLE).filter(|file| !file.is_empty());
        // SAFETY: the name belongs to PMIx, and whoever sets the environment chooses the code that runs.
        unsafe { Self::open(file.unwrap_or_else(|| "libpmix.so.2".into())) }
    }

    /// Loads PMIx from `file`, which is a path or a name for the loader to search for.
    ///
    /// # Safety
    /// Loading `file` runs its initialisers, and any `PMIx_*` symbol in it must be PMIx's.
    pub unsafe fn open(file: impl Into<OsString>) -> Result<Self, LoadError> {
        let file = file.into();
        // SAFETY: the caller vouches for the file.
        let [kept, for_table] = [(); 2].map(|()| unsafe { unix::Library::open(Some(&file), RTLD_NOW | RTLD_LOCAL) });
        let missing = |error: libloading::Error| LoadError::Missing { reason: error.to_string() };
        let handle = ManuallyDrop::new(kept.map_err(missing)?);
        // SAFETY: the PMIx standard keeps these signatures the same in later versions.
        let functions = unsafe { Functions::from_library(for_table.map_err(missing)?) }.map_err(too_old)?;
        Ok(Self { functions, file, handle })
    }

    /// The path or name by which the library was loaded.
    pub fn file(&self) -> &OsStr {
        &self.file
    }

    /// Looks up a function that the table leaves out.
    ///
    /// # Safety
    /// `F` must be the function's pointer type.
    pub unsafe fn symbol<F: Copy>(&self, name: &str) -> Result<F, LoadError> {
        // SAFETY: the caller gives the type, and the library is never unloaded.
        Ok(*unsafe { self.handle.get::<F>(name.as_bytes()) }.map_err(too_old)?)
    }
}

fn too_old(error: libloading::Error) -> LoadError {
    LoadError::TooOld { reason: error.to_string() }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Library").field(&self.file).finish()
    }
}
