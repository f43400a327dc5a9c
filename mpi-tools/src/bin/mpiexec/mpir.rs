//! Shows the ranks to a parallel debugger, through the symbols of `mpir.c`.

use std::ffi::{CStr, c_char, c_int};

use rustix::process::Pid;

use crate::program::c_string;
use crate::verdict;

/// `MPIR_PROCDESC`.
#[repr(C)]
struct Descriptor {
    host_name: *const c_char,
    executable_name: *const c_char,
    pid: c_int,
}

// SAFETY: `mpir.c` defines them so. It only stores the pointer, for a debugger to read.
unsafe extern "C" {
    safe fn keel_is_being_debugged() -> c_int;
    safe fn keel_show_ranks(ranks: *const Descriptor, size: c_int);
}

/// Whether a debugger has started `mpiexec`, and wants to attach to the ranks before they are through `MPI_Init`.
pub fn is_being_debugged() -> bool {
    keel_is_being_debugged() != 0
}

/// Publishes the program and the process of each rank, for as long as `mpiexec` lives. A debugger stops it here.
pub fn show(ranks: &[(&CStr, Pid)]) {
    let host_name = c_string(verdict::host()).into_raw();
    let mut table = Vec::with_capacity(ranks.len());
    for alike in ranks.chunk_by(|one, next| one.0 == next.0) {
        let executable_name = alike[0].0.to_owned().into_raw();
        table.extend(alike.iter().map(|(_, pid)| Descriptor { host_name, executable_name, pid: pid.as_raw_pid() }));
    }
    keel_show_ranks(table.leak().as_ptr(), ranks.len() as c_int);
}
