//! The clock, the host and the C library.

#![allow(unsafe_code)]

mod output;

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::rand::{GetRandomFlags, getrandom};
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

pub use self::output::buffer_by_line;
pub(crate) use self::output::flush_c_output;

fn seconds(time: Timespec) -> f64 {
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// Seconds since some moment in the past, which is the same for all the ranks of a host.
#[doc(alias = "MPI_Wtime")]
pub fn time() -> f64 {
    seconds(clock_gettime(ClockId::Monotonic))
}

/// As [`time`], in nanoseconds.
#[inline]
pub fn nanoseconds() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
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

/// The bytes of memory and swap that this host has, or that the control group of this process allows.
pub fn memory() -> usize {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| {
        let info = rustix::system::sysinfo();
        let [memory, swap] = [info.totalram, info.totalswap].map(|units| units.saturating_mul(info.mem_unit.into()));
        crate::cgroup::memory(swap).unwrap_or(u64::MAX).min(memory.saturating_add(swap))
    });
    *LIMIT as usize
}

/// Whether the process has memory at an address.
pub fn is_mapped(address: usize) -> bool {
    let page = std::ptr::without_provenance_mut(address & !(rustix::param::page_size() - 1));
    // SAFETY: the kernel only looks the page up, and writes one byte for it.
    let result = unsafe { libc::mincore(page, 1, &mut 0) };
    result == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}

/// Exits with no exit handlers.
pub(crate) fn exit_at_once(status: i32) -> ! {
    // SAFETY: the call has no precondition.
    unsafe { libc::_exit(status) }
}

/// For a handler of [`on_exit`]: goes on with the other handlers, and then exits with this status instead.
pub fn exit_instead(status: i32) -> ! {
    // SAFETY: glibc allows a handler to call it, and takes each handler off its list before it runs that.
    unsafe { libc::exit(status) }
}

/// A copy of a descriptor that a launcher has left open, if it is a Unix socket.
pub fn inherited_socket(number: u32) -> Option<UnixStream> {
    copy_of_socket(number).map(UnixStream::from)
}

/// A copy of a descriptor, if it is a socket.
pub fn copy_of_socket(number: u32) -> Option<OwnedFd> {
    // SAFETY: the kernel checks the number, and the copy is new, so it has no other owner.
    let copy = unsafe {
        let copy = libc::fcntl(number.try_into().ok()?, libc::F_DUPFD_CLOEXEC, 3);
        (copy >= 0).then(|| OwnedFd::from_raw_fd(copy))?
    };
    rustix::net::sockopt::socket_type(&copy).is_ok().then_some(copy)
}

/// A copy of each socket of the process in turn, for those that a native library does not show.
pub fn copies_of_sockets() -> impl Iterator<Item = OwnedFd> {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    // Closing the copy of a file would release the program's locks on it.
    let sockets = entries
        .filter(|entry| entry.path().read_link().is_ok_and(|it| it.as_os_str().as_bytes().starts_with(b"socket:")));
    let numbers: Vec<u32> = sockets.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.into_iter().filter_map(copy_of_socket)
}

/// Whether the other end of a Unix socket is known to be this user's.
pub fn is_same_user(socket: impl AsFd) -> bool {
    // rustix refuses the process id 0, which a peer in another PID namespace has.
    let (mut peer, mut len) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    let socket = socket.as_fd().as_raw_fd();
    // SAFETY: the kernel writes at most `len` bytes, and any are valid credentials.
    let outcome =
        unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut len) };
    outcome == 0 && peer.uid == rustix::process::geteuid().as_raw()
}

/// Waits until one of the files is readable, and at most for this long.
pub fn is_readable(files: &[impl AsFd], time: Duration) -> bool {
    let mut watched: Vec<_> = files.iter().map(|file| PollFd::new(file, PollFlags::IN)).collect();
    poll(&mut watched, time.try_into().ok().as_ref()).is_ok_and(|ready| ready > 0)
}

/// Random bits from the kernel.
pub fn random() -> std::io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::io::retry_on_intr(|| getrandom(&mut bytes, GetRandomFlags::empty()))?;
    Ok(u64::from_ne_bytes(bytes))
}

/// Has `exit` call a function with the exit status, before the handlers and destructors that exist by now.
pub fn on_exit(handler: extern "C" fn(c_int, *mut c_void)) {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    // SAFETY: the library is never unloaded, so the function outlives the call. It fails only for want of memory, and
    // the launcher then reports an exit without `MPI_Finalize`.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}

/// The file that this code was loaded from.
pub fn own_file() -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`; on success its name is a C string that lives as long as the library.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(own_file as *const c_void, &mut found) != 0 && !found.dli_fname.is_null();
        is_found.then(|| CStr::from_ptr(found.dli_fname))?
    };
    std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}

/// Starts a thread of the library's own. It never takes a signal that is meant for the program.
pub fn start_thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<JoinHandle<T>> {
    // SAFETY: any bits are a valid set, and the pointers are to locals.
    let original = unsafe {
        let (mut all, mut original) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut original);
        original
    };
    let thread = std::thread::Builder::new().name(format!("keel-{name}")).spawn(work);
    // SAFETY: the set is the one that the call above has filled.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &original, std::ptr::null_mut()) };
    thread
}

/// How many CPUs the host has, whichever of them this process may use.
pub fn online_cpus() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
}
