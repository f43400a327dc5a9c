//! The callbacks of MPICH's C++ bindings. Up to MPICH 4.2 they name proxies; later ones give each callback a state.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use mpi_base::Result;
use mpi_chapters::binding::{ErrorHandler, Operands, Operation};

use super::{code, extension};
use crate::abi::{self, InC, Passed};
use crate::argument::{Callback, HandleSlot};
use crate::call::error::handle_of;
use crate::call::operation::with_handle;
use crate::call::proxy::Proxies;
use crate::object::{OPERATIONS, Reporting};

// SAFETY: for each of these three, MPICH's C++ library passes its own proxies for the object that it has just made.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPII_Op_set_cxx(_op: c_int, proxy: usize) {
    // SAFETY: as above.
    unsafe { Proxies::name([proxy, 0]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPII_Errhandler_set_cxx(_handler: c_int, proxy: usize) {
    // SAFETY: as above.
    unsafe { Proxies::name([proxy, 0]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPII_Keyval_set_proxy(_key: c_int, copy: usize, delete: usize) {
    // SAFETY: as above.
    unsafe { Proxies::name([copy, delete]) }
}

type Destructor = Option<unsafe extern "C-unwind" fn(usize)>;

/// A callback's state, which is destroyed with the last use of its object.
struct State(usize, Destructor);

impl State {
    /// A closure that calls this owns the whole.
    fn get(&self) -> usize {
        self.0
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: the program has given the function for this state.
        self.1.into_iter().for_each(|destroy| unsafe { destroy(self.0) });
    }
}

/// # Safety
/// The arguments are those of `MPIX_Op_create_x`.
unsafe fn op_create(
    function: *mut c_void,
    state: (usize, Destructor),
    commutes: bool,
    op: *mut InC<abi::Op>,
) -> Result<()> {
    type Function = unsafe extern "C-unwind" fn(*mut u8, *mut u8, i64, InC<abi::Datatype>, usize);
    // SAFETY: the caller's promise.
    let (function, op) = unsafe {
        (Callback::new(function, "user_fn_x", true).function::<Function>()?, HandleSlot::<abi::Op>::new(op, "op")?)
    };
    let state = State(state.0, state.1);
    let call = move |Operands { input, inout, count, datatype }: Operands<'_>| {
        // SAFETY: both arrays hold so many values of the datatype.
        with_handle(datatype, |handle| unsafe { function(input, inout, count as i64, handle.to_c(), state.get()) });
    };
    op.set(abi::Op(OPERATIONS.insert(Operation::User(Arc::new(call), commutes))?))
}

extension!([MPIX_Op_create_x PMPIX_Op_create_x]
(function: *mut c_void, destructor: Destructor, commutes: c_int, state: usize, op: *mut InC<abi::Op>) {
    // SAFETY: these are its arguments.
    code("MPIX_Op_create_x", unsafe { op_create(function, (state, destructor), commutes != 0, op) })
});

/// # Safety
/// The arguments are those of `MPIX_Comm_create_errhandler_x`, or of its like for `H`.
unsafe fn create_errhandler<H: Reporting>(
    function: *mut c_void,
    state: (usize, Destructor),
    handler: *mut InC<abi::Errhandler>,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let (function, handler) = unsafe {
        let function = Callback::new(function, "errhandler_fn_x", false);
        (
            function.function::<unsafe extern "C-unwind" fn(H::InC, c_int, usize)>()?,
            HandleSlot::<abi::Errhandler>::new(handler, "errhandler")?,
        )
    };
    let state = State(state.0, state.1);
    let call = move |label: u32, code| {
        // SAFETY: the arguments are those that MPICH promises the function.
        unsafe { function(H::from_raw(label as usize).to_c(), code, state.get()) };
        code
    };
    handler.set(handle_of(&ErrorHandler::calling(H::KIND, Box::new(call)))?)
}

macro_rules! errhandlers {
    ($($handle:ident: $name:ident $profiled:ident),*) => {$(
        extension!([$name $profiled] (function: *mut c_void, destructor: Destructor, state: usize, handler: *mut InC<abi::Errhandler>) {
            // SAFETY: these are its arguments.
            code(stringify!($name), unsafe { create_errhandler::<abi::$handle>(function, (state, destructor), handler) })
        });
    )*};
}
errhandlers!(
    Comm: MPIX_Comm_create_errhandler_x PMPIX_Comm_create_errhandler_x,
    File: MPIX_File_create_errhandler_x PMPIX_File_create_errhandler_x,
    Session: MPIX_Session_create_errhandler_x PMPIX_Session_create_errhandler_x,
    Win: MPIX_Win_create_errhandler_x PMPIX_Win_create_errhandler_x
);
