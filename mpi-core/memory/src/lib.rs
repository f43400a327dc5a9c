//! The memory that operations read and write. Nothing here knows of another process. Read the modules in this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `datatype` | Datatypes, normalised to nested strided loops |
//! | `gpu` | Which memory is a GPU's, and what Keel holds there |
//! | `buffer` | A range of the bytes that a datatype names, and the copies in and out of it |
//! | `reduction` | The predefined operations as kernels, and the users' own |
//! | `pack` | `MPI_Pack` and `external32` |

#![deny(unsafe_code)]

mod buffer;
mod datatype;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
pub mod gpu;
mod pack;
mod reduction;
#[cfg(test)]
#[path = "../../tests/seeded/mod.rs"]
mod seeded;

pub use buffer::cache::{CAN_BYPASS, Stores, for_each_line, has_free_strings, prefetch, prefetch_for_write};
pub use buffer::descriptor::{Obstacle, RangeLock};
pub use buffer::{Buffer, Contiguous, Copying, Image, Lent, Record, Source, Warmer};
pub use datatype::array::{Distribution, Order, Section, Share};
pub use datatype::basic::Format;
pub use datatype::fortran::TypeClass;
pub use datatype::layout::Run;
pub use datatype::{Basic, Combiner, Datatype, Recipe, TypeMap, Unit};
pub use pack::Representation;
pub use reduction::kernel::Kernel;
pub use reduction::user::{Operands, UserFn};
pub use reduction::{Builtin, Operation, Reducer, packed};
