//! The names of operations that have started, and the kinds of request that higher layers supply.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use mpi_base::Result;

use crate::status::Outcome;

/// A request, by a number of 30 bits. A number that names none gets an error.
///
/// ```text
/// of the first engine   │ 0 │ 5: uses of its slot  │ 24: slot             │
/// of any other          │ 1 │ 4: engine │ 3: uses     │ 22: slot          │
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request(u32);

impl Request {
    pub(crate) const MAX_BITS: u32 = (1 << 30) - 1;

    const OF_SIDE_ENGINE: u32 = 1 << 29;
    const ENGINE_SHIFT: u32 = 25;

    /// Stands for every operation that was complete when it started, and takes no slot.
    pub const COMPLETE: Self = Self(Self::MAX_BITS);

    /// The request with this number.
    ///
    /// # Safety
    /// It is none of the safe API's, which guard memory, and must not be ended behind its back.
    #[inline]
    #[allow(unsafe_code)]
    pub unsafe fn from_handle(bits: u32) -> Self {
        Self::from_bits(bits)
    }

    #[inline]
    pub(crate) fn from_bits(bits: u32) -> Self {
        Self(bits & Self::MAX_BITS)
    }

    /// The first number of an engine's, and the masks of the slot and of the uses in those.
    pub(crate) fn format(engine: usize) -> (u32, u32, u32) {
        match engine as u32 {
            0 => (0, (1 << 24) - 1, 31 << 24),
            engine => (Self::OF_SIDE_ENGINE | engine << Self::ENGINE_SHIFT, (1 << 22) - 1, 7 << 22),
        }
    }

    /// The number of its engine, unless that is the first.
    #[inline(always)]
    pub(crate) fn side_engine(self) -> Option<usize> {
        (self.0 & Self::OF_SIDE_ENGINE != 0).then_some((self.0 >> Self::ENGINE_SHIFT & 15) as usize)
    }

    /// Its number.
    #[inline]
    pub fn to_bits(self) -> u32 {
        self.0
    }
}

/// An operation that has started, and the duty to see it through.
///
/// A buffer has no lifetime, so an operation that its starter has left behind, as by an early `?`, could go on using
/// memory that has been freed. So dropping this cancels a send or a receive that borrows memory, and waits if it is
/// too late for that; one that borrows none goes on by itself. A task cannot be cancelled, and is waited for. It must
/// not be dropped inside the engine.
#[must_use = "dropping it cancels the operation, or waits for it"]
pub struct OwnedRequest(pub(crate) Request);

impl OwnedRequest {
    /// An operation that has ended.
    pub const COMPLETE: Self = Self(Request::COMPLETE);

    /// Its number, to test or to cancel it by.
    #[inline(always)]
    pub fn id(&self) -> Request {
        self.0
    }

    /// Whether it was complete when it started, or has been finished since.
    #[inline(always)]
    pub fn has_ended(&self) -> bool {
        self.0 == Request::COMPLETE
    }

    /// Leaves the operation to whoever has its number.
    ///
    /// # Safety
    /// The memory that the operation borrows stays valid until it is complete, even if it is never waited for.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub unsafe fn into_raw(self) -> Request {
        self.release()
    }

    #[inline(always)]
    pub(crate) fn release(self) -> Request {
        ManuallyDrop::new(self).0
    }
}

impl From<Request> for OwnedRequest {
    #[inline(always)]
    fn from(request: Request) -> Self {
        Self(request)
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
    fn start(self: Arc<Self>) -> Result<OwnedRequest>;

    /// The standard forbids cancelling or freeing a partitioned request while it is active.
    fn is_partitioned(&self) -> bool {
        false
    }
}

impl<F: Fn() -> Result<OwnedRequest> + Send + Sync + 'static> Persistent for F {
    fn start(self: Arc<Self>) -> Result<OwnedRequest> {
        self()
    }
}
