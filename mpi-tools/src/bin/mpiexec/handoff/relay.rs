//! A terminal for a rank of Hydra's, which gives it a pipe and passes on whatever comes, whole lines or not.

use std::os::fd::{AsFd, OwnedFd};
use std::{env, io};

use rustix::process::{self, Pid, WaitOptions};

use crate::output::{self, terminal};

/// The child, or `None` within it.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: `mpiexec --as-rank` has one thread, so the child may go on as it likes.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Gives the writing end of a terminal, which a new process relays to stdout until that end is closed.
///
/// That process is no child of the rank's, which might wait for all its children. It has a session of its own, since
/// Hydra kills a rank's whole group, and Hydra then waits until it has closed stdout.
pub fn start() -> io::Result<OwnedFd> {
    let (ours, theirs) = terminal::open()?;
    if let Some(child) = fork()? {
        let (_, status) = process::waitpid(Some(child), WaitOptions::empty())?.ok_or(io::ErrorKind::NotFound)?;
        return if status.exit_status() == Some(0) { Ok(theirs) } else { Err(io::ErrorKind::OutOfMemory.into()) };
    }
    drop(theirs);
    // Hydra learns of a rank's death when this is closed.
    if let Some(socket @ 3..) = env::var("PMI_FD").ok().and_then(|number| number.parse().ok()) {
        // SAFETY: the descriptor is inherited, and nothing in `mpiexec` owns it.
        unsafe { libc::close(socket) };
    }
    let outcome = process::setsid().map_err(io::Error::from).and_then(|_| match fork()? {
        Some(_) => Ok(()),
        None => output::relay_alone(ours.as_fd()),
    });
    std::process::exit(outcome.is_err().into())
}
