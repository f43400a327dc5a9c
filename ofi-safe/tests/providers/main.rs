//! The crate on the real library, whichever `LIBFABRIC_SYS_LIBRARY` selects.

mod discovery;
mod misuse;
#[path = "../rig/mod.rs"]
mod rig;
mod scalable;
mod transfers;
mod waiting;
