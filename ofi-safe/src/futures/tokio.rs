//! tokio's reactor.

use std::io;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::runtime::Handle;
use tokio::time::{self, Instant, Sleep};

use crate::error::cannot;
use crate::{AsyncEndpoint, Endpoint, Reactor, Result, Token, role};

/// The [`Reactor`] of a tokio runtime. [`AsyncEndpoint::spawn`] makes one by itself.
///
/// ```
/// # use ofi_safe::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let hints = Hints::new().provider("tcp").source("127.0.0.1").endpoint_type(EndpointType::Connected);
/// let listener = AsyncListener::new(hints.first()?.open()?.listen(Wait::Fd)?, TokioReactor::new()?)?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct TokioReactor {
    runtime: Handle,
    watched: Option<AsyncFd<OwnedFd>>,
    timer: Pin<Box<Sleep>>,
}

impl TokioReactor {
    /// That of the runtime which this is called in.
    ///
    /// # Panics
    /// tokio does, here or when a descriptor is watched, if its runtime was built without timers or without I/O.
    pub fn new() -> Result<Self> {
        let runtime = Handle::try_current().map_err(cannot("find tokio's runtime"))?;
        Ok(Self { runtime, watched: None, timer: Box::pin(time::sleep(Duration::ZERO)) })
    }
}

impl Reactor for TokioReactor {
    fn watch(&mut self, fd: OwnedFd) -> io::Result<()> {
        let _entered = self.runtime.enter();
        // SAFETY: an `OwnedFd` is open and the same while it lives, and nothing reaches it inside the `AsyncFd`.
        self.watched = Some(unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?);
        Ok(())
    }

    fn poll_edge(&mut self, cx: &mut Context<'_>, limit: Duration) -> Poll<io::Result<()>> {
        if let Some(fd) = &self.watched
            && let Poll::Ready(guard) = fd.poll_read_ready(cx)
        {
            return Poll::Ready(guard.map(|mut guard| guard.clear_ready()));
        }
        self.timer.as_mut().reset(Instant::now() + limit);
        self.timer.as_mut().poll(cx).map(Ok)
    }
}

impl<R: role::Role + Send + 'static> AsyncEndpoint<R> {
    /// As [`AsyncEndpoint::new`], with the driver as a task of the tokio runtime that this is called in.
    ///
    /// # Panics
    /// As [`TokioReactor::new`].
    pub fn spawn(endpoint: Endpoint<Token, R>) -> Result<Self> {
        let (handle, driver) = Self::new(endpoint, TokioReactor::new()?)?;
        tokio::spawn(driver);
        Ok(handle)
    }
}
