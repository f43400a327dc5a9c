//! The system calls that move a buffer's bytes to and from a file or a socket, and that lock a range of a file.

use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::io::{Errno, Result};

use super::{Buffer, Source};

fn outcome(returned: isize) -> Result<usize> {
    usize::try_from(returned).map_err(|_| Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
}

impl Buffer {
    fn base(&self) -> *mut libc::c_void {
        self.address().expect("scattered bytes are packed first").cast()
    }

    /// Reads into a buffer whose bytes are contiguous: at an offset, or from a stream.
    pub fn read_from(&self, file: BorrowedFd<'_>, offset: Option<i64>) -> Result<usize> {
        let (file, base) = (file.as_raw_fd(), self.base());
        // SAFETY: the buffer has `len` bytes, which the buffer's maker lets an operation write.
        outcome(unsafe {
            offset.map_or_else(|| libc::read(file, base, self.len), |at| libc::pread(file, base, self.len, at))
        })
    }

    /// Writes from a buffer whose bytes are contiguous: at an offset, or to a stream.
    pub fn write_to(&self, file: BorrowedFd<'_>, offset: Option<i64>) -> Result<usize> {
        let (file, base) = (file.as_raw_fd(), self.base());
        // SAFETY: the buffer has `len` bytes.
        outcome(unsafe {
            offset.map_or_else(|| libc::write(file, base, self.len), |at| libc::pwrite(file, base, self.len, at))
        })
    }

    /// Reads from a socket into a buffer whose bytes are contiguous.
    pub fn receive_from(&self, socket: BorrowedFd<'_>) -> Result<usize> {
        // SAFETY: the buffer has `len` bytes, which the buffer's maker lets an operation write.
        outcome(unsafe { libc::recv(socket.as_raw_fd(), self.base(), self.len, 0) })
    }

    /// Clears a buffer whose bytes are contiguous.
    pub fn zero(&self) {
        // SAFETY: the buffer has `len` bytes, which the buffer's maker lets an operation write.
        unsafe { self.base().cast::<u8>().write_bytes(0, self.len) }
    }
}

impl Source<'_> {
    /// Sends some bytes and then its own, which are contiguous, to a socket. It raises no `SIGPIPE`.
    pub fn send_behind(self, head: &[u8], socket: BorrowedFd<'_>) -> Result<usize> {
        let piece = |iov_base, iov_len| libc::iovec { iov_base, iov_len };
        let own = self.buffer.slice(self.start, self.len);
        let mut pieces = [piece(head.as_ptr().cast_mut().cast(), head.len()), piece(own.base(), own.len)];
        // SAFETY: zeros are a message with no address and no control data. The kernel only reads the two pieces, of
        // which one is a slice and the other lies within the buffer.
        outcome(unsafe {
            let mut message: libc::msghdr = std::mem::zeroed();
            (message.msg_iov, message.msg_iovlen) = (pieces.as_mut_ptr(), 2);
            libc::sendmsg(socket.as_raw_fd(), &message, libc::MSG_NOSIGNAL)
        })
    }
}

/// What to do to the lock on a range of a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RangeLock {
    /// Take it beside other readers.
    Shared,
    /// Take it alone.
    Exclusive,
    /// Give it up.
    Release,
}

/// A lock that is in the way of another.
pub struct Obstacle {
    /// Its first byte.
    pub start: i64,
    /// Whether it keeps readers out too.
    pub is_exclusive: bool,
    /// Whether it is known to be this process's. The kernel names no owner for the lock of a descriptor.
    pub is_own: bool,
}

impl RangeLock {
    /// The range is not empty. The lock is the descriptor's, so closing another of the same file leaves it be.
    fn call(self, command: libc::c_int, file: BorrowedFd<'_>, range: &Range<i64>) -> Result<libc::flock> {
        let l_type = match self {
            Self::Shared => libc::F_RDLCK,
            Self::Exclusive => libc::F_WRLCK,
            Self::Release => libc::F_UNLCK,
        } as libc::c_short;
        let (l_whence, l_len) = (libc::SEEK_SET as libc::c_short, range.end - range.start);
        let mut lock = libc::flock { l_type, l_whence, l_start: range.start, l_len, l_pid: 0 };
        // SAFETY: each command that is passed below takes a pointer to a `flock`, and keeps none.
        outcome(unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } as isize).map(|_| lock)
    }

    /// Gives `false` if another lock is in the way.
    pub fn try_set(self, file: BorrowedFd<'_>, range: &Range<i64>) -> Result<bool> {
        match self.call(libc::F_OFD_SETLK, file, range) {
            Err(Errno::AGAIN | Errno::ACCESS) => Ok(false),
            set => set.map(|_| true),
        }
    }

    /// Waits until no other lock is in the way.
    pub fn set(self, file: BorrowedFd<'_>, range: &Range<i64>) -> Result<()> {
        // Valgrind runs no other thread while one waits in the kernel for such a lock, not even its holder.
        static MUST_POLL: LazyLock<bool> =
            LazyLock::new(|| std::env::var("LD_PRELOAD").is_ok_and(|list| list.contains("vgpreload")));
        if !*MUST_POLL {
            return self.call(libc::F_OFD_SETLKW, file, range).map(drop);
        }
        while !self.try_set(file, range)? {
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// One of the locks that are in the way, if there is any.
    pub fn obstacle(self, file: BorrowedFd<'_>, range: &Range<i64>) -> Result<Option<Obstacle>> {
        let found = self.call(libc::F_OFD_GETLK, file, range)?;
        Ok((found.l_type != libc::F_UNLCK as libc::c_short).then(|| Obstacle {
            start: found.l_start,
            is_exclusive: found.l_type == libc::F_WRLCK as libc::c_short,
            is_own: found.l_pid == std::process::id().cast_signed(),
        }))
    }
}
