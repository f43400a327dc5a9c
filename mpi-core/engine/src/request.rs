//! The names of operations that have started, and the kinds of request that higher layers supply.

use std::any::Any;
use std::sync::Arc;

use mpi_base::Result;

use crate::status::Outcome;

/// A request, by a number of 30 bits. A number that names none gets an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request(u32);

impl Request {
    pub(crate) const MAX_BITS: u32 = (1 << 30) - 1;

    /// Stands for every operation that was complete when it started, and takes no slot.
    pub const COMPLETE: Self = Self(Self::MAX_BITS);

    /// The request with this number.
    ///
    /// # Safety
    /// The safe API is not in use in this process: its requests guard memory, and must not be ended behind its back.
    #[inline]
    #[allow(unsafe_code)]
    pub unsafe fn from_handle(bits: u32) -> Self {
        Self::from_bits(bits)
    }

    #[inline]
    pub(crate) fn from_bits(bits: u32) -> Self {
        Self(bits & Self::MAX_BITS)
    }

    /// Its number.
    #[inline]
    pub fn to_bits(self) -> u32 {
        self.0
    }
}

/// The user's side of a generalised request.
pub trait GeneralRequest: Send + Sync {
    /// Tells how the operation ended.
    fn query(&self) -> Outcome;
    /// Releases the user's state.
    fn free(&self) -> Result<()>;
    /// Tries to cancel the operation.
    fn cancel(&self, complete: bool) -> Result<()>;
}

/// What a persistent request does each time that it is started.
pub trait Persistent: Any + Send + Sync {
    /// Starts one use.
    fn start(self: Arc<Self>) -> Result<Request>;
}

impl<F: Fn() -> Result<Request> + Send + Sync + 'static> Persistent for F {
    fn start(self: Arc<Self>) -> Result<Request> {
        self()
    }
}
