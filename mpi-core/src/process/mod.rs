//! Meeting other jobs, and starting them.

mod call;
pub(crate) mod names;
pub(crate) mod port;
pub(crate) mod reunion;
pub(crate) mod spawn;
