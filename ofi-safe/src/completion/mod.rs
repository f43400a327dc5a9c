//! Learning that operations have ended.

pub(crate) mod counter;
pub(crate) mod event;
pub(crate) mod in_flight;
pub(crate) mod queue;
pub(crate) mod wait;
