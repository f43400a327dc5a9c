//! The system calls that move a buffer's bytes to and from a file, and that lock a range of one.

use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::io::{Errno, Result};

use super::Buffer;

fn outcome(returned: isize) -> Result<usize> {
    usize::try_from(returned).map_err(|_| Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
}

impl Buffer {
    fn row(&self) -> *mut libc::c_void {
        self.address().expect("scattered bytes are staged in a row").cast()
    }

    /// Reads into a buffer whose bytes lie in a row: at an offset, or from a stream.
    pub(crate) fn read_from(&self, file: BorrowedFd<'_>, offset: Option<i64>) -> Result<usize> {
        let (file, row) = (file.as_raw_fd(), self.row());
        // SAFETY: the row has `len` bytes, which the buffer's maker lets an operation write.
        outcome(unsafe {
            offset.map_or_else(|| libc::read(file, row, self.len), |at| libc::pread(file, row, self.len, at))
        })
    }

    /// Writes from a buffer whose bytes lie in a row: at an offset, or to a stream.
    pub(crate) fn write_to(&self, file: BorrowedFd<'_>, offset: Option<i64>) -> Result<usize> {
        let (file, row) = (file.as_raw_fd(), self.row());
        // SAFETY: the row has `len` bytes.
        outcome(unsafe {
            offset.map_or_else(|| libc::write(file, row, self.len), |at| libc::pwrite(file, row, self.len, at))
        })
    }

    /// Clears a buffer whose bytes lie in a row.
    pub(crate) fn zero(&self) {
        // SAFETY: the row has `len` bytes, which the buffer's maker lets an operation write.
        unsafe { self.row().cast::<u8>().write_bytes(0, self.len) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RangeLock {
    Shared,
    Exclusive,
    Release,
    /// Only asks whether the file has locks.
    Probe,
}

/// Locks a range that is not empty. The lock is the descriptor's, so closing another of the same file leaves it be.
pub(crate) fn lock_range(file: BorrowedFd<'_>, kind: RangeLock, range: &Range<i64>) -> Result<()> {
    let l_type = match kind {
        RangeLock::Shared | RangeLock::Probe => libc::F_RDLCK,
        RangeLock::Exclusive => libc::F_WRLCK,
        RangeLock::Release => libc::F_UNLCK,
    } as libc::c_short;
    let (l_whence, l_len) = (libc::SEEK_SET as libc::c_short, range.end - range.start);
    let mut lock = libc::flock { l_type, l_whence, l_start: range.start, l_len, l_pid: 0 };
    // SAFETY: each command below takes a pointer to a `flock`, and keeps none.
    let mut call =
        |command| outcome(unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } as isize).map(drop);
    // Valgrind runs no other thread while one waits in the kernel for such a lock, not even its holder.
    static MUST_POLL: LazyLock<bool> =
        LazyLock::new(|| std::env::var("LD_PRELOAD").is_ok_and(|list| list.contains("vgpreload")));
    match kind {
        RangeLock::Probe => call(libc::F_OFD_GETLK),
        _ if *MUST_POLL => loop {
            match call(libc::F_OFD_SETLK) {
                Err(Errno::AGAIN | Errno::ACCESS) => std::thread::sleep(Duration::from_millis(1)),
                done => return done,
            }
        },
        _ => call(libc::F_OFD_SETLKW),
    }
}
