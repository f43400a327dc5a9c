//! Turning queue entries back into the operations that were posted.

use std::os::fd::BorrowedFd;
use std::thread;
use std::time::Duration;

use super::in_flight::Operation;
use super::{Endpoint, role};
use crate::completion::queue::Entry;
use crate::completion::wait::Deadline;
use crate::{Completion, Error, ErrorEntry, Event, Failed, Kind, Mode, Peer, Result, Wait, sys};

impl<T, R: role::Role> Endpoint<T, R> {
    /// Moves operations along, and gives the next event if there is one. An error that belongs to no posted
    /// operation, such as that of an injection, comes as `Err`; the endpoint can still be polled.
    #[inline]
    #[doc(alias = "fi_cq_read", alias = "fi_cq_readerr", alias = "fi_cq_readfrom")]
    pub fn poll(&mut self) -> Result<Option<Event<T>>> {
        if self.queue.ready.is_empty() {
            self.queue.fetch(None)?;
        }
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
            let Some(slice) = deadline.next_slice(holds_lock) else { return Ok(None) };
            if holds_lock || self.queue.wait == Wait::Poll {
                thread::yield_now();
            }
            if self.queue.wait != Wait::Poll {
                self.queue.fetch(Some(slice))?;
            }
        }
    }

    /// Waits until an operation ends, for programs that stop at the first failure. Peers' writes are passed over.
    pub fn next_completion(&mut self) -> Result<Completion<T>> {
        crate::error::ensure(self.in_flight() > 0, "no operation is in flight, so the wait would never end")?;
        loop {
            match self.wait(None)? {
                Some(Event::Done(completion)) => return Ok(completion),
                Some(Event::Failed(failed)) => return Err(failed.error),
                Some(Event::RemoteWrite { .. }) | None => {}
            }
        }
    }

    /// The descriptor of a queue with [`Wait::Fd`]. Call [`Endpoint::may_sleep`] before each sleep on it.
    #[doc(alias = "FI_GETWAIT")]
    pub fn wait_fd(&self) -> Result<BorrowedFd<'_>> {
        self.queue.wait.descriptor(&self.queue.fid)
    }

    /// Arms the descriptor: after `true`, it becomes readable when there is work. After `false`, poll and ask again.
    /// With `sockets` the answer is always `false`.
    #[doc(alias = "fi_trywait")]
    pub fn may_sleep(&mut self) -> Result<bool> {
        let armed = {
            let _lock = self.domain().transfer_lock();
            self.queue.wait.may_sleep(self.domain(), self.queue.fid.as_fid())?
        };
        // Arming clears the descriptor, and some providers do not look whether the queue holds entries already.
        if armed {
            self.queue.fetch(None)?;
        }
        // Only polling moves `sockets` along, so nothing would wake a sleeper.
        Ok(armed && self.queue.ready.is_empty() && !self.domain().0.is_sockets)
    }

    #[inline]
    fn event(&mut self, Entry { native, source, mut error }: Entry) -> Result<Option<Event<T>>> {
        let domain = &self.port.domain().0;
        let remote_write = native.flags & sys::FI_REMOTE_WRITE != 0;
        let data = (native.flags & sys::FI_REMOTE_CQ_DATA != 0).then_some(native.data);
        // A peer's write has a context only if it used up a receive.
        let ours = !remote_write || domain.mode.contains(Mode::RX_CQ_DATA);
        let operation = if ours { self.in_flight.remove(native.op_context) } else { None };
        let Some(Operation { mut kind, tagged, mut buffer, token, .. }) = operation else {
            return match error {
                Some(entry) => Err(Error::Transfer(entry)),
                None => Ok(data.filter(|_| remote_write).map(|data| Event::RemoteWrite { data })),
            };
        };
        let received = kind == Kind::Receive;
        if received {
            let len = if remote_write { 0 } else { native.len.saturating_sub(domain.rx_prefix) };
            if len > buffer.capacity() && error.is_none() {
                error = Some(ErrorEntry::truncated(len - buffer.capacity(), native.tag));
            }
            buffer.set_received(len);
            kind = if remote_write { Kind::RemoteWrite } else { kind };
        }
        Ok(Some(match error {
            Some(mut entry) => {
                entry.kind = Some(kind);
                Event::Failed(Failed { error: Error::Transfer(entry), token, buffer })
            }
            None => Event::Done(Completion {
                kind,
                token,
                buffer,
                tag: tagged.then_some(native.tag),
                data: data.filter(|_| received),
                source: (received && source != sys::FI_ADDR_NOTAVAIL)
                    .then_some(Peer { raw: source, table: self.port.peers.id }),
            }),
        }))
    }
}
