//! How errors leave the library.

use std::ffi::c_int;
use std::sync::Arc;

use mpi_base::{Error, Peer};
use mpi_chapters::binding::{
    ErrorHandler, Reporter, Window, confine_abort, default_reporter, initial_error_handler, make_progress_after,
};

use crate::object::{Reporting, Resolve};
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

/// Runs the error handler that is in charge, and gives the code to return. With none, that is the initial one.
#[cold]
#[inline(never)]
pub fn raise(error: Error, call: &str, raised_on: RaisedOn) -> c_int {
    make_progress_after(&error);
    let error = other_abi::explain(error);
    let code = last_error::note(call, &error);
    match raised_on.reporter().or_else(|| error.origin().cloned()).or_else(|| default_reporter().cloned()) {
        Some(reporter) => {
            if Arc::ptr_eq(&reporter.handler(), ErrorHandler::abort()) {
                members_of(&reporter).into_iter().for_each(|members| confine_abort(members.into_iter(), code));
            }
            reporter.raise(call, &error, code)
        }
        None => initial_error_handler().map_or(ErrorHandler::fatal(), |(it, _)| it).handle(0, call, &error, code),
    }
}

/// The processes that `MPI_ERRORS_ABORT` ends: those of the communicator, window or file whose handler it is.
fn members_of(reporter: &Arc<Reporter>) -> Option<Vec<Peer>> {
    let (handle, is_it) = (reporter.label.get() as usize, |other| Arc::ptr_eq(other, reporter));
    let comm = abi::Comm(handle).resolve("").ok().filter(|comm| is_it(&comm.reporter));
    let window = abi::Win(handle).resolve("").ok().filter(|window| is_it(&window.reporter)).map(Window::group);
    let file = abi::File(handle).resolve("").ok().filter(|file| is_it(&file.reporter)).map(|file| file.group());
    comm.map(|comm| comm.members().collect()).or(window.or(file).map(|group| group.peers().collect()))
}
