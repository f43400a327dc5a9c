//! Meeting other jobs, and starting them.

mod connection;
pub(crate) mod names;
pub(crate) mod port;
pub(crate) mod reunion;
pub(crate) mod spawn;
