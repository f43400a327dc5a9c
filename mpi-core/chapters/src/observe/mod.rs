//! What watches a job. Read the modules in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `crash` | The backtrace of a rank that crashes |
//! | `tool` | `MPI_T` |
//! | `tools`, `origin`, `data` | Which tools watch the program's calls, and how they see one |
//! | `check` | The checker |
//! | `profile` | The profiler |
//! | `deadlock` | The detector of deadlocks |
//! | `call` | One call under those tools |
//! | `stages` | What they do as MPI starts and ends |

mod call;
mod check;
pub(crate) mod crash;
mod data;
pub mod deadlock;
mod origin;
mod profile;
pub(crate) mod stages;
pub mod tool;
mod tools;

use std::time::Instant;

pub use call::{Call, Message};
pub use check::collective::{Arguments, TypeOf};
pub use check::window::Synchronization;
pub use check::window::access::{Access, Combination};
pub use data::{Typed, Use};
use mpi_engine::{LongWait, Observer};
pub use mpi_site::Site;
pub use profile::switch_profiler;
pub use stages::choose_tools;

/// The engine's one observer.
pub(crate) struct Observers;

impl Observer for Observers {
    fn on_events(&self) {
        tool::deliver_events();
    }

    fn on_polling(&self, engine: usize) {
        check::hold::release_overdue();
        deadlock::while_polling(engine);
    }

    fn on_long_wait(&self, wait: &mut LongWait, now: Instant) {
        check::hold::release_overdue();
        deadlock::look_at(wait, now);
    }
}
