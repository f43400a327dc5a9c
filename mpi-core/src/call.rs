//! Names the program's line in errors, and in reports of deadlocks.

use mpi_base::Result;
pub(crate) use mpi_site::RustCall;

/// Does the work of a public function, which has `#[track_caller]`. The work runs none of the program's own calls.
#[track_caller]
#[inline(always)]
pub(crate) fn call<T>(name: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    resume(RustCall::here(name), work)
}

/// Does more of the work of a call.
#[inline(always)]
pub(crate) fn resume<T>(call: RustCall, work: impl FnOnce() -> Result<T>) -> Result<T> {
    call.during(work).map_err(|error| error.with_call(call))
}
