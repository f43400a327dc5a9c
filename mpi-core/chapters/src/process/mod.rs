//! Meeting other jobs, and starting them.

mod call;
pub mod names;
pub mod port;
pub(crate) mod reunion;
pub mod spawn;
