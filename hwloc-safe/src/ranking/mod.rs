//! What is nearer, faster or larger: distances, memory attributes and kinds of CPU.

mod distances;
mod kinds;
mod memory;

pub use self::distances::{DistanceKind, Distances};
pub use self::kinds::CpuKind;
pub use self::memory::{Best, Initiator, MemoryAttribute};
