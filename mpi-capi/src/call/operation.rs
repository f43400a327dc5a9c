//! The operations of reductions.

use std::ffi::c_int;
use std::sync::Arc;

use mpi_base::{Result, ensure};
use mpi_chapters::binding::{BufferArgument, Datatype, Operands, Operation, Reducer, UserFn};

use super::proxy::Proxies;
use super::{Op, Type};
use crate::abi::{self, Passed};
use crate::argument::{Callback, Data, HandleSlot, Slot};
use crate::object::{DATATYPES, OPERATIONS, datatype_handle};

#[inline(always)]
pub(super) fn reducer(op: Op, datatype: Type) -> Result<Reducer> {
    match abi::builtin_of(op.raw).zip(abi::basic_of(datatype.raw)) {
        Some((builtin, basic)) => Reducer::builtin(builtin, basic),
        None => Reducer::new(op.get()?, datatype.committed()?),
    }
}

pub fn reduce_local(input: Data, inout: Data, op: Op) -> Result<()> {
    reducer(op, input.datatype)?.reduce_local(&input.buffer()?, &inout.buffer()?)
}

/// Wraps a user's function whose count is an `N`, and whose datatype is a `T`.
/// More values than that can count take several calls.
pub fn wrap<N: TryFrom<usize> + 'static, T: 'static>(
    callback: Callback,
    pass: fn(abi::Datatype) -> T,
) -> Result<UserFn> {
    // SAFETY: this is the standard's type for an operation, in the form that `N` stands for.
    let function = unsafe { callback.function::<unsafe extern "C-unwind" fn(*mut u8, *mut u8, *mut N, *mut T)>() }?;
    let most = if callback.large { isize::MAX as usize } else { c_int::MAX as usize };
    let proxies = Proxies::expect();
    Ok(Arc::new(move |Operands { input, inout, count, datatype, .. }| {
        with_handle(datatype, |handle| {
            for done in (0..count).step_by(most) {
                let Ok(mut step) = N::try_from(most.min(count - done)) else { return };
                let offset = datatype.map.extent().wrapping_mul(done as isize);
                let (input, inout) = (input.wrapping_offset(offset), inout.wrapping_offset(offset));
                // SAFETY: both arrays hold `step` more values of the datatype, and that is the type of MPICH's proxy.
                unsafe {
                    match proxies.get::<unsafe extern "C-unwind" fn(*mut u8, *mut u8, N, T, usize)>(0) {
                        Some(proxy) => proxy(input, inout, step, pass(handle), callback.address),
                        None => function(input, inout, &mut step, &mut pass(handle)),
                    }
                };
            }
        })
    }))
}

/// The user may have freed a datatype since its operation began, and the function may yet ask about it.
pub fn with_handle(datatype: &Arc<Datatype>, call: impl FnOnce(abi::Datatype)) {
    if let Some(basic) = datatype.basic() {
        return call(abi::handle_of(basic));
    }
    let handle = scopeguard::guard(datatype_handle(datatype).unwrap_or(abi::DATATYPE_NULL), |handle| {
        DATATYPES.release(handle.0);
    });
    call(*handle);
}

pub fn op_create(function: Callback, commutes: bool, op: HandleSlot<abi::Op>) -> Result<()> {
    let pass = abi::Datatype::to_c;
    let function = if function.large { wrap::<i64, _>(function, pass) } else { wrap::<c_int, _>(function, pass) }?;
    op.set(abi::Op(OPERATIONS.insert(Operation::User(function, commutes))?))
}

pub fn op_free(op: HandleSlot<abi::Op>) -> Result<()> {
    op.handle().get()?;
    ensure!(OPERATIONS.release(op.handle().raw.0).is_some(), Op, "op is predefined, so it cannot be freed");
    op.set(abi::OP_NULL)
}

pub fn op_commutative(op: Op, commutes: Slot) -> Result<()> {
    commutes.set(op.get()?.is_commutative())
}
