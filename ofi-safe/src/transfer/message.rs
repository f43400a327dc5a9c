//! Messages, with and without tags.

use crate::endpoint::in_flight::Operation;
use crate::error::{at_most, check, ensure, posted};
use crate::port::Port;
use crate::{Access, Buffer, Caps, Endpoint, Failed, Kind, Peer, Result, role, sys};

/// Where a message goes, and what goes with it. A plain [`Peer`] converts to one.
///
/// ```
#[doc = loopback!()]
/// endpoint.inject(me, b"no tag")?;
/// endpoint.inject(Envelope::to(me).tag(7), b"tagged")?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Envelope {
    peer: Peer,
    tag: Option<u64>,
    data: Option<u64>,
}

impl Envelope {
    /// A message without a tag.
    #[inline]
    pub fn to(peer: Peer) -> Self {
        Self { peer, tag: None, data: None }
    }

    /// Makes it a tagged message, which only tagged receives match.
    #[inline]
    pub fn tag(self, tag: u64) -> Self {
        Self { tag: Some(tag), ..self }
    }

    /// Adds a value for the receiver's completion. It must fit in [`crate::Limits::cq_data_size`] bytes.
    #[inline]
    #[doc(alias = "FI_REMOTE_CQ_DATA")]
    pub fn data(self, data: u64) -> Self {
        Self { data: Some(data), ..self }
    }

    #[inline]
    fn destination(&self, port: &Port) -> Result<sys::fi_addr_t> {
        port.require(Caps::SEND | if self.tag.is_some() { Caps::TAGGED } else { Caps::MSG })?;
        self.data.map_or(Ok(()), |data| fits_cq_data(port, data))?;
        port.peers.resolve(self.peer)
    }
}

impl From<Peer> for Envelope {
    #[inline]
    fn from(peer: Peer) -> Self {
        Self::to(peer)
    }
}

/// Providers cut off the data that does not fit, and say nothing.
#[inline]
pub(super) fn fits_cq_data(port: &Port, data: u64) -> Result<()> {
    let bytes = (u64::BITS - data.leading_zeros()).div_ceil(8).max(1);
    at_most("the number of bytes of remote completion data", bytes as usize, port.domain().0.limits.cq_data_size)
}

/// Which messages a receive matches. It needs no address, unless it is for one peer only.
///
/// ```
#[doc = loopback!()]
/// endpoint.recv(Filter::masked(0x100, 0xff), endpoint.buffer(8)?, ())?;
/// endpoint.inject(Envelope::to(me).tag(0x142), b"")?;
/// assert_eq!(endpoint.next_completion()?.tag, Some(0x142));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Filter {
    peer: Option<Peer>,
    tag: Option<(u64, u64)>,
}

impl Filter {
    /// Any message without a tag.
    #[inline]
    pub fn any() -> Self {
        Self { peer: None, tag: None }
    }

    /// Messages with this tag.
    #[inline]
    pub fn tag(tag: u64) -> Self {
        Self::masked(tag, 0)
    }

    /// Messages whose tag differs from `tag` only in the bits of `ignore`.
    #[inline]
    pub fn masked(tag: u64, ignore: u64) -> Self {
        Self { peer: None, tag: Some((tag, ignore)) }
    }

    /// Only those from `peer`. It needs [`Caps::DIRECTED_RECV`]. Plain `tcp` heeds it only for tagged messages.
    #[inline]
    pub fn from(self, peer: Peer) -> Self {
        Self { peer: Some(peer), ..self }
    }
}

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
    endpoint: u64,
    slot: usize,
    serial: u64,
}

impl<T, R: role::Transmits> Endpoint<T, R> {
    /// Sends the buffer, which comes back in a completion.
    #[inline]
    #[doc(alias = "fi_send", alias = "fi_senddata", alias = "fi_tsend", alias = "fi_tsenddata")]
    pub fn send(&mut self, envelope: impl Into<Envelope>, buffer: Buffer, token: T) -> Result<(), Failed<T>> {
        let envelope = envelope.into();
        self.post(Operation::new(Kind::Send, buffer, token), |port, ep, buffer, context| {
            let (to, domain) = (envelope.destination(port)?, &port.domain().0);
            at_most("the length of the message", buffer.length(), domain.limits.max_message_size)?;
            let (start, desc) = buffer.for_provider(port, Access::SEND, domain.tx_prefix)?;
            let len = domain.tx_prefix + buffer.length();
            // SAFETY: checked.
            unsafe {
                match (envelope.tag, envelope.data) {
                    (None, None) => posted("fi_send", sys::fi_send(ep, start, len, desc, to, context)),
                    (None, Some(data)) => {
                        posted("fi_senddata", sys::fi_senddata(ep, start, len, desc, data, to, context))
                    }
                    (Some(tag), None) => posted("fi_tsend", sys::fi_tsend(ep, start, len, desc, to, tag, context)),
                    (Some(tag), Some(data)) => {
                        posted("fi_tsenddata", sys::fi_tsenddata(ep, start, len, desc, data, to, tag, context))
                    }
                }
            }
        })
        .map(drop)
    }

