//! Endpoints with several transmit and receive contexts behind one address.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use scopeguard::ScopeGuard;

use super::{Endpoint, role};
use crate::error::{at_most, ensure};
use crate::fid::{OwnedFid, lock};
use crate::port::Port;
use crate::{Access, Address, AddressVector, CompletionQueue, Counter, Domain, Error, Result, sys};

/// One transmit queue of a [`ScalableEndpoint`], which it keeps open.
///
/// ```
#[doc = loopback!()]
/// let scalable = domain.scalable_endpoint(&peers, 2, 1)?;
/// let mut second: TxContext = scalable.tx_context(1, domain.completion_queue(16, Wait::Poll)?, &[])?;
/// drop(scalable);
/// second.inject(me, b"hello")?;
/// # Ok::<(), Error>(())
/// ```
pub type TxContext<T = ()> = Endpoint<T, role::Transmit>;

/// One receive queue of a [`ScalableEndpoint`], which it keeps open. Peers name it by [`AddressVector::rx_context`].
///
/// ```
#[doc = loopback!()]
/// let scalable = domain.scalable_endpoint(&peers, 1, 2)?;
/// let mut second: RxContext = scalable.rx_context(1, domain.completion_queue(16, Wait::Poll)?, &[])?;
/// second.recv(Filter::any(), second.buffer(64)?, ())?;
/// # Ok::<(), Error>(())
/// ```
pub type RxContext<T = ()> = Endpoint<T, role::Receive>;

/// The native contexts of one endpoint. They share connections, so one may read the reply that is meant for another,
/// and none can close while another is in use.
#[derive(Debug, Default)]
pub(crate) struct Siblings(Mutex<Vec<OwnedFid<sys::fid_ep>>>);

pub(crate) type Contexts = Arc<Siblings>;

impl Drop for Siblings {
    fn drop(&mut self) {
        // Another thread that reads the counter of one context moves all of them along.
        OwnedFid::close_together(mem::take(&mut *lock(&self.0)));
    }
}

/// One address with many queues, so that each thread can have its own.
///
/// A context exists only once it is complete. If one of several cannot be opened, those before it close, and then the
/// endpoint. The native contexts close together, when this value and all its contexts have dropped, so each
/// index can be opened once.
///
/// ```
#[doc = loopback!()]
/// let scalable = domain.scalable_endpoint(&peers, 4, 1)?;
/// let contexts = (0..4)
///     .map(|index| scalable.tx_context(index, domain.completion_queue(64, Wait::Poll)?, &[]))
///     .collect::<Result<Vec<TxContext>>>()?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct ScalableEndpoint {
    contexts: Contexts,
    port: Arc<Port>,
    tx_open: Box<[AtomicBool]>,
    rx_open: Box<[AtomicBool]>,
}

impl Domain {
    /// Opens an endpoint with room for these numbers of contexts, or gives [`Error::TooManyContexts`].
    #[doc(alias = "fi_scalable_ep")]
    pub fn scalable_endpoint(
        &self,
        peers: &AddressVector,
        transmit: usize,
        receive: usize,
    ) -> Result<ScalableEndpoint> {
        ensure(transmit > 0 && receive > 0, "a scalable endpoint needs at least one context of each kind")?;
        let limits = &self.0.limits;
        // Providers accept more than they have, and fail later.
        for (side, asked, available) in [
            ("transmit", transmit, limits.tx_contexts_per_endpoint),
            ("receive", receive, limits.rx_contexts_per_endpoint),
        ] {
            if asked > available {
                return Err(Error::TooManyContexts { provider: self.info().provider().into(), side, asked, available });
            }
        }
        let _changing = lock(&peers.changing);
        let port = Port::open(self, peers, Some((transmit, receive)))?;
        port.fid.enable("fi_enable")?;
        let closed = |count| (0..count).map(|_| AtomicBool::new(false)).collect();
        Ok(ScalableEndpoint {
            contexts: Contexts::default(),
            port: Arc::new(port),
            tx_open: closed(transmit),
            rx_open: closed(receive),
        })
    }
}

impl ScalableEndpoint {
    /// The name that peers insert in their address vectors.
    pub fn address(&self) -> Result<Address> {
        Address::of(&self.port.fid)
    }

    /// Opens transmit context `index`. The other arguments are those of [`Domain::endpoint`].
    #[doc(alias = "fi_tx_context")]
    pub fn tx_context<T>(
        &self,
        index: usize,
        queue: CompletionQueue,
        counters: &[(&Counter, Access)],
    ) -> Result<TxContext<T>> {
        // SAFETY: `context` checks the index, and null attributes stand for the endpoint's own.
        self.context("fi_tx_context", &self.tx_open, index, queue, counters, |out| unsafe {
            sys::fi_tx_context(self.as_raw(), index as i32, ptr::null_mut(), out, ptr::null_mut())
        })
    }

    /// Opens receive context `index`. The other arguments are those of [`Domain::endpoint`].
    #[doc(alias = "fi_rx_context")]
    pub fn rx_context<T>(
        &self,
        index: usize,
        queue: CompletionQueue,
        counters: &[(&Counter, Access)],
    ) -> Result<RxContext<T>> {
        // SAFETY: as for `tx_context`.
        self.context("fi_rx_context", &self.rx_open, index, queue, counters, |out| unsafe {
            sys::fi_rx_context(self.as_raw(), index as i32, ptr::null_mut(), out, ptr::null_mut())
        })
    }

    /// The native object, valid while this value or a context lives.
    pub fn as_raw(&self) -> *mut sys::fid_ep {
        self.port.fid.as_ptr()
    }

    fn context<T, R: role::Role>(
        &self,
        call: &'static str,
        side: &[AtomicBool],
        index: usize,
        queue: CompletionQueue,
        counters: &[(&Counter, Access)],
        open: impl FnOnce(*mut *mut sys::fid_ep) -> i32,
    ) -> Result<Endpoint<T, R>> {
        at_most("the index of the context", index, side.len() - 1)?;
        ensure(!side[index].swap(true, Ordering::Acquire), "the context has been opened already")?;
        let claim = scopeguard::guard(&side[index], |open| open.store(false, Ordering::Release));
        let domain = self.port.domain();
        domain.can_bind(&queue, counters)?;
        // SAFETY: `open` makes a new context, which keeps its endpoint from the next line on.
        let mut fid = unsafe { domain.child(call, |_, out| open(out)) }?;
        fid.keep(self.port.clone());
        let (raw, parts) = (fid.as_ptr(), Endpoint::<T, R>::enable(&mut fid, &queue, counters));
        // `sockets` keeps its pointer to a context that has closed, and follows it whenever a sibling is polled.
        if parts.is_ok() || domain.0.is_sockets {
            lock(&self.contexts.0).push(fid);
        }
        let parts = parts?;
        ScopeGuard::into_inner(claim);
        Ok(Endpoint::assemble(
            Some((raw, self.contexts.clone())),
            self.port.clone(),
            self.port.peers.clone(),
            queue,
            parts,
        ))
    }
}
