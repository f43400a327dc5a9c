//! The descriptor table of `mpiexec`, which holds two pipes for every rank. A terminal counts as a pipe here.
//!
//! A new process copies its parent's table, so starting n ranks would cost O(n²). In a large job the pipes therefore
//! live above a *fence*, and each rank copies only the part below it.

use std::fs;
use std::os::fd::{OwnedFd, RawFd};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::fcntl_dupfd_cloexec;
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::output::terminal;
use crate::verdict::{Context, FAILED, Verdict};

/// Room for the standard streams and for what `mpiexec` opens besides the pipes.
const SPARE: u64 = 32;
/// With up to this many ranks, the 64 entries that every process starts with are enough.
const SMALL_JOB: u64 = 16;

pub struct Descriptors {
    /// The limit that `mpiexec` was started with, which ranks get back.
    pub original_limit: Rlimit,
    /// Everything that ranks inherit lies below this.
    pub fence: Option<RawFd>,
}

impl Descriptors {
    /// Makes room for the links to so many hosts. The launchers need no fence.
    pub fn for_agents(hosts: u64) -> Result<Self, Verdict> {
        Self::make_room(hosts, "hosts", 3).map(|room| Self { fence: None, ..room })
    }

    /// Makes room for ranks with so many descriptors each. Call it before the first thread starts: with two, each growth of the table waits for an
    /// RCU grace period, which takes longer than starting dozens of ranks.
    pub fn reserve(ranks: u64, each: u64) -> Result<Self, Verdict> {
        Self::make_room(ranks, "ranks", each)
    }

    fn make_room(count: u64, things: &str, each: u64) -> Result<Self, Verdict> {
        let original_limit = getrlimit(Resource::Nofile);
        let raised = setrlimit(Resource::Nofile, Rlimit { current: original_limit.maximum, ..original_limit });
        let limit = if raised.is_ok() { original_limit.maximum } else { original_limit.current };
        let limit = limit.unwrap_or(u64::MAX).min(RawFd::MAX as u64);
        let needed = each * count + SPARE;
        if needed > limit {
            return Err(Verdict::new(
                FAILED,
                format_args!(
                    "{count} {things} need {needed} open files in mpiexec, and the hard limit is {limit}.\n      \
                 Raise it (ulimit -Hn), or use fewer {things}."
                ),
            ));
        }
        if count <= SMALL_JOB {
            return Ok(Self { original_limit, fence: None });
        }
        let fence = highest_open().map(|highest| highest + SPARE).filter(|fence| fence + needed <= limit);
        let top = (fence.unwrap_or(0) + needed - 1) as RawFd;
        drop(fcntl_dupfd_cloexec(rustix::stdio::stderr(), top).context("enlarge the table of open files")?);
        Ok(Self { original_limit, fence: fence.filter(|_| has_close_range()).map(|fence| fence as RawFd) })
    }

    /// A pipe for a rank's output: the end that `mpiexec` reads without sleeping, and the rank's end.
    pub fn pipe(&self) -> rustix::io::Result<(OwnedFd, OwnedFd)> {
        self.keep(pipe_with(PipeFlags::CLOEXEC)?)
    }

    /// The same for a terminal, unless the host has none or no more.
    pub fn terminal(&self) -> Option<(OwnedFd, OwnedFd)> {
        terminal::open().and_then(|ends| self.keep(ends)).ok()
    }

    /// Makes the first of two ends that of `mpiexec`.
    pub fn keep(&self, (ours, theirs): (OwnedFd, OwnedFd)) -> rustix::io::Result<(OwnedFd, OwnedFd)> {
        fcntl_setfl(&ours, OFlags::NONBLOCK)?;
        Ok((self.lift(ours)?, theirs))
    }

    /// Moves a descriptor above the fence.
    pub fn lift(&self, ours: OwnedFd) -> rustix::io::Result<OwnedFd> {
        self.fence.map(|fence| fcntl_dupfd_cloexec(&ours, fence)).unwrap_or(Ok(ours))
    }
}

fn highest_open() -> Option<u64> {
    fs::read_dir("/proc/self/fd").ok()?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).max()
}

/// Kernels before 5.9 lack the call, and some containers deny it.
fn has_close_range() -> bool {
    // SAFETY: No descriptor has this number, so nothing is closed.
    unsafe { libc::syscall(libc::SYS_close_range, u32::MAX, u32::MAX, 0) == 0 }
}
