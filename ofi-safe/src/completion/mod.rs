//! The native objects that tell when operations have ended.

pub(crate) mod counter;
pub(crate) mod queue;
pub(crate) mod wait;
