//! The sizes of the direct paths. None has been measured on a GPU.

/// The bytes of a piece of a message that goes from one GPU to another.
pub const SLOT: usize = 4 << 20;
/// So many pieces can be on their way from a GPU of a process.
pub const SLOTS: usize = 8;
/// From this length on a collective's data stays on the GPU, and so takes no board.
pub const LONG: usize = 256 << 10;
