//! The bootstrap between Keel's `mpiexec` and the ranks that it starts. On another host, its agent stands for it.
//!
//! `mpiexec` makes a [`Roster`]: a memfd with a header and one slot for each rank, and a pipe, the *bell*, that rouses
//! it. Ranks inherit both. A rank takes its [`Seat`], publishes a *card* that says how to reach it, reads the cards of
//! others, and leaves. There is no socket, file or daemon, so nothing can be left behind.
//!
//! In a job on several hosts, ranks also post *notices*, which the agents carry to all hosts at each *fence*.
//!
//! In a job that tolerates faults, `mpiexec` lists the ranks that have died, in one order on all hosts.
//!
//! A rank may run several MPI programs in turn. The k-th programs of all ranks make up *round* k.
//!
//! ```
//! # fn main() -> Result<(), mpi_roster::Error> {
//! if let Some(seat) = mpi_roster::Seat::take()? {
//!     seat.publish(b"how to reach me")?;
//!     let neighbour = seat.card((seat.rank() + 1) % seat.size())?;
//!     assert_eq!(neighbour, b"how to reach me");
//!     seat.leave();
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Read the modules in this order. Each imports only those above it.
//!
//! | Module | What it holds |
//! |---|---|
//! | `error` | What can go wrong |
//! | `report` | What a rank says that it waits for, and the report that is made of it |
//! | `table` | The layout of the shared memory |
//! | `desk` | Queries about names |
//! | `lifeline` | Ending a rank when `mpiexec` is gone |
//! | `link` | How a process finds that memory from its environment |
//! | `launcher` | The side that `mpiexec` holds |
//! | `seat` | The side that a rank holds |

mod desk;
mod error;
mod launcher;
mod lifeline;
mod link;
mod report;
mod seat;
mod table;

pub use desk::Query;
pub use error::Error;
pub use launcher::{Abort, Attendance, Notice, PartialAbort, Roster, Seating};
pub use link::{RANK_VARIABLE, TICKET_VARIABLE};
pub use report::{MAX_STATEMENT, Statement, name_ranks, report};
pub use seat::{Parent, Seat, abort_unseated};
pub use table::{MAX_CARD, MAX_NOTICE, NOTICES};
