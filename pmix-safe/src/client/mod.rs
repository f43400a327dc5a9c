//! The client, with one file for each chapter of the standard.

mod events;
mod exchange;
mod job;
mod life;
mod publish;
mod spawn;
mod topology;

pub use events::{Event, EventHandler};
pub use exchange::Fence;
pub use life::Client;
pub use spawn::App;
