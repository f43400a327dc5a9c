//! How a process finds the roster from its environment.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::{env, fmt, io};

use rustix::fs::{FileType, Mode, OFlags, Stat};
use rustix::io::{fcntl_dupfd_cloexec, retry_on_intr};
use rustix::thread::futex;

use crate::Error;
use crate::desk::Query;
use crate::table::{ABORT_CLAIMED, ABORT_WRITTEN, Slot, Table, VERSION, wake_all};

/// The variable that holds [`Roster::ticket`](crate::Roster::ticket).
pub const TICKET_VARIABLE: &str = "KEEL_ROSTER";
/// The variable that holds a process's rank.
pub const RANK_VARIABLE: &str = "KEEL_RANK";

/// In a ring of the bell: the other bits are the process id of a spawned job's `mpiexec`, and no rank.
pub(crate) const SPAWNED: u32 = 1 << 31;

/// Where the roster is, and how to recognise it.
#[derive(Debug)]
pub(crate) struct Ticket {
    pub launcher: u32,
    pub descriptor: u32,
    pub inode: u64,
    pub cookie: u64,
}

impl fmt::Display for Ticket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}:{}", self.launcher, self.descriptor, self.inode, self.cookie)
    }
}

impl Ticket {
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.splitn(4, ':');
        Some(Self {
            launcher: fields.next()?.parse().ok()?,
            descriptor: fields.next()?.parse().ok()?,
            inode: fields.next()?.parse().ok()?,
            cookie: fields.next()?.parse().ok()?,
        })
    }

    /// Copies an inherited descriptor or, if a wrapper has closed or reused it, opens that of `mpiexec`.
    fn open(&self, number: u32, inode: u64, kind: FileType, access: OFlags) -> Result<OwnedFd, Error> {
        let is_ours = |stat: Stat| stat.st_ino == inode && FileType::from_raw_mode(stat.st_mode) == kind;
        let open = || -> io::Result<OwnedFd> {
            let raw = RawFd::try_from(number).map_err(io::Error::other)?;
            // SAFETY: The number is not -1. Until it proves to be the descriptor that `mpiexec` left for this crate it
            // goes only to `fstat`, which disturbs no other owner and reports a closed one.
            let inherited = unsafe { BorrowedFd::borrow_raw(raw) };
            if rustix::fs::fstat(inherited).is_ok_and(is_ours) {
                return Ok(fcntl_dupfd_cloexec(inherited, 3)?);
            }
            let path = format!("/proc/{}/fd/{number}", self.launcher);
            if !is_ours(rustix::fs::stat(&path)?) {
                return Err(ended());
            }
            Ok(rustix::fs::open(&path, access | OFlags::CLOEXEC, Mode::empty())?)
        };
        open().map_err(|source| self.unreachable(source))
    }

    fn unreachable(&self, source: io::Error) -> Error {
        Error::Unreachable { launcher: self.launcher, source }
    }
}

fn ended() -> io::Error {
    io::Error::other("that job has ended")
}

/// Identifies this process's PID namespace; 0 without `/proc`.
pub(crate) fn pid_namespace() -> u64 {
    rustix::fs::stat("/proc/self/ns/pid").map_or(0, |stat| stat.st_ino)
}

/// One process's access to the roster and the bell.
#[derive(Debug)]
pub(crate) struct Link {
    pub table: Table,
    pub bell: OwnedFd,
    pub launcher: u32,
    pub rank: u32,
    seat: usize,
}

impl Link {
    pub fn from_environment() -> Result<Option<Self>, Error> {
        let Some(ticket) = env::var_os(TICKET_VARIABLE).filter(|text| !text.is_empty()) else { return Ok(None) };
        let ticket = ticket.to_str().and_then(Ticket::parse).ok_or(Error::BadVariable(TICKET_VARIABLE))?;
        let memory = ticket.open(ticket.descriptor, ticket.inode, FileType::RegularFile, OFlags::RDWR)?;
        let mut table = Table::map(memory.as_fd())?;
        if table.header().cookie.load(Relaxed) != ticket.cookie {
            return Err(ticket.unreachable(io::Error::other("it runs another job")));
        }
        if table.header().version.load(Relaxed) != VERSION {
            return Err(Error::OtherVersion);
        }
        table.lay_out()?;
        let header = table.header();
        let rank = env::var(RANK_VARIABLE).ok().and_then(|text| text.parse::<u32>().ok());
        let seat = rank.and_then(|rank| table.seat_of(rank));
        let (rank, seat) = rank.zip(seat).ok_or(Error::BadVariable(RANK_VARIABLE))?;
        let (number, inode) = (header.bell_descriptor.load(Relaxed), header.bell_inode.load(Relaxed));
        let bell = ticket.open(number, inode, FileType::Fifo, OFlags::WRONLY)?;
        if crate::lifeline::is_cut(bell.as_fd(), Some(&Default::default())) {
            return Err(ticket.unreachable(ended()));
        }
        Ok(Some(Self { table, bell, launcher: ticket.launcher, rank, seat }))
    }

    pub fn slot(&self) -> &Slot {
        &self.table.slots()[self.seat]
    }

    /// Makes `mpiexec` look at the header and at this rank's slot.
    pub fn ring(&self) {
        self.ring_with(self.rank);
    }

    pub fn ring_with(&self, word: u32) {
        // This fails only if `mpiexec` is gone, and then this process is about to be killed.
        let _ = retry_on_intr(|| rustix::io::write(&self.bell, &word.to_ne_bytes()));
    }

    pub fn universe(&self) -> Option<u32> {
        Some(self.table.header().universe.load(Relaxed)).filter(|&slots| slots > 0)
    }

    pub fn tolerates_faults(&self) -> bool {
        self.table.header().tolerates_faults.load(Relaxed) != 0
    }

    pub fn ask(&self, rank: Option<u32>, query: &Query) -> Option<Vec<u8>> {
        self.table.header().ask(rank, query, || self.ring())
    }

    pub fn abort(&self, code: i32, message: &str) {
        let header = self.table.header();
        if header.abort_stage.compare_exchange(0, ABORT_CLAIMED, SeqCst, SeqCst).is_err() {
            // If this process exited before the winner has written, `mpiexec` would report that exit instead.
            let patience = futex::Timespec { tv_sec: 2, tv_nsec: 0 };
            let wait = || futex::wait(&header.abort_stage, futex::Flags::empty(), ABORT_CLAIMED, Some(&patience));
            let _ = retry_on_intr(wait);
            return;
        }
        header.abort_rank.store(self.rank, Relaxed);
        header.abort_code.store(code.cast_unsigned(), Relaxed);
        header.abort_message.store(message.as_bytes());
        header.abort_stage.store(ABORT_WRITTEN, SeqCst);
        wake_all(&header.abort_stage);
        self.ring();
    }
}
