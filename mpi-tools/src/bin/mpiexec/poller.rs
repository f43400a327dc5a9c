//! Waiting for any of many descriptors to become readable.

use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, epoll, poll};
use rustix::io::Result;

pub struct Poller(OwnedFd);

impl Poller {
    pub fn new() -> Result<Self> {
        epoll::create(epoll::CreateFlags::CLOEXEC).map(Self)
    }

    pub fn add(&self, source: BorrowedFd<'_>, token: u64) -> Result<()> {
        epoll::add(&self.0, source, epoll::EventData::new_u64(token), epoll::EventFlags::IN)
    }

    /// Call it before closing a source, which alone leaves it in the set while a rank that is just starting still has a copy of it.
    pub fn remove(&self, source: BorrowedFd<'_>) {
        let _ = epoll::delete(&self.0, source);
    }

    /// The tokens of some readable sources. There may be none, even before the deadline.
    pub fn wait(&self, deadline: Option<Instant>) -> Vec<u64> {
        // Older kernels take milliseconds in an `int`.
        let left = deadline.map(|at| at.saturating_duration_since(Instant::now()).min(Duration::from_secs(3600)));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        let mut events = [MaybeUninit::uninit(); 64];
        // With valid arguments the only error is `EINTR`, after Ctrl-Z.
        let ready = epoll::wait(&self.0, &mut events, timeout.as_ref());
        ready.map(|(events, _)| events.iter().map(|event| event.data.u64()).collect()).unwrap_or_default()
    }
}

pub fn is_ready(source: BorrowedFd<'_>, flags: PollFlags) -> bool {
    poll(&mut [PollFd::new(&source, flags)], Some(&Timespec::default())) == Ok(1)
}
