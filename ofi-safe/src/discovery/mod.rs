//! Finding providers, and what they say of themselves.

pub(crate) mod hints;
pub(crate) mod info;
pub(crate) mod nic;
pub(crate) mod version;
