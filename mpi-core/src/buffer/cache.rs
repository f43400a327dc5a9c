//! Copies and hints for memory that another core has in its cache.

/// Asks for a line to be brought to this core, ready to be written. Any address will do.
#[inline(always)]
pub(crate) fn prefetch_for_write(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing and cannot fault; processors that lack this one skip it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch changes nothing and cannot fault.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    _ = address;
}

/// Copies into lines that another core has just read. Taking those back well ahead of the stores is some 10% faster
/// than `memcpy`.
///
/// # Safety
/// `from` is valid for reading `len` bytes and `to` for writing them, and the two do not overlap.
pub(super) unsafe fn copy_to_shared(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if len >= 256 && is_x86_feature_detected!("avx") {
        #[target_feature(enable = "avx")]
        unsafe fn by_lines(from: *const u8, to: *mut u8, len: usize) {
            type Line = std::mem::MaybeUninit<[u8; 64]>;
            const AHEAD: usize = 1024;
            (0..len.min(AHEAD)).step_by(64).for_each(|at| prefetch_for_write(to.wrapping_add(at)));
            for at in (0..len - 64).step_by(64).chain([len - 64]) {
                prefetch_for_write(to.wrapping_add((at + AHEAD).min(len - 1)));
                // SAFETY: the line ends within `len`.
                unsafe { to.add(at).cast::<Line>().write(from.add(at).cast::<Line>().read()) };
            }
        }
        // SAFETY: the processor has AVX, there is at least a line, and the caller's promise passes on.
        return unsafe { by_lines(from, to, len) };
    }
    // SAFETY: the caller's promise passes on.
    unsafe { std::ptr::copy_nonoverlapping(from, to, len) }
}

/// Copies a long run out of lines that another core has just written. A string move need not read the lines that it
/// overwrites, and `memcpy` turns to one only for longer runs than a ring's pieces are.
///
/// # Safety
/// As for [`copy_to_shared`].
#[inline]
pub(super) unsafe fn copy_from_shared(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("ermsb") {
        // SAFETY: it copies `len` bytes upwards, since the ABI keeps the direction flag clear.
        return unsafe {
            std::arch::asm!(
                "rep movsb", inout("rsi") from => _, inout("rdi") to => _, inout("rcx") len => _,
                options(nostack, preserves_flags),
            );
        };
    }
    // SAFETY: the caller's promise passes on.
    unsafe { std::ptr::copy_nonoverlapping(from, to, len) }
}
