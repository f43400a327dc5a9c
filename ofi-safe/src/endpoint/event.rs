//! What polling an endpoint gives.

use std::fmt;

use crate::{Buffer, Code, Error, Kind, Peer};

/// An operation that has succeeded.
///
/// ```
#[doc = loopback!()]
/// endpoint.recv(Filter::masked(0, !0), endpoint.buffer(64)?, ())?;
/// endpoint.inject(Envelope::to(me).tag(7).data(42), b"hello")?;
/// let done = endpoint.next_completion()?;
/// assert_eq!((&done.buffer[..], done.tag, done.data), (&b"hello"[..], Some(7), Some(42)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "fi_cq_tagged_entry")]
#[non_exhaustive]
pub struct Completion<T = ()> {
    /// What it was.
    pub kind: Kind,
    /// The value that it was posted with.
    pub token: T,
    /// Its buffer. After a receive, the length is that of the message.
    pub buffer: Buffer,
    /// The sender's tag, after a tagged receive.
    pub tag: Option<u64>,
    /// The sender's remote completion data, if it gave any.
    pub data: Option<u64>,
    /// The sender, under [`crate::Caps::SOURCE`], if it is in the address vector. To answer any other, see
    /// [`crate::AddressVector::insert_sender`] and [`crate::Caps::SOURCE_ERR`].
    pub source: Option<Peer>,
}

/// An operation that was refused or has failed, with all that it owned. `?` turns it into its [`Error`].
///
/// ```
#[doc = loopback!()]
/// let mut buffer = endpoint.buffer_from(b"hello")?;
/// loop {
///     match endpoint.send(me, buffer, ()) {
///         Ok(()) => break,
///         Err(Failed { error: Error::Again, buffer: back, .. }) => buffer = back,
///         Err(failed) => return Err(failed.error),
///     }
///     endpoint.progress()?;
/// }
/// # Ok::<(), Error>(())
/// ```
#[non_exhaustive]
pub struct Failed<T = ()> {
    /// Why.
    pub error: Error,
    /// The value that it was posted with.
    pub token: T,
    /// Its buffer.
    pub buffer: Buffer,
}

impl<T> From<Failed<T>> for Error {
    fn from(failed: Failed<T>) -> Self {
        failed.error
    }
}

impl<T> fmt::Debug for Failed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failed").field("error", &self.error).field("buffer", &self.buffer).finish_non_exhaustive()
    }
}

impl<T> fmt::Display for Failed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<T> std::error::Error for Failed<T> {}

/// Names a posted receive, to cancel it. Once the receive has ended, the ticket names nothing.
///
/// ```
#[doc = loopback!()]
/// let ticket = endpoint.recv(Filter::any(), endpoint.buffer(64)?, ())?;
/// endpoint.cancel(ticket)?;
/// assert_eq!(endpoint.next_completion().unwrap_err().code(), Some(Code::CANCELLED));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub(crate) endpoint: u64,
    pub(crate) slot: usize,
    pub(crate) serial: u64,
}

/// One entry of a completion queue, or of the event queue of a connection.
///
/// ```
#[doc = loopback!()]
/// let region = endpoint.region(8, Access::REMOTE)?;
/// endpoint.write_with_data(&endpoint.remote(me, region.key())?, 0, endpoint.buffer(8)?, 42, ())?;
/// for _ in 0..2 {
///     match endpoint.wait(None)? {
///         Some(Event::Done(done)) => assert_eq!(done.kind, Kind::Write),
///         Some(Event::RemoteWrite { data, .. }) => assert_eq!(data, 42),
///         other => panic!("{other:?}"),
///     }
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<T = ()> {
    /// An operation has succeeded.
    Done(Completion<T>),
    /// An operation has failed, or was cancelled. The error is an [`Error::Transfer`].
    Failed(Failed<T>),
    /// A peer has written to a region, with remote completion data.
    #[non_exhaustive]
    RemoteWrite {
        /// The peer's data.
        data: u64,
    },
    /// A message has come for [`crate::Endpoint::recv_many`], whose ticket is the token. The receive goes on.
    Message(Completion<Ticket>),
    /// The connection has been made, and takes sends, reads and writes.
    #[doc(alias = "FI_CONNECTED")]
    #[non_exhaustive]
    Connected {
        /// What the listener accepted with. It is empty at the listener's own end.
        data: Box<[u8]>,
    },
    /// The connection has ended, or could not be made. The events of all messages that have come are before this one.
    #[doc(alias = "FI_SHUTDOWN")]
    #[non_exhaustive]
    Disconnected {
        /// Why, unless either end has shut down or gone. [`Code::REFUSED`] stands for a rejection too.
        code: Option<Code>,
        /// What the listener rejected with.
        data: Box<[u8]>,
    },
}
