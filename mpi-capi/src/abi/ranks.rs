//! The special ranks and the wildcard tag. Where the ABI's values are the core's, all of this compiles to nothing.

use std::ffi::c_int;

use mpi_chapters::binding;

use super::{ANY_SOURCE, ANY_TAG, PROC_NULL, ROOT};

/// Three of the values from -1 to -4, and the fourth. Pairing the fourth too keeps a wrong rank wrong.
const fn with_unused([first, second, third]: [c_int; 3]) -> [c_int; 4] {
    [first, second, third, -1 - 2 - 3 - 4 - first - second - third]
}

const IN_C: [c_int; 4] = with_unused([ANY_SOURCE, PROC_NULL, ROOT]);
const IN_CORE: [c_int; 4] = with_unused([binding::ANY_SOURCE, binding::PROC_NULL, binding::ROOT]);
const RANKS_AGREE: bool = IN_C[0] == IN_CORE[0] && IN_C[1] == IN_CORE[1] && IN_C[2] == IN_CORE[2];

/// What -1 to -4 become.
const fn pairing(from: [c_int; 4], to: [c_int; 4]) -> [c_int; 4] {
    let mut paired = [0; 4];
    let mut index = 0;
    while index < paired.len() {
        paired[!from[index] as usize] = to[index];
        index += 1;
    }
    paired
}

#[inline(always)]
fn convert(rank: c_int, pairing: &'static [c_int; 4]) -> c_int {
    if RANKS_AGREE { rank } else { pairing.get(!rank as u32 as usize).copied().unwrap_or(rank) }
}

#[inline(always)]
pub fn rank_from_c(rank: c_int) -> c_int {
    convert(rank, const { &pairing(IN_C, IN_CORE) })
}

#[inline(always)]
pub fn rank_to_c(rank: c_int) -> c_int {
    convert(rank, const { &pairing(IN_CORE, IN_C) })
}

/// The two wildcards change places, so this converts in both directions.
#[inline(always)]
pub fn tag_from_c(tag: c_int) -> c_int {
    if tag == ANY_TAG || tag == binding::ANY_TAG { tag ^ ANY_TAG ^ binding::ANY_TAG } else { tag }
}
