//! The memory that operations read and write. Nothing here knows of another process. Read the modules in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `datatype` | Datatypes, normalised to nested strided loops |
//! | `buffer` | A range of the bytes that a datatype names, and the copies in and out of it |
//! | `reduction` | The predefined operations as kernels, and the users' own |
//! | `pack` | `MPI_Pack` and `external32` |

#![deny(unsafe_code)]

pub mod buffer;
pub mod datatype;
pub mod pack;
pub mod reduction;
#[cfg(test)]
#[path = "../../tests/seeded/mod.rs"]
mod seeded;
