//! Connected endpoints: making one, and ending it.

pub(crate) mod listener;

use std::ptr;
use std::sync::Arc;

use crate::completion::events::MOST_DATA;
use crate::discovery::info::OwnedInfo;
use crate::endpoint::link::Link;
use crate::error::{at_most, check, ensure};
use crate::fid::OwnedFid;
use crate::port::{Port, bind};
use crate::{
    Access, Address, AddressVector, CompletionQueue, Counter, Domain, Endpoint, EndpointType, Error, Event, Peer,
    Result, role, sys,
};

/// An endpoint that is connected to one peer, with an event queue of its own.
///
/// Polling it reads both its queues: [`Event::Connected`] comes first, and [`Event::Disconnected`] when it has ended.
/// Receives can be posted at once. Sends, reads and writes give [`Error::Again`] until it is connected, and all
/// operations give [`Error::Disconnected`] afterwards.
///
/// ```
/// use ofi_safe::*;
///
/// let hints = Hints::new().provider("tcp").source("127.0.0.1").endpoint_type(EndpointType::Connected);
/// let domain = hints.first()?.open()?;
/// let mut listener = domain.listen(Wait::Fd)?;
/// let queue = || domain.completion_queue(16, Wait::Fd);
///
/// let mut client: Connection = domain.connect(&listener.address()?, b"a name", queue()?, &[])?;
/// let request = loop {
///     client.progress()?; // A client in a thread of its own would just wait.
///     if let Some(request) = listener.poll()? {
///         break request;
///     }
/// };
/// assert_eq!(request.data(), b"a name");
/// let mut server: Connection = request.accept(b"", queue()?, &[])?;
/// assert!(matches!(server.wait(None)?, Some(Event::Connected { .. })));
///
/// server.inject(server.peer(), b"welcome")?;
/// client.recv(Filter::any(), client.buffer(64)?, ())?;
/// assert_eq!(*client.next_completion()?.buffer, *b"welcome");
/// # Ok::<(), Error>(())
/// ```
#[doc(alias = "FI_EP_MSG", alias = "fid_eq")]
pub type Connection<T = ()> = Endpoint<T, role::Connected>;

impl Domain {
    /// Starts to connect to the [`crate::Listener`] at `address`, which sees `data`. `tcp` takes up to 256 bytes of
    /// that. The other arguments are those of [`Domain::endpoint`].
    #[doc(alias = "fi_connect")]
    pub fn connect<T>(
        &self,
        address: &Address,
        data: &[u8],
        queue: CompletionQueue,
        counters: &[(&Counter, Access)],
    ) -> Result<Connection<T>> {
        self.has_connections()?;
        let (padded, info) = (address.padded_for(self)?, self.info().private_copy()?);
        let len = address.as_bytes().len();
        // SAFETY: the copy is not yet shared, and `fi_freeinfo` hands the address to `free`. `verbs` resolves it as the
        // endpoint opens.
        unsafe {
            let (info, copy) = (&mut *info.as_ptr(), libc::malloc(size_of_val(&padded)));
            if copy.is_null() {
                return Err(Error::OutOfMemory(size_of_val(&padded)));
            }
            copy.cast::<u64>().copy_from(padded.as_ptr(), padded.len());
            libc::free(info.dest_addr);
            (info.dest_addr, info.dest_addrlen) = (copy, len);
        }
        // SAFETY: the endpoint is enabled, `padded` holds one whole address, and the data has been measured.
        let connect = |ep| unsafe { sys::fi_connect(ep, padded.as_ptr().cast(), data.as_ptr().cast(), data.len()) };
        self.open_connection(info, data, queue, counters, |ep| check("fi_connect", ep.with(connect)))
    }

    fn has_connections(&self) -> Result<()> {
        let is_connected = self.info().endpoint_type() == Some(EndpointType::Connected);
        ensure(is_connected, "the domain has no connections: ask for EndpointType::Connected in the hints")?;
        // Like its progress thread, those that make its connections cannot be made to pause.
        ensure(!self.0.is_sockets, "sockets makes connections in threads that race with closing them: use tcp")
    }

    /// Opens an endpoint from `info`, and has `start` connect or accept with `data`. After a failure it has closed.
    fn open_connection<T>(
        &self,
        info: Arc<OwnedInfo>,
        data: &[u8],
        queue: CompletionQueue,
        counters: &[(&Counter, Access)],
        start: impl FnOnce(&OwnedFid<sys::fid_ep>) -> Result<()>,
    ) -> Result<Connection<T>> {
        self.can_bind(&queue, counters)?;
        let peers = AddressVector::without_fid(self);
        let link = Link::open(&peers, &queue)?;
        // SAFETY: the info is this domain's own, or that of a request to it, and the endpoint keeps it.
        let mut fid = unsafe {
            self.child("fi_endpoint", |domain, out| sys::fi_endpoint(domain, info.as_ptr(), out, ptr::null_mut()))
        }?;
        fid.keep(info);
        bind(&mut fid, &link.events.fid, 0)?;
        let parts = Connection::<T>::enable(&mut fid, &queue, counters)?;
        fits_private_data(&fid, data)?;
        start(&fid)?;
        let mut connection = Endpoint::assemble(None, Arc::new(Port::new(fid, &peers)), peers, queue, parts);
        connection.link = Some(link);
        Ok(connection)
    }
}

/// `tcp` copies the data of an answer into 256 bytes, unchecked. `T` is `fid_ep` or `fid_pep`, which start alike.
fn fits_private_data<T>(endpoint: &OwnedFid<T>, data: &[u8]) -> Result<()> {
    let (level, name) = (sys::FI_OPT_ENDPOINT as i32, sys::FI_OPT_CM_DATA_SIZE as i32);
    let (mut limit, mut len) = (0usize, size_of::<usize>());
    if !data.is_empty() {
        // SAFETY: the endpoint is open, and the option is a `size_t`.
        let ask = |ep: *mut T| unsafe { sys::fi_getopt(ep.cast(), level, name, (&raw mut limit).cast(), &mut len) };
        check("fi_getopt(FI_OPT_CM_DATA_SIZE)", endpoint.with(ask))?;
    }
    at_most("the length of the connection's private data", data.len(), limit.min(MOST_DATA))
}

impl<T> Connection<T> {
    /// The other end, for envelopes and remote regions.
    pub fn peer(&self) -> Peer {
        Peer { raw: 0, stamp: self.peers().id }
    }

    /// Ends the connection, as dropping does, but gives the operations in flight back through their events. Sends that
    /// have not completed may be lost. Both ends get [`Event::Disconnected`].
    #[doc(alias = "fi_shutdown")]
    pub fn shutdown(&mut self) -> Result<()> {
        self.progress()?;
        let Some(link) = self.link.as_mut().filter(|link| !link.has_ended) else { return Ok(()) };
        // SAFETY: the endpoint is open.
        check("fi_shutdown", self.port.fid.with(|ep| unsafe { sys::fi_shutdown(ep, 0) }))?;
        // Not every provider tells the end that has shut down.
        link.end(&self.port.peers, Event::Disconnected { code: None, data: Box::default() });
        Ok(())
    }
}
