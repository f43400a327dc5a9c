//! A function table that records each acquisition and release on its way to the library, and can fail one.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::{LazyLock, Mutex};

use portals_safe::sys::*;
use portals_safe::{Error, Portals};

static CALLS: Mutex<Vec<&str>> = Mutex::new(Vec::new());
/// How many acquisitions succeed before one fails.
static COUNTDOWN: Mutex<Option<usize>> = Mutex::new(None);

pub fn fail_after(successes: Option<usize>) {
    *COUNTDOWN.lock().unwrap() = successes;
    CALLS.lock().unwrap().clear();
}

/// The acquisitions that have succeeded and the releases that have been tried, in order.
pub fn calls() -> Vec<&'static str> {
    CALLS.lock().unwrap().clone()
}

pub fn count(call: &str) -> usize {
    calls().iter().filter(|&&made| made == call).count()
}

fn acquire(name: &'static str, call: impl FnOnce() -> c_int) -> c_int {
    let mut countdown = COUNTDOWN.lock().unwrap();
    let fails = *countdown == Some(0);
    *countdown = countdown.and_then(|left| left.checked_sub(1));
    drop(countdown);
    let code = if fails { PTL_NO_SPACE } else { call() };
    CALLS.lock().unwrap().extend((code == PTL_OK).then_some(name));
    code
}

fn release<T>(name: &'static str, call: impl FnOnce() -> T) -> T {
    CALLS.lock().unwrap().push(name);
    call()
}

pub fn open() -> Result<Portals, Error> {
    static TABLE: LazyLock<Functions> = LazyLock::new(|| {
        // SAFETY: The tests are run with a library that fits the bindings.
        let mut table = unsafe { load_from(&*crate::harness::LIBRARY) }.unwrap();
        macro_rules! watch {
            ($($how:ident $name:ident($($argument:ident: $type:ty),*) $(-> $code:ty)?;)*) => {$({
                #[allow(non_snake_case)]
                unsafe extern "C" fn $name($($argument: $type),*) $(-> $code)? {
                    // SAFETY: The caller's arguments go on unchanged.
                    $how(stringify!($name), || unsafe { load().unwrap().$name($($argument),*) })
                }
                table.$name = Ok($name);
            })*};
        }
        type Handle = ptl_handle_any_t;
        watch! {
            acquire PtlInit() -> c_int;
            acquire PtlNIInit(a: ptl_interface_t, b: c_uint, c: ptl_pid_t, d: *const ptl_ni_limits_t,
                e: *mut ptl_ni_limits_t, f: *mut Handle) -> c_int;
            acquire PtlGetPhysId(a: Handle, b: *mut ptl_process_t) -> c_int;
            acquire PtlSetMap(a: Handle, b: ptl_size_t, c: *const ptl_process_t) -> c_int;
            acquire PtlEQAlloc(a: Handle, b: ptl_size_t, c: *mut Handle) -> c_int;
            acquire PtlCTAlloc(a: Handle, b: *mut Handle) -> c_int;
            acquire PtlPTAlloc(a: Handle, b: c_uint, c: Handle, d: ptl_pt_index_t, e: *mut ptl_pt_index_t) -> c_int;
            acquire PtlMDBind(a: Handle, b: *const ptl_md_t, c: *mut Handle) -> c_int;
            acquire PtlMEAppend(a: Handle, b: ptl_pt_index_t, c: *const ptl_me_t, d: ptl_list_t, e: *mut c_void,
                f: *mut Handle) -> c_int;
            acquire PtlLEAppend(a: Handle, b: ptl_pt_index_t, c: *const ptl_le_t, d: ptl_list_t, e: *mut c_void,
                f: *mut Handle) -> c_int;
            acquire PtlGet(a: Handle, b: ptl_size_t, c: ptl_size_t, d: ptl_process_t, e: ptl_pt_index_t,
                f: ptl_match_bits_t, g: ptl_size_t, h: *mut c_void) -> c_int;
            release PtlFini();
            release PtlNIFini(a: Handle) -> c_int;
            release PtlEQFree(a: Handle) -> c_int;
            release PtlCTFree(a: Handle) -> c_int;
            release PtlPTFree(a: Handle, b: ptl_pt_index_t) -> c_int;
            release PtlMDRelease(a: Handle) -> c_int;
            release PtlMEUnlink(a: Handle) -> c_int;
            release PtlLEUnlink(a: Handle) -> c_int;
        }
        table
    });
    // SAFETY: The table behaves as the library does, apart from failures that the library may give too.
    unsafe { Portals::from_functions(&TABLE) }
}
