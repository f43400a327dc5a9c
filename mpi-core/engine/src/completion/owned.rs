//! Ending an operation on behalf of its owner.

use std::ops::ControlFlow::{Break, Continue};
use std::pin::Pin;
use std::task::{Context, Poll};

use mpi_base::Result;

use crate::request::{OwnedRequest, Request};
use crate::status::{Outcome, Status};
use crate::task::{self, Trigger};

impl OwnedRequest {
    /// Ends the operation if it is complete, and makes no progress.
    #[inline(always)]
    pub fn try_finish(&mut self) -> Option<Outcome> {
        let outcome = self.0.try_finish()?;
        self.0 = Request::COMPLETE;
        Some(outcome)
    }

    /// As [`Request::wait_fast`].
    #[inline(always)]
    pub fn finish_fast(&mut self) -> Option<Status> {
        let status = self.0.wait_fast()?;
        self.0 = Request::COMPLETE;
        Some(status)
    }

    /// Has whichever thread makes progress call a function once the operation is complete. One such function may be due.
    pub fn notify(&self, call: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut trigger = Some(Trigger::Completion(self.0));
        let listener = task::spawn(self.0.engine(), async move {
            task::on(|| trigger.take().map_or(Break(()), Continue)).await;
            call();
            Outcome::EMPTY
        });
        listener?.release().free()
    }

    /// As [`finish`](Self::finish), for a call of the program's own. A task on a board gets a glance first.
    #[inline(never)]
    pub fn finish_in_call(self) -> Outcome {
        if !self.0.engine().is_gate_open() {
            task::glance_at(self.0);
        }
        self.finish()
    }

    /// Waits for the operation, and ends it.
    #[inline]
    pub fn finish(mut self) -> Outcome {
        crate::wait::for_request(self.0, || self.try_finish())
    }
}

/// A task waits for an operation with `.await`.
impl Future for OwnedRequest {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Outcome> {
        self.try_finish().map_or_else(|| Trigger::Completion(self.0).pend(), Poll::Ready)
    }
}

impl Drop for OwnedRequest {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.has_ended() {
            abandon(self.0);
        }
    }
}

/// Returns once the operation no longer uses memory that is not its own.
#[cold]
#[inline(never)]
fn abandon(request: Request) {
    let goes_on = request.engine().with(|engine| {
        let is_self_contained = engine.protocol.is_self_contained(request);
        if is_self_contained {
            engine.protocol.requests.detach(request);
        } else if engine.protocol.awaits_collective(request) {
            engine.protocol.cancel(&mut engine.transport, request);
        }
        is_self_contained
    });
    if !goes_on {
        // It fails only for a request that is not live.
        _ = request.cancel();
        request.finish();
    }
}
