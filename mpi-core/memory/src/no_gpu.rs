//! In the place of `gpu`, without that feature: no driver is looked for, and all memory is the host's.

#[path = "gpu/sizes.rs"]
mod sizes;

pub use sizes::{LONG, SLOT, SLOTS};

/// Starts MPI by `start`.
pub fn holding_new_libraries<T>(start: impl FnOnce() -> T) -> T {
    start()
}

/// No process has slots.
pub fn close_peers() {}

/// Nor has this one.
pub fn free_slots() {}

/// MPI holds nothing of any GPU.
pub fn close_all() {}

/// The kinds of GPU memory that buffers may be in: none.
pub fn kinds() -> impl Iterator<Item = &'static str> {
    std::iter::empty()
}
