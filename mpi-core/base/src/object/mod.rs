//! What communicators, datatypes and windows have alike: a name, attributes and hints.

pub mod annex;
pub mod attribute;
pub mod info;

use crate::lock::Guarded;

/// The name that a user gives to an object.
pub type Name = Guarded<Vec<u8>>;
