//! Pseudo-terminals as the ranks' stdout.
//!
//! A runtime keeps what it prints to a pipe in a buffer, which is lost if the rank crashes or is killed. To a terminal
//! it writes each line at once.

use std::os::fd::OwnedFd;

use rustix::io::Result;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::stdio::stdout;
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

/// The end to read and the end to write. Bytes pass unchanged, and it is nobody's controlling terminal.
pub fn open() -> Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = openpt(flags)?;
    unlockpt(&ours)?;
    let theirs = ioctl_tiocgptpeer(&ours, flags)?;
    let mut settings = tcgetattr(&theirs)?;
    settings.make_raw();
    tcsetattr(&theirs, OptionalActions::Now, &settings)?;
    // A progress bar fits itself to the user's terminal, if there is one.
    if let Ok(size) = tcgetwinsize(stdout()) {
        tcsetwinsize(&theirs, size)?;
    }
    Ok((ours, theirs))
}
