//! Pairs the core's datatypes, operations and error classes with the constants of the same names, at compile time.

use std::ffi::c_int;

use mpi_base::{Error, ErrorClass};
use mpi_chapters::binding::{Basic, Builtin};

use super::constants::{DATATYPES, Datatype, INTEGERS, OPS, Op};
use super::flavor::{SLOTS_ARE_EXACT, datatype_slot};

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
        let mut values = [0; <$type>::ALL.len()];
        let mut index = 0;
        while index < values.len() {
            values[index] = value_of($table, <$type>::ALL[index].name());
            index += 1;
        }
        values
    }};
}

/// The member for each slot that a value has.
macro_rules! members {
    ($type:ty, $values:expr, $slot:path, $count:expr) => {{
        let values = $values;
        let mut members = [None; $count];
        let mut index = 0;
        while index < values.len() {
            assert!(members[$slot(values[index])].is_none());
            members[$slot(values[index])] = Some(<$type>::ALL[index]);
            index += 1;
        }
        members
    }};
}

const HANDLES: [usize; Basic::ALL.len()] = values!(Basic, DATATYPES);
static BASICS: [Option<Basic>; 256] = members!(Basic, HANDLES, datatype_slot, 256);
static BUILTINS: [Option<Builtin>; 32] = members!(Builtin, values!(Builtin, OPS), op_slot, 32);
static CODES: [c_int; ErrorClass::ALL.len()] = values!(ErrorClass, INTEGERS);

/// In every ABI, the operations differ only in their low five bits.
#[inline(always)]
const fn op_slot(handle: usize) -> usize {
    handle.wrapping_sub(const { value_of(OPS, "MPI_SUM") & !31 })
}

#[inline(always)]
pub fn basic_of(handle: Datatype) -> Option<Basic> {
    BASICS.get(datatype_slot(handle.0))?.filter(|&basic| SLOTS_ARE_EXACT || HANDLES[basic as usize] == handle.0)
}

pub fn handle_of(basic: Basic) -> Datatype {
    Datatype(HANDLES[basic as usize])
}

#[inline(always)]
pub fn builtin_of(handle: Op) -> Option<Builtin> {
    *BUILTINS.get(op_slot(handle.0))?
}

/// The code of an error. Keel's own codes are their classes.
pub fn error_code(error: &Error) -> c_int {
    error.code().unwrap_or(CODES[error.class() as usize])
}

pub fn class_of(code: c_int) -> Option<ErrorClass> {
    CODES.iter().position(|&each| each == code).map(|index| ErrorClass::ALL[index])
}
