//! Pairs the core's datatypes, operations and error classes with the constants of the same names, at compile time.

use std::ffi::c_int;

use mpi_core::binding::{Basic, Builtin};
use mpi_core::{Error, ErrorClass};

use super::constants::{DATATYPE_NULL, DATATYPES, Datatype, INTEGERS, OP_NULL, OPS, Op};

const fn value_of<T: Copy>(table: &[(&str, T)], name: &str) -> T {
    let mut index = 0;
    // A name that the table lacks runs off its end, which stops the build.
    while !table[index].0.as_bytes().eq_ignore_ascii_case(name.as_bytes()) {
        index += 1;
    }
    table[index].1
}

/// The value of each member of an enumeration, in their order.
macro_rules! values {
    ($type:ty, $table:expr) => {{
        let (mut values, mut index) = ([0; <$type>::ALL.len()], 0);
        while index < values.len() {
            values[index] = value_of($table, <$type>::ALL[index].name());
            index += 1;
        }
        values
    }};
}

/// The member for each value, counted from a first one.
macro_rules! members {
    ($type:ty, $values:expr, $first:expr, $count:expr) => {{
        let (values, mut members, mut index) = ($values, [None; $count], 0);
        while index < values.len() {
            members[values[index] - $first] = Some(<$type>::ALL[index]);
            index += 1;
        }
        members
    }};
}

const HANDLES: [usize; Basic::ALL.len()] = values!(Basic, DATATYPES);
static BASICS: [Option<Basic>; 256] = members!(Basic, HANDLES, DATATYPE_NULL.0, 256);
static BUILTINS: [Option<Builtin>; 32] = members!(Builtin, values!(Builtin, OPS), OP_NULL.0, 32);
static CODES: [c_int; ErrorClass::ALL.len()] = values!(ErrorClass, INTEGERS);

#[inline(always)]
pub fn basic_of(handle: Datatype) -> Option<Basic> {
    *BASICS.get(handle.0.wrapping_sub(DATATYPE_NULL.0))?
}

pub fn handle_of(basic: Basic) -> Datatype {
    Datatype(HANDLES[basic as usize])
}

#[inline(always)]
pub fn builtin_of(handle: Op) -> Option<Builtin> {
    *BUILTINS.get(handle.0.wrapping_sub(OP_NULL.0))?
}

/// The code of an error. Keel's own codes are their classes.
pub fn error_code(error: &Error) -> c_int {
    error.code().unwrap_or(CODES[error.class() as usize])
}

pub fn class_of(code: c_int) -> Option<ErrorClass> {
    CODES.iter().position(|&each| each == code).map(|index| ErrorClass::ALL[index])
}
