//! Buffered sends.
//!
//! The attached buffer is a budget: a message that cannot go at once is copied to memory of our own and counted
//! against the buffer's size. So the buffer cannot fragment, and needs no room for overhead.

use std::collections::VecDeque;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use mpi_base::{Annexes, Guarded, Result, ensure, error};
use mpi_engine::Completes;
use mpi_engine::task::{self, Trigger};
use mpi_engine::{Destination, Ending, Engine, Outcome, OwnedRequest, Request, wait};
use mpi_memory::Buffer;

use super::EAGER_LIMIT;
use crate::communicator::Communicator;

/// How long a send waits for room before it fails. The program may have heard by another route that an earlier message
/// has been received, while the receiver's answer is still crossing a network.
const NEWS_FROM_AFAR: Duration = Duration::from_millis(500);

/// What a user has attached.
#[derive(Clone, Copy)]
pub struct Attachment {
    /// Its address, to give back.
    pub address: usize,
    /// Its size, or `None` for as much as it takes.
    pub size: Option<usize>,
}

struct Pending {
    /// Counts the messages of the pool.
    number: u64,
    request: Request,
    len: usize,
}

struct Ledger {
    attached: Option<Attachment>,
    pending: VecDeque<Pending>,
    used: usize,
    sent: u64,
}

impl Ledger {
    /// Ends the oldest sends, up to one that is not complete. Sends mostly complete in order, so this is mostly enough.
    fn reap_oldest(&mut self) {
        while let Some(oldest) = self.pending.front().filter(|oldest| oldest.request.try_finish().is_some()) {
            self.used -= oldest.len;
            self.pending.pop_front();
        }
    }

    fn reap(&mut self) {
        self.pending.retain(|pending| pending.request.try_finish().is_none());
        self.used = self.pending.iter().map(|pending| pending.len).sum();
    }

    /// Whether there is room for `len` bytes, once as many complete sends have gone as that takes.
    fn make_room(&mut self, len: usize) -> bool {
        let mut index = 0;
        while !self.has_room(len) {
            let Some(pending) = self.pending.get(index) else { return false };
            if pending.request.try_finish().is_some() {
                self.used -= pending.len;
                self.pending.remove(index);
            } else {
                index += 1;
            }
        }
        true
    }

    /// The bytes of the sends that are not known to be matched, and whether one of those may be.
    fn unmatched(&self) -> (usize, bool) {
        self.pending.iter().fold((0, false), |(bytes, may_be), pending| match pending.request.is_matched() {
            Some(true) => (bytes, may_be),
            Some(false) => (bytes + pending.len, may_be),
            None => (bytes + pending.len, true),
        })
    }

    fn has_room(&self, len: usize) -> bool {
        self.attached.is_some_and(|attached| attached.size.is_none_or(|size| self.used.saturating_add(len) <= size))
    }
}

/// The buffer of the process, of a session or of a communicator.
pub struct BufferPool(Guarded<Ledger>);

impl Default for BufferPool {
    fn default() -> Self {
        Self::new()
    }
}

impl BufferPool {
    const fn new() -> Self {
        Self(Guarded::new(Ledger { attached: None, pending: VecDeque::new(), used: 0, sent: 0 }))
    }

