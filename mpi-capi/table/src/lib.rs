//! The tables of MPI's functions and constants, and the generators of `mpi.h` and of the C entry points.
//!
//! A line of a table in `functions` reads `Name(parameter: [out|inout] kind[[]], ...) [-> type] [=> body] [| short cut]`.
//!
//! - A kind is one of [`Kind`]'s words, or the name of an `MPI_` type without that prefix.
//! - A function with a `count`, `disp` or `bytes` parameter, or a callback that has one, also has a `_c` form.
//! - The body is a call into the module of `mpi-capi/src/call` that the last `[heading]` names. In it, `..` stands for
//!   the parameters that it does not name. The default is `name(..)`.
//! - The short cut is a function of `call::shortcut`. It gets all the parameters, and is tried before the body.

mod abi;
mod constants;
mod entry;
mod header;
mod parse;

pub use abi::Abi;
pub use parse::{callbacks, constants, functions, removed_functions};

/// The text of the standard ABI's `mpi.h`.
pub fn c_header() -> String {
    Abi::Standard.c_header()
}

/// Every function of the standard ABI under its `MPI_` and its `PMPI_` name.
pub fn rust_entry_points() -> String {
    Abi::Standard.rust_entry_points()
}

/// The handle types and the constants of the standard ABI, without their `MPI_`.
pub fn rust_constants() -> String {
    Abi::Standard.rust_constants()
}

/// The opaque handle types, without their `MPI_`.
const HANDLES: &[&str] = &[
    "Comm",
    "Datatype",
    "Errhandler",
    "File",
    "Group",
    "Info",
    "Message",
    "Op",
    "Request",
    "Session",
    "Win",
    "T_cvar_handle",
    "T_enum",
    "T_event_instance",
    "T_event_registration",
    "T_pvar_handle",
    "T_pvar_session",
];
/// The enumeration types, without their `MPI_`.
const ENUMS: &[&str] = &["T_cb_safety", "T_source_order"];

/// One form of a function: the plain one, or that with large counts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Its name, without `MPI_`.
    pub name: String,
    /// The heading that it stands under.
    pub chapter: &'static str,
    /// Its parameters.
    pub parameters: Vec<Parameter>,
    /// Whether more arguments may follow.
    pub variadic: bool,
    /// Whether it is a `_c` form.
    pub large: bool,
    /// What it returns, unless that is an error code.
    pub returns: Option<Kind>,
    /// The call that does its work. Every function has one.
    pub body: Option<String>,
    /// The function that does its usual case, if there is one.
    pub shortcut: Option<&'static str>,
}

impl Function {
    /// Its name in C. That of an extension begins with `MPIX_`, and in the table with `X_`.
    pub fn c_name(&self) -> String {
        format!("MPI{}{}", if self.name.starts_with("X_") { "" } else { "_" }, self.name)
    }
}

/// A parameter of a function.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name in the standard.
    pub name: &'static str,
    /// Its type, or that of its elements.
    pub kind: Kind,
    /// Whether the function writes to it.
    pub written: bool,
    /// Whether it is an array.
    pub array: bool,
}

/// The type of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// `int`, `rank`, `tag` or `index`: an `int` in C, of which other languages and ABIs convert some.
    Int(&'static str),
    /// `logical`.
    Logical,
    /// `count`, `disp`, `bytes`, `Aint`, `Count` or `Offset`, with its C types in the plain and the `_c` form.
    Number(&'static str, &'static str),
    /// `buffer`: the address of data.
    Buffer,
    /// `pointer`: a value that MPI keeps for the user, or the place for one.
    Pointer,
    /// `string`.
    Text,
    /// `Status`.
    Status,
    /// `F_status` or `F08_status`: a Fortran status as C sees it, with its C type.
    FortranStatus(&'static str),
    /// A handle.
    Handle(&'static str),
    /// A callback, and whether it has a `_c` form.
    Callback(&'static str, bool),
    /// Any other type, as C declares it before and after the name.
    Other(&'static str, &'static str),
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
