//! Waiting for requests to connect.

use std::fmt;
use std::future::poll_fn;
use std::task::{Context, Poll};

use super::reactor::{Sleeper, is_quiet};
use crate::{Listener, Reactor, Request, Result};

/// A [`Listener`] whose requests are awaited. It needs no driver.
///
/// ```
/// use ofi_safe::*;
///
/// async fn accept(listener: &mut AsyncListener) -> Result<(AsyncEndpoint<role::Connected>, Driver<role::Connected>)> {
///     let request = listener.request().await?;
///     let queue = listener.get_ref().domain().completion_queue(64, Wait::Fd)?;
///     AsyncEndpoint::new(request.accept(b"", queue, &[])?, ThreadReactor::new()?)
/// }
/// ```
pub struct AsyncListener {
    sleeper: Sleeper,
    listener: Listener,
}

impl AsyncListener {
    /// Without [`crate::Wait::Fd`], the listener is polled each millisecond.
    pub fn new(listener: Listener, reactor: impl Reactor) -> Result<Self> {
        Ok(Self { sleeper: Sleeper::new(reactor, listener.wait_fd().ok())?, listener })
    }

    /// The listener, for its address and its domain.
    pub fn get_ref(&self) -> &Listener {
        &self.listener
    }

    /// The next request. Dropping the future loses none.
    pub async fn request(&mut self) -> Result<Request> {
        poll_fn(|cx| self.step(cx).transpose().map_or(Poll::Pending, Poll::Ready)).await
    }

    fn step(&mut self, cx: &mut Context<'_>) -> Result<Option<Request>> {
        if let Some(request) = self.listener.poll()? {
            self.sleeper.found_work();
            return Ok(Some(request));
        }
        let is_armed = self.sleeper.has_descriptor && self.listener.may_sleep()?;
        self.sleeper.sleep(cx, is_armed && is_quiet(self.listener.wait_fd()?)).map(|()| None)
    }
}

impl fmt::Debug for AsyncListener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AsyncListener").field(&self.listener).finish()
    }
}
