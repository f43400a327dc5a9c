//! The side that sends: descriptors, and the operations that own them while they run.

mod arithmetic;
mod descriptor;
mod operations;
mod target;
mod transfer;
mod triggered;

pub use arithmetic::{Element, Reduction, Swap};
pub use descriptor::MemoryDescriptor;
pub use target::Target;
pub use transfer::{Completed, Transfer};
pub use triggered::Triggered;
