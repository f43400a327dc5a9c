//! What a C or C++ program has printed, and its runtime still holds.

use std::ffi::c_void;
use std::{io, ptr};

use rustix::fs::{FileType, fstat};

use crate::peer;

// SAFETY: these are the C library's declarations.
unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> usize;
}

/// Has C's `stdout` write each line at once if a launcher has made it a pipe, so that none is lost with a rank that is
/// killed. It is meant to run before `main`, which may then choose otherwise.
pub fn buffer_by_line() {
    let is_pipe = |kind| matches!(kind, FileType::Fifo | FileType::Socket);
    if peer::expected_rank().is_none()
        || !fstat(io::stdout()).is_ok_and(|status| is_pipe(FileType::from_raw_mode(status.st_mode)))
    {
        return;
    }
    // SAFETY: the C library keeps this stream's memory even after it is closed. With no buffer, it has not been used.
    unsafe {
        if __fbufsize(stdout) == 0 {
            libc::setvbuf(stdout, ptr::null_mut(), libc::_IOLBF, 0);
        }
    }
}

/// Writes out what a C or C++ program has printed. Flushing all streams could wait for a thread that is reading one.
pub(crate) fn flush_c_output() {
    // SAFETY: the C library keeps this stream's memory even after it is closed, and locks it.
    unsafe { libc::fflush(stdout) };
    flush_cout();
}

/// After `sync_with_stdio(false)`, the `std::cout` of libstdc++ has a buffer of its own.
fn flush_cout() {
    type Flush = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
    // SAFETY: the names are those of `std::cout` and `std::ostream::flush()`, which has this signature. The object
    // begins with the address of its virtual table, which is null until it has been constructed.
    unsafe {
        let [cout, flush] = [c"_ZSt4cout", c"_ZNSo5flushEv"].map(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
        if !cout.is_null() && !flush.is_null() && cout.cast::<usize>().read() != 0 {
            std::mem::transmute::<*mut c_void, Flush>(flush)(cout);
        }
    }
}
