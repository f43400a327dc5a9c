//! What passes between a client and PMIx, as plain Rust values.

mod codes;
mod process;
mod value;

pub use codes::{Persistence, Range, Scope, Status};
pub use process::Proc;
pub(crate) use value::Entry;
pub use value::{Info, Value};
