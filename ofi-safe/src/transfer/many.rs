//! Receiving many messages into one buffer.
//!
//! A provider packs them only if it is known to do so safely. The shared receive code of `ofi_rxm` and `shm`
//! subtracts a message's length from the room that is left without comparing the two (`util_adjust_multi_recv`), and so
//! does `ofi_rxd`: after one message that is too long, the next lands beyond the buffer. Some also release the buffer
//! while an earlier message is still arriving in it. For all others, the rest of the buffer is posted as a plain
//! receive after each message.

use std::ffi::c_void;

use super::vectored::{Message, RECEIVE};
use crate::completion::queue::Entry;
use crate::endpoint::in_flight::Operation;
use crate::endpoint::pool::Pool;
use crate::error::{at_most, ensure};
use crate::memory::vectors::Vectors;
use crate::port::Port;
use crate::{
    Access, Buffer, Caps, Code, Completion, Endpoint, Error, ErrorEntry, Event, Failed, Filter, Kind, Result, Ticket,
    Version, role, sys,
};

impl<T, R: role::Receives> Endpoint<T, R> {
    /// Posts one buffer for many messages of up to `longest` bytes. Each comes as an [`Event::Message`], whose buffer
    /// is a piece of this one. One that fails, or does not fit, comes as an `Err` of [`Endpoint::poll`].
    ///
    /// The receive ends with [`Kind::MultiReceive`] when fewer than `longest` bytes are left, and may end sooner. If
    /// every piece has dropped by then, that event has the buffer. Otherwise it has an empty one, from which
    /// [`Buffer::into_owner`] gives the `Buffer` once they have.
    ///
    /// With [`Caps::MULTI_RECV`], `sockets` and the plain `tcp` of libfabric 2 pack the messages themselves. On other
    /// providers this crate does, as the endpoint is polled, and other receives that match take their turns in between.
    ///
    /// ```
    #[doc = loopback!()]
    /// endpoint.recv_many(Filter::any(), endpoint.buffer(4096)?, 256, ())?;
    /// for word in ["one", "two"] {
    ///     endpoint.inject(me, word.as_bytes())?;
    ///     let Some(Event::Message(message)) = endpoint.wait(None)? else { panic!("there is room for more") };
    ///     assert_eq!(*message.buffer, *word.as_bytes());
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "FI_MULTI_RECV", alias = "FI_OPT_MIN_MULTI_RECV")]
    pub fn recv_many(&mut self, filter: Filter, buffer: Buffer, longest: usize, token: T) -> Result<Ticket, Failed<T>> {
        let (capacity, prefix) = (buffer.capacity(), self.domain().0.rx_prefix);
        let checked = at_most("the length of the longest message", longest, capacity)
            .and(ensure(longest > 0, "the longest message must be at least one byte"))
            .and(self.takes_receives())
            .and_then(|()| buffer.for_provider(&self.port, Access::RECV, prefix));
        let ((start, descriptor), pieces) = match checked {
            Ok(memory) => match buffer.into_pool() {
                Ok(pieces) => (memory, pieces),
                Err((error, buffer)) => return Err(Failed { error, token, buffer }),
            },
            Err(error) => return Err(Failed { error, token, buffer }),
        };
        let operation = self.receive(Kind::MultiReceive, filter, pieces, token);
        let next = (filter.tag.is_some() || !self.provider_packs(longest)).then_some(0);
        let ticket =
            Ticket { endpoint: self.id, slot: self.in_flight.vacancy().unwrap_or(0), serial: operation.serial };
        let pool = Pool { ticket, start, descriptor, capacity, longest, tag: filter.tag, next, is_cancelled: false };
        self.post_vectors(operation, |port, ep, _, vectors, context| {
            // SAFETY: checked, and the operation keeps the whole buffer.
            unsafe { pool.post(port, ep, filter.source(port)?, vectors, context) }
        })
        .map_err(with_whole_buffer)?;
        self.pools.open.insert(ticket.serial, pool);
        Ok(ticket)
    }

    /// Whether the provider will pack messages of up to `longest` bytes.
    fn provider_packs(&mut self, longest: usize) -> bool {
        let domain = &self.port.domain().0;
        let is_new_tcp = || {
            self.domain().info().provider() == "tcp"
                && crate::version().is_ok_and(|v| v >= Version { major: 2, minor: 0 })
        };
        // A mode may change what the entries say.
        let is_plain = !R::IS_CONNECTED && domain.mode.is_empty() && domain.caps.contains(Caps::MULTI_RECV);
        if !is_plain || !(domain.is_sockets || is_new_tcp()) {
            return false;
        }
        if longest > self.pools.threshold {
            let (level, name) = (sys::FI_OPT_ENDPOINT as i32, sys::FI_OPT_MIN_MULTI_RECV as i32);
            let _lock = self.port.domain().transfer_lock();
            // SAFETY: the endpoint is open, and the option is a `size_t`.
            if unsafe { sys::fi_setopt(self.as_raw(), level, name, (&raw const longest).cast(), size_of::<usize>()) }
                != 0
            {
                return false;
            }
            self.pools.threshold = longest;
        }
        true
    }
}

