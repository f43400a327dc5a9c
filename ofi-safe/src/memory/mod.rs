//! Memory that the network reads and writes.

pub(crate) mod buffer;
pub(crate) mod key;
pub(crate) mod region;
pub(crate) mod registration;
