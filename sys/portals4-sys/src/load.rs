//! Finds and loads the library.

use std::env;
use std::ffi::OsStr;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::Functions;

/// Names the library to load, by path or soname. Whoever sets it vouches that the library fits the bindings.
pub const LIBRARY_VARIABLE: &str = "PORTALS4_LIBRARY";

/// The `PORTALS4_DIR` that the bindings were generated from, or `None` for those that are checked in.
pub const SITE_PREFIX: Option<&str> = if cfg!(site_header) { option_env!("PORTALS4_DIR") } else { None };

const FILE_NAMES: [&str; 2] = ["libportals.so.4", "libportals.so"];

/// Why there is no library to call.
///
/// ```
/// // SAFETY: There is no such file, so nothing runs.
/// let error = unsafe { portals4_sys::load_from("/no/libportals.so") }.err().unwrap();
/// assert!(matches!(error, portals4_sys::LoadError::Missing { .. }));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// Nothing says which library fits the bindings.
    #[error(
        "no Portals 4 library is known to fit this build: install portals4 (Sandia's, or your network vendor's), then \
         build with PORTALS4_DIR set to its prefix or, for Sandia's, set PORTALS4_LIBRARY to its libportals.so"
    )]
    Unverified,
    /// The dynamic loader failed.
    #[error(
        "cannot load Portals 4: {source}; install portals4 (Sandia's, or your network vendor's), \
         and set PORTALS4_LIBRARY if its libportals.so is in an unusual place"
    )]
    Missing {
        /// The loader's reason, with the file's name.
        source: libloading::Error,
    },
    /// The library lacks a function of Portals 4.0.
    #[error("{} has no {function}; install a portals4 that implements version 4.0 or later", .path.display())]
    TooOld {
        /// The library.
        path: PathBuf,
        /// The first function that it lacks.
        function: &'static str,
    },
}

/// Loads a library that is known to fit the bindings: the one in [`LIBRARY_VARIABLE`], or else the one under
/// [`SITE_PREFIX`]. After the first success, this and [`load_unverified`] give the same table.
pub fn load() -> Result<&'static Functions, LoadError> {
    // SAFETY: The user has named each candidate as the library for these bindings.
    unsafe { load_once(&[]) }
}

/// Like [`load`], but with neither setting it takes the `libportals.so` that the dynamic loader finds.
///
/// # Safety
/// That library must have Sandia's ABI. Implementations differ, and none can be asked which it has.
pub unsafe fn load_unverified() -> Result<&'static Functions, LoadError> {
    // SAFETY: The caller vouches for these candidates.
    unsafe { load_once(&FILE_NAMES) }
}

/// # Safety
/// Each of `fallbacks` that exists must fit the bindings.
unsafe fn load_once(fallbacks: &[&str]) -> Result<&'static Functions, LoadError> {
    static LOADED: Mutex<Option<&Functions>> = Mutex::new(None);
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(functions) = *loaded {
        return Ok(functions);
    }
    let candidates: Vec<PathBuf> = match (env::var_os(LIBRARY_VARIABLE).filter(|name| !name.is_empty()), SITE_PREFIX) {
        (Some(name), _) => vec![name.into()],
        (None, Some(prefix)) => {
            let folders = ["lib64", "lib", &format!("lib/{}-linux-gnu", env::consts::ARCH)]
                .map(|lib| Path::new(prefix).join(lib));
            folders.iter().flat_map(|folder| FILE_NAMES.map(|name| folder.join(name))).collect()
        }
        (None, None) => fallbacks.iter().map(PathBuf::from).collect(),
    };
    // A file that exists and fails to load says more than one that is absent.
    let present = candidates.iter().find(|path| path.is_absolute() && path.exists());
    let mut first_error = None;
    for candidate in present.into_iter().chain(&candidates) {
        // SAFETY: The user or the caller vouches for each candidate.
        match unsafe { load_from(candidate) } {
            Ok(functions) => return Ok(loaded.insert(Box::leak(Box::new(functions)))),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    Err(first_error.unwrap_or(LoadError::Unverified))
}

/// Makes a new table from the library at `path`, which is never unloaded.
///
/// Every function is present in it, apart from `PtlPTDisable`, `Ptl*Triggered*` and `Ptl*Bundle`, which may not be.
///
/// # Safety
/// The library's initialisers run, and its ABI must be that of the bindings.
pub unsafe fn load_from(path: impl AsRef<OsStr>) -> Result<Functions, LoadError> {
    // SAFETY: The caller vouches for the library.
    let open = || unsafe { libloading::Library::new(&path) }.map_err(|source| LoadError::Missing { source });
    // Its threads and exit handlers may outlive the table.
    let _pin = ManuallyDrop::new(open()?);
    // SAFETY: As above.
    let functions = unsafe { Functions::from_library(open()?) }.map_err(|source| LoadError::Missing { source })?;
    macro_rules! require {
        ($($function:ident)*) => {$(
            if functions.$function.is_err() {
                return Err(LoadError::TooOld { path: path.as_ref().into(), function: stringify!($function) });
            }
        )*};
    }
    require! {
        PtlInit PtlFini PtlHandleIsEqual PtlNIInit PtlNIFini PtlNIHandle PtlNIStatus PtlGetId PtlGetPhysId PtlGetUid
        PtlSetMap PtlGetMap PtlEQAlloc PtlEQFree PtlEQGet PtlEQWait PtlEQPoll PtlCTAlloc PtlCTFree PtlCTGet PtlCTSet
        PtlCTInc PtlCTWait PtlCTPoll PtlPTAlloc PtlPTFree PtlPTEnable PtlLEAppend PtlMEAppend PtlLESearch
        PtlMESearch PtlLEUnlink PtlMEUnlink PtlMDBind PtlMDRelease PtlPut PtlGet PtlAtomic PtlFetchAtomic PtlSwap
        PtlAtomicSync
    }
    Ok(functions)
}
