//! Shows the ranks to a parallel debugger, through the symbols of `mpir.c`.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int};

use crate::program::c_string;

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

/// Publishes the host, the program and the process of each rank, for as long as `mpiexec` lives. A debugger stops it here.
pub fn show<'a>(ranks: impl Iterator<Item = (&'a str, &'a CStr, c_int)>) {
    let mut texts = HashMap::new();
    let mut lasting = |text: CString| *texts.entry(text).or_insert_with_key(|text| text.clone().into_raw());
    let describe = |(host, program, pid): (_, &CStr, _)| Descriptor {
        host_name: lasting(c_string(host)),
        executable_name: lasting(program.into()),
        pid,
    };
    let table = ranks.map(describe).collect::<Vec<_>>().leak();
    keel_show_ranks(table.as_ptr(), table.len() as c_int);
}
