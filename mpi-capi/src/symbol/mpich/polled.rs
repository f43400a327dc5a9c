//! MPICH's generalised requests that progress polls, so that they need no thread of the program's.

use std::ffi::{c_int, c_void};

use mpi_base::{Result, error};
use mpi_chapters::binding::{Ending, Guarded};

use super::{code, extension};
use crate::abi::{self, InC, Passed};
use crate::argument::{Address, Callback, HandleSlot, Slot};
use crate::call::general_request;
use crate::object::Resolve;

/// The functions that query, free, cancel and poll a request. Polling serves a wait too, so that function is not used.
type Class = [Callback; 4];

/// None is ever freed, in MPICH either.
static CLASSES: Guarded<Vec<Class>> = Guarded::new(Vec::new());

/// # Safety
/// They are functions of MPICH's types.
unsafe fn class_of(functions: [*mut c_void; 4]) -> Class {
    let names = ["query_fn", "free_fn", "cancel_fn", "poll_fn"];
    // SAFETY: the caller's promise.
    std::array::from_fn(|index| unsafe { Callback::new(functions[index], names[index], false) })
}

/// # Safety
/// `request` is null, or points to a handle.
unsafe fn start([query, free, cancel, poll]: Class, state: *mut c_void, request: *mut InC<abi::Request>) -> Result<()> {
    // SAFETY: the caller's promise, and the state is only passed on.
    let (state, request) = unsafe { (Address::new(state, "extra_state"), HandleSlot::new(request, "request")?) };
    general_request::start([query, free, cancel], Some(poll).filter(|poll| poll.address != 0), state, request)
}

extension!([MPIX_Grequest_start PMPIX_Grequest_start] (query: *mut c_void, free: *mut c_void, cancel: *mut c_void,
    poll: *mut c_void, _wait: usize, state: *mut c_void, request: *mut InC<abi::Request>) {
    // SAFETY: the program passes MPICH's arguments.
    code("MPIX_Grequest_start", unsafe { start(class_of([query, free, cancel, poll]), state, request) })
});

extension!([MPIX_Grequest_class_create PMPIX_Grequest_class_create] (query: *mut c_void, free: *mut c_void,
    cancel: *mut c_void, poll: *mut c_void, _wait: usize, class: *mut c_int) {
    // SAFETY: the program passes MPICH's arguments.
    let (functions, class) = unsafe { (class_of([query, free, cancel, poll]), Slot::new(class, "greq_class")) };
    code("MPIX_Grequest_class_create", class.and_then(|class| {
        let mut classes = CLASSES.lock();
        classes.push(functions);
        class.set(classes.len())
    }))
});

extension!([MPIX_Grequest_class_allocate PMPIX_Grequest_class_allocate]
(class: c_int, state: *mut c_void, request: *mut InC<abi::Request>) {
    let found = CLASSES.lock().get((class as usize).wrapping_sub(1)).copied();
    let found = found.ok_or_else(|| error!(Arg, "greq_class is {class}, which MPIX_Grequest_class_create has not given"));
    // SAFETY: the program passes a place for the handle.
    code("MPIX_Grequest_class_allocate", found.and_then(|class| unsafe { start(class, state, request) }))
});

extension!([MPIX_Request_is_complete PMPIX_Request_is_complete] (request: InC<abi::Request>) {
    abi::Request::from_c(request).resolve("request").map_or(true, |request| request.try_end(Ending::Keep).is_some()).into()
});
