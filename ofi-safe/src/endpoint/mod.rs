//! Endpoints: opening them, posting on them, and closing them with operations in flight.

pub(crate) mod event;
pub(crate) mod in_flight;
pub(crate) mod link;
mod memory;
mod peers;
mod poll;
pub(crate) mod pool;
pub mod role;
pub(crate) mod scalable;

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use self::in_flight::{InFlight, Operation};
use self::link::Link;
use self::peers::Stalls;
use self::pool::Pools;
use self::scalable::Contexts;
use crate::error::ensure;
use crate::fid::{OwnedFid, keep_for_ever, lock, unique_id};
use crate::memory::key::Mapping;
use crate::memory::vectors::Vectors;
use crate::port::{Port, bind};
use crate::{
    Access, Address, AddressVector, Buffer, CompletionQueue, Counter, Domain, Error, Failed, Mode, Result, sys,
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
    pub(crate) queue: CompletionQueue,
    /// Present in a connection.
    pub(crate) link: Option<Box<Link<T>>>,
    pub(crate) in_flight: InFlight<T>,
    pub(crate) pools: Pools,
    stalls: Option<Box<Stalls>>,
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
pub(crate) type Abandoned = Arc<Mutex<Vec<(Buffer, Option<Arc<Mapping>>)>>>;

// SAFETY: only the pointers in `raw` and `pools` are not `Send`, and they point to what is.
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
            linger.keep(Address::of(&port.fid)?, port.clone());
        }
        Ok(Endpoint::assemble(None, port, peers.clone(), queue, parts))
    }

    pub(crate) fn can_bind(&self, queue: &CompletionQueue, counters: &[(&Counter, Access)]) -> Result<()> {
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

    pub(crate) fn enable(
        fid: &mut OwnedFid<sys::fid_ep>,
        queue: &CompletionQueue,
        counters: &[(&Counter, Access)],
    ) -> Result<(InFlight<T>, Abandoned)> {
        bind(fid, &queue.fid, R::DIRECTIONS.bits())?;
        for (counter, access) in counters {
            bind(fid, &counter.fid, (*access & Access::all()).bits())?;
        }
        let keeps_vectors = queue.domain.0.mode.contains(Mode::ASYNC_IOV);
        let (in_flight, abandoned) = (InFlight::new(queue.capacity, keeps_vectors)?, Abandoned::default());
        fid.keep((in_flight.contexts(), abandoned.clone()));
        fid.enable("fi_enable")?;
        Ok((in_flight, abandoned))
    }

    pub(crate) fn assemble(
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
            link: None,
            in_flight,
            pools: Pools::default(),
            stalls: None,
            abandoned,
            last_tokens: Vec::new(),
            raw,
            id: unique_id(),
            receives: 0,
            prefixed: Vec::new(),
            role: PhantomData,
        }
    }

    /// Lends a context to `start`, which runs under the transfer lock, and gives its slot. If that succeeds, the caller
    /// inserts the operation at once. An operation that is made only then is written straight to its slot.
    #[inline(always)]
    pub(crate) fn start(
        &mut self,
        to: Option<sys::fi_addr_t>,
        start: impl FnOnce(&Port, *mut sys::fid_ep, *mut c_void) -> Result<()>,
    ) -> Result<usize> {
        let Some(slot) = self.in_flight.vacancy() else { return Err(Error::Again) };
        let result = {
            let _lock = self.port.domain().transfer_lock();
            start(&self.port, self.raw, self.in_flight.context(slot))
        };
        if let Some(peer) = to { self.answered(peer, result) } else { result }.map(|()| slot)
    }

    /// Starts an operation, and keeps it until its entry arrives. Gives its slot.
    #[inline]
    pub(crate) fn post(
        &mut self,
        mut operation: Operation<T>,
        start: impl FnOnce(&Port, *mut sys::fid_ep, &mut Buffer, *mut c_void) -> Result<()>,
    ) -> Result<usize, Failed<T>> {
        let to = (!operation.receives()).then_some(operation.peer);
        match self.start(to, |port, ep, context| start(port, ep, &mut operation.buffer, context)) {
            Ok(slot) => {
                self.in_flight.insert(operation);
                Ok(slot)
            }
            Err(error) => Err(Failed { error, token: operation.token, buffer: operation.buffer }),
        }
    }

    /// As [`Endpoint::post`], for the calls that take I/O vectors.
    pub(crate) fn post_vectors(
        &mut self,
        operation: Operation<T>,
        start: impl FnOnce(&Port, *mut sys::fid_ep, &mut Buffer, &mut Vectors, *mut c_void) -> Result<()>,
    ) -> Result<usize, Failed<T>> {
        let vectors = self.in_flight.vacant_vectors();
        // SAFETY: this runs only if there is a vacancy, whose vectors are initialised and not in use.
        self.post(operation, |port, ep, buffer, context| start(port, ep, buffer, unsafe { &mut *vectors }, context))
    }
}

impl<T, R: role::Role> Drop for Endpoint<T, R> {
    fn drop(&mut self) {
        let peers_copy = self.port.domain().0.peers_copy;
        for operation in self.in_flight.drain() {
            if peers_copy && !operation.receives() {
                operation.buffer.links().for_each(|part| keep_for_ever(part.storage().cloned()));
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
