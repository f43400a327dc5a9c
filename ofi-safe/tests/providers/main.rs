//! The crate on the real library, whichever `LIBFABRIC_SYS_LIBRARY` selects.

mod buffers;
mod connections;
mod devices;
mod discovery;
mod futures;
mod many;
mod misuse;
mod peers;
#[path = "../rig/mod.rs"]
mod rig;
mod scalable;
mod transfers;
mod waiting;
