//! One status or an array of them, or `MPI_STATUS_IGNORE`.

use mpi_base::Result;
use mpi_chapters::binding::{Outcome, Status};

use super::present;
use crate::abi;

#[derive(Clone, Copy)]
pub struct Statuses {
    first: *mut abi::Status,
    name: &'static str,
}

impl Statuses {
    /// # Safety
    /// See the module above.
    #[inline(always)]
    pub unsafe fn new(first: *mut abi::Status, name: &'static str) -> Self {
        Self { first, name }
    }

    /// Changes a status, unless they are ignored.
    #[inline(always)]
    pub fn update(self, index: usize, change: impl FnOnce(&mut abi::Status)) {
        if !self.first.is_null() && self.first.addr() != abi::STATUS_IGNORE {
            // SAFETY: the array has this element, and nothing else refers to it during the call.
            change(unsafe { &mut *self.first.add(index) });
        }
    }

    /// Changes the status of a call that needs one.
    pub fn edit(self, change: impl FnOnce(&mut abi::Status)) -> Result<()> {
        present(self.first, self.name).map(|_| self.update(0, change))
    }

    #[inline]
    pub fn get(self) -> Result<abi::Status> {
        // SAFETY: it points to a status.
        Ok(unsafe { present(self.first, self.name)?.read() })
    }

    #[inline(always)]
    pub fn set(self, status: Status) {
        self.update(0, |place| place.set(status));
    }

    /// Stores the status of an outcome, and gives its error.
    #[inline(always)]
    pub fn report(self, outcome: Outcome) -> Result<()> {
        self.set(outcome.status);
        outcome.error.map_or(Ok(()), Err)
    }
}
