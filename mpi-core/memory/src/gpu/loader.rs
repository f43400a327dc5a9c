//! Notices a GPU's driver whenever the program loads one.
//!
//! The loader appends each new library to a list. So while the link of the library that was last is still null, nothing
//! has been loaded, and a call learns that from two loads:
//!
//! ```text
//! program -> libmpi_abi -> libc -> null
//!                               ^ WATCHED
//! ```
//!
//! That library must be kept from being unloaded, which is harmless only for some: a program may count on `dlclose` to
//! end a plug-in of its own. Behind any other, the loader is asked for its count of loads, which takes its lock.
//!
//! There is no lock here, since a library's constructor may call MPI while it holds the loader's. Threads that look at
//! the same time may leave an older link behind; that is not null, so it costs only time.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::*};

use gpu_safe::{Driver, Vendor};
use libloading::os::unix::{Library, RTLD_LAZY};

/// Stands for a link that is never null.
static NO_LINK: AtomicUsize = AtomicUsize::new(1);
/// The link of the library that was last when the list was searched.
static WATCHED: AtomicPtr<AtomicUsize> = AtomicPtr::new((&raw const NO_LINK).cast_mut());
/// The same, unless a driver has been found.
static WATCHED_IF_NO_DRIVER: AtomicPtr<AtomicUsize> = AtomicPtr::new((&raw const NO_LINK).cast_mut());
/// The count of loads when the list was searched.
static SEARCHED_AT: AtomicU64 = AtomicU64::new(0);
/// A count of loads at which the last library was MPI's own, or had come with it.
static OURS_AT: AtomicU64 = AtomicU64::new(0);
static DRIVERS: [OnceLock<Driver>; Vendor::ALL.len()] = [const { OnceLock::new() }; Vendor::ALL.len()];

/// The public start of `struct link_map`.
#[repr(C)]
struct LinkMap {
    _address_name_and_dynamic_section: [usize; 3],
    next: AtomicUsize,
}

#[inline(always)]
fn is_null(link: &AtomicPtr<AtomicUsize>) -> bool {
    // SAFETY: it points to a static, or into the record of a library that is never unloaded. The loader writes the
    // aligned word in one store.
    unsafe { &*link.load(Acquire) }.load(Relaxed) == 0
}

/// Whether the process is sure to have no driver.
#[inline(always)]
pub(super) fn is_quiet() -> bool {
    is_null(&WATCHED_IF_NO_DRIVER)
}

/// Shows each library to `visit`, with the count of loads, until that gives `false`.
fn each_library<F: FnMut(&CStr, u64) -> bool>(mut visit: F) {
    unsafe extern "C" fn step<F: FnMut(&CStr, u64) -> bool>(
        library: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a record with a name, and the pointer that it was given below.
        unsafe { (!(*visit.cast::<F>())(CStr::from_ptr((*library).dlpi_name), (*library).dlpi_adds)).into() }
    }
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) };
}

fn loads() -> u64 {
    let mut loads = 0;
    each_library(|_, count| {
        loads = count;
        false
    });
    loads
}

/// Keeps a library loaded for good, and gives its link.
fn hold(path: &Path) -> Option<*mut AtomicUsize> {
    let mut record = ptr::null_mut::<LinkMap>();
    // SAFETY: nothing is loaded, the handle is never closed, and the request writes one pointer to the record.
    unsafe {
        let handle = Library::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD).ok()?.into_raw();
        (libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut record).cast()) == 0).then(|| &raw mut (*record).next)
    }
}

#[cold]
fn search() {
    let (mut paths, mut count) = (Vec::<PathBuf>::new(), 0);
    each_library(|name, loads| {
        paths.push(OsStr::from_bytes(name.to_bytes()).into());
        count = loads;
        true
    });
    for driver in paths.iter().filter_map(|path| Driver::if_loaded(path)) {
        _ = DRIVERS[driver.vendor() as usize].set(driver);
    }
    // Its file may have any name.
    if let Some(driver) = Driver::if_loaded(Path::new("libcuda.so.1")) {
        _ = DRIVERS[Vendor::Cuda as usize].set(driver);
    }
    let is_of_system = |path: &Path| ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|it| path.starts_with(it));
    let may_hold =
        |path: &&PathBuf| count == OURS_AT.load(Relaxed) || is_of_system(path) || Vendor::of_library(path).is_some();
    // After another load, the name may be that of a later library.
    let link = paths.last().filter(may_hold).and_then(|path| hold(path)).filter(|_| loads() == count);
    let no_link = (&raw const NO_LINK).cast_mut();
    let has_no_driver = DRIVERS.iter().all(|driver| driver.get().is_none());
    WATCHED.store(link.unwrap_or(no_link), Release);
    WATCHED_IF_NO_DRIVER.store(link.filter(|_| has_no_driver).unwrap_or(no_link), Release);
    SEARCHED_AT.store(count, Release);
}

/// The drivers that the program has loaded by now.
pub(super) fn drivers() -> impl Iterator<Item = &'static Driver> {
    if !is_null(&WATCHED) && loads() != SEARCHED_AT.load(Acquire) {
        search();
    }
    DRIVERS.iter().filter_map(OnceLock::get)
}

/// To be called as MPI's library is loaded.
pub fn on_load() {
    super::host::note_heap();
    OURS_AT.store(loads(), Relaxed);
}

/// Starts MPI by `start`, whose libraries may then be kept loaded, and looks for drivers.
pub fn holding_new_libraries<T>(start: impl FnOnce() -> T) -> T {
    let before = loads();
    let started = start();
    if loads() != before {
        OURS_AT.store(loads(), Relaxed);
    }
    search();
    started
}
