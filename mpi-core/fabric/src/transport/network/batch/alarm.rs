//! A thread that acts when a time runs out, and is never woken otherwise.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use rustix::time::{timerfd_create, timerfd_settime};

struct Timer {
    file: OwnedFd,
    is_stopping: AtomicBool,
}

impl Timer {
    fn set(&self, time: Duration) -> bool {
        let it_value = Timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
        let once = Itimerspec { it_interval: Timespec::default(), it_value };
        timerfd_settime(&self.file, TimerfdTimerFlags::empty(), &once).is_ok()
    }
}

/// Dropping it stops the thread.
pub(in crate::transport::network) struct Alarm {
    timer: Arc<Timer>,
    thread: Option<JoinHandle<()>>,
    /// It rings no sooner than this, if it is set.
    due: Option<Instant>,
}

impl Alarm {
    /// `ring` gives the time after which it wants to be called again, if it does.
    pub fn new(mut ring: impl FnMut() -> Option<Duration> + Send + 'static) -> std::io::Result<Self> {
        let file = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let timer = Arc::new(Timer { file, is_stopping: AtomicBool::new(false) });
        let shared = timer.clone();
        let thread = mpi_base::system::start_thread("batch", move || {
            let sleep = || rustix::io::retry_on_intr(|| rustix::io::read(&shared.file, &mut [0; 8])).is_ok();
            while sleep() && !shared.is_stopping.load(SeqCst) {
                // A later time must not replace the one that asks the thread to stop.
                if ring().is_some_and(|time| shared.set(time)) && shared.is_stopping.load(SeqCst) {
                    break;
                }
            }
        })?;
        Ok(Self { timer, thread: Some(thread), due: None })
    }

    /// Makes it ring between `soonest` and `latest` from `now`. False if it will not.
    ///
    /// In a virtual machine, setting or clearing a timer costs as much as a send, so one that is set is used again.
    pub fn ring_between(&mut self, now: Instant, soonest: Duration, latest: Duration) -> bool {
        if self.due.is_none_or(|due| due < now + soonest || due > now + latest) {
            self.due = self.timer.set(latest).then_some(now + latest);
        }
        self.due.is_some()
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.due.take().is_some() {
            self.timer.set(Duration::ZERO);
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.timer.is_stopping.store(true, SeqCst);
        if let Some(thread) = self.thread.take().filter(|_| self.timer.set(Duration::from_nanos(1))) {
            _ = thread.join();
        }
    }
}
