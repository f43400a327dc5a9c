//! Generalised requests.

use std::ffi::c_int;

use mpi_base::Result;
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
}

impl GeneralRequest for Hooks {
    fn query(&self) -> Outcome {
        let mut status = abi::Status::default();
        status.set(Status::EMPTY);
        // SAFETY: the arguments are those that the standard promises the function.
        let code = unsafe { self.query.0(self.state, &mut status) };
        Outcome { status: status.get(), error: self.query.1.check_code(code).err() }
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
    binding::world()?;
    // SAFETY: the fields have the standard's types for these three arguments.
    let hooks = unsafe {
        Hooks {
            query: (query.function()?, query),
            free: (free.function()?, free),
            cancel: (cancel.function()?, cancel),
            state: state.value(),
        }
    };
    request.hold(Request::general(hooks)?)
}

pub fn grequest_complete(request: Handle<abi::Request>) -> Result<()> {
    request.get()?.complete_general()
}
