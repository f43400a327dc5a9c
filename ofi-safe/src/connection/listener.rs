//! Passive endpoints, and the requests that reach them.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, ptr, slice, thread};

use super::{Connection, fits_private_data};
use crate::completion::events::{Change, EventQueue};
use crate::completion::wait::{Deadline, is_readable};
use crate::discovery::info::OwnedInfo;
use crate::error::check;
use crate::fid::OwnedFid;
use crate::{Access, Address, CompletionQueue, Counter, Domain, Error, Result, Wait, sys};

/// Listens at the source and the service of its domain's [`crate::Hints`], with an event queue of its own.
///
/// Dropping it rejects the requests that have not been taken. It stops listening when those that have are answered too.
/// See [`Connection`] for both ends.
///
/// ```
/// use ofi_safe::{EndpointType, Hints, Wait};
///
/// let hints = Hints::new().provider("tcp").source("127.0.0.1").endpoint_type(EndpointType::Connected);
/// let mut listener = hints.first()?.open()?.listen(Wait::Fd)?;
/// println!("listening at {:?}", listener.address()?.socket_addr());
/// assert!(listener.poll()?.is_none());
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "fid_pep", alias = "fi_passive_ep")]
pub struct Listener {
    /// What [`Listener::may_sleep`] has found.
    found: Option<Request>,
    fid: Arc<OwnedFid<sys::fid_pep>>,
    events: EventQueue,
    domain: Domain,
}

impl Domain {
    /// Opens a listener, whose connections are in this domain.
    #[doc(alias = "fi_listen")]
    pub fn listen(&self, wait: Wait) -> Result<Listener> {
        self.has_connections()?;
        let (events, info) = (EventQueue::open(self, wait)?, self.info().private_copy()?);
        // SAFETY: the domain keeps its fabric open, and the info is a private copy that the endpoint keeps.
        let mut fid = unsafe {
            self.child("fi_passive_ep", |_, out| sys::fi_passive_ep(self.0.fabric, info.as_ptr(), out, ptr::null_mut()))
        }?;
        fid.keep((info, events.fid.clone()));
        // SAFETY: both objects are open, and the queue outlives the endpoint.
        check("fi_pep_bind", fid.with(|pep| unsafe { sys::fi_pep_bind(pep.cast(), events.fid.as_fid(), 0) }))?;
        // SAFETY: the endpoint is open, and has its queue.
        check("fi_listen", fid.with(|pep| unsafe { sys::fi_listen(pep) }))?;
        Ok(Listener { found: None, fid: Arc::new(fid), events, domain: self.clone() })
    }
}

impl Listener {
    /// What clients connect to.
    pub fn address(&self) -> Result<Address> {
        Address::of(&self.fid)
    }

    /// The domain that the connections are in.
    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    /// Gives the next request, if there is one. After an error the listener can still be polled.
    #[doc(alias = "fi_eq_read", alias = "FI_CONNREQ")]
    pub fn poll(&mut self) -> Result<Option<Request>> {
        if let Some(request) = self.found.take() {
            return Ok(Some(request));
        }
        match self.events.read()? {
            Some((Change::Requested(info), data)) => {
                let (listener, domain) = (self.fid.clone(), self.domain.clone());
                Ok(Some(Request { info: Arc::new(info), data, is_answered: false, listener, domain }))
            }
            Some((Change::Ended(Some(code)), _)) => Err(Error::Native { call: "fi_listen", code }),
            _ => Ok(None),
        }
    }

