//! Endpoints: opening them, posting on them, and closing them with operations in flight.

pub(crate) mod event;
pub(crate) mod in_flight;
mod memory;
mod poll;
pub mod role;
pub(crate) mod scalable;

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use self::in_flight::{InFlight, Operation};
use self::scalable::Contexts;
use crate::error::ensure;
use crate::fid::{OwnedFid, keep_for_ever, lock, unique_id};
use crate::memory::key::Mapping;
use crate::port::{Port, bind};
use crate::{
    Access, Address, AddressVector, Buffer, CompletionQueue, Counter, Domain, Error, Failed, Kind, Result, sys,
};

/// Posts operations, and hands each back when it has ended. `T` is a token that travels with each.
///
/// ```
#[doc = loopback!()]
/// let mut endpoint = domain.endpoint::<&str>(&peers, domain.completion_queue(16, Wait::Poll)?, &[])?;
/// let me = peers.insert(&endpoint.address()?)?;
/// endpoint.recv(Filter::any(), endpoint.buffer(64)?, "my receive")?;
/// endpoint.inject(me, b"hello")?;
///
/// let done = endpoint.next_completion()?;
/// assert_eq!((done.token, &done.buffer[..]), ("my receive", &b"hello"[..]));
/// # Ok::<(), Error>(())
/// ```
///
/// # Dropping with operations in flight
/// Their buffers are freed only after the native endpoint has closed. That is at once, and before the tokens drop, but
/// for these cases. Memory that was borrowed with `unsafe` must last as long as an owned buffer would.
///
/// | Case | The buffers last until |
/// |---|---|
/// | A context | Its scalable endpoint and all its other contexts have dropped. |
/// | `shm`, whose endpoints in one process point into each other | The process has dropped all its `shm` endpoints and address vectors. |
/// | Sends, reads and writes on a provider that may let a peer on this host copy by itself: all but `tcp`, `udp`, `net`, `sockets` and `verbs` | The process ends. For borrowed memory, it is enough that the peer has closed. |
#[doc(alias = "fid_ep")]
pub struct Endpoint<T = (), R: role::Role = role::Duplex> {
    // The fields drop in this order. Whichever native object `raw` is keeps the queue and all that it was lent.
    contexts: Option<Contexts>,
    pub(crate) port: Arc<Port>,
    peers: AddressVector,
    queue: CompletionQueue,
    pub(crate) in_flight: InFlight<T>,
    abandoned: Abandoned,
    /// The tokens of abandoned operations. A token may own borrowed memory, so it drops last.
    last_tokens: Vec<T>,
    raw: *mut sys::fid_ep,
    pub(crate) id: u64,
    /// How many receives have been posted.
    pub(crate) receives: u64,
    /// Where an injected message gets its prefix.
    pub(crate) prefixed: Vec<u8>,
    role: PhantomData<R>,
}

/// What the operations in flight own, from the start of dropping until the native object has closed.
type Abandoned = Arc<Mutex<Vec<(Buffer, Option<Arc<Mapping>>)>>>;

// SAFETY: `raw` is the only field that is not `Send`, and it points to an object that is.
unsafe impl<T: Send, R: role::Role> Send for Endpoint<T, R> {}
// SAFETY: `raw` is called only through `&mut self`.
unsafe impl<T: Sync, R: role::Role> Sync for Endpoint<T, R> {}

impl Domain {
    /// Opens an endpoint that reaches `peers` and reports to `queue`. Each counter counts the kinds of operation that
    /// stand beside it, and no kind can have two.
    #[doc(alias = "fi_endpoint")]
    pub fn endpoint<T>(
        &self,
        peers: &AddressVector,
        queue: CompletionQueue,
        counters: &[(&Counter, Access)],
    ) -> Result<Endpoint<T>> {
        self.can_bind(&queue, counters)?;
        let _changing = lock(&peers.changing);
        let mut port = Port::open(self, peers, None)?;
        let parts = Endpoint::<T>::enable(&mut port.fid, &queue, counters)?;
        let port = Arc::new(port);
        if let Some(linger) = &peers.linger {
            linger.keep(port.clone());
        }
        Ok(Endpoint::assemble(None, port, peers.clone(), queue, parts))
    }

