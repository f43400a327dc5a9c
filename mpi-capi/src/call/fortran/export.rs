//! The functions that only the Fortran library calls. `mpi-fortran/runtime/binding.h` declares them.
//!
//! Handles pass as Fortran's integers. Each function is sound if the Fortran program keeps to the MPI standard.

#![allow(non_snake_case, reason = "named after the procedures")]

use std::ffi::{CStr, c_char, c_int, c_void};

use mpi_base::{Error, ErrorClass, Result};
use mpi_chapters::binding::{ErrorHandler, Operation};

use super::caching::{Word, create_keyval};
use crate::abi;
use crate::argument::{Callback, Handle};
use crate::call::handle::from_integer;
use crate::call::{attribute, operation};
use crate::object::{HANDLERS, OPERATIONS, Raw, Reporting, shared_handle};
use crate::raise::{RaisedOn, raise};

/// The code to return for the result of a function of this file.
fn code(result: Result<()>, function: &str, raised_on: RaisedOn) -> c_int {
    result.map_or_else(|error| raise(error, &function.replace("keel_fortran", "MPI"), raised_on), |()| abi::SUCCESS)
}

/// Raises an error that the Fortran library has found. `kind` is its `enum raised_on`.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn keel_fortran_raise(
    call: *const c_char,
    class: c_int,
    cause: *const c_char,
    kind: c_int,
    handle: c_int,
) -> c_int {
    // SAFETY: both are string literals of that library.
    let [call, cause] = [call, cause].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    let raised_on = match kind {
        1 => RaisedOn::Comm(from_integer(handle)),
        2 => RaisedOn::Win(from_integer(handle)),
        3 => RaisedOn::File(from_integer(handle)),
        4 => RaisedOn::Session(from_integer(handle)),
        _ => RaisedOn::Nothing,
    };
    raise(Error::lazily(abi::class_of(class).unwrap_or(ErrorClass::Other), || cause.into()), &call, raised_on)
}

macro_rules! caching {
    ($create:ident, $set:ident, $get:ident: $handle:ty, $argument:literal, $word:ty, $raised_on:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $create(
            copy: *mut c_void,
            delete: *mut c_void,
            keyval: *mut c_int,
            state: $word,
        ) -> c_int {
            // SAFETY: the program passes procedures of the standard's interfaces, and a variable.
            let result = unsafe {
                let copy = Callback::new(copy, "copy_fn", false);
                let delete = Callback::new(delete, "delete_fn", false);
                create_keyval::<$handle, $word>(copy, delete, state).map(|key| keyval.write(key))
            };
            code(result, stringify!($create), RaisedOn::Nothing)
        }

        #[unsafe(no_mangle)]
        extern "C-unwind" fn $set(object: c_int, key: c_int, value: $word) -> c_int {
            let object = from_integer::<$handle>(object);
            let result = attribute::set_value(Handle::new(object, $argument), key, value.cached());
            code(result, stringify!($set), $raised_on(object))
        }

        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $get(object: c_int, key: c_int, value: *mut $word, flag: *mut c_int) -> c_int {
            let object = from_integer::<$handle>(object);
            // SAFETY: the program passes two variables.
            let result = attribute::look_up(Handle::new(object, $argument), key).map(|found| unsafe {
                flag.write(found.map(|seen| value.write(Word::truncate(seen.in_fortran))).is_some().into());
            });
            code(result, stringify!($get), $raised_on(object))
        }
    };
}
caching!(keel_fortran_Comm_create_keyval, keel_fortran_Comm_set_attr, keel_fortran_Comm_get_attr:
    abi::Comm, "comm", isize, RaisedOn::Comm);
caching!(keel_fortran_Type_create_keyval, keel_fortran_Type_set_attr, keel_fortran_Type_get_attr:
    abi::Datatype, "datatype", isize, |_| RaisedOn::Nothing);
caching!(keel_fortran_Win_create_keyval, keel_fortran_Win_set_attr, keel_fortran_Win_get_attr:
    abi::Win, "win", isize, RaisedOn::Win);
caching!(keel_fortran_Keyval_create, keel_fortran_Attr_put, keel_fortran_Attr_get:
    abi::Comm, "comm", c_int, RaisedOn::Comm);

fn errhandler<H: Reporting>(callback: Callback) -> Result<abi::Errhandler> {
    // SAFETY: this is the standard's interface for error handlers, as Fortran calls it.
    let procedure = unsafe { callback.function::<unsafe extern "C-unwind" fn(*mut c_int, *mut c_int)>() }?;
    // SAFETY: both pointers are valid during the call.
    let call = move |label: u32, mut code| unsafe {
        procedure(&mut H::from_raw(label as usize).to_integer(), &mut code);
        code
    };
    let handler = ErrorHandler::calling(H::KIND, Box::new(call));
    shared_handle(&HANDLERS, &handler, &handler.label).map(abi::Errhandler)
}

macro_rules! errhandlers {
    ($($function:ident: $handle:ty),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $function(procedure: *mut c_void, handler: *mut c_int) -> c_int {
            // SAFETY: the program passes a procedure of the standard's interface, and a variable.
            let result = unsafe {
                let made = errhandler::<$handle>(Callback::new(procedure, "errhandler_fn", false));
                made.map(|made| handler.write(made.to_integer()))
            };
            code(result, stringify!($function), RaisedOn::Nothing)
        }
    )*};
}
errhandlers!(
    keel_fortran_Comm_create_errhandler: abi::Comm,
    keel_fortran_File_create_errhandler: abi::File,
    keel_fortran_Session_create_errhandler: abi::Session,
    keel_fortran_Win_create_errhandler: abi::Win
);

macro_rules! operations {
    ($($function:ident: $count:ty, $large:literal);*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $function(procedure: *mut c_void, commutes: c_int, op: *mut c_int) -> c_int {
            // SAFETY: the program passes a procedure of the standard's interface.
            let callback = unsafe { Callback::new(procedure, "user_fn", $large) };
            let made = operation::wrap::<$count, _>(callback, Raw::to_integer)
                .and_then(|function| OPERATIONS.insert(Operation::User(function, commutes != 0)));
            // SAFETY: the program passes a variable.
            let result = made.map(|made| unsafe { op.write(abi::Op(made).to_integer()) });
            code(result, stringify!($function), RaisedOn::Nothing)
        }
    )*};
}
operations!(keel_fortran_Op_create: c_int, false; keel_fortran_Op_create_c: i64, true);
