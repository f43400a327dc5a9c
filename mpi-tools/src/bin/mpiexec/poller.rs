//! Waiting for any of many descriptors to become readable.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, epoll, eventfd, poll};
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

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A queue from other threads, which is readable while it holds anything.
pub struct Mailbox<T> {
    letters: mpsc::Receiver<T>,
    address: Address<T>,
}

pub struct Address<T> {
    letters: mpsc::Sender<T>,
    /// Counts them.
    flag: Arc<OwnedFd>,
}

impl<T> Mailbox<T> {
    pub fn new() -> Result<Self> {
        let flag = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK | EventfdFlags::SEMAPHORE)?);
        let (sender, letters) = mpsc::channel();
        Ok(Self { letters, address: Address { letters: sender, flag } })
    }

    pub fn address(&self) -> Address<T> {
        Address { letters: self.address.letters.clone(), flag: self.address.flag.clone() }
    }

    /// Never sleeps.
    pub fn take(&self) -> Option<T> {
        rustix::io::read(self, &mut [0; 8]).ok().and_then(|_| self.letters.try_recv().ok())
    }

    /// Sleeps until there is a letter, if there is a deadline.
    pub fn take_before(&self, deadline: Option<Instant>) -> Option<T> {
        let left = deadline.and_then(|at| Timespec::try_from(at.saturating_duration_since(Instant::now())).ok());
        _ = poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&left.unwrap_or_default()));
        self.take()
    }

    /// Throws letters away until a certain one comes, or none for some time. That is its last use.
    pub fn wait_for(self, time: Duration, is_it: impl Fn(&T) -> bool) {
        while self.letters.recv_timeout(time).is_ok_and(|letter| !is_it(&letter)) {}
    }
}

impl<T> AsFd for Mailbox<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.address.flag.as_fd()
    }
}

impl<T> Address<T> {
    /// If the mailbox is gone, so is the need for the letter.
    pub fn send(&self, letter: T) {
        _ = self.letters.send(letter).map(|()| rustix::io::write(&self.flag, &1u64.to_ne_bytes()));
    }
}

pub fn is_ready(source: BorrowedFd<'_>, flags: PollFlags) -> bool {
    poll(&mut [PollFd::new(&source, flags)], Some(&Timespec::default())) == Ok(1)
}
