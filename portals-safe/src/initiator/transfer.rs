//! Operations in flight.

use std::time::Duration;

use super::MemoryDescriptor;
use crate::queue::Key;
use crate::triggers::Fate;
use crate::{Error, Failed};

/// An operation in flight, which owns its [`MemoryDescriptor`].
///
/// Dropping it does not wait and does not cancel: the queue keeps the descriptor until the operation is done.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// # let _entry = portal.append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::Put))?;
/// let transfer = queue.bind(vec![1; 8])?.put(.., Target::new(0, portal.index()))?;
/// while !transfer.is_done()? {
///     std::thread::yield_now();
/// }
/// let buffer = transfer.wait()?.descriptor;
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[must_use = "only `wait` tells whether the operation has succeeded"]
pub struct Transfer {
    key: Key,
    /// `None` only once `wait` has given it back.
    descriptor: Option<MemoryDescriptor>,
}

/// An operation that has succeeded.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let _entry = portal.append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::Put))?;
/// let done = queue.bind(vec![1; 8])?.put(.., Target::new(0, portal.index()).offset(6))?.wait()?;
/// assert_eq!((done.offset, done.length), (6, 2));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Completed {
    /// The buffer, free for the next operation.
    pub descriptor: MemoryDescriptor,
    /// How many bytes the target has moved. Without an acknowledgement, how many were sent.
    pub length: usize,
    /// Where in the target's region. Without an acknowledgement, the offset that was asked for.
    pub offset: usize,
}

impl Transfer {
    pub(super) fn new(key: Key, descriptor: MemoryDescriptor) -> Self {
        Self { key, descriptor: Some(descriptor) }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> Result<bool, Error> {
        self.wait_timeout(Duration::ZERO)
    }

    /// Waits until [`is_done`](Self::is_done), or for this long. Says which came first.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool, Error> {
        let Some(descriptor) = &self.descriptor else { return Ok(true) };
        let done = descriptor.queue.0.wait_for(timeout, |ledger| {
            let record = &ledger.transfers[&self.key];
            (record.events_due == 0 || record.is_suspect).then_some(())
        });
        Ok(done?.is_some())
    }

    /// Waits for the end of the operation.
    ///
    /// With an [`Error::Delivery`] or an [`Error::Cancelled`], the descriptor comes back. With any other error the
    /// operation may still be running, so the queue keeps it.
    pub fn wait(mut self) -> Result<Completed, Failed<Option<MemoryDescriptor>>> {
        let unsettled = |error| Failed { error, value: None };
        self.wait_timeout(Duration::MAX).map_err(unsettled)?;
        let (mut record, mut fate) = (None, None);
        let descriptor = self.descriptor.take_if(|descriptor| {
            let mut ledger = descriptor.queue.0.lock();
            fate = ledger.transfers[&self.key].fate;
            record =
                (ledger.transfers[&self.key].events_due == 0).then(|| ledger.transfers.remove(&self.key)).flatten();
            record.is_some()
        });
        let doubt = if fate == Some(Fate::Unknown) { Error::MaybeCancelled } else { Error::EventsLost };
        let (descriptor, record) = descriptor.zip(record).ok_or_else(|| unsettled(doubt))?;
        if fate == Some(Fate::Cancelled) {
            return Err(Failed { error: Error::Cancelled, value: Some(descriptor) });
        }
        match record.failure {
            None => Ok(Completed { descriptor, length: record.length, offset: record.offset }),
            Some(failure) => Err(Failed { error: failure.into(), value: Some(descriptor) }),
        }
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        let Some(MemoryDescriptor { binding, queue }) = self.descriptor.take() else { return };
        let mut ledger = queue.0.lock();
        match ledger.transfers.get_mut(&self.key) {
            Some(record) if record.events_due > 0 => record.orphan = Some(binding),
            _ => drop((ledger.transfers.remove(&self.key), binding)),
        }
    }
}
