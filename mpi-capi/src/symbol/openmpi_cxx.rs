//! What the C++ library needs of the C one: `MPI::Op::Init` gives an operation its function only after making it.

use std::cell::Cell;
use std::sync::Arc;

use mpi_chapters::binding::{Operation, UserFn};

use crate::abi::{self, Passed};
use crate::object::OPERATIONS;

thread_local! {
    static STATE: Cell<usize> = const { Cell::new(0) };
}

/// Makes `keel_operation_state` give `state` while the operation's function runs.
///
/// # Safety
/// No other thread knows the operation yet.
#[unsafe(no_mangle)]
unsafe extern "C" fn keel_bind_operation(op: abi::InC<abi::Op>, state: usize) {
    let handle = abi::Op::from_c(op).0;
    let Some(Operation::User(function, commutes)) = OPERATIONS.get(handle).cloned() else { return };
    let bound: UserFn = Arc::new(move |operands| {
        let _restore = scopeguard::guard(STATE.replace(state), |outer| STATE.set(outer));
        function(operands)
    });
    // SAFETY: the caller vouches that nothing else refers to the object.
    unsafe { OPERATIONS.replace(handle, Operation::User(bound, commutes)) };
}

#[unsafe(no_mangle)]
extern "C" fn keel_operation_state() -> usize {
    STATE.get()
}
