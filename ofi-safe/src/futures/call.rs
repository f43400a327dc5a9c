//! One operation, from the first try to post it until its outcome is taken.

use std::future::poll_fn;
use std::task::{Poll, Waker};

use super::state::{Call, Outcome, Shared, State, Token};
use crate::{Buffer, Endpoint, Error, Failed, Filter, Result, Ticket, role};

impl<R: role::Role> State<R> {
    /// Runs `attempt`. If it gives [`Error::Again`], the task is woken after the driver's next round.
    pub(super) fn attempt<V>(
        &mut self,
        task: &Waker,
        attempt: impl FnOnce(&mut Endpoint<Token, R>, Token) -> Result<V>,
    ) -> Poll<Result<V>> {
        self.tokens += 1;
        let token = Token(self.tokens);
        match self.endpoint().and_then(|endpoint| attempt(endpoint, token)) {
            Err(Error::Again) => {
                self.refused.push(task.clone());
                // Otherwise the two tasks would wake each other without pause.
                if !self.is_ticking {
                    self.wake_driver();
                }
                Poll::Pending
            }
            result => {
                self.wake_driver();
                Poll::Ready(result)
            }
        }
    }
}

/// Lends the buffer in `slot` to `post`, and puts it back if that is refused.
pub(super) fn lend<V>(slot: &mut Buffer, post: impl FnOnce(Buffer) -> Result<V, Failed<Token>>) -> Result<V> {
    post(std::mem::replace(slot, Buffer::empty())).map_err(|Failed { error, buffer, .. }| {
        *slot = buffer;
        error
    })
}

/// An operation in flight. The endpoint has its buffer, so dropping or forgetting this frees nothing early.
struct Posted<'a, R: role::Role> {
    shared: &'a Shared<R>,
    id: u64,
    filter: Option<Filter>,
    ticket: Option<Ticket>,
}

enum Start<'a, R: role::Role> {
    Posted(Posted<'a, R>),
    /// A message had come for an earlier future.
    Claimed(Outcome),
}

impl<R: role::Role> Shared<R> {
    /// Posts until the endpoint takes the operation, and waits for its end. A receive has a filter and a ticket.
    pub(super) async fn call(
        &self,
        mut buffer: Buffer,
        filter: Option<Filter>,
        mut post: impl FnMut(&mut Endpoint<Token, R>, Buffer, Token) -> Result<Option<Ticket>, Failed<Token>>,
    ) -> Outcome {
        let start = poll_fn(|cx| {
            self.with(|state| {
                if let Some(outcome) = state.claim(filter) {
                    return Poll::Ready(Ok(Start::Claimed(outcome)));
                }
                let attempt = |endpoint: &mut _, token| lend(&mut buffer, |buffer| post(endpoint, buffer, token));
                state.attempt(cx.waker(), attempt).map_ok(|ticket| {
                    state.calls.insert(state.tokens, Call::Awaited(cx.waker().clone(), filter));
                    Start::Posted(Posted { shared: self, id: state.tokens, filter, ticket })
                })
            })
        });
        match start.await {
            Ok(Start::Posted(posted)) => poll_fn(|cx| self.with(|state| posted.poll(state, cx.waker()))).await,
            Ok(Start::Claimed(outcome)) => outcome,
            Err(error) => Err(Failed { error, token: (), buffer }),
        }
    }
}

impl<R: role::Role> Posted<'_, R> {
    fn poll(&self, state: &mut State<R>, task: &Waker) -> Poll<Outcome> {
        // That message is older than any for this receive, which is then abandoned in its turn.
        if let Some(outcome) = state.claim(self.filter) {
            return Poll::Ready(outcome);
        }
        match state.calls.remove(&self.id) {
            Some(Call::Ended(outcome)) => return Poll::Ready(outcome),
            Some(Call::Awaited(earlier, _)) if !earlier.will_wake(task) => state.to_wake.push(earlier),
            _ => {}
        }
        if let Err(error) = state.endpoint() {
            return Poll::Ready(Err(Failed { error, token: (), buffer: Buffer::empty() }));
        }
        state.calls.insert(self.id, Call::Awaited(task.clone(), self.filter));
        Poll::Pending
    }
}

impl<R: role::Role> Drop for Posted<'_, R> {
    fn drop(&mut self) {
        let _task = self.shared.with(|state| match state.calls.remove(&self.id)? {
            Call::Awaited(task, _) => {
                state.calls.insert(self.id, Call::Abandoned(self.filter));
                if let Some((ticket, endpoint)) = self.ticket.zip(state.endpoint().ok()) {
                    // If the provider cannot cancel, the receive stays, and its message is kept.
                    let _ = endpoint.withdraw(ticket);
                    state.wake_driver();
                }
                Some(task)
            }
            Call::Ended(outcome) => {
                state.keep_or_drop(self.filter, outcome);
                None
            }
            Call::Abandoned(_) => None,
        });
    }
}
