//! What moves messages: matching, the protocol, requests, tasks and waiting. Read the modules in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `matching` | The queues of posted receives and unexpected messages |
//! | `route` | From a rank to a process and a context |
//! | `condition` | What deaths and revoking have done to a communicator |
//! | `status`, `request` | How an operation ends, and its name until then |
//! | `gate` | The word that opens and closes the fast paths |
//! | `events`, `observer`, `meter` | What the engine tells a tool, and how |
//! | `protocol` | Eager messages and rendezvous, over any transport |
//! | `yields` | What past yields show about the CPU |
//! | `waiters` | What threads wait for while another polls for them |
//! | `engine` | The value that holds all that, and its interface |
//! | `task` | Operations of several steps, as futures |
//! | `progress` | Rounds of progress, on one engine and on its siblings |
//! | `idle`, `wait` | Spinning, yielding and sleeping, and the loops that do so |
//! | `background` | The thread that makes progress while the program computes |
//! | `completion` | Waiting for and testing requests |
//! | `links` | Opening and closing networks and sockets |

#![deny(unsafe_code)]

mod background;
mod completion;
mod condition;
mod engine;
pub mod events;
mod gate;
mod idle;
mod links;
mod matching;
pub mod meter;
mod observer;
mod progress;
mod protocol;
mod request;
mod route;
#[cfg(test)]
#[path = "../../tests/seeded/mod.rs"]
mod seeded;
mod status;
pub mod task;
pub mod wait;
mod waiters;
mod yields;

pub use background::BackgroundProgress;
pub use completion::several::{Patience, Requests, Tally, finish_successes};
pub use completion::{Completion, Ending};
pub use condition::Condition;
pub use engine::Engine;
pub use engine::faults::Membership;
pub use engine::polling::Tested;
pub use matching::{ANY_SOURCE, ANY_TAG, CHECKSUM_BITS, Envelope};
pub use observer::{LongWait, Observer};
pub use protocol::Protocol;
pub use protocol::context::Lease;
pub use protocol::notes::{Expectation, LONGEST_NOTE, NotedMessage, want_notes};
pub use protocol::outbox::Enclosure;
pub use protocol::pending::{Pending, Transfer};
pub use protocol::receive::Arrival;
pub use protocol::server::{LONGEST_SERVED, Served, Server};
pub use protocol::state::Completes;
pub use protocol::target::{Landing, Merge, Merging, Target};
pub use request::{GeneralRequest, OwnedRequest, Persistent, Request};
pub use route::{ContextId, ContextOffset, Destination, Route, Routes};
pub use status::{Outcome, Status};
