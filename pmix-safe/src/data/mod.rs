//! What passes between a client and PMIx, as plain Rust values.

mod codes;
mod info;
pub mod keys;
mod process;
mod value;

pub use codes::{Persistence, Range, Scope, Status};
pub(crate) use info::Entry;
pub use info::{Info, Key};
pub use process::Proc;
pub use value::Value;
