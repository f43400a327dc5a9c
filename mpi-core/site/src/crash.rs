//! The backtrace of a fatal signal. The process then dies just as it would have without this.
//!
//! The heap may be in any state, so the handler allocates nothing and only writes marks.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io::{Cursor, Write};
use std::ops::ControlFlow::{Break, Continue};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::{mem, ptr};

use crate::module::Module;
use crate::{mark, stack};

const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
const MOST_FRAMES: usize = 14;
/// Enough to read debugging information on. Pages count only once they are touched.
const STACK_BYTES: usize = 1 << 20;
/// How long [`print`] may take to read debugging information.
const PATIENCE_IN_SECONDS: u32 = 3;

/// The handler is interrupted this often, since it needs the loader's lock, and the thread that has that may be stuck.
const WATCHDOG: libc::timespec = libc::timespec { tv_sec: PATIENCE_IN_SECONDS as i64 + 1, tv_nsec: 0 };

/// Gets the signal and the lines of the backtrace, each of which begins with a line break. It runs in the handler.
pub type Hook = fn(c_int, &[u8]);

/// With the process that has asked for it. A child of `fork` is not that.
static HOOK: OnceLock<(Hook, u32)> = OnceLock::new();
static CRASHED_THREAD: AtomicI32 = AtomicI32::new(0);
static FIRST_SIGNAL: AtomicI32 = AtomicI32::new(0);
static FRAMES: [AtomicUsize; MOST_FRAMES] = [const { AtomicUsize::new(0) }; MOST_FRAMES];
static FRAME_COUNT: AtomicUsize = AtomicUsize::new(0);
static ENTRIES: AtomicUsize = AtomicUsize::new(0);

/// Handles each fatal signal that has no handler yet. Only the first call counts.
pub fn watch(hook: Hook) {
    if HOOK.set((hook, std::process::id())).is_err() {
        return;
    }
    Module::prepare();
    let mut has_any = false;
    for signal in SIGNALS {
        // SAFETY: zeros are a valid action, the handler has the signature that its flags ask for, and the library that
        // holds it is never unloaded.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            if libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL {
                action.sa_sigaction = on_signal as *const () as usize;
                // Only these can mean that the stack is full. The second stack that Rust gives a thread is too small for us.
                let stack = if [libc::SIGSEGV, libc::SIGBUS].contains(&signal) { libc::SA_ONSTACK } else { 0 };
                action.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER | stack;
                has_any |= libc::sigaction(signal, &action, ptr::null_mut()) == 0;
            }
        }
    }
    if has_any {
        lend_stack();
        // SAFETY: the library that holds the function is never unloaded.
        unsafe { libc::atexit(await_death) };
    }
}

/// Keeps this thread from ending the process in some other way while one that has crashed is still reporting.
extern "C" fn await_death() {
    if CRASHED_THREAD.load(SeqCst) != 0 {
        std::thread::sleep(std::time::Duration::from_secs(2 * WATCHDOG.tv_sec as u64));
    }
}

/// Has the kernel send the signal again and again from now on.
fn start_watchdog(signal: c_int) {
    // SAFETY: zeros are a valid event, and the pointers are to locals.
    unsafe {
        let (mut event, mut timer): (libc::sigevent, libc::timer_t) = mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, signal);
        if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0 {
            let times = libc::itimerspec { it_interval: WATCHDOG, it_value: WATCHDOG };
            libc::timer_settime(timer, 0, &times, ptr::null_mut());
        }
    }
}

/// Gives this thread a second stack unless it has one, so that the handler can run when the first has overflowed.
fn lend_stack() {
    // SAFETY: zeros are a valid description, and the new mapping is never unmapped or used for anything else.
    unsafe {
        let mut stack: libc::stack_t = mem::zeroed();
        if libc::sigaltstack(ptr::null(), &mut stack) != 0 || stack.ss_flags & libc::SS_DISABLE == 0 {
            return;
        }
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        let ss_sp = libc::mmap(ptr::null_mut(), STACK_BYTES, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        if ss_sp != libc::MAP_FAILED {
            libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags: 0, ss_size: STACK_BYTES }, ptr::null_mut());
        }
    }
}