    /// The buffer for communicators that have none of their own.
    pub fn of_process() -> &'static Self {
        static POOL: BufferPool = BufferPool::new();
        &POOL
    }

    fn is_attached(&self) -> bool {
        self.0.lock().attached.is_some()
    }

    /// Attaches a buffer.
    pub fn attach(&self, attachment: Attachment) -> Result<()> {
        let attached = &mut self.0.lock().attached;
        ensure!(attached.is_none(), Buffer, "a buffer is already attached; detach it first");
        *attached = Some(attachment);
        Ok(())
    }

    /// Waits until its messages have gone, and gives the buffer back, if there is one.
    pub fn detach(&self) -> Option<Attachment> {
        self.flush();
        self.0.lock().attached.take()
    }

    /// The ledger, once it has room for `len` bytes. It refuses only under the lock under which it has reaped, since
    /// other threads take room too.
    fn with_room(&self, engine: &Engine, len: usize) -> Result<MutexGuard<'_, Ledger>> {
        let (mut may_move, mut since) = (true, None);
        let mut ledger = self.0.lock();
        if ledger.has_room(len) {
            return Ok(ledger);
        }
        // A search that fails passes every send, so the answers that have come are taken first.
        drop(ledger);
        wait::progress_everywhere();
        loop {
            ledger = self.0.lock();
            if ledger.make_room(len) {
                return Ok(ledger);
            }
            let Some(size) = ledger.attached.and_then(|attached| attached.size) else {
                return Err(error!(Buffer, "a buffered send needs a buffer; call MPI_Buffer_attach first"));
            };
            // A message may have been received while the answer still waits at the receiver for room to be sent.
            let (unmatched, may_be_matched) = ledger.unmatched();
            let free = size.saturating_sub(unmatched);
            if !may_move && len <= free {
                return Ok(ledger);
            }
            let may_hear =
                len <= size && may_be_matched && since.get_or_insert_with(Instant::now).elapsed() < NEWS_FROM_AFAR;
            ensure!(
                may_move || may_hear,
                Buffer,
                "the message has {len} bytes, but the attached buffer has {free} of {size} free"
            );
            drop(ledger);
            may_move = wait::progress_everywhere();
            if !may_move {
                wait::give_way(engine);
            }
        }
    }

    fn send(&self, engine: &Engine, to: Destination, data: &Buffer, note: Option<&[u8]>) -> Result<()> {
        let len = data.len();
        let mut ledger = self.with_room(engine, len)?;
        if let Some(note) = note.filter(|_| len <= EAGER_LIMIT) {
            // It takes no room, just as it would take none with no note.
            return engine.send_noted(to, data, note, Completes::Already).map(drop);
        }
        let request = match note {
            Some(note) => engine.send_noted_copy(to, data, note)?,
            None => engine.send_copy(to, data)?,
        };
        if request == Request::COMPLETE {
            return Ok(());
        }
        if ledger.pending.len() == ledger.pending.capacity() {
            ledger.reap();
            let live = ledger.pending.len();
            ledger.pending.reserve(live);
        }
        let pending = Pending { number: ledger.sent, request, len };
        ledger.pending.push_back(pending);
        (ledger.used, ledger.sent) = (ledger.used + len, ledger.sent + 1);
        Ok(())
    }

    /// Whether the first `count` messages have gone; if not, what to wait for.
    fn has_sent(&self, count: u64) -> ControlFlow<(), Trigger> {
        let mut ledger = self.0.lock();
        ledger.reap_oldest();
        let Some(last) = ledger.pending.partition_point(|it| it.number < count).checked_sub(1) else {
            return Break(());
        };
        // Many flushes share their oldest message, and a request wakes only one task.
        let last = Some(ledger.pending[last].request).filter(|last| last.try_end(Ending::Keep).is_none());
        Continue(Trigger::Completion(last.unwrap_or(ledger.pending[0].request)))
    }

    /// Waits until the messages that are now in the buffer have gone.
    pub fn flush(&self) {
        let count = self.0.lock().sent;
        wait::until(Engine::nearest(), || self.has_sent(count).break_value());
    }

    /// Starts a [`flush`](Self::flush) of the buffer that belongs to `owner`.
    pub fn start_flush<T: Send + Sync + 'static>(owner: T, pool: fn(&T) -> &Self) -> Result<OwnedRequest> {
        task::spawn(Engine::nearest(), async move {
            let count = pool(&owner).0.lock().sent;
            task::on(|| pool(&owner).has_sent(count)).await;
            Outcome::EMPTY
        })
    }
}

impl Communicator {
    /// Its own buffer for buffered sends.
    pub fn buffer(&self) -> &BufferPool {
        self.annexes.get()
    }

    /// Waits until the messages in that have gone.
    pub(crate) fn flush_buffer(&self) {
        if let Some(pool) = self.annexes.find::<BufferPool>() {
            pool.flush();
        }
    }

    /// Sends through its own buffer, or else its session's, or else that of the process.
    pub(crate) fn send_buffered(&self, to: Destination, data: &Buffer, note: Option<&[u8]>) -> Result<()> {
        let owners = [&self.annexes].into_iter().chain(self.group().session().map(|session| &**session));
        let nearest = owners.filter_map(Annexes::find::<BufferPool>).find(|pool| pool.is_attached());
        nearest.unwrap_or(BufferPool::of_process()).send(self.engine_for(to.envelope.tag), to, data, note)
    }
}
