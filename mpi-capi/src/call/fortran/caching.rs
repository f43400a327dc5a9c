//! Attribute keys whose callbacks are Fortran procedures.

use std::ffi::c_int;
use std::sync::Arc;

use mpi_base::Result;
use mpi_chapters::binding::{CopyFn, DeleteFn, Value};

use crate::abi;
use crate::argument::Callback;
use crate::object::{Caching, keyval};

/// The kind of integer that a call has for values: that of an address, or the default one in MPI-1's calls.
pub trait Word: Copy + Default + PartialEq + Send + Sync + 'static {
    /// Keeps the low bits, as the standard asks.
    fn truncate(integer: isize) -> Self;
    fn cached(self) -> Value;
}

impl Word for isize {
    fn truncate(integer: isize) -> Self {
        integer
    }

    fn cached(self) -> Value {
        Value::Wide(Arc::new(self))
    }
}

impl Word for c_int {
    fn truncate(integer: isize) -> Self {
        integer as Self
    }

    fn cached(self) -> Value {
        Value::Narrow(Arc::new(self))
    }
}

type Int = *mut c_int;
type CopyProcedure<W> = unsafe extern "C-unwind" fn(Int, Int, *mut W, *mut W, *mut W, Int, Int);
type DeleteProcedure<W> = unsafe extern "C-unwind" fn(Int, Int, *mut W, *mut W, Int);

fn copier<H: Caching, W: Word>(callback: Callback, state: W) -> Result<CopyFn> {
    // SAFETY: this is the standard's interface for copying attributes, as Fortran calls it.
    let procedure = unsafe { callback.function::<CopyProcedure<W>>() }?;
    Ok(Box::new(move |owner, key, value| {
        let mut owner = H::from_raw(owner as usize).to_integer();
        let mut key = key as c_int;
        let given = W::truncate(value.integer());
        let mut copy = W::default();
        let mut wanted = 0;
        let mut code = abi::SUCCESS;
        // SAFETY: the arguments are those that the standard promises the procedure.
        unsafe { procedure(&mut owner, &mut key, &mut { state }, &mut { given }, &mut copy, &mut wanted, &mut code) };
        // A pointer of C's that is copied as it is stays one.
        let copy = if copy == given { value.clone() } else { copy.cached() };
        callback.check_code(code).map(|()| (wanted != 0).then_some(copy))
    }))
}

fn deleter<H: Caching, W: Word>(callback: Callback, state: W) -> Result<DeleteFn> {
    // SAFETY: this is the standard's interface for deleting attributes, as Fortran calls it.
    let procedure = unsafe { callback.function::<DeleteProcedure<W>>() }?;
    Ok(Box::new(move |owner, key, value| {
        let mut owner = H::from_raw(owner as usize).to_integer();
        let mut key = key as c_int;
        let mut code = abi::SUCCESS;
        // SAFETY: the arguments are those that the standard promises the procedure.
        unsafe { procedure(&mut owner, &mut key, &mut W::truncate(value.integer()), &mut { state }, &mut code) };
        callback.check_code(code)
    }))
}

pub fn create_keyval<H: Caching, W: Word>(copy: Callback, delete: Callback, state: W) -> Result<c_int> {
    keyval::create(H::KIND, copier::<H, W>(copy, state)?, deleter::<H, W>(delete, state)?)
}
