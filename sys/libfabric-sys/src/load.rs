//! Loading the shared library.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, mem};

use libloading::os::unix;

use crate::{fi_fabric_attr, fi_info, fid_fabric, signals};

/// Why libfabric could not be loaded.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The dynamic loader refused.
    #[error(
        "cannot load libfabric: {reason}. Install the package libfabric1 (Debian, conda-forge) or libfabric (RPM), \
         or name the file in LIBFABRIC_SYS_LIBRARY"
    )]
    Missing {
        /// The loader's own words.
        reason: String,
    },
    /// The file lacks a function in the version that the bindings describe.
    #[error(
        "{} is too old, or is not libfabric: it lacks {symbol:?}. Install version 1.9 or later of the package \
         libfabric1 (Debian, conda-forge) or libfabric (RPM)",
        path.display()
    )]
    TooOld {
        /// The file that was opened.
        path: PathBuf,
        /// The first function that is missing.
        symbol: &'static CStr,
    },
    /// The process already uses another file.
    #[error("a process can use only one libfabric, and this one has already loaded {}", path.display())]
    AlreadyLoaded {
        /// The file in use.
        path: PathBuf,
    },
}

/// The functions that libfabric exports. All others are reached through the objects that these return.
#[derive(Debug)]
#[non_exhaustive]
pub struct Library {
    /// The name by which the library was opened.
    pub path: PathBuf,
    /// See fi_version(3).
    pub fi_version: unsafe extern "C" fn() -> u32,
    /// See fi_getinfo(3).
    pub fi_getinfo:
        unsafe extern "C" fn(u32, *const c_char, *const c_char, u64, *const fi_info, *mut *mut fi_info) -> c_int,
    /// See fi_getinfo(3).
    pub fi_dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    /// See fi_getinfo(3).
    pub fi_freeinfo: unsafe extern "C" fn(*mut fi_info),
    /// See fi_fabric(3).
    pub fi_fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, *mut c_void) -> c_int,
    /// See fi_errno(3).
    pub fi_strerror: unsafe extern "C" fn(c_int) -> *const c_char,
}

static LOADED: OnceLock<Library> = OnceLock::new();

impl Library {
    /// Returns the process's libfabric. The first call loads `$LIBFABRIC_SYS_LIBRARY`, or else `libfabric.so.1`.
    /// A failure is not remembered.
    pub fn load() -> Result<&'static Self, LoadError> {
        if let Some(library) = LOADED.get() {
            return Ok(library);
        }
        let chosen = env::var_os("LIBFABRIC_SYS_LIBRARY").filter(|path| !path.is_empty());
        // SAFETY: like any library that a program links, the one that its environment selects is trusted.
        unsafe { Self::load_once(chosen.as_deref().map_or(Path::new("libfabric.so.1"), Path::new)) }
    }

    /// Makes `path` the process's libfabric.
    ///
    /// # Safety
    /// Loading runs the file's constructors. If it exports libfabric's functions, they must behave as libfabric's do.
    pub unsafe fn load_from(path: &Path) -> Result<&'static Self, LoadError> {
        // SAFETY: the caller vouches for the file.
        let library = unsafe { Self::load_once(path) }?;
        if library.path == path { Ok(library) } else { Err(LoadError::AlreadyLoaded { path: library.path.clone() }) }
    }

    unsafe fn load_once(path: &Path) -> Result<&'static Self, LoadError> {
        static LOADING: Mutex<()> = Mutex::new(());
        let _loading = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(library) = LOADED.get() {
            return Ok(library);
        }
        // SAFETY: the caller vouches for the file.
        let handle =
            signals::preserved(|| unsafe { unix::Library::open(Some(path), unix::RTLD_NOW | unix::RTLD_LOCAL) })
                .map_err(|error| LoadError::Missing { reason: error.to_string() })?
                // Providers leave threads and exit handlers behind, so the library is never unloaded.
                .into_raw();
        // SAFETY: each field has the signature that the headers give to that version of the function.
        let library = unsafe {
            Self {
                path: path.to_owned(),
                fi_version: function(handle, path, c"fi_version", c"FABRIC_1.0")?,
                fi_getinfo: function(handle, path, c"fi_getinfo", c"FABRIC_1.3")?,
                fi_dupinfo: function(handle, path, c"fi_dupinfo", c"FABRIC_1.3")?,
                fi_freeinfo: function(handle, path, c"fi_freeinfo", c"FABRIC_1.3")?,
                fi_fabric: function(handle, path, c"fi_fabric", c"FABRIC_1.1")?,
                fi_strerror: function(handle, path, c"fi_strerror", c"FABRIC_1.0")?,
            }
        };
        Ok(LOADED.get_or_init(|| library))
    }
}

/// Plain `dlsym` gives the newest version of a function, whose structs are larger than the bindings'.
///
/// # Safety
/// `handle` is open for good, and `F` is the function's pointer type.
unsafe fn function<F>(handle: *mut c_void, path: &Path, symbol: &'static CStr, version: &CStr) -> Result<F, LoadError> {
    // SAFETY: the handle is open and both strings end in NUL.
    let address = unsafe { libc::dlvsym(handle, symbol.as_ptr(), version.as_ptr()) };
    if address.is_null() {
        return Err(LoadError::TooOld { path: path.to_owned(), symbol });
    }
    // SAFETY: the caller gives the type of this address, which is not null.
    Ok(unsafe { mem::transmute_copy(&address) })
}
