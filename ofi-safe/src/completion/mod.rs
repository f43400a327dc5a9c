//! The native objects that tell when operations have ended, and when connections begin and end.

pub(crate) mod counter;
pub(crate) mod events;
pub(crate) mod queue;
pub(crate) mod wait;
