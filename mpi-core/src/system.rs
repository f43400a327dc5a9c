//! The clock, the host and the C library.

#![allow(unsafe_code)]

use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

fn seconds(time: Timespec) -> f64 {
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// Seconds since some moment in the past, which is the same for all the ranks of a host.
#[doc(alias = "MPI_Wtime")]
pub fn time() -> f64 {
    seconds(clock_gettime(ClockId::Monotonic))
}

/// The resolution of [`time`], in seconds.
pub fn tick() -> f64 {
    seconds(clock_getres(ClockId::Monotonic))
}

/// The name of this host.
#[doc(alias = "MPI_Get_processor_name")]
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The bytes of memory and swap that this host has.
pub(crate) fn memory() -> usize {
    let info = rustix::system::sysinfo();
    (info.totalram as usize).saturating_add(info.totalswap as usize).saturating_mul(info.mem_unit as usize)
}

/// Writes out what a C program has printed. Flushing all streams could wait for a thread that is reading one.
pub(crate) fn flush_c_output() {
    unsafe extern "C" {
        static mut stdout: *mut libc::FILE;
    }
    // SAFETY: the C library keeps this stream's memory even after it is closed, and locks it.
    unsafe { libc::fflush(stdout) };
}

/// Exits with no exit handlers.
pub(crate) fn exit_at_once(status: i32) -> ! {
    // SAFETY: the call has no precondition.
    unsafe { libc::_exit(status) }
}

/// A copy of a descriptor that a launcher has left open, if it is a Unix socket.
pub(crate) fn inherited_socket(number: u32) -> Option<UnixStream> {
    // SAFETY: the kernel checks the number, and the copy is new, so it has no other owner.
    let copy = unsafe {
        let copy = libc::fcntl(number.try_into().ok()?, libc::F_DUPFD_CLOEXEC, 3);
        (copy >= 0).then(|| OwnedFd::from_raw_fd(copy))?
    };
    rustix::net::sockopt::socket_type(&copy).is_ok().then(|| copy.into())
}

/// Waits until one of the files is readable, and at most for this long.
pub(crate) fn is_readable(files: &[impl AsFd], time: Duration) -> bool {
    let mut watched: Vec<_> = files.iter().map(|file| PollFd::new(file, PollFlags::IN)).collect();
    poll(&mut watched, time.try_into().ok().as_ref()).is_ok_and(|ready| ready > 0)
}
