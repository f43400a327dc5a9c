//! Names the program's line in errors, and in reports of deadlocks; and calls the program back.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mpi_base::{Error, Result, report};
use mpi_chapters::binding::make_progress_after;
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
    call.during(work).map_err(|error| fail(call, error))
}

#[cold]
#[inline(never)]
fn fail(call: RustCall, error: Error) -> Error {
    without_unwinding(|| make_progress_after(&error));
    error.with_call(call)
}

/// Runs some of the program's code in a round of progress. A panic would end up in an unrelated call, or end the thread
/// for background progress, and leave an operation that never completes. So it ends the job.
pub(crate) fn call_back<T>(what: &str, work: impl FnOnce() -> T) -> T {
    // The payload is never dropped, since that may panic too.
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_payload| report::abort(101, &format!("{what} has panicked at {}.", report::whereabouts())))
}

/// A wait that panics may leave a receive posted, into memory that unwinding would free.
#[inline(always)]
pub(crate) fn without_unwinding<T>(wait: impl FnOnce() -> T) -> T {
    let guard = scopeguard::guard((), |()| std::process::abort());
    let result = wait();
    scopeguard::ScopeGuard::into_inner(guard);
    result
}
