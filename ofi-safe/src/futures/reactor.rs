//! What an executor must offer, and how that is used so that no wake-up is lost.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::task::{Context, Poll};
use std::time::Duration;

use crate::Result;
use crate::completion::wait::is_readable;
use crate::error::cannot;

/// An edge-triggered event loop with a timer. [`crate::ThreadReactor`] serves any executor, and `TokioReactor` tokio.
///
/// One that has only a timer is slow, but right:
///
/// ```
/// use std::task::{Context, Poll};
/// use std::{io, os::fd::OwnedFd, thread, time::Duration};
///
/// struct Naps;
///
/// impl ofi_safe::Reactor for Naps {
///     fn watch(&mut self, _: OwnedFd) -> io::Result<()> {
///         Ok(())
///     }
///
///     fn poll_edge(&mut self, cx: &mut Context<'_>, limit: Duration) -> Poll<io::Result<()>> {
///         let waker = cx.waker().clone();
///         thread::spawn(move || {
///             thread::sleep(limit);
///             waker.wake();
///         });
///         Poll::Pending
///     }
/// }
/// ```
pub trait Reactor: Send + 'static {
    /// Starts to watch `fd` for becoming readable. This is called once, or never if the provider has no descriptor.
    fn watch(&mut self, fd: OwnedFd) -> io::Result<()>;

    /// Gives `Ready`, and forgets the edge, if the descriptor has become readable since the last `Ready`. Otherwise has
    /// the task woken when it does, or after `limit`, whichever is first.
    fn poll_edge(&mut self, cx: &mut Context<'_>, limit: Duration) -> Poll<io::Result<()>>;
}

/// How often a task only yields after some work, before it polls by the timer.
const YIELDS: u32 = 32;
/// The timer while the descriptor cannot be relied on.
const TICK: Duration = Duration::from_millis(1);
/// The timer while it can. Providers have timeouts of their own that only polling serves, as `ofi_rxd` for lost
/// packets.
const IDLE: Duration = Duration::from_millis(100);

/// Puts a task to sleep on a provider's descriptor.
///
/// An edge is sure to follow only if the provider has armed the descriptor and that is not readable now. That of
/// `tcp;ofi_rxm` often is: it looks at connection requests only every 10 ms, and leaves them until then.
pub(super) struct Sleeper {
    reactor: Box<dyn Reactor>,
    /// Rounds since the last one that found work.
    idle_rounds: u32,
    pub(super) has_descriptor: bool,
}

impl Sleeper {
    pub(super) fn new(mut reactor: impl Reactor, fd: Option<BorrowedFd<'_>>) -> Result<Self> {
        if let Some(fd) = fd {
            fd.try_clone_to_owned()
                .and_then(|fd| reactor.watch(fd))
                .map_err(cannot("watch the provider's descriptor"))?;
        }
        Ok(Self { reactor: Box::new(reactor), idle_rounds: 0, has_descriptor: fd.is_some() })
    }

    pub(super) fn found_work(&mut self) {
        self.idle_rounds = 0;
    }

    /// Has the task woken when it should poll again. `is_quiet` is what [`is_quiet`] has just said.
    pub(super) fn sleep(&mut self, cx: &mut Context<'_>, is_quiet: bool) -> Result<()> {
        self.idle_rounds = self.idle_rounds.saturating_add(1);
        if is_quiet || self.idle_rounds > YIELDS {
            match self.reactor.poll_edge(cx, if is_quiet { IDLE } else { TICK }) {
                Poll::Pending => return Ok(()),
                Poll::Ready(result) => result.map_err(cannot("wait for the provider's descriptor"))?,
            }
        }
        cx.waker().wake_by_ref();
        Ok(())
    }
}

/// Whether new work on this descriptor, which has just been armed, will be an edge.
pub(super) fn is_quiet(armed: BorrowedFd<'_>) -> bool {
    !is_readable(armed, 0)
}
