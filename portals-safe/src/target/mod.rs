//! The side that receives: portals and their entries.

mod entry;
mod kind;
mod options;
mod portal;
mod slot;

pub use entry::{Entry, Removal};
pub use kind::{Kind, Matching, NonMatching};
pub use options::{Access, EntryOptions, Match, PortalOptions};
pub use portal::Portal;
