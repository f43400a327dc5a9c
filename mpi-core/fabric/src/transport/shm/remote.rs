//! Reads another process's memory.

#![allow(unsafe_code)]

use mpi_memory::Buffer;

/// Fills `into` from `address` in a process. Containers and hardened kernels may refuse.
pub(super) fn read(pid: u32, address: u64, into: &Buffer) -> bool {
    let Some(base) = into.address() else { return false };
    let mut done = 0;
    while done < into.len() {
        let iov_len = into.len() - done;
        let local = libc::iovec { iov_base: base.wrapping_add(done).cast(), iov_len };
        let remote = libc::iovec { iov_base: (address as usize).wrapping_add(done) as *mut _, iov_len };
        // SAFETY: the local range lies in the buffer, and the kernel checks the remote one.
        match unsafe { libc::process_vm_readv(pid as libc::pid_t, &local, 1, &remote, 1, 0) } {
            ..=0 => return false,
            count => done += count as usize,
        }
    }
    true
}
