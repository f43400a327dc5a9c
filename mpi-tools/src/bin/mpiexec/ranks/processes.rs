//! The processes of the ranks: the children of `mpiexec`, and the MPI processes that wrappers have started.

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsFd, OwnedFd};

use mpi_roster::Attendance;
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal};

use crate::poller::{Poller, is_ready};
use crate::signals;

/// An MPI process that is not a child of `mpiexec`.
struct Wrapped {
    round: u32,
    pid: Pid,
    /// Readable once the process has ended; `None` after that.
    pidfd: Option<OwnedFd>,
}

#[derive(Default)]
pub struct Processes {
    /// The rank of each child that has not been reaped, so that its id cannot have been reused.
    pub children: HashMap<Pid, u32>,
    wrapped: HashMap<u32, Wrapped>,
}

impl Processes {
    /// Each with its rank. Wrappers come first, so that none comments on its child's end.
    fn all(&self) -> impl Iterator<Item = (u32, Pid, Option<&OwnedFd>)> {
        let wrapped = self.wrapped.iter().filter_map(|(&rank, it)| Some((rank, it.pid, Some(it.pidfd.as_ref()?))));
        self.children.iter().map(|(&pid, &rank)| (rank, pid, None)).chain(wrapped)
    }

    /// Sends each process the signal, if any, that `choose` gives for its rank and its id.
    pub fn signal(&self, choose: impl Fn(u32, Pid) -> Option<Signal>) {
        for (rank, pid, pidfd) in self.all() {
            // A failure means that the process has just ended.
            _ = choose(rank, pid).map(|signal| match pidfd {
                Some(pidfd) => process::pidfd_send_signal(pidfd, signal),
                None => process::kill_process(pid, signal),
            });
        }
    }

    /// The ranks with a process that handles a signal.
    pub fn catching(&self, signal: Signal) -> HashSet<u32> {
        self.all().filter(|&(_, pid, _)| signals::is_handled_by(pid, signal)).map(|(rank, ..)| rank).collect()
    }

    pub fn has_wrapped(&self) -> bool {
        self.wrapped.values().any(|wrapped| wrapped.pidfd.is_some())
    }

    /// Watches the process that has entered MPI for a rank, with the rank as its token. True if it has ended already.
    pub fn watch(&mut self, rank: u32, attendance: Attendance, poller: &Poller) -> bool {
        let Some(pid) = attendance.holder.and_then(|holder| Pid::from_raw(holder.try_into().ok()?)) else {
            return false;
        };
        let is_watched = self.wrapped.get(&rank).is_some_and(|wrapped| wrapped.round == attendance.round);
        if !attendance.inside || is_watched || self.children.contains_key(&pid) {
            return false;
        }
        let opened = process::pidfd_open(pid, PidfdFlags::empty());
        let has_ended = matches!(opened, Err(Errno::SRCH));
        // Without a pidfd (before Linux 5.3, or at the limit on open files) the wrapper's own exit still tells.
        let pidfd = opened.ok().filter(|pidfd| poller.add(pidfd.as_fd(), rank.into()).is_ok());
        if let Some(previous) = self.wrapped.insert(rank, Wrapped { round: attendance.round, pid, pidfd }) {
            previous.pidfd.into_iter().for_each(|pidfd| poller.remove(pidfd.as_fd()));
        }
        has_ended
    }

    /// For when a watched process may have ended. Gives its round and its id if it has.
    pub fn note_end(&mut self, rank: u32, poller: &Poller) -> Option<(u32, Pid)> {
        // The event may be about the previous round's process, whose place this one has just taken.
        let has_ended =
            |it: &&mut Wrapped| it.pidfd.as_ref().is_none_or(|pidfd| is_ready(pidfd.as_fd(), PollFlags::IN));
        let wrapped = self.wrapped.get_mut(&rank).filter(has_ended)?;
        wrapped.pidfd.take().into_iter().for_each(|pidfd| poller.remove(pidfd.as_fd()));
        Some((wrapped.round, wrapped.pid))
    }
}
