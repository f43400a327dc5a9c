//! Generalised requests.

use std::ffi::c_int;
use std::sync::{Arc, OnceLock};

use mpi_base::{Error, Result};
use mpi_chapters::binding::{self, GeneralRequest, Outcome, Request, Status};

use super::NewRequest;
use crate::abi;
use crate::argument::{Address, Callback, Handle};

/// A user's function, and what to say of its errors.
type Hook<F> = (F, Callback);

struct Hooks {
    query: Hook<unsafe extern "C-unwind" fn(usize, *mut abi::Status) -> c_int>,
    free: Hook<unsafe extern "C-unwind" fn(usize) -> c_int>,
    cancel: Hook<unsafe extern "C-unwind" fn(usize, c_int) -> c_int>,
    state: usize,
    /// What the function that polls it has returned, if that is an error.
    failure: Arc<OnceLock<Error>>,
}

impl GeneralRequest for Hooks {
    fn query(&self) -> Outcome {
        let mut status = abi::Status::default();
        status.set(Status::EMPTY);
        // SAFETY: the arguments are those that the standard promises the function.
        let code = unsafe { self.query.0(self.state, &mut status) };
        Outcome { status: status.get(), error: self.failure.get().cloned().or(self.query.1.check_code(code).err()) }
    }

    fn free(&self) -> Result<()> {
        // SAFETY: the argument is the one that the standard promises the function.
        self.free.1.check_code(unsafe { self.free.0(self.state) })
    }

    fn cancel(&self, complete: bool) -> Result<()> {
        // SAFETY: the arguments are those that the standard promises the function.
        self.cancel.1.check_code(unsafe { self.cancel.0(self.state, complete.into()) })
    }
}

pub fn grequest_start(
    query: Callback,
    free: Callback,
    cancel: Callback,
    state: Address,
    request: NewRequest,
) -> Result<()> {
    start([query, free, cancel], None, state, request)
}

/// With a function to `poll`, as MPICH has it, progress calls that until the request is complete.
pub fn start(
    [query, free, cancel]: [Callback; 3],
    poll: Option<Callback>,
    state: Address,
    request: NewRequest,
) -> Result<()> {
    binding::world()?;
    let (state, failure) = (state.value(), Arc::<OnceLock<Error>>::default());
    // SAFETY: the fields have the standard's types for these three arguments.
    let hooks = unsafe {
        Hooks {
            query: (query.function()?, query),
            free: (free.function()?, free),
            cancel: (cancel.function()?, cancel),
            state,
            failure: failure.clone(),
        }
    };
    let general = Request::general(hooks)?;
    request.hold(general)?;
    let Some(poll) = poll else { return Ok(()) };
    // SAFETY: that is MPICH's type for it.
    let function = unsafe { poll.function::<unsafe extern "C-unwind" fn(usize, *mut abi::Status) -> c_int>() }?;
    general.poll_general(move || {
        // SAFETY: the arguments are those that MPICH promises the function.
        if let Err(error) = poll.check_code(unsafe { function(state, &mut abi::Status::default()) }) {
            failure.get_or_init(|| error);
            // It fails if the function has completed it too.
            _ = general.complete_general();
        }
    })
}

pub fn grequest_complete(request: Handle<abi::Request>) -> Result<()> {
    request.get()?.complete_general()
}