    fn can_bind(&self, queue: &CompletionQueue, counters: &[(&Counter, Access)]) -> Result<()> {
        self.owns(&queue.domain)?;
        let mut counted = Access::empty();
        for &(counter, access) in counters {
            self.owns(&counter.domain)?;
            // `sockets` forgets the first of the two, which then points to the endpoint even after that has closed.
            ensure(!counted.intersects(access), "each kind of operation can have only one counter")?;
            counted |= access;
        }
        Ok(())
    }
}

impl<T, R: role::Role> Endpoint<T, R> {
    /// The name that peers insert in their address vectors. The contexts of a scalable endpoint share one.
    #[doc(alias = "fi_getname")]
    pub fn address(&self) -> Result<Address> {
        Address::of(&self.port.fid)
    }

    /// The domain that the endpoint is in.
    pub fn domain(&self) -> &Domain {
        self.port.domain()
    }

    /// The address vector that the endpoint is bound to.
    pub fn peers(&self) -> &AddressVector {
        &self.peers
    }

    /// How many operations have been posted and not yet handed back.
    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// The native endpoint or context, valid while this value lives. Polling drops the successful completions of
    /// operations that are posted through it; count those with a [`Counter`], or read [`Endpoint::queue`] yourself.
    pub fn as_raw(&self) -> *mut sys::fid_ep {
        self.raw
    }

    /// The completion queue, for its native object.
    pub fn queue(&self) -> &CompletionQueue {
        &self.queue
    }

    fn enable(
        fid: &mut OwnedFid<sys::fid_ep>,
        queue: &CompletionQueue,
        counters: &[(&Counter, Access)],
    ) -> Result<(InFlight<T>, Abandoned)> {
        bind(fid, &queue.fid, R::DIRECTIONS.bits())?;
        for (counter, access) in counters {
            bind(fid, &counter.fid, (*access & Access::all()).bits())?;
        }
        let (in_flight, abandoned) = (InFlight::new(queue.capacity)?, Abandoned::default());
        fid.keep((in_flight.contexts(), abandoned.clone()));
        fid.enable("fi_enable")?;
        Ok((in_flight, abandoned))
    }

    fn assemble(
        context: Option<(*mut sys::fid_ep, Contexts)>,
        port: Arc<Port>,
        peers: AddressVector,
        queue: CompletionQueue,
        (in_flight, abandoned): (InFlight<T>, Abandoned),
    ) -> Self {
        let (raw, contexts) = context.unzip();
        let raw = raw.unwrap_or(port.fid.as_ptr());
        Self {
            contexts,
            port,
            peers,
            queue,
            in_flight,
            abandoned,
            last_tokens: Vec::new(),
            raw,
            id: unique_id(),
            receives: 0,
            prefixed: Vec::new(),
            role: PhantomData,
        }
    }

    /// Lends a context to `start`, which runs under the transfer lock. If it succeeds, the operation is kept until its
    /// entry arrives, and its slot is returned.
    #[inline]
    pub(crate) fn post(
        &mut self,
        mut operation: Operation<T>,
        start: impl FnOnce(&Port, *mut sys::fid_ep, &mut Buffer, *mut c_void) -> Result<()>,
    ) -> Result<usize, Failed<T>> {
        let result = match self.in_flight.vacancy() {
            Some(slot) => {
                let _lock = self.port.domain().transfer_lock();
                start(&self.port, self.raw, &mut operation.buffer, self.in_flight.context(slot)).map(|()| slot)
            }
            None => Err(Error::Again),
        };
        match result {
            Ok(slot) => {
                self.in_flight.insert(operation);
                Ok(slot)
            }
            Err(error) => Err(Failed { error, token: operation.token, buffer: operation.buffer }),
        }
    }
}

impl<T, R: role::Role> Drop for Endpoint<T, R> {
    fn drop(&mut self) {
        let peers_copy = self.port.domain().0.peers_copy;
        for operation in self.in_flight.drain() {
            if peers_copy && operation.kind != Kind::Receive {
                keep_for_ever(operation.buffer.storage().cloned());
            }
            lock(&self.abandoned).push((operation.buffer, operation.mapping));
            self.last_tokens.push(operation.token);
        }
    }
}

impl<T, R: role::Role> fmt::Debug for Endpoint<T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, info) = (if self.contexts.is_some() { "Context" } else { "Endpoint" }, self.domain().info());
        f.debug_struct(name).field("info", info).field("in_flight", &self.in_flight()).finish_non_exhaustive()
    }
}
