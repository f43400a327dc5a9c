//! What the biased lock needs of the processor and the kernel. The loom models compile that lock on their own version
//! of this file.

#![allow(unsafe_code)]

pub(super) use std::sync::atomic::{AtomicUsize, Ordering};
pub(super) use std::thread::yield_now;

use rustix::thread::{MembarrierCommand, membarrier, membarrier_query};

pub(super) use crate::system::nanoseconds;

/// How many threads can have had the bias of one lock, and not have ended.
pub(super) const SEATS: usize = 64;
/// So many operations under the mutex cost about as much more as it does to end a bias by force.
pub(super) const LONG_STREAK: u32 = 256;
/// The same for a bias that its owner hands back.
pub(super) const SHORT_STREAK: u32 = 32;
/// In nanoseconds: how long an owner has to hand back its bias. That takes a few crossings of a cache line.
pub(super) const GRACE: u64 = 1500;
/// In nanoseconds: how long a thread keeps its turn while another waits. A change of turns costs a tenth of that.
pub(super) const QUANTUM: u64 = 50_000;
/// How often a thread pauses at a mutex that is held, before it yields.
pub(super) const SPINS: u32 = 12;

/// Passes the time after so many looks at a mutex that is held. Its holder never sleeps, but may have lost its CPU, and
/// a yield does not give that to a thread of lower priority.
pub(super) fn back_off(tries: u32) {
    match tries {
        ..SPINS => (0..4 << (tries / 2)).for_each(|_| std::hint::spin_loop()),
        SPINS..1000 => yield_now(),
        _ => std::thread::sleep(std::time::Duration::from_micros(50)),
    }
}

/// A number below 2⁵⁷ that no other living thread has. Thread-local storage would cost a call in a shared library.
#[inline(always)]
pub(super) fn this_thread() -> usize {
    let pointer: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the ELF ABI keeps the address of the thread's control block in that block's first word.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, pure, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it reads the register that holds the thread pointer.
    unsafe {
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem, pure, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    // SAFETY: the call has no precondition.
    unsafe {
        pointer = libc::pthread_self() as usize;
    }
    pointer
}

/// Costs no instruction, and is a full fence towards a thread that calls [`heavy_fence`].
#[inline(always)]
pub(super) fn light_fence() {
    std::sync::atomic::compiler_fence(Ordering::SeqCst);
}

/// False if the kernel has no [`heavy_fence`].
pub(super) fn prepare_heavy_fence() -> bool {
    static IS_THERE: std::sync::LazyLock<bool> = std::sync::LazyLock::new(register);
    *IS_THERE
}

fn register() -> bool {
    let is_there = membarrier_query().contains_command(MembarrierCommand::PrivateExpedited);
    // With one thread, which `/proc` shows as three links, this is free. Later it takes some 20 ms.
    if is_there && rustix::fs::stat("/proc/self/task").is_ok_and(|tasks| tasks.st_nlink == 3) {
        _ = membarrier(MembarrierCommand::RegisterPrivateExpedited);
    }
    is_there
}

/// Has the kernel fence every thread of the process.
pub(super) fn heavy_fence() {
    membarrier(MembarrierCommand::RegisterPrivateExpedited)
        .and_then(|()| membarrier(MembarrierCommand::PrivateExpedited))
        .expect("the kernel said that it has membarrier");
}
