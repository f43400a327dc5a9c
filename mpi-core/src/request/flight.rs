//! What all kinds of request have in common: testing, waiting, polling and being dropped.

use std::task::{Context, Poll};

use mpi_engine::{Ending, Outcome, OwnedRequest};

use super::dropped;
use super::wake::{self, Alarm};
use crate::call::{RustCall, without_unwinding};

/// What becomes of an operation whose owner is dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// It is cancelled, unless its message has begun to come.
    Receive,
    /// It goes on, unless a panic has dropped it.
    Send,
    /// It goes on, and MPI does not end before it has.
    Collective,
    /// It goes on.
    Local,
}

/// An operation. Its owner must [`abandon`](Self::abandon) it before the memory that it uses goes.
///
/// A bound on [`Wait`](super::Wait) lets a program reach one, so it has no public methods.
pub struct Flight {
    request: OwnedRequest,
    fate: Fate,
    /// The call that has started it.
    pub(crate) call: RustCall,
    alarm: Alarm,
}

impl Flight {
    #[inline(always)]
    pub(crate) fn new(request: OwnedRequest, fate: Fate, call: RustCall) -> Self {
        Self { request, fate, call, alarm: Alarm::default() }
    }

    /// Makes no progress.
    #[inline]
    pub(crate) fn has_completed(&self) -> bool {
        self.request.id().try_end(Ending::Keep).is_some()
    }

    /// Makes progress first.
    pub(crate) fn is_complete(&self) -> bool {
        self.call.during(|| without_unwinding(|| !matches!(self.request.id().test(Ending::Keep), Ok(None))))
    }

    pub(crate) fn poll(&mut self, context: &Context<'_>) -> Poll<()> {
        if wake::is_driven(context.waker()) {
            return if self.has_completed() { Poll::Ready(()) } else { Poll::Pending };
        }
        if self.is_complete() {
            return Poll::Ready(());
        }
        without_unwinding(|| self.alarm.set(&self.request, context.waker()));
        Poll::Pending
    }

    /// Waits for it. Only the first call tells how it has ended.
    #[inline(always)]
    pub(crate) fn finish(&mut self) -> Outcome {
        finish(std::mem::replace(&mut self.request, OwnedRequest::COMPLETE))
    }

    pub(crate) fn cancel(&self) {
        // It fails only for a request that is not live.
        without_unwinding(|| _ = self.request.id().cancel());
    }

    /// Lets go of it, and never waits. If it goes on, it gets what it `uses`, with the bytes of that.
    #[inline(always)]
    pub(crate) fn abandon<U: Send + 'static>(&mut self, uses: impl FnOnce() -> (usize, U)) {
        if !self.request.has_ended() {
            let (bytes, used) = uses();
            self.leave(bytes, Box::new(used));
        }
    }

    #[cold]
    fn leave(&mut self, bytes: usize, used: Box<dyn Send>) {
        if self.fate == Fate::Receive || (self.fate == Fate::Send && std::thread::panicking()) {
            self.cancel();
        }
        let mut request = std::mem::replace(&mut self.request, OwnedRequest::COMPLETE);
        if without_unwinding(|| request.try_finish()).is_some() {
            return;
        }
        match self.fate {
            Fate::Collective => dropped::leave_collective(request, used),
            _ => dropped::keep(request, bytes, used),
        }
    }
}

/// Waits for a request, and ends it.
#[inline(always)]
pub(crate) fn finish(mut request: OwnedRequest) -> Outcome {
    without_unwinding(
        #[inline(always)]
        || match request.finish_fast() {
            Some(status) => Outcome { status, error: None },
            None => request.finish_in_call(),
        },
    )
}