    /// Waits for the next request. Gives nothing if the time runs out. Without [`Wait::Fd`] it polls and yields.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Option<Request>> {
        let deadline = Deadline::after(timeout);
        loop {
            if let Some(request) = self.poll()? {
                return Ok(Some(request));
            }
            let Some(slice) = deadline.next_slice(false) else { return Ok(None) };
            if self.events.wait == Wait::Fd && self.may_sleep()? {
                is_readable(self.wait_fd()?, slice);
            } else {
                thread::yield_now();
            }
        }
    }

    /// As [`crate::Endpoint::wait_fd`].
    pub fn wait_fd(&self) -> Result<BorrowedFd<'_>> {
        self.events.wait.descriptor(&self.events.fid)
    }

    /// As [`crate::Endpoint::may_sleep`].
    pub fn may_sleep(&mut self) -> Result<bool> {
        let armed = self.events.arm()?;
        self.found = self.poll()?;
        Ok(armed && self.found.is_none())
    }

    /// The native object, valid while this value lives.
    pub fn as_raw(&self) -> *mut sys::fid_pep {
        self.fid.as_ptr()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // Closing alone would leave their sockets open, and their clients waiting. `tcp` takes one read to accept a
        // socket and another for its request, so one empty read says little. The bound is for a flood.
        let mut idle = 0;
        for _ in 0..10_000 {
            idle = if matches!(self.poll(), Ok(Some(_))) { 0 } else { idle + 1 };
            if idle == 4 {
                break;
            }
        }
    }
}

/// A client's wish to connect. Dropping it rejects it.
///
/// ```
/// use ofi_safe::{Connection, Domain, Request, Result, Wait};
///
/// fn admit(domain: &Domain, request: Request) -> Result<Option<Connection>> {
///     if request.data() != b"version 2" {
///         return request.reject(b"too old").map(|()| None);
///     }
///     request.accept(b"", domain.completion_queue(64, Wait::Fd)?, &[]).map(Some)
/// }
/// ```
pub struct Request {
    info: Arc<OwnedInfo>,
    data: Box<[u8]>,
    /// Whether the provider has taken the handle in `info` back.
    is_answered: bool,
    listener: Arc<OwnedFid<sys::fid_pep>>,
    domain: Domain,
}

impl Request {
    /// What the client connected with. `verbs` pads it with zeros.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// Where the client is, if the provider says.
    pub fn address(&self) -> Option<Address> {
        // SAFETY: the info is valid, and its address is null or as long as it says.
        unsafe {
            let info = &*self.info.as_ptr();
            (!info.dest_addr.is_null())
                .then(|| slice::from_raw_parts(info.dest_addr.cast::<u8>(), info.dest_addrlen).into())
        }
    }

    /// Starts the connection. The client gets `data` in its [`crate::Event::Connected`], and the other arguments are
    /// those of [`Domain::endpoint`]. After a failure the client is refused.
    #[doc(alias = "fi_accept")]
    pub fn accept<T>(
        mut self,
        data: &[u8],
        queue: CompletionQueue,
        counters: &[(&Counter, Access)],
    ) -> Result<Connection<T>> {
        // SAFETY: the endpoint was opened for this request and is enabled, and the data has been measured.
        let accept = |ep| unsafe { sys::fi_accept(ep, data.as_ptr().cast(), data.len()) };
        let connection = self
            .domain
            .open_connection(self.info.clone(), data, queue, counters, |ep| check("fi_accept", ep.with(accept)))?;
        self.is_answered = true;
        Ok(connection)
    }

    /// Refuses the client, which gets `data` in its [`crate::Event::Disconnected`]. If that is too long, it gets none.
    #[doc(alias = "fi_reject")]
    pub fn reject(mut self, data: &[u8]) -> Result<()> {
        fits_private_data(&self.listener, data)?;
        self.refuse(data)
    }

    fn refuse(&mut self, data: &[u8]) -> Result<()> {
        self.is_answered = true;
        // SAFETY: the listener is open, and the handle is its own and unanswered. An endpoint that was opened for it
        // has closed, and the data has been measured.
        let reject =
            |pep| unsafe { sys::fi_reject(pep, (*self.info.as_ptr()).handle, data.as_ptr().cast(), data.len()) };
        check("fi_reject", self.listener.with(reject))
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if !self.is_answered {
            // A failure leaves nothing to try.
            let _ = self.refuse(&[]);
        }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("address", &self.address()).finish_non_exhaustive()
    }
}
