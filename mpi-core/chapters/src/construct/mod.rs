//! Making and ending communicators. These are collective calls, so they stand above the collectives.

mod create;
mod disconnect;
mod duplicate;
mod from_groups;
pub mod hardware;
mod inter;