/// Notes each frame as it is found, since the walk crashes too if the stack is corrupt.
fn note_frames() {
    let mut has_begun = false;
    stack::walk(&mut |frame| {
        has_begun |= frame.is_interrupted;
        let Some(place) = FRAMES.get(FRAME_COUNT.load(SeqCst)) else { return Break(()) };
        if has_begun {
            place.store(frame.address, SeqCst);
            FRAME_COUNT.fetch_add(1, SeqCst);
        }
        Continue(())
    });
}

fn report(hook: Hook) {
    let address = |index: usize| FRAMES[index].load(SeqCst);
    // SAFETY: the frames are on this thread's stack.
    let module = |index| unsafe { Module::of(address(index)) };
    let is_c_library = |index| module(index).is_some_and(|module| module.is_c_library());
    // The outermost frames are those of `_start` and of the C library, which say nothing.
    let mut count = FRAME_COUNT.load(SeqCst);
    if (3..MOST_FRAMES).contains(&count) && is_c_library(count - 2) {
        count = (1..count - 1).rfind(|&index| !is_c_library(index)).unwrap_or(0) + 1;
    }
    let (mut text, mut len) = (Cursor::new([0; 2048]), 0);
    for index in 0..count {
        if text.write_all(b"\n        ").and_then(|()| mark::write(&mut text, module(index), address(index))).is_ok() {
            len = text.position() as usize;
        }
    }
    hook(FIRST_SIGNAL.load(SeqCst), &text.get_ref()[..len]);
}

/// It runs again, within itself, if the walk of the stack crashes or the watchdog strikes.
extern "C" fn on_signal(mut signal: c_int, details: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the call has no precondition.
    let (process, this) = (std::process::id(), unsafe { libc::syscall(libc::SYS_gettid) } as i32);
    let mut is_first = true;
    if let Some(&(hook, _)) = HOOK.get().filter(|(_, watched)| *watched == process) {
        if CRASHED_THREAD.compare_exchange(0, this, SeqCst, SeqCst).is_err_and(|first| first != this) {
            await_death();
        } else {
            let entries = ENTRIES.fetch_add(1, SeqCst);
            is_first = entries == 0;
            if is_first {
                FIRST_SIGNAL.store(signal, SeqCst);
                start_watchdog(signal);
                note_frames();
            }
            if entries <= 1 {
                report(hook);
            }
            signal = FIRST_SIGNAL.load(SeqCst);
        }
    }
    // SAFETY: the calls take plain values and a set on the stack, and the kernel checks `details`. The signal is blocked
    // until the handler returns, so it is delivered in the frame that has crashed, and a core dump shows that.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, ptr::null_mut());
        libc::signal(signal, libc::SIG_DFL);
        // With the details, the dump has the address of the fault too.
        if !is_first || libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, this, signal, details) != 0 {
            libc::raise(signal);
        }
    }
}

fn write_to_stderr(bytes: &[u8]) {
    // SAFETY: the bytes can be read. Rust's own handle has a lock, which this thread may hold.
    unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
}

/// For a [`Hook`]: prints a text with marks. Resolving them needs the heap, so a copy of the process tries that. If it
/// fails, the marks are printed as files and offsets.
pub fn print(text: &[u8]) {
    // SAFETY: the child has a copy of the memory, and ends without returning. The bare call runs no handler of `fork`,
    // which could wait for a lock that this thread holds, and sends no `SIGCHLD`.
    let has_printed = unsafe {
        match libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) as libc::pid_t {
            0 => {
                libc::prctl(libc::PR_SET_DUMPABLE, 0usize);
                libc::signal(libc::SIGALRM, libc::SIG_DFL);
                libc::sigprocmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut());
                libc::alarm(PATIENCE_IN_SECONDS);
                write_to_stderr(crate::resolve(&String::from_utf8_lossy(text)).as_bytes());
                libc::_exit(0)
            }
            child => {
                let mut status = -1;
                let is_interrupted = || std::io::Error::last_os_error().raw_os_error() == Some(libc::EINTR);
                while child > 0 && libc::waitpid(child, &mut status, libc::__WCLONE) < 0 && is_interrupted() {}
                status == 0
            }
        }
    };
    if !has_printed {
        mark::readable(text).for_each(write_to_stderr);
    }
}
