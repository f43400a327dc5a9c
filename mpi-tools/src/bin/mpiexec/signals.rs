//! Signals, received as data on a descriptor. rustix leaves these calls to the C library.

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;
use std::{fs, io, mem, ptr};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal};

/// The signal mask that `mpiexec` was started with.
pub struct Mask(libc::sigset_t);

impl Mask {
    fn restore(&self) {
        // SAFETY: The set is initialised, and the old mask is not asked for.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }

    /// Also undoes the Rust runtime's ignoring of `SIGPIPE`. Safe to call between `clone` and `exec`.
    pub fn restore_for_child(&self) {
        use_default_action(Signal::PIPE);
        self.restore();
    }
}

pub struct Signals {
    queue: OwnedFd,
    pub original_mask: Mask,
}

#[derive(Clone, Copy)]
pub struct Received {
    pub signal: Signal,
    /// The terminal sent it, and so to the ranks as well.
    pub from_terminal: bool,
}

impl Signals {
    /// Call it before the first thread starts, so that every thread blocks these signals.
    pub fn intercept() -> io::Result<Self> {
        // If this is ignored, the kernel throws the ranks' exit statuses away.
        use_default_action(Signal::CHILD);
        let wanted = [Signal::CHILD, Signal::INT, Signal::TERM, Signal::USR1, Signal::USR2, Signal::URG];
        // As under `nohup`, or in a shell that has no job control.
        let unless_ignored =
            [Signal::HUP, Signal::ALARM, Signal::TSTP, Signal::CONT].into_iter().filter(|&it| !is_ignored(it));
        // SAFETY: Any bits are a valid set, all pointers are to locals, and the new descriptor has no other owner.
        unsafe {
            let (mut set, mut original) = (mem::zeroed(), mem::zeroed());
            libc::sigemptyset(&mut set);
            for signal in wanted.into_iter().chain(unless_ignored) {
                libc::sigaddset(&mut set, signal.as_raw());
            }
            let queue = libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK);
            if queue < 0 {
                return Err(io::Error::last_os_error());
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, &mut original);
            Ok(Self { queue: OwnedFd::from_raw_fd(queue), original_mask: Mask(original) })
        }
    }

    /// The next pending signal. Never sleeps.
    pub fn next(&self) -> Option<Received> {
        // SAFETY: The record is plain integers, and `read` writes no more than its size.
        let (length, record) = unsafe {
            let mut record: libc::signalfd_siginfo = mem::zeroed();
            (libc::read(self.queue.as_raw_fd(), (&raw mut record).cast(), size_of_val(&record)), record)
        };
        let signal = Signal::from_named_raw(record.ssi_signo.cast_signed()).filter(|_| length > 0)?;
        let from_terminal = [Signal::INT, Signal::TSTP].contains(&signal) && record.ssi_code == libc::SI_KERNEL;
        Some(Received { signal, from_terminal })
    }

    /// Sleeps until a signal comes, and at most for some time. False if that was a request to end.
    pub fn await_child(&self, time: Duration) -> bool {
        _ = poll(&mut [PollFd::new(&self.queue, PollFlags::IN)], Timespec::try_from(time).ok().as_ref());
        self.next().is_none_or(|received| !asks_to_end(received.signal))
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

impl Drop for Signals {
    /// From here on a signal ends `mpiexec`, even while its last message waits for a reader.
    fn drop(&mut self) {
        while self.next().is_some() {}
        self.original_mask.restore();
    }
}

/// Whether a signal ends the job.
pub fn asks_to_end(signal: Signal) -> bool {
    matches!(signal, Signal::INT | Signal::TERM | Signal::HUP)
}

fn is_ignored(signal: Signal) -> bool {
    // SAFETY: Zeros are a valid `sigaction`, and with no new action the call only reads the current one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal.as_raw(), ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

fn use_default_action(signal: Signal) {
    // SAFETY: The default action runs no code of this process.
    unsafe { libc::signal(signal.as_raw(), libc::SIG_DFL) };
}

/// Returns if the signal cannot end this process, as for the first process of a container.
pub fn die_of(signal: Signal) {
    use_default_action(signal);
    let _ = rustix::process::kill_process(rustix::process::getpid(), signal);
}

/// Blocks or unblocks a signal for this thread.
fn mask(how: libc::c_int, signal: Signal) {
    // SAFETY: Any bits are a valid set, and the pointers are to a local.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal.as_raw());
        libc::pthread_sigmask(how, &set, ptr::null_mut());
    }
}

/// Does what Ctrl-Z would have. It returns when the job goes on.
pub fn stop_self() {
    _ = rustix::process::kill_process(rustix::process::getpid(), Signal::TSTP);
    mask(libc::SIG_UNBLOCK, Signal::TSTP);
    mask(libc::SIG_BLOCK, Signal::TSTP);
}

/// Has this thread's reads of the terminal fail while the job is in the background.
pub fn read_terminal_without_stopping() {
    mask(libc::SIG_BLOCK, Signal::TTIN);
}

/// The values of some keys in the kernel's status of a process.
fn status_of(pid: Pid, keys: &[&str]) -> Vec<String> {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let value =
        |line: &str| line.split_once(':').filter(|(key, _)| keys.contains(key)).map(|it| it.1.trim().to_owned());
    String::from_utf8_lossy(&status).lines().filter_map(value).collect()
}

/// Whether a process has a handler for a signal, or blocks it in order to wait for it.
pub fn is_handled_by(pid: Pid, signal: Signal) -> bool {
    let has_it = |mask: &String| u64::from_str_radix(mask, 16).is_ok_and(|mask| mask >> (signal.as_raw() - 1) & 1 == 1);
    status_of(pid, &["SigCgt", "SigBlk"]).iter().any(has_it)
}

pub fn is_stopped(pid: Pid) -> bool {
    status_of(pid, &["State"]).iter().any(|state| state.starts_with('T'))
}

/// As in "signal 9 (Killed)".
pub fn describe(number: i32) -> String {
    // SAFETY: `strsignal` gives a C string for any number. It lasts until the next call, which only this thread makes.
    format!("signal {number} ({})", unsafe { CStr::from_ptr(libc::strsignal(number)) }.to_string_lossy())
}
