//! What communicators, datatypes and windows have alike: a name, attributes and hints.

pub(crate) mod annex;
pub(crate) mod attribute;
pub(crate) mod info;

use crate::lock::Guarded;

/// The name that a user gives to an object.
pub type Name = Guarded<Vec<u8>>;