impl Pool {
    /// Posts the part of the buffer that is left. `start` lies one prefix before the buffer, and `next` skips as much.
    ///
    /// # Safety
    /// The operation is checked, as the module above says.
    unsafe fn post(
        &self,
        port: &Port,
        ep: *mut sys::fid_ep,
        peer: sys::fi_addr_t,
        vectors: &mut Vectors,
        context: *mut c_void,
    ) -> Result<()> {
        let (domain, offset) = (&port.domain().0, self.next.unwrap_or(0));
        let len = domain.rx_prefix + (self.capacity - offset).min(domain.limits.max_message_size);
        vectors.count = 0;
        vectors.push(self.start.wrapping_byte_add(offset), len, self.descriptor);
        vectors.spill(port);
        let flags = sys::FI_COMPLETION | if self.next.is_none() { sys::FI_MULTI_RECV } else { 0 };
        // SAFETY: by the caller's promise, and no piece has been cut from this part.
        unsafe { Message { peer, tag: self.tag, data: None, flags, context }.post(RECEIVE, ep, vectors) }
    }
}

impl<T, R: role::Role> Endpoint<T, R> {
    /// Handles an entry of a receive for many messages, whose slot has just been vacated. Unless the receive is over,
    /// the operation goes back there. An entry that both has a message and ends the receive leaves another for the end.
    #[cold]
    pub(crate) fn pool_event(
        &mut self,
        operation: Operation<T>,
        native: sys::fi_cq_tagged_entry,
        source: sys::fi_addr_t,
        error: Option<Box<ErrorEntry>>,
    ) -> Result<Option<Event<T>>> {
        let Some(mut pool) = self.pools.open.remove(&operation.serial) else { return Ok(Some(ended(operation, None))) };
        let is_released = pool.next.is_some() || native.flags & sys::FI_MULTI_RECV != 0;
        // `sockets` does not flag the entry of a receive that is cancelled.
        let is_withdrawn =
            |entry: &ErrorEntry| entry.code == Code::CANCELLED && (is_released || self.domain().0.is_sockets);
        if error.as_deref().is_some_and(is_withdrawn) || (error.is_none() && native.flags == sys::FI_MULTI_RECV) {
            return Ok(Some(ended(operation, error)));
        }
        let event = self.cut(&mut pool, &operation, native, source, error);
        let (ticket, peer, is_cancelled) = (pool.ticket, operation.peer, pool.is_cancelled);
        let has_ended = self.link.as_ref().is_some_and(|link| link.has_ended);
        let has_room = pool.next.is_some_and(|next| next.saturating_add(pool.longest) <= pool.capacity);
        let last = if !is_released {
            self.in_flight.insert(operation);
            None
        } else if has_room && !is_cancelled && !has_ended {
            // SAFETY: as when it was first posted; the operation has kept its peer in the address vector.
            let again = |port: &Port, ep, _: &mut _, vectors: &mut _, context| unsafe {
                pool.post(port, ep, peer, vectors, context)
            };
            let refused = self.post_vectors(operation, again).err();
            refused.map(|Failed { buffer, token, .. }| Operation::new(Kind::MultiReceive, peer, buffer, token))
        } else {
            Some(operation)
        };
        match last {
            Some(operation) => {
                self.in_flight.insert(Operation { serial: ticket.serial, ..operation });
                self.queue.ready.push_front(Entry { native, source, exception: None });
            }
            None => _ = self.pools.open.insert(ticket.serial, pool),
        }
        if is_cancelled {
            // The provider passes over a buffer that a message is arriving in. Its refusal must not lose this one.
            let _ = self.withdraw(ticket);
        }
        event.map(Some)
    }

    /// Takes the entry's message from the buffer.
    fn cut(
        &self,
        pool: &mut Pool,
        operation: &Operation<T>,
        native: sys::fi_cq_tagged_entry,
        source: sys::fi_addr_t,
        error: Option<Box<ErrorEntry>>,
    ) -> Result<Event<T>> {
        let prefix = self.domain().0.rx_prefix;
        let data = (native.flags & sys::FI_REMOTE_CQ_DATA != 0).then_some(native.data);
        let len = native.len.saturating_sub(prefix);
        let offset = pool.next.unwrap_or(if len == 0 { 0 } else { native.buf.addr().wrapping_sub(pool.start.addr()) });
        if let Some(data) = data.filter(|_| error.is_none() && native.flags & sys::FI_REMOTE_WRITE != 0) {
            return Ok(Event::RemoteWrite { data });
        }
        let overflow = offset.saturating_add(len).saturating_sub(pool.capacity);
        if let Some(mut entry) = error.or_else(|| (overflow > 0).then(|| self.truncated(overflow, native.tag))) {
            entry.kind = Some(Kind::Receive);
            return Err(Error::Transfer(entry));
        }
        if let Some(next) = &mut pool.next {
            *next = (offset + len).next_multiple_of(8) + prefix;
        }
        // SAFETY: the range is within the buffer, its message is complete, and no other message is put there.
        let buffer = unsafe { operation.buffer.piece(offset, len) };
        let (tag, source) = (operation.tagged.then_some(native.tag), self.sender(source));
        Ok(Event::Message(Completion { kind: Kind::Receive, token: pool.ticket, buffer, tag, data, source }))
    }
}

/// The last event of the receive.
fn ended<T>(Operation { buffer, token, .. }: Operation<T>, error: Option<Box<ErrorEntry>>) -> Event<T> {
    let (kind, buffer) = (Kind::MultiReceive, whole(buffer));
    match error {
        Some(mut entry) => {
            entry.kind = Some(kind);
            Event::Failed(Failed { error: Error::Transfer(entry), token, buffer })
        }
        None => Event::Done(Completion { kind, token, buffer, tag: None, data: None, source: None }),
    }
}

fn whole(pieces: Buffer) -> Buffer {
    pieces.into_owner().unwrap_or_else(|pieces| pieces)
}

fn with_whole_buffer<T>(failed: Failed<T>) -> Failed<T> {
    Failed { buffer: whole(failed.buffer), ..failed }
}
