//! The CPUs that this process may run on.

use rustix::thread::{CpuSet, sched_getaffinity};

pub(super) const MASK_WORDS: usize = CpuSet::MAX_CPU / 64;

/// The CPUs that this thread may run on; all of them if the kernel has more than the mask can hold.
pub(super) fn affinity() -> [u64; MASK_WORDS] {
    let Ok(set) = sched_getaffinity(None) else { return [u64::MAX; MASK_WORDS] };
    std::array::from_fn(|word| (0..64).fold(0, |bits, bit| bits | u64::from(set.is_set(64 * word + bit)) << bit))
}
