//! Copies and hints for memory that another core has in its cache.

/// Asks for a line to be brought to this core, ready to be written. Any address will do.
#[inline(always)]
pub fn prefetch_for_write(address: *const u8) {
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

/// Asks for a line to be brought to this core. Any address will do.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing and cannot fault.
    unsafe {
        std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch changes nothing and cannot fault.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    _ = address;
}

/// Gives a hint for each line that some bytes touch.
#[inline(always)]
pub fn for_each_line(start: *const u8, len: usize, hint: impl Fn(*const u8)) {
    let (mut at, end) = (start.map_addr(|it| it / LINE * LINE), start.wrapping_add(len));
    while at < end {
        hint(at);
        at = at.wrapping_add(LINE);
    }
}

/// How to write lines that another core is to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stores {
    /// They are in this core's cache.
    Owned,
    /// They are taken from the other core's.
    Claiming,
    /// They go straight to memory.
    Bypassing,
}

/// Whether [`Stores::Bypassing`] is more than a plain copy here.
pub const CAN_BYPASS: bool = cfg!(target_arch = "x86_64");

pub(super) const LINE: usize = 64;
/// How many bytes ahead of their use lines are asked for. The core cannot wait for more at a time.
#[cfg(target_arch = "x86_64")]
const AHEAD: usize = 1024;

/// Copies in a loop. It takes any lines at `claimed` from another core, well ahead of their use: for the lines that it
/// writes, that is some 10% faster than `memcpy`.
///
/// # Safety
/// `from` is valid for reading `len` bytes and `to` for writing them, and the two do not overlap.
#[inline(always)]
pub(super) unsafe fn copy_by_lines(from: *const u8, to: *mut u8, len: usize, claimed: Option<*const u8>) {
    #[cfg(target_arch = "x86_64")]
    if len >= 256 && is_x86_feature_detected!("avx") {
        #[target_feature(enable = "avx")]
        unsafe fn by_lines<const CLAIMS: bool>(from: *const u8, to: *mut u8, len: usize, claimed: *const u8) {
            type Line = std::mem::MaybeUninit<[u8; LINE]>;
            let claim = |at: usize| CLAIMS.then(|| prefetch_for_write(claimed.wrapping_add(at)));
            (0..len.min(AHEAD + LINE)).step_by(LINE).for_each(|at| _ = claim(at));
            // SAFETY: each line ends within `len`.
            let copy = |at: usize| unsafe { to.add(at).cast::<Line>().write(from.add(at).cast::<Line>().read()) };
            // Stores that straddle two lines are the slower kind, and `malloc` does not align to lines.
            copy(0);
            for at in (LINE - to.addr() % LINE..len - LINE).step_by(LINE) {
                claim((at + AHEAD).min(len - 1));
                copy(at);
            }
            copy(len - LINE);
        }
        // SAFETY: the processor has AVX, there is at least a line, and the caller's promise passes on.
        return unsafe {
            claimed.map_or_else(|| by_lines::<false>(from, to, len, to), |lines| by_lines::<true>(from, to, len, lines))
        };
    }
    _ = claimed;
    // SAFETY: the caller's promise passes on.
    unsafe { std::ptr::copy_nonoverlapping(from, to, len) }
}

/// The family of a processor of AMD's, and zero for any other.
#[inline]
fn amd_family() -> u32 {
    #[cfg(target_arch = "x86_64")]
    {
        static FAMILY: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| {
            #[allow(unused_unsafe, reason = "newer compilers know that it is safe")]
            // SAFETY: every processor of this architecture has these two leaves.
            let [vendor, version] = [0, 1].map(|leaf| unsafe { std::arch::x86_64::__cpuid(leaf) });
            let family = (version.eax >> 8 & 0xf) + (version.eax >> 20 & 0xff);
            if vendor.ebx.to_le_bytes() == *b"Auth" { family } else { 0 }
        });
        *FAMILY
    }
    #[cfg(not(target_arch = "x86_64"))]
    0
}

/// Whether a long run of another core's lines is best read with no claim on them, even by the core that writes them next.
/// That holds for AMD's Zen 3, where it saves 7% between dies, and for its Zen 5. The Zen 4 has not been timed.
#[inline]
pub(super) fn reads_best_unclaimed() -> bool {
    const ZEN_3: u32 = 0x19;
    amd_family() >= ZEN_3
}

