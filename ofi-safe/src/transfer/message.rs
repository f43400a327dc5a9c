//! Messages, with and without tags.

use super::vectored::{Message, RECEIVE, SEND, transmit_flags};
use crate::endpoint::in_flight::Operation;
use crate::error::{at_most, check, ensure, posted};
use crate::port::Port;
use crate::{Access, Buffer, Caps, Endpoint, Error, Failed, Flags, Kind, Peer, Result, Ticket, role, sys};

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
    flags: Flags,
}

impl Envelope {
    /// A message without a tag.
    #[inline]
    pub fn to(peer: Peer) -> Self {
        Self { peer, tag: None, data: None, flags: Flags::empty() }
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

    /// Sets the flags of a send. An injection takes none.
    #[inline]
    pub fn flags(self, flags: Flags) -> Self {
        Self { flags: flags & Flags::all(), ..self }
    }

    #[inline]
    fn destination(&self, port: &Port) -> Result<sys::fi_addr_t> {
        port.require(Caps::SEND | if self.tag.is_some() { Caps::TAGGED } else { Caps::MSG })?;
        self.data.map_or(Ok(()), |data| fits_cq_data(port, data))?;
        port.peers.destination(self.peer)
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
    pub(super) tag: Option<(u64, u64)>,
    more: bool,
}

impl Filter {
    /// Any message without a tag.
    #[inline]
    pub fn any() -> Self {
        Self { peer: None, tag: None, more: false }
    }

    /// Messages with this tag.
    #[inline]
    pub fn tag(tag: u64) -> Self {
        Self::masked(tag, 0)
    }

    /// Messages whose tag differs from `tag` only in the bits of `ignore`.
    #[inline]
    pub fn masked(tag: u64, ignore: u64) -> Self {
        Self { peer: None, tag: Some((tag, ignore)), more: false }
    }

    /// Only those from `peer`. It needs [`Caps::DIRECTED_RECV`]. Plain `tcp` heeds it only for tagged messages.
    #[inline]
    pub fn from(self, peer: Peer) -> Self {
        Self { peer: Some(peer), ..self }
    }

    /// Says that another receive follows at once, as [`Flags::MORE`] does. No other flag applies to a receive.
    #[inline]
    pub fn more(self) -> Self {
        Self { more: true, ..self }
    }

    /// Checks the receive, and gives its source for the provider.
    #[inline]
    pub(super) fn source(&self, port: &Port) -> Result<sys::fi_addr_t> {
        port.require(Caps::RECV | if self.tag.is_some() { Caps::TAGGED } else { Caps::MSG })?;
        match self.peer {
            Some(peer) => port.require(Caps::DIRECTED_RECV).and_then(|()| port.peers.resolve(peer)),
            None => Ok(sys::FI_ADDR_UNSPEC),
        }
    }
}

impl<T, R: role::Transmits> Endpoint<T, R> {
    /// Sends the buffer, which comes back in a completion.
    #[inline]
    #[doc(alias = "fi_send", alias = "fi_senddata", alias = "fi_tsend", alias = "fi_tsenddata")]
    #[doc(alias = "fi_sendmsg", alias = "fi_tsendmsg")]
    pub fn send(&mut self, envelope: impl Into<Envelope>, buffer: Buffer, token: T) -> Result<(), Failed<T>> {
        let envelope = envelope.into();
        if buffer.is_chain() || !envelope.flags.is_empty() {
            return self.send_vectors(envelope, buffer, token);
        }
        let started = self.start(Some(envelope.peer.raw), |port, ep, context| {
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
        });
        match started {
            Ok(_) => self.in_flight.insert(Operation::new(Kind::Send, envelope.peer.raw, buffer, token)),
            Err(error) => return Err(Failed { error, token, buffer }),
        }
        Ok(())
    }

    #[inline(never)]
    fn send_vectors(&mut self, envelope: Envelope, buffer: Buffer, token: T) -> Result<(), Failed<T>> {
        let operation = Operation::new(Kind::Send, envelope.peer.raw, buffer, token);
        self.post_vectors(operation, |port, ep, buffer, vectors, context| {
            let (peer, flags) = (envelope.destination(port)?, transmit_flags(port, envelope.flags)?);
            let len = vectors.describe(port, buffer, Access::SEND)?;
            at_most("the length of the message", len, port.domain().0.limits.max_message_size)?;
            let message = Message { peer, tag: envelope.tag.map(|tag| (tag, 0)), data: envelope.data, flags, context };
            // SAFETY: checked.
            unsafe { message.post(SEND, ep, vectors) }
        })
        .map(drop)
    }

    /// Sends up to [`crate::Limits::inject_size`] bytes, which are copied at once. No completion follows, though the
    /// message may not leave until the endpoint is polled.
    #[inline]
    #[doc(alias = "fi_inject", alias = "fi_injectdata", alias = "fi_tinject", alias = "fi_tinjectdata")]
    pub fn inject(&mut self, envelope: impl Into<Envelope>, bytes: &[u8]) -> Result<()> {
        let envelope = envelope.into();
        let result = self.inject_now(envelope, bytes);
        self.answered(envelope.peer.raw, result)
    }

    #[inline]
    fn inject_now(&mut self, envelope: Envelope, bytes: &[u8]) -> Result<()> {
        ensure(envelope.flags.is_empty(), "an injection takes no flags: use send")?;
        let ep = self.as_raw();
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
    #[doc(alias = "fi_recv", alias = "fi_trecv", alias = "fi_recvmsg", alias = "fi_trecvmsg")]
    pub fn recv(&mut self, filter: Filter, buffer: Buffer, token: T) -> Result<Ticket, Failed<T>> {
        if buffer.is_chain() || filter.more || self.domain().0.spill.is_some() {
            return self.recv_vectors(filter, buffer, token);
        }
        let is_open = self.takes_receives();
        let started = self.start(None, |port, ep, context| {
            is_open?;
            let (from, domain) = (filter.source(port)?, &port.domain().0);
            let (start, desc) = buffer.for_provider(port, Access::RECV, domain.rx_prefix)?;
            let len = domain.rx_prefix + buffer.capacity().min(domain.limits.max_message_size);
            // SAFETY: checked.
            unsafe {
                match filter.tag {
                    None => posted("fi_recv", sys::fi_recv(ep, start, len, desc, from, context)),
                    Some((tag, ignore)) => {
                        posted("fi_trecv", sys::fi_trecv(ep, start, len, desc, from, tag, ignore, context))
                    }
                }
            }
        });
        match started {
            Ok(slot) => {
                let operation = self.receive(Kind::Receive, filter, buffer, token);
                self.in_flight.insert(operation);
                Ok(Ticket { endpoint: self.id, slot, serial: self.receives })
            }
            Err(error) => Err(Failed { error, token, buffer }),
        }
    }

    /// After the end of a connection, the provider would never complete one.
    #[inline]
    pub(super) fn takes_receives(&self) -> Result<()> {
        let has_ended = R::IS_CONNECTED && self.link.as_ref().is_some_and(|link| link.has_ended);
        if has_ended { Err(Error::Disconnected) } else { Ok(()) }
    }

    /// A receive with the next serial number.
    #[inline(always)]
    pub(super) fn receive(&mut self, kind: Kind, filter: Filter, buffer: Buffer, token: T) -> Operation<T> {
        self.receives += 1;
        let peer = filter.peer.map_or(sys::FI_ADDR_UNSPEC, Peer::as_raw);
        Operation { kind, tagged: filter.tag.is_some(), serial: self.receives, peer, buffer, mapping: None, token }
    }

    #[inline(never)]
    fn recv_vectors(&mut self, filter: Filter, buffer: Buffer, token: T) -> Result<Ticket, Failed<T>> {
        let (is_open, operation) = (self.takes_receives(), self.receive(Kind::Receive, filter, buffer, token));
        let slot = self.post_vectors(operation, |port, ep, buffer, vectors, context| {
            is_open?;
            let (peer, flags) = (filter.source(port)?, sys::FI_COMPLETION | if filter.more { sys::FI_MORE } else { 0 });
            vectors.describe(port, buffer, Access::RECV)?;
            // SAFETY: checked.
            unsafe { Message { peer, tag: filter.tag, data: None, flags, context }.post(RECEIVE, ep, vectors) }
        })?;
        Ok(Ticket { endpoint: self.id, slot, serial: self.receives })
    }

    /// Asks to end a receive. Its event follows either way: [`crate::Code::CANCELLED`], or the message that came first.
    #[doc(alias = "fi_cancel")]
    pub fn cancel(&mut self, ticket: Ticket) -> Result<()> {
        ensure(ticket.endpoint == self.id, "the ticket is from another endpoint")?;
        if let Some(pool) = self.pools.open.get_mut(&ticket.serial) {
            pool.is_cancelled = true;
        }
        self.withdraw(ticket)
    }
}

impl<T, R: role::Role> Endpoint<T, R> {
    pub(crate) fn withdraw(&mut self, ticket: Ticket) -> Result<()> {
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
