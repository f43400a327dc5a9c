//! The boundary with C: arguments out, results in, and calls that finish later.

mod arguments;
mod completion;
mod memory;
mod records;
mod results;

pub(crate) use arguments::{Arguments, own_key, proc_to_c, to_array};
pub(crate) use completion::{Pending, Reply, on_done, on_found, on_info, on_registered, on_spawned};
pub(crate) use memory::{elements, free_later, proc_from_c, text};
use pmix_sys::{Functions, PMIX_OPERATION_SUCCEEDED, PMIX_SUCCESS, pmix_status_t};

use crate::{Error, Result, Status};

/// The loaded library.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Native(pub(crate) &'static pmix_sys::Library);

impl std::ops::Deref for Native {
    type Target = Functions;

    fn deref(&self) -> &Functions {
        &self.0.functions
    }
}

impl Native {
    pub(crate) fn check(self, call: &'static str, status: pmix_status_t) -> Result<()> {
        match status {
            PMIX_SUCCESS | PMIX_OPERATION_SUCCEEDED => Ok(()),
            _ => Err(self.error(call, status)),
        }
    }

    pub(crate) fn error(self, call: &'static str, status: pmix_status_t) -> Error {
        // SAFETY: the call takes any code at any time, and returns a static string.
        Error::Call { call, status: Status(status), text: unsafe { text(self.PMIx_Error_string(status)) } }
    }
}
