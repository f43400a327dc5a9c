//! Wait objects, which queues and counters have in common.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::error::{check, ensure};
use crate::fid::OwnedFid;
use crate::{Domain, Result, sys};

/// How a thread waits on a queue or a counter.
///
/// ```
#[doc = loopback!()]
/// // A provider without descriptors, such as `shm`, refuses `Wait::Fd`.
/// let queue = domain.completion_queue(64, Wait::Fd).or_else(|_| domain.completion_queue(64, Wait::Poll))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[doc(alias = "fi_wait_obj")]
#[repr(u32)]
#[non_exhaustive]
pub enum Wait {
    /// By polling and yielding. Every provider can, and polling is fastest this way.
    Poll = sys::FI_WAIT_NONE,
    /// As the provider sees fit.
    Provider = sys::FI_WAIT_UNSPEC,
    /// On a file descriptor, which for a queue an event loop can watch too.
    Fd = sys::FI_WAIT_FD,
}

impl Wait {
    /// The own way of `shm` is to poll and yield too, and in libfabric 1.17 it ignores the timeout.
    pub(crate) fn within(self, domain: &Domain) -> Self {
        if self == Self::Provider && domain.0.is_shm { Self::Poll } else { self }
    }

    pub(crate) fn descriptor<T>(self, object: &OwnedFid<T>) -> Result<BorrowedFd<'_>> {
        self.needs_descriptor()?;
        let mut fd = -1;
        // SAFETY: for `FI_WAIT_FD` the command stores one `int`.
        unsafe { object.control("fi_control(FI_GETWAIT)", sys::FI_GETWAIT, &mut fd) }?;
        ensure(fd >= 0, "the provider gave no descriptor")?;
        // SAFETY: the object keeps the descriptor open.
        Ok(unsafe { BorrowedFd::borrow_raw(fd) })
    }

    /// Whether it is safe to sleep on the descriptor. The caller holds whichever lock the object needs.
    pub(crate) fn may_sleep(self, domain: &Domain, mut object: *mut sys::fid) -> Result<bool> {
        self.needs_descriptor()?;
        // SAFETY: the object is open in this fabric, and has a wait object.
        match unsafe { sys::fi_trywait(domain.0.fabric, &mut object, 1) } {
            status if status == -sys::FI_EAGAIN => Ok(false),
            status => check("fi_trywait", status).map(|()| true),
        }
    }

    fn needs_descriptor(self) -> Result<()> {
        ensure(self == Self::Fd, "there is no descriptor: open the queue or counter with Wait::Fd")
    }
}

/// The end of a wait, if it has one.
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) fn after(timeout: Option<Duration>) -> Self {
        Self(timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    /// How many milliseconds the next native wait may take, or nothing when the time is up. A wait that holds the
    /// domain's lock is short, so that the thread that would end it gets its turn.
    pub(crate) fn next_slice(&self, holds_lock: bool) -> Option<i32> {
        let left = match self.0 {
            Some(end) => end.checked_duration_since(Instant::now())?,
            None => Duration::MAX,
        };
        Some(left.as_micros().div_ceil(1000).min(if holds_lock { 1 } else { 1000 }) as i32)
    }
}

/// Waits up to so many milliseconds for `fd`. A failure counts as readable, which only makes the caller poll again.
pub(crate) fn is_readable(fd: BorrowedFd<'_>, milliseconds: i32) -> bool {
    let timeout = Timespec { tv_sec: (milliseconds / 1000).into(), tv_nsec: (milliseconds % 1000 * 1_000_000).into() };
    poll(&mut [PollFd::new(&fd, PollFlags::IN)], Some(&timeout)) != Ok(0)
}

/// Whether the status of a native wait means only that nothing has happened yet.
pub(crate) fn is_idle(status: i32) -> bool {
    matches!(-status, sys::FI_EAGAIN | sys::FI_ETIMEDOUT | sys::FI_EINTR)
}
