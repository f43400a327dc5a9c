//! Stopping in a debugger.

#![allow(unsafe_code)]

/// Whether a debugger, or another tracer, is attached to this thread.
pub fn is_attached() -> bool {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|tracer| tracer.trim() != "0")
}

/// Stops as at a breakpoint. A tracer sees even a signal that is ignored, so one that passes it on does no harm.
pub fn stop() {
    // SAFETY: zeros are a valid action, and the program's own is put back.
    unsafe {
        let (mut ignore, mut before): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        ignore.sa_sigaction = libc::SIG_IGN;
        if libc::sigaction(libc::SIGTRAP, &ignore, &mut before) == 0 {
            libc::raise(libc::SIGTRAP);
            libc::sigaction(libc::SIGTRAP, &before, std::ptr::null_mut());
        }
    }
}
