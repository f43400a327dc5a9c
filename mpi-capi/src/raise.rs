//! How errors leave the library.

use std::ffi::c_int;
use std::sync::Arc;

use mpi_base::Error;
use mpi_chapters::binding::{ErrorHandler, Reporter, default_reporter};

use crate::object::Reporting;
use crate::{abi, last_error, other_abi};

/// The object that a call names, and that its errors are raised on.
#[derive(Clone, Copy)]
pub enum RaisedOn {
    Comm(abi::Comm),
    Win(abi::Win),
    File(abi::File),
    Session(abi::Session),
    Nothing,
}

impl RaisedOn {
    fn reporter(self) -> Option<Arc<Reporter>> {
        match self {
            Self::Comm(comm) => comm.reporter("comm").ok().cloned(),
            Self::Win(win) => win.reporter("win").ok().cloned(),
            Self::File(file) => file.reporter("fh").ok().cloned(),
            Self::Session(session) => session.reporter("session").ok().cloned(),
            Self::Nothing => None,
        }
    }
}

/// Runs the error handler that is in charge, and gives the code to return. With none, the error is fatal.
#[cold]
#[inline(never)]
pub fn raise(error: Error, call: &str, raised_on: RaisedOn) -> c_int {
    let error = other_abi::explain(error);
    let code = last_error::note(call, &error);
    match raised_on.reporter().or_else(|| error.origin().cloned()).or_else(|| default_reporter().cloned()) {
        Some(reporter) => reporter.raise(call, &error, code),
        None => ErrorHandler::fatal().handle(0, call, &error, code),
    }
}
