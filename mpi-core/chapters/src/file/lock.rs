//! The range locks that keep the library's accesses apart.
//!
//! A program may lock its own file, and would then wait for itself in a write. So the library locks no real bytes, but
//! their images beyond [`BASE`]. Only a lock that has no end reaches there. It covers all the images at once, and so
//! *bars* every process from them.
//!
//! ```text
//! 0                                  BASE
//! |--[ a program's lock ]------------|--[ rank 0 ]-[ rank 1 ]------
//! |--------[ a program's lock with no end .........................
//! ```

use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::MutexGuard;
use std::time::Duration;

use mpi_base::{Result, ensure};
use mpi_memory::{Obstacle, RangeLock};
use rustix::io::{Errno, retry_on_intr};

use super::storage::Storage;

const BASE: i64 = 1 << 62;
/// The bytes from here on share one image.
const LAST: i64 = 1 << 61;
const FIRST_PAUSE: Duration = Duration::from_micros(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

fn image(range: Range<i64>) -> Range<i64> {
    BASE + range.start.min(LAST)..BASE + range.end.min(LAST + 1)
}

fn kind(exclusive: bool) -> RangeLock {
    if exclusive { RangeLock::Exclusive } else { RangeLock::Shared }
}

/// A lock on a range of a file.
pub(super) struct Held<'a> {
    storage: &'a Storage,
    image: Range<i64>,
    _threads: MutexGuard<'a, ()>,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        // Closing the file releases a lock that this cannot.
        _ = RangeLock::Release.try_set(self.storage.as_fd(), &self.image);
    }
}

enum Attempt {
    Taken,
    /// Another access is under way. It only makes system calls, so it ends without MPI's progress.
    Busy,
    Barred(Obstacle),
}

impl Storage {
    pub fn require_locks(&self) -> Result<()> {
        let probed = RangeLock::Shared.obstacle(self.as_fd(), &image(0..1));
        ensure!(probed.is_ok(), UnsupportedOperation, "{}", self.failed("lock")(Errno::NOLCK));
        Ok(())
    }

    fn attempt(&self, kind: RangeLock, image: &Range<i64>) -> Result<Attempt> {
        if retry_on_intr(|| kind.try_set(self.as_fd(), image)).map_err(self.failed("lock"))? {
            return Ok(Attempt::Taken);
        }
        let obstacle = retry_on_intr(|| kind.obstacle(self.as_fd(), image)).map_err(self.failed("lock"))?;
        Ok(obstacle.filter(|obstacle| obstacle.start < BASE).map_or(Attempt::Busy, Attempt::Barred))
    }

    /// Waits for a range. A lock that this process has on the whole file serves as well, and another's is waited for.
    pub fn lock(&self, range: Range<i64>, exclusive: bool) -> Result<Held<'_>> {
        let (threads, kind, image) = (self.threads.lock(), kind(exclusive), image(range));
        match self.attempt(kind, &image)? {
            Attempt::Taken => {}
            Attempt::Barred(obstacle) if obstacle.is_own => ensure!(
                obstacle.is_exclusive,
                FileInUse,
                "an atomic write must lock the file, but the program has a read lock on it; release that first"
            ),
            _ => retry_on_intr(|| kind.set(self.as_fd(), &image)).map_err(self.failed("lock"))?,
        }
        Ok(Held { storage: self, image, _threads: threads })
    }

    /// Waits for a range, unless it is barred. This polls, since a wait in the kernel would not notice a new bar.
    pub fn lock_unless_barred(&self, range: Range<i64>, exclusive: bool) -> Result<Option<Held<'_>>> {
        let (threads, image, mut pause) = (self.threads.lock(), image(range), FIRST_PAUSE);
        loop {
            match self.attempt(kind(exclusive), &image)? {
                Attempt::Taken => return Ok(Some(Held { storage: self, image, _threads: threads })),
                Attempt::Barred(_) => return Ok(None),
                Attempt::Busy => std::thread::sleep(pause),
            }
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }
}
