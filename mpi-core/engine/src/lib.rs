//! What moves messages: matching, the protocol, requests, tasks and waiting. Read the modules in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `matching` | The queues of posted receives and unexpected messages |
//! | `route` | From a rank to a process and a context |
//! | `status`, `request` | How an operation ends, and its name until then |
//! | `gate` | The word that opens and closes the fast paths |
//! | `events`, `observer` | What the engine tells a tool, and how |
//! | `protocol` | Eager messages and rendezvous, over any transport |
//! | `engine` | The value that holds all that, and its interface |
//! | `task` | Operations of several steps, as futures |
//! | `wait` | Progress, and spinning, yielding and sleeping |
//! | `completion` | Waiting for and testing requests |
//! | `links` | Opening and closing networks and sockets |

#![deny(unsafe_code)]

pub mod completion;
pub mod engine;
pub mod events;
mod gate;
mod links;
pub mod matching;
pub mod observer;
pub mod protocol;
pub mod request;
pub mod route;
#[cfg(test)]
#[path = "../../tests/seeded/mod.rs"]
mod seeded;
pub mod status;
pub mod task;
pub mod wait;
