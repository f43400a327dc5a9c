//! Memory that the network reads and writes.

pub(crate) mod buffer;
mod chain;
pub(crate) mod device;
pub(crate) mod key;
mod owner;
pub(crate) mod region;
pub(crate) mod registration;
pub(crate) mod vectors;
