//! The chapters of the MPI standard, untyped, for the safe API and for the C interface. Most add calls to
//! `Communicator`. Read the modules in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `memory_kinds` | The kinds of memory that buffers may be in, as hints name them |
//! | `track` | How messages are spread over engines by their tags |
//! | `communicator` | What a communicator is |
//! | `point_to_point` | Sends, receives and probes; buffered and partitioned ones too |
//! | `collective` | Each collective as an `async fn` over a team, and those that send no message |
//! | `runtime` | What this process knows of its job, and its contact with the other ranks |
//! | `predefined`, `allocation` | The attributes of `MPI_COMM_WORLD`, and `MPI_Alloc_mem` |
//! | `construct` | Making and ending communicators |
//! | `recovery` | Revoking, agreeing and shrinking, and how a rank hears of a death |
//! | `topology` | Grids and graphs |
//! | `process` | Ports, names and spawning |
//! | `window` | One-sided communication |
//! | `file` | MPI-IO |
//! | `observe` | The detector of deadlocks, the checker, the profiler, and `MPI_T` |
//! | `life` | `MPI_Init`, `MPI_Finalize` and sessions |
//! | `binding` | What the C interface uses of all this, and of the layers below |

#![deny(unsafe_code)]
// Forgetting an `OwnedRequest` would leave its operation behind.
#![deny(clippy::mem_forget)]

mod allocation;
pub mod binding;
pub mod collective;
pub mod communicator;
pub mod construct;
pub mod file;
pub mod life;
mod memory_kinds;
pub mod observe;
pub mod point_to_point;
mod predefined;
pub mod process;
pub mod recovery;
pub mod runtime;
#[cfg(test)]
#[path = "../../tests/seeded/mod.rs"]
mod seeded;
pub mod topology;
mod track;
pub mod window;