/// Whether a string move to whole lines is fast from any source, and takes them from another core without fetching them.
/// On AMD's Zen 5 that makes it three times as fast as a loop between dies.
#[inline]
pub fn has_free_strings() -> bool {
    const ZEN_5: u32 = 0x1a;
    #[cfg(target_arch = "x86_64")]
    if !is_x86_feature_detected!("ermsb") {
        return false;
    }
    amd_family() >= ZEN_5
}

/// Copies a long run by a string move, which need not read the lines that it overwrites. `memcpy` turns to one only for
/// longer runs than a ring's pieces are.
///
/// AMD's earlier processors take ten times as long for it unless the two runs are aligned alike, so others get a loop.
///
/// # Safety
/// As for [`copy_by_lines`].
#[inline]
pub(super) unsafe fn copy_as_string(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if len >= LINE
        && (from.addr() % LINE == to.addr() % LINE || has_free_strings())
        && is_x86_feature_detected!("ermsb")
    {
        let head = to.addr().wrapping_neg() % LINE;
        // SAFETY: there is at least a line. The rest goes upwards, since the ABI keeps the direction flag clear.
        return unsafe {
            std::ptr::copy_nonoverlapping(from, to, head);
            std::arch::asm!(
                "rep movsb", inout("rsi") from.add(head) => _, inout("rdi") to.add(head) => _, inout("rcx") len - head => _,
                options(nostack, preserves_flags),
            );
        };
    }
    // SAFETY: the caller's promise passes on.
    unsafe { copy_by_lines(from, to, len, None) }
}

/// Copies to memory, without fetching the lines that it overwrites. A later store cannot overtake it.
///
/// # Safety
/// As for [`copy_by_lines`].
pub(super) unsafe fn copy_bypassing(from: *const u8, to: *mut u8, len: usize) {
    let head = len.min(to.addr().wrapping_neg() % LINE);
    // SAFETY: the head lies within `len`.
    let (from, to, len) = unsafe {
        std::ptr::copy_nonoverlapping(from, to, head);
        (from.add(head), to.add(head), len - head)
    };
    let whole = if CAN_BYPASS { len / LINE * LINE } else { 0 };
    #[cfg(target_arch = "x86_64")]
    if whole > 0 {
        // SAFETY: it copies the `whole` lines, to aligned addresses, and ends with the fence that such stores need.
        unsafe {
            std::arch::asm!(
                "2:",
                "movdqu {a}, [{from} + {at}]", "movdqu {b}, [{from} + {at} + 16]",
                "movdqu {c}, [{from} + {at} + 32]", "movdqu {d}, [{from} + {at} + 48]",
                "movntdq [{to} + {at}], {a}", "movntdq [{to} + {at} + 16], {b}",
                "movntdq [{to} + {at} + 32], {c}", "movntdq [{to} + {at} + 48], {d}",
                "add {at}, 64", "cmp {at}, {whole}", "jb 2b", "sfence",
                from = in(reg) from, to = in(reg) to, whole = in(reg) whole, at = inout(reg) 0usize => _,
                a = out(xmm_reg) _, b = out(xmm_reg) _, c = out(xmm_reg) _, d = out(xmm_reg) _, options(nostack),
            );
        }
    }
    // SAFETY: the rest lies within `len`.
    unsafe { std::ptr::copy_nonoverlapping(from.add(whole), to.add(whole), len - whole) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_copy_writes_just_its_bytes_at_any_alignment() {
        const LENGTHS: [usize; 10] = [0, 1, 63, 64, 65, 192, 250, 256, 257, 1500];
        let from: Vec<u8> = (1..=251).cycle().take(2048).collect();
        // SAFETY: the caller's promise passes on.
        let claiming: unsafe fn(*const u8, *mut u8, usize) =
            |from, to, len| unsafe { copy_by_lines(from, to, len, (len % 2 == 0).then_some(to)) };
        for copy in [claiming, copy_as_string, copy_bypassing] {
            for (shift, len) in (0..2 * LINE).flat_map(|shift| LENGTHS.map(|len| (shift, len))) {
                let (mut to, from) = ([0u8; 2048], &from[shift % 5..][..len]);
                // SAFETY: both ranges lie within their arrays.
                unsafe { copy(from.as_ptr(), to[shift..].as_mut_ptr(), len) };
                assert_eq!(to[..], [&[0; 2048][..shift], from, &[0; 2048][shift + len..]].concat());
            }
        }
    }
}
