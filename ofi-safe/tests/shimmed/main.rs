//! The crate behind the shim, which fails chosen calls and demands the modes of hardware that is not here.

mod faults;
mod modes;
#[path = "../rig/mod.rs"]
mod rig;
mod shim;
