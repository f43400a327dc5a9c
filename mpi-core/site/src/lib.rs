//! Where in a program a call or a crash has happened, and which files make up that program.
//!
//! A running program has only addresses. They go into a message as *marks*, and whoever prints that turns them into
//! functions, files and lines. So a job that goes well reads no debugging information, and one that fails reads it once.
//!
//! Read the modules in this order. Each imports only those above it.
//!
//! | Module | What it holds |
//! |---|---|
//! | `module` | The loaded file that an address lies in |
//! | `libraries` | All loaded files, and what each needs |
//! | `abi` | Which of those belong to an MPI, and what makes the loader take Keel's |
//! | `mark` | An address in a text |
//! | `symbols` | From marks to functions, files and lines |
//! | `stack` | The frames of this thread |
//! | `python` | The line that Python is at |
//! | `site` | The place that a call was made from |
//! | `rust_call` | The call of a Rust program, which names its own place |
//! | `crash` | The backtrace of a fatal signal |
//! | `debugger`, `sanitizer` | What those two are told |

#![deny(unsafe_code)]

mod abi;
pub mod crash;
pub mod debugger;
mod libraries;
mod mark;
mod module;
mod python;
mod rust_call;
pub mod sanitizer;
mod site;
mod stack;
mod symbols;

pub use abi::{Abi, DropIn};
pub use libraries::{Library, dynamic_entries, loaded_files};
pub use rust_call::RustCall;
pub use site::Site;
pub use stack::find_function;
pub use symbols::{Symbols, resolve};
