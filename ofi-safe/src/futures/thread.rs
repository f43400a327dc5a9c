//! A reactor that needs nothing of the executor.

use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, mem, thread};

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use crate::error::cannot;
use crate::fid::lock;
use crate::{Reactor, Result};

/// A [`Reactor`] for any executor. Its thread sleeps in `epoll_wait`, only wakes the task, and ends when this drops.
///
/// See [`crate::AsyncEndpoint`] for an example.
///
/// ```
/// let reactor = ofi_safe::ThreadReactor::new()?;
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug)]
pub struct ThreadReactor {
    shared: Arc<Shared>,
    watched: Option<OwnedFd>,
}

#[derive(Debug)]
struct Shared {
    epoll: OwnedFd,
    timer: OwnedFd,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    has_fired: bool,
    has_dropped: bool,
    task: Option<Waker>,
}

impl ThreadReactor {
    /// Starts the thread.
    pub fn new() -> Result<Self> {
        let start = || -> io::Result<_> {
            let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
            let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
            let shared = Arc::new(Shared { epoll, timer, state: Mutex::default() });
            shared.add(&shared.timer)?;
            let theirs = shared.clone();
            thread::Builder::new().name("ofi-reactor".into()).spawn(move || theirs.run())?;
            Ok(Self { shared, watched: None })
        };
        start().map_err(cannot("start the reactor's thread"))
    }
}

impl Shared {
    fn add(&self, fd: &OwnedFd) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, fd, EventData::new_u64(0), EventFlags::IN | EventFlags::ET)?)
    }

    fn set_timer(&self, after: Duration) -> io::Result<()> {
        // Zero would stop the timer.
        let it_value = after.max(Duration::from_nanos(1)).try_into().map_err(io::Error::other)?;
        let once = Itimerspec { it_interval: Timespec::default(), it_value };
        Ok(time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once).map(drop)?)
    }

    fn run(&self) {
        let mut events = [const { mem::MaybeUninit::uninit() }; 2];
        // It fails only for a bad argument or a signal.
        while matches!(epoll::wait(&self.epoll, &mut events, None), Ok(_) | Err(Errno::INTR)) {
            let mut state = lock(&self.state);
            if state.has_dropped {
                return;
            }
            state.has_fired = true;
            let task = state.task.take();
            drop(state);
            if let Some(task) = task {
                task.wake();
            }
        }
    }
}

impl Reactor for ThreadReactor {
    fn watch(&mut self, fd: OwnedFd) -> io::Result<()> {
        self.shared.add(self.watched.insert(fd))
    }

    fn poll_edge(&mut self, cx: &mut Context<'_>, limit: Duration) -> Poll<io::Result<()>> {
        let task = cx.waker().clone();
        let mut state = lock(&self.shared.state);
        if mem::take(&mut state.has_fired) {
            return Poll::Ready(Ok(()));
        }
        let earlier = state.task.replace(task);
        drop(state);
        drop(earlier);
        self.shared.set_timer(limit)?;
        Poll::Pending
    }
}

impl Drop for ThreadReactor {
    fn drop(&mut self) {
        lock(&self.shared.state).has_dropped = true;
        // It is not joined, since waking a task on that thread may be what drops this. The arguments cannot be refused.
        let _ = self.shared.set_timer(Duration::ZERO);
    }
}
