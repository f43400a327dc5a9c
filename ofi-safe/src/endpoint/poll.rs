//! Turning queue entries back into the operations that were posted.

use std::os::fd::{AsFd, BorrowedFd};
use std::thread;
use std::time::Duration;

use super::in_flight::Operation;
use super::{Endpoint, role};
use crate::completion::queue::{Entry, Exception};
use crate::completion::wait::{Deadline, is_readable};
use crate::{Buffer, Completion, Error, ErrorEntry, Event, Failed, Kind, Mode, Peer, Result, Wait, sys};

impl<T, R: role::Role> Endpoint<T, R> {
    /// Moves operations along, and gives the next event if there is one. An error that belongs to no posted
    /// operation, such as that of an injection, comes as `Err`; the endpoint can still be polled.
    #[inline]
    #[doc(alias = "fi_cq_read", alias = "fi_cq_readerr", alias = "fi_cq_readfrom")]
    pub fn poll(&mut self) -> Result<Option<Event<T>>> {
        if self.queue.ready.is_empty() {
            self.queue.fetch(None)?;
        }
        if R::IS_CONNECTED
            && let Some(event) = self.link_event()?
        {
            return Ok(Some(event));
        }
        let Some(&Entry { native, source, ref exception }) = self.queue.ready.front() else { return Ok(None) };
        // An operation of ours that has succeeded, with one part that has held it all, takes no call and no copy.
        let len = native.len.saturating_sub(self.port.domain().0.rx_prefix);
        let is_plain = |operation: &Operation<T>| match operation.kind {
            Kind::Receive => len <= operation.buffer.capacity() && !operation.buffer.is_chain(),
            kind => kind != Kind::MultiReceive,
        };
        if exception.is_none()
            && native.flags & sys::FI_REMOTE_WRITE == 0
            && let Some(Operation { kind, tagged, mut buffer, token, .. }) =
                self.in_flight.remove_if(native.op_context, is_plain)
        {
            self.queue.ready.pop_front();
            if kind == Kind::Receive {
                buffer.set_received(len);
            }
            return Ok(Some(Event::Done(self.completion(kind, tagged, buffer, token, native, source))));
        }
        self.other_event()
    }

