//! Calls that have been started.

use std::ffi::c_void;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pmix_sys::pmix_status_t;

use crate::native::{Arguments, Pending, Reply};
use crate::{Client, Result};

type Finish<T> = Box<dyn FnOnce(Result<Reply>) -> Result<T> + Send + Sync>;

/// A call that goes on while this process does other work. It is a future for any executor, and can be waited for
/// without one. It keeps PMIx initialised.
///
/// It borrows nothing, so it may be dropped or forgotten at any time. Neither cancels the call.
///
/// ```
#[doc = launched!()]
/// use pmix_safe::{Client, Info, Key, keys};
///
/// const PORT: Key<u16> = Key::new("demo.port");
/// let client = Client::init()?;
/// let lookup = client.start_lookup(PORT, &Info::new().with(keys::WAIT, 1))?;
/// let publish = client.start_publish(&Info::new().with(PORT, 7000u16))?;
/// let found = futures_lite::future::block_on(async {
///     publish.await?;
///     lookup.await
/// })?;
/// assert_eq!(found, Some((client.me().clone(), 7000)));
/// # Ok::<(), pmix_safe::Error>(())
/// ```
#[must_use = "only waiting tells whether the call succeeded"]
pub struct Request<T> {
    pending: Pending,
    /// Turns the reply into the result, on the thread that asks for it.
    finish: Option<Finish<T>>,
    client: Client,
}

impl Client {
    /// # Safety
    /// As for [`Pending::start`].
    pub(super) unsafe fn start(
        &self,
        call: &'static str,
        arguments: Arguments,
        start: impl FnOnce(*mut c_void) -> pmix_status_t,
    ) -> Result<Request<Reply>> {
        // SAFETY: the contract is the same.
        Ok(Request::new(self, unsafe { Pending::start(self.native(), call, arguments, start) }?))
    }
}

impl Request<Reply> {
    pub(super) fn new(client: &Client, pending: Pending) -> Self {
        Self { pending, finish: Some(Box::new(|reply| reply)), client: client.clone() }
    }

    pub(super) fn finish<T>(
        self,
        finish: impl FnOnce(Result<Reply>) -> Result<T> + Send + Sync + 'static,
    ) -> Request<T> {
        Request { pending: self.pending, finish: Some(Box::new(finish)), client: self.client }
    }

    pub(super) fn map<T>(self, read: impl FnOnce(Reply) -> Result<T> + Send + Sync + 'static) -> Request<T> {
        self.finish(|reply| read(reply?))
    }
}

impl<T> Request<T> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.wait_for(Duration::ZERO)
    }

    /// Waits for at most `limit`, and says whether the call is done.
    pub fn wait_for(&self, limit: Duration) -> bool {
        self.pending.wait_for(limit)
    }

    /// Waits for the result.
    ///
    /// # Panics
    /// If the request has given its result as a future.
    pub fn wait(mut self) -> Result<T> {
        self.result(self.pending.wait())
    }

    fn result(&mut self, reply: Result<Reply>) -> Result<T> {
        self.finish.take().expect("a request gives its result once")(reply)
    }
}

impl<T> Future for Request<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.pending.poll(context.waker()).map(|reply| self.result(reply))
    }
}

impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("is_done", &self.is_done()).finish()
    }
}
