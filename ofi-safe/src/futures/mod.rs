//! Operations as futures.
//!
//! ```text
//! task ──posts──▶ Endpoint ◀──polls── Driver ◀──wakes── Reactor ◀── descriptor, timer
//!   ▲                                   │
//!   └──────── wakes, with the outcome ──┘
//! ```

mod call;
pub(crate) mod driver;
pub(crate) mod listener;
pub(crate) mod reactor;
pub(crate) mod state;
pub(crate) mod thread;
#[cfg(feature = "tokio")]
pub(crate) mod tokio;

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use self::call::lend;
use self::reactor::Sleeper;
use self::state::Shared;
use crate::{
    Buffer, Completion, Driver, Endpoint, Envelope, Event, Failed, Filter, Reactor, RemoteRegion, Result, Ticket,
    Token, role,
};

/// An [`Endpoint`] whose operations are awaited, under any executor. Clones share it, among tasks and threads.
///
/// An operation is posted when its future is first polled, and waits while the endpoint says [`crate::Error::Again`].
/// The endpoint owns the buffer, so a future can be dropped or forgotten at any time. A send, a read or a write that
/// has been posted then goes on, and its outcome is dropped.
///
/// Open the queue with [`crate::Wait::Fd`] if the provider can. Without a descriptor, and with `sockets`, the
/// [`Driver`] polls each millisecond.
///
/// ```
/// use futures_lite::future::{block_on, zip};
/// use ofi_safe::*;
///
/// let domain = Hints::new().provider("tcp").source("127.0.0.1").first()?.open()?;
/// let peers = domain.address_vector(1)?;
/// let endpoint = domain.endpoint(&peers, domain.completion_queue(64, Wait::Fd)?, &[])?;
/// let me = peers.insert(&endpoint.address()?)?;
/// let (hello, room) = (endpoint.buffer_from_shared("hello")?, endpoint.buffer(64)?);
///
/// let (endpoint, driver) = AsyncEndpoint::new(endpoint, ThreadReactor::new()?)?;
/// std::thread::spawn(|| block_on(driver));
/// let (sent, received) = block_on(zip(endpoint.send(me, hello), endpoint.recv(Filter::any(), room)));
/// assert_eq!(*received?.buffer, *sent?.buffer);
/// # Ok::<(), Error>(())
/// ```
pub struct AsyncEndpoint<R: role::Role = role::Duplex>(Arc<Handle<R>>);

/// Tells the driver when the last clone has gone.
struct Handle<R: role::Role>(Arc<Shared<R>>);

impl<R: role::Role> AsyncEndpoint<R> {
    /// Takes the endpoint over. Nothing completes unless the driver is spawned, or awaited beside the operations.
    pub fn new(endpoint: Endpoint<Token, R>, reactor: impl Reactor) -> Result<(Self, Driver<R>)> {
        let sleeper = Sleeper::new(reactor, endpoint.wait_fd().ok())?;
        let shared = Arc::new(Shared::new(endpoint));
        Ok((Self(Arc::new(Handle(shared.clone()))), Driver { shared, sleeper }))
    }

    /// Lends the endpoint, for buffers, regions, peers and all else that does not wait. `work` runs under this value's
    /// lock, so it must not use this value or drop one of its futures. An event that it polls reaches no future.
    pub fn with<V>(&self, work: impl FnOnce(&mut Endpoint<Token, R>) -> Result<V>) -> Result<V> {
        self.0.0.with(|state| {
            state.wake_driver();
            work(state.endpoint()?)
        })
    }

    /// Awaits any one operation, such as an atomic one. `post` runs as in [`AsyncEndpoint::with`], until it is not
    /// refused with [`crate::Error::Again`].
    ///
    /// ```
    /// use ofi_safe::{AsyncEndpoint, AtomicOp, RemoteRegion, Result};
    ///
    /// async fn take_a_number(endpoint: &AsyncEndpoint, counter: &RemoteRegion) -> Result<Option<u64>> {
    ///     let buffer = endpoint.with(|ep| ep.buffer(16))?;
    ///     let add = endpoint.run(buffer, |ep, buffer, token| {
    ///         ep.fetch_atomic(AtomicOp::Sum, counter, 0, &[1u64], buffer, token)
    ///     });
    ///     Ok(add.await?.buffer.values().next())
    /// }
    /// ```
    pub async fn run(
        &self,
        buffer: Buffer,
        mut post: impl FnMut(&mut Endpoint<Token, R>, Buffer, Token) -> Result<(), Failed<Token>>,
    ) -> Result<Completion, Failed> {
        self.0.0.call(buffer, None, |endpoint, buffer, token| post(endpoint, buffer, token).map(|()| None)).await
    }