    #[inline(never)]
    fn other_event(&mut self) -> Result<Option<Event<T>>> {
        while let Some(entry) = self.queue.ready.pop_front() {
            if let Some(event) = self.event(entry)? {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// Moves operations along, and keeps their events for later. This cures [`Error::Again`] from the provider, though
    /// not that from a full [`crate::CompletionQueue`].
    #[inline]
    pub fn progress(&mut self) -> Result<()> {
        if R::IS_CONNECTED
            && let Some(link) = &mut self.link
        {
            link.fetch(&self.peers)?;
        }
        self.queue.fetch(None)
    }

    /// Waits for the next event, as the queue's [`Wait`] says. Gives nothing if the time runs out.
    #[doc(alias = "fi_cq_sread")]
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Option<Event<T>>> {
        let deadline = Deadline::after(timeout);
        let holds_lock = self.domain().locks_transfers();
        loop {
            if let Some(event) = self.poll()? {
                return Ok(Some(event));
            }
            if R::IS_CONNECTED && self.queue.wait == Wait::Fd {
                let Some(slice) = deadline.next_slice(false) else { return Ok(None) };
                if self.may_sleep()? {
                    is_readable(self.wait_fd()?, slice);
                } else {
                    thread::yield_now();
                }
                continue;
            }
            // The provider's wait does not end for an event of the connection.
            let Some(slice) = deadline.next_slice(holds_lock || R::IS_CONNECTED) else { return Ok(None) };
            if holds_lock || self.queue.wait == Wait::Poll {
                thread::yield_now();
            }
            if self.queue.wait != Wait::Poll {
                self.queue.fetch(Some(slice))?;
            }
        }
    }

    /// Waits until an operation ends, for programs that stop at the first failure. Other events are dropped.
    pub fn next_completion(&mut self) -> Result<Completion<T>> {
        crate::error::ensure(self.in_flight() > 0, "no operation is in flight, so the wait would never end")?;
        loop {
            match self.wait(None)? {
                Some(Event::Done(completion)) => return Ok(completion),
                Some(Event::Failed(failed)) => return Err(failed.error),
                Some(Event::Disconnected { .. }) => return Err(Error::Disconnected),
                Some(Event::RemoteWrite { .. } | Event::Message(_) | Event::Connected { .. }) | None => {}
            }
        }
    }

    /// The descriptor of a queue with [`Wait::Fd`]. Call [`Endpoint::may_sleep`] before each sleep on it. It can stay
    /// readable, so watch it level-triggered, or leave it to an [`crate::AsyncEndpoint`].
    #[doc(alias = "FI_GETWAIT")]
    pub fn wait_fd(&self) -> Result<BorrowedFd<'_>> {
        match self.link.as_ref().and_then(|link| link.descriptor.as_ref()) {
            Some(both) => Ok(both.as_fd()),
            None => self.queue.wait.descriptor(&self.queue.fid),
        }
    }

    /// Arms the descriptor: after `true`, it becomes readable when there is work. After `false`, poll and ask again.
    /// With `sockets` the answer is always `false`.
    #[doc(alias = "fi_trywait")]
    pub fn may_sleep(&mut self) -> Result<bool> {
        let armed = {
            let _lock = self.domain().transfer_lock();
            self.queue.wait.may_sleep(self.domain(), self.queue.fid.as_fid())?
        };
        let armed = armed && self.link.as_ref().map_or(Ok(true), |link| link.events.arm())?;
        // Arming clears the descriptor, and some providers do not look whether the queue holds entries already.
        if armed {
            self.progress()?;
        }
        let is_idle = self.queue.ready.is_empty() && self.link.as_ref().is_none_or(|link| link.unreported.is_empty());
        // Only polling moves `sockets` along, so nothing would wake a sleeper.
        Ok(armed && is_idle && !self.domain().0.is_sockets)
    }

    /// The event of the connection, if it is next: its beginning comes before all completions, and its end after them.
    fn link_event(&mut self) -> Result<Option<Event<T>>> {
        let Some(link) = &mut self.link else { return Ok(None) };
        if self.queue.ready.is_empty() || !self.peers.is_open() {
            link.fetch(&self.peers)?;
        }
        if let Some(Event::Disconnected { .. }) = link.unreported.front() {
            self.queue.fetch(None)?;
            if !self.queue.ready.is_empty() {
                return Ok(None);
            }
        }
        Ok(link.unreported.pop_front())
    }

    fn event(&mut self, Entry { native, mut source, exception }: Entry) -> Result<Option<Event<T>>> {
        let mut error = exception.and_then(|exception| self.failure(exception, &mut source));
        let domain = &self.port.domain().0;
        let remote_write = native.flags & sys::FI_REMOTE_WRITE != 0;
        let data = (native.flags & sys::FI_REMOTE_CQ_DATA != 0).then_some(native.data);
        // A peer's write has a context only if it used up a receive.
        let ours = !remote_write || domain.mode.contains(Mode::RX_CQ_DATA);
        let Some(operation) = (if ours { self.in_flight.remove(native.op_context) } else { None }) else {
            return match error {
                Some(entry) => Err(Error::Transfer(entry)),
                None => Ok(data.filter(|_| remote_write).map(|data| Event::RemoteWrite { data })),
            };
        };
        if operation.kind == Kind::MultiReceive {
            return self.pool_event(operation, native, source, error);
        }
        let Operation { mut kind, tagged, mut buffer, token, .. } = operation;
        if kind == Kind::Receive {
            let len = if remote_write { 0 } else { native.len.saturating_sub(domain.rx_prefix) };
            let overflow = buffer.set_received(len);
            if overflow > 0 && error.is_none() {
                error = Some(self.truncated(overflow, native.tag));
            }
            kind = if remote_write { Kind::RemoteWrite } else { kind };
        }
        Ok(Some(match error {
            Some(mut entry) => {
                entry.kind = Some(kind);
                Event::Failed(Failed { error: Error::Transfer(entry), token, buffer })
            }
            None => Event::Done(self.completion(kind, tagged, buffer, token, native, source)),
        }))
    }

    #[inline(always)]
    fn completion(
        &self,
        kind: Kind,
        tagged: bool,
        buffer: Buffer,
        token: T,
        native: sys::fi_cq_tagged_entry,
        source: sys::fi_addr_t,
    ) -> Completion<T> {
        let received = matches!(kind, Kind::Receive | Kind::RemoteWrite);
        let data = (received && native.flags & sys::FI_REMOTE_CQ_DATA != 0).then_some(native.data);
        let source = if received { self.sender(source) } else { None };
        Completion { kind, token, buffer, tag: tagged.then_some(native.tag), data, source }
    }

    #[inline]
    pub(crate) fn sender(&self, source: sys::fi_addr_t) -> Option<Peer> {
        if source == sys::FI_ADDR_NOTAVAIL { None } else { self.peers.source(source) }
    }

    /// The error in an error entry. An unknown sender is none: it becomes the `source`, if it can be inserted.
    #[cold]
    fn failure(&self, exception: Exception, source: &mut sys::fi_addr_t) -> Option<Box<ErrorEntry>> {
        match exception {
            Exception::Failure(entry) => return Some(entry),
            Exception::UnknownSender(address) => *source = self.peers.insert(&address).map_or(*source, Peer::as_raw),
        }
        None
    }

    /// For a message that the provider has reported as a success, since its end went to the spill area.
    #[cold]
    pub(crate) fn truncated(&self, overflow: usize, tag: u64) -> Box<ErrorEntry> {
        if let Some(spill) = self.domain().0.spill {
            spill.discard();
        }
        ErrorEntry::truncated(overflow, tag)
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::c_void;
    use std::sync::{Arc, Mutex};

    use crate::{Caps, Endpoint, Event, Filter, Hints, Result, Wait, sys};

    /// The context of a receive, and the address of its sender.
    static UNKNOWN: Mutex<Option<(usize, Vec<u8>)>> = Mutex::new(None);

    unsafe extern "C" fn read_from(_: *mut sys::fid_cq, _: *mut c_void, _: usize, _: *mut sys::fi_addr_t) -> isize {
        -(if UNKNOWN.lock().unwrap().is_some() { sys::FI_EAVAIL } else { sys::FI_EAGAIN }) as isize
    }

    /// As fi_cq(3) describes `FI_EADDRNOTAVAIL`.
    unsafe extern "C" fn read_error(_: *mut sys::fid_cq, entry: *mut sys::fi_cq_err_entry, _: u64) -> isize {
        let (context, address) = UNKNOWN.lock().unwrap().take().unwrap();
        // SAFETY: the entry is the caller's, with room for any address.
        unsafe {
            let entry = &mut *entry;
            entry.err_data.cast::<u8>().copy_from(address.as_ptr(), address.len());
            (entry.err, entry.err_data_size) = (sys::FI_EADDRNOTAVAIL, address.len());
            (entry.op_context, entry.flags) = (context as *mut c_void, sys::FI_RECV | sys::FI_REMOTE_CQ_DATA);
            (entry.len, entry.data) = (5, 42);
        }
        1
    }

    /// No software provider has `FI_SOURCE_ERR`, so the queue's calls are replaced.
    #[test]
    fn an_unknown_sender_is_inserted_and_its_message_succeeds() -> Result<()> {
        let mut domain =
            Hints::new().provider("sockets").source("127.0.0.1").caps(Caps::MSG | Caps::SOURCE).first()?.open()?;
        Arc::get_mut(&mut domain.0).unwrap().caps |= Caps::SOURCE_ERR;
        let peers = domain.address_vector(1)?;
        let mut ep: Endpoint = domain.endpoint(&peers, domain.completion_queue(1, Wait::Poll)?, &[])?;
        let ticket = ep.recv(Filter::any(), ep.buffer(8)?, ())?;
        *UNKNOWN.lock().unwrap() = Some((ep.in_flight.context(ticket.slot).addr(), ep.address()?.as_bytes().to_vec()));
        // SAFETY: only this thread has the queue, which gets its own table back. No message comes for the receive.
        let event = unsafe {
            let table = &raw mut (*ep.queue().as_raw()).ops;
            let mut double = sys::fi_ops_cq { readfrom: Some(read_from), readerr: Some(read_error), ..**table };
            let real = table.replace(&mut double);
            let event = ep.poll();
            *table = real;
            event
        };
        let Some(Event::Done(done)) = event? else { panic!("the receive has not succeeded") };
        assert_eq!((done.buffer.len(), done.data, done.source), (5, Some(42), Some(peers.insert(&ep.address()?)?)));
        Ok(())
    }
}
