//! The tables of MPI's functions and constants, and the generators of `mpi.h` and of the C entry points.
//!
//! The modules, in the order in which to read them:
//!
//! | Module | What it holds |
//! |---|---|
//! | `function` | What the tables say of a function and of each parameter |
//! | `parse` | The grammar of the tables, and their reader |
//! | `abi` | The three ABIs, and what each adds to the tables |
//! | `header` | Writes `mpi.h` |
//! | `constants` | Writes the handle types and the constants in Rust |
//! | `entry` | Writes the entry points in Rust |
//!
//! A generator goes by what the table says of a function or a parameter, and never by its name.

mod abi;
mod constants;
mod entry;
mod function;
mod header;
mod parse;

pub use abi::{Abi, recovery};
pub use function::{Body, Direction, Errors, Function, Kind, Length, Measure, Parameter, Shape, Values};
pub use parse::{callbacks, constants, functions};

/// The types of handles that every language has, without their `MPI_`.
pub const HANDLES: [&str; 11] =
    ["Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win"];
/// Those of the tool interface, which only C has.
const TOOL_HANDLES: [&str; 6] =
    ["T_cvar_handle", "T_enum", "T_event_instance", "T_event_registration", "T_pvar_handle", "T_pvar_session"];
/// The enumeration types, without their `MPI_`.
const ENUMS: [&str; 2] = ["T_cb_safety", "T_source_order"];

fn all_handles() -> impl Iterator<Item = &'static str> {
    HANDLES.into_iter().chain(TOOL_HANDLES)
}

/// A constant.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Constant {
    /// Its full name.
    pub name: &'static str,
    /// Its C type.
    pub c_type: &'static str,
    /// A number, or the name of another constant. A handle's number is its value in Fortran.
    pub value: &'static str,
    /// The exported symbols, parted by spaces, whose addresses stand for it in C. The first is the usual one.
    pub symbols: Option<&'static str>,
}
