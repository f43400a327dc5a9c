//! The message of the last error of each class, for `MPI_Error_string`.
//!
//! A code is its class, since programs compare the two. So it cannot carry a message, and the message waits here.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;

use mpi_base::Error;

use crate::abi;

thread_local! {
    static MESSAGES: RefCell<BTreeMap<c_int, String>> = const { RefCell::new(BTreeMap::new()) };
}

/// The code to give the program for an error of a call.
pub fn note(call: &str, error: &Error) -> c_int {
    let code = abi::error_code(error);
    if error.code().is_none() {
        // A destructor of a thread that is ending may call MPI.
        _ = MESSAGES.try_with(|messages| messages.borrow_mut().insert(code, format!("{call}: {error}")));
    }
    code
}

/// What has last caused this code on this thread.
pub fn message(code: c_int) -> Option<String> {
    MESSAGES.try_with(|messages| messages.borrow().get(&code).cloned()).ok()?
}