    /// Sends up to [`crate::Limits::inject_size`] bytes, which are copied at once. No completion follows, though the
    /// message may not leave until the endpoint is polled.
    #[inline]
    #[doc(alias = "fi_inject", alias = "fi_injectdata", alias = "fi_tinject", alias = "fi_tinjectdata")]
    pub fn inject(&mut self, envelope: impl Into<Envelope>, bytes: &[u8]) -> Result<()> {
        let (envelope, ep) = (envelope.into(), self.as_raw());
        let (to, domain) = (envelope.destination(&self.port)?, self.port.domain());
        at_most("the length of the injected message", bytes.len(), domain.0.limits.inject_size)?;
        let (start, len) = if domain.0.tx_prefix == 0 {
            (bytes.as_ptr().cast(), bytes.len())
        } else {
            self.prefixed.resize(domain.0.tx_prefix, 0);
            self.prefixed.extend_from_slice(bytes);
            (self.prefixed.as_mut_ptr().cast_const().cast(), self.prefixed.len())
        };
        let _lock = domain.transfer_lock();
        // SAFETY: checked; the provider is done with the bytes when it returns.
        unsafe {
            match (envelope.tag, envelope.data) {
                (None, None) => posted("fi_inject", sys::fi_inject(ep, start, len, to)),
                (None, Some(data)) => posted("fi_injectdata", sys::fi_injectdata(ep, start, len, data, to)),
                (Some(tag), None) => posted("fi_tinject", sys::fi_tinject(ep, start, len, to, tag)),
                (Some(tag), Some(data)) => posted("fi_tinjectdata", sys::fi_tinjectdata(ep, start, len, data, to, tag)),
            }
        }
    }
}

impl<T, R: role::Receives> Endpoint<T, R> {
    /// Posts the buffer's whole capacity for one message.
    #[inline]
    #[doc(alias = "fi_recv", alias = "fi_trecv")]
    pub fn recv(&mut self, filter: Filter, buffer: Buffer, token: T) -> Result<Ticket, Failed<T>> {
        self.receives += 1;
        let (serial, tagged) = (self.receives, filter.tag.is_some());
        let operation = Operation { serial, tagged, ..Operation::new(Kind::Receive, buffer, token) };
        let slot = self.post(operation, |port, ep, buffer, context| {
            port.require(Caps::RECV | if tagged { Caps::TAGGED } else { Caps::MSG })?;
            let from = match filter.peer {
                Some(peer) => port.require(Caps::DIRECTED_RECV).and_then(|()| port.peers.resolve(peer))?,
                None => sys::FI_ADDR_UNSPEC,
            };
            let domain = &port.domain().0;
            let (start, desc) = buffer.for_provider(port, Access::RECV, domain.rx_prefix)?;
            let len = domain.rx_prefix + buffer.room_to_receive(port).min(domain.limits.max_message_size);
            // SAFETY: checked.
            unsafe {
                match filter.tag {
                    None => posted("fi_recv", sys::fi_recv(ep, start, len, desc, from, context)),
                    Some((tag, ignore)) => {
                        posted("fi_trecv", sys::fi_trecv(ep, start, len, desc, from, tag, ignore, context))
                    }
                }
            }
        })?;
        Ok(Ticket { endpoint: self.id, slot, serial })
    }

    /// Asks to end a receive. Its event follows either way: [`crate::Code::CANCELLED`], or the message that came first.
    #[doc(alias = "fi_cancel")]
    pub fn cancel(&mut self, ticket: Ticket) -> Result<()> {
        ensure(ticket.endpoint == self.id, "the ticket is from another endpoint")?;
        let context = self.in_flight.context(ticket.slot);
        // Once its entry has been read, a context means nothing to the provider.
        let ended = self.queue().ready.iter().any(|entry| entry.native.op_context == context);
        if ended || self.in_flight.get(ticket.slot).is_none_or(|operation| operation.serial != ticket.serial) {
            return Ok(());
        }
        let _lock = self.domain().transfer_lock();
        // SAFETY: the context is that of a receive which this endpoint still holds.
        match unsafe { sys::fi_cancel(self.as_raw(), context) } as i32 {
            status if status == -sys::FI_ENOENT => Ok(()),
            status => check("fi_cancel", status),
        }
    }
}
