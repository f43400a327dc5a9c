//! The side that receives: portals, their entries, and the memory behind those.

mod entry;
mod options;
mod portal;
mod region;

pub use entry::{Entry, Removal};
pub use options::{Access, EntryOptions, Match, PortalOptions};
pub use portal::Portal;
pub use region::Region;