    /// The next event that no future waits for: a peer's write with data, all those of [`AsyncEndpoint::recv_many`],
    /// those of a connection, and errors that belong to no operation. They are kept until they are taken, without
    /// bound. Dropping the future loses none.
    pub async fn event(&self) -> Result<Event> {
        poll_fn(|cx| {
            self.0.0.with(|state| {
                if let Some(event) = state.events.pop_front() {
                    return Poll::Ready(event);
                }
                state.endpoint()?;
                if !state.readers.iter().any(|reader| reader.will_wake(cx.waker())) {
                    state.readers.push(cx.waker().clone());
                }
                Poll::Pending
            })
        })
        .await
    }

    /// For what is over once it has been posted.
    async fn retry<V>(&self, mut attempt: impl FnMut(&mut Endpoint<Token, R>, Token) -> Result<V>) -> Result<V> {
        poll_fn(|cx| self.0.0.with(|state| state.attempt(cx.waker(), &mut attempt))).await
    }
}

impl<R: role::Transmits> AsyncEndpoint<R> {
    /// As [`Endpoint::send`].
    pub async fn send(&self, envelope: impl Into<Envelope>, buffer: Buffer) -> Result<Completion, Failed> {
        let envelope = envelope.into();
        self.run(buffer, |endpoint, buffer, token| endpoint.send(envelope, buffer, token)).await
    }

    /// As [`Endpoint::inject`]. The message may be lost if the endpoint closes at once.
    pub async fn inject(&self, envelope: impl Into<Envelope>, bytes: &[u8]) -> Result<()> {
        let envelope = envelope.into();
        self.retry(|endpoint, _| endpoint.inject(envelope, bytes)).await
    }

    /// As [`Endpoint::read`].
    pub async fn read(&self, from: &RemoteRegion, offset: usize, buffer: Buffer) -> Result<Completion, Failed> {
        self.run(buffer, |endpoint, buffer, token| endpoint.read(from, offset, buffer, token)).await
    }

    /// As [`Endpoint::write`].
    pub async fn write(&self, to: &RemoteRegion, offset: usize, buffer: Buffer) -> Result<Completion, Failed> {
        self.run(buffer, |endpoint, buffer, token| endpoint.write(to, offset, buffer, token)).await
    }
}

impl<R: role::Receives> AsyncEndpoint<R> {
    /// As [`Endpoint::recv`]. Dropping the future cancels the receive, and loses no message: one that has come goes to
    /// the next receive with an equal filter, which gives it in the earlier buffer and drops its own.
    pub async fn recv(&self, filter: Filter, buffer: Buffer) -> Result<Completion, Failed> {
        self.0
            .0
            .call(buffer, Some(filter), |endpoint, buffer, token| endpoint.recv(filter, buffer, token).map(Some))
            .await
    }

    /// Posts as [`Endpoint::recv_many`]. The messages and the end come from [`AsyncEndpoint::event`].
    pub async fn recv_many(&self, filter: Filter, mut buffer: Buffer, longest: usize) -> Result<Ticket, Failed> {
        let post = |endpoint: &mut Endpoint<Token, R>, token| {
            lend(&mut buffer, |buffer| endpoint.recv_many(filter, buffer, longest, token))
        };
        let posted = self.retry(post).await;
        posted.map_err(|error| Failed { error, token: (), buffer })
    }
}

impl<R: role::Role> Drop for Handle<R> {
    fn drop(&mut self) {
        self.0.with(|state| {
            state.has_handles = false;
            state.wake_driver();
        });
    }
}

impl<R: role::Role> Clone for AsyncEndpoint<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<R: role::Role> fmt::Debug for AsyncEndpoint<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncEndpoint").finish_non_exhaustive()
    }
}
