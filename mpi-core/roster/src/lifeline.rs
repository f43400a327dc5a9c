//! Ends an MPI process when `mpiexec` is gone.
//!
//! The kernel does this for the processes that `mpiexec` starts itself, by their parent-death signal. That does not
//! reach through a wrapper script, so there a thread waits for the bell to lose its reader.

use std::ffi::c_int;
use std::os::fd::{AsFd, BorrowedFd};
use std::{io, ptr, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, getpid, getppid, kill_process, parent_process_death_signal};

/// Whether `mpiexec` started this very process, and the kernel will kill it when `mpiexec` ends.
pub(crate) fn is_child_of(launcher: u32) -> bool {
    Pid::as_raw(getppid()).cast_unsigned() == launcher && parent_process_death_signal() == Ok(Some(Signal::KILL))
}

/// Whether the bell has no reader, or loses it within the timeout.
pub(crate) fn is_cut(bell: BorrowedFd<'_>, timeout: Option<&Timespec>) -> bool {
    let mut watched = [PollFd::new(&bell, PollFlags::empty())];
    retry_on_intr(|| poll(&mut watched, timeout)).is_ok() && watched[0].revents().contains(PollFlags::ERR)
}

/// Starts the thread. It outlasts the seat, since a process that has left MPI still belongs to the job.
pub(crate) fn attach(bell: BorrowedFd<'_>) -> io::Result<()> {
    let bell = bell.try_clone_to_owned()?;
    let watch = move || {
        if is_cut(bell.as_fd(), None) {
            // The first process of a PID namespace is immune to its own signals.
            let _ = kill_process(getpid(), Signal::KILL);
            std::process::exit(1);
        }
    };
    // The thread inherits this mask, so it never takes a signal that is meant for the program.
    let mask = replace_signal_mask(&[u64::MAX; 16]);
    let spawned = thread::Builder::new().name("keel-lifeline".into()).spawn(watch);
    replace_signal_mask(&mask);
    spawned.map(drop)
}

/// A `sigset_t` of glibc or musl. rustix leaves signal masks to the C library.
type SignalSet = [u64; 16];

fn replace_signal_mask(mask: &SignalSet) -> SignalSet {
    const SIG_SETMASK: c_int = 2;
    unsafe extern "C" {
        fn pthread_sigmask(how: c_int, new: *const SignalSet, old: *mut SignalSet) -> c_int;
    }
    let mut old = [0; 16];
    // SAFETY: Both pointers are valid for a whole `sigset_t`, for which any bits are valid.
    unsafe { pthread_sigmask(SIG_SETMASK, ptr::from_ref(mask), &raw mut old) };
    old
}
