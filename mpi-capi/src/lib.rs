//! The C interface of Keel MPI. It converts handles, pointers and integers, and leaves every rule of MPI to the core.
//!
//! The modules, in the order in which to read them. Each imports only those above it.
//!
//! | Module | What it holds |
//! |---|---|
//! | `abi` | All that depends on the values and layouts of the ABI, for which this crate is built three times |
//! | `object` | From handles to the core's objects, and back |
//! | `argument` | A type for each kind of C argument, which knows its name for error messages |
//! | `last_error` | What `MPI_Error_string` says of the last error of a class |
//! | `other_abi` | Explains the errors of a process that mixes two ABIs |
//! | `raise` | Hands an error to its error handler |
//! | `watch` | Shows calls to the checker and the profiler |
//! | `call` | The body of each function, and the fast paths |
//! | `entry` | The exported functions, generated from `table/`: each wraps its arguments and calls its body |
//! | `symbol` | The variables and callbacks that MPICH's and Open MPI's ABIs export beside those |
//! | `embedded` | The handles that a Rust program passes to C, where this crate is a part of that |
//! | `load` | What happens when the library is loaded |

#![allow(clippy::too_many_arguments, reason = "the standard sets the signatures")]

mod abi;
mod argument;
mod call;
#[cfg(embedded)]
pub mod embedded;
mod entry;
mod last_error;
mod load;
mod object;
mod other_abi;
mod raise;
#[cfg(not(abi = "standard"))]
mod symbol;
mod watch;
