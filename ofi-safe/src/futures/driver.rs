//! The one future that polls an endpoint.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::reactor::{Sleeper, is_quiet};
use super::state::{Shared, State};
use crate::{Error, Result, role};

/// The most events in one round, so that other tasks get their turn.
const BUDGET: usize = 64;

/// Moves an [`crate::AsyncEndpoint`] along, which peers' reads and writes need even while nothing is awaited.
///
/// It ends when the last handle has dropped, or when the provider or the reactor fails. The endpoint closes then, or
/// when this drops, and the operations that are still awaited fail with empty buffers.
///
/// ```
#[doc = loopback!()]
/// let endpoint = domain.endpoint(&peers, domain.completion_queue(64, Wait::Fd)?, &[])?;
/// let (endpoint, driver) = AsyncEndpoint::new(endpoint, ThreadReactor::new()?)?;
/// let thread = std::thread::spawn(|| futures_lite::future::block_on(driver));
/// drop(endpoint);
/// thread.join().unwrap()?;
/// # Ok::<(), Error>(())
/// ```
#[must_use = "no operation completes unless the driver is spawned or awaited"]
pub struct Driver<R: role::Role = role::Duplex> {
    pub(super) shared: Arc<Shared<R>>,
    pub(super) sleeper: Sleeper,
}

enum Round {
    Busy,
    Idle { is_quiet: bool },
    Unwanted,
}

impl<R: role::Role> State<R> {
    fn round(&mut self, has_descriptor: bool) -> Result<Round> {
        if !self.has_handles {
            return Ok(Round::Unwanted);
        }
        let mut events = 0;
        while events < BUDGET {
            match self.endpoint()?.poll().transpose() {
                Some(event @ (Ok(_) | Err(Error::Transfer(_)))) => self.dispatch(event),
                Some(Err(error)) => return Err(error),
                None => break,
            }
            events += 1;
        }
        // No descriptor tells when the provider will take an operation again.
        let has_refused = !self.refused.is_empty();
        self.to_wake.append(&mut self.refused);
        self.is_ticking = true;
        if events > 0 {
            return Ok(Round::Busy);
        }
        let endpoint = self.endpoint()?;
        let is_armed = !has_refused && has_descriptor && endpoint.may_sleep()?;
        let is_quiet = is_armed && is_quiet(endpoint.wait_fd()?);
        self.is_ticking = !is_quiet;
        Ok(Round::Idle { is_quiet })
    }
}

impl<R: role::Role> Driver<R> {
    fn step(&mut self, cx: &mut Context<'_>) -> Result<Poll<()>> {
        let task = cx.waker().clone();
        let (earlier, round) =
            self.shared.with(|state| (state.driver.replace(task), state.round(self.sleeper.has_descriptor)));
        // A task that has posted has taken the waker.
        if earlier.is_none() {
            self.sleeper.found_work();
        }
        match round? {
            Round::Busy => {
                self.sleeper.found_work();
                cx.waker().wake_by_ref();
            }
            Round::Idle { is_quiet } => self.sleeper.sleep(cx, is_quiet)?,
            Round::Unwanted => return Ok(Poll::Ready(())),
        }
        Ok(Poll::Pending)
    }

    fn stop(&self, error: Option<Error>) {
        let error = error.unwrap_or(Error::Invalid("the endpoint has closed, since its Driver has dropped"));
        drop(self.shared.with(|state| state.stop(error)));
    }
}

impl<R: role::Role> Future for Driver<R> {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let result = match self.step(cx) {
            Ok(Poll::Pending) => return Poll::Pending,
            result => result.map(drop),
        };
        self.stop(result.clone().err());
        Poll::Ready(result)
    }
}

impl<R: role::Role> Drop for Driver<R> {
    fn drop(&mut self) {
        self.stop(None);
    }
}

impl<R: role::Role> fmt::Debug for Driver<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").finish_non_exhaustive()
    }
}
