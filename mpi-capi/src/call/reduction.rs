//! Reductions and their operations.

use std::ffi::c_int;
use std::sync::Arc;

use mpi_core::binding::{Buffer, Collective, Operands, Operation, Reducer, UserFn};
use mpi_core::{Result, ensure, error};

use super::{Comm, Form, Type, fast_path};
use crate::abi::{self, Passed};
use crate::argument::{Address, Callback, Handle, HandleSlot, Number, Numbers, Slot};
use crate::object::{DATATYPES, OPERATIONS, datatype_handle};

type Op = Handle<abi::Op>;

#[inline(always)]
fn reducer(op: Op, datatype: Type) -> Result<Reducer> {
    match abi::builtin_of(op.raw).zip(abi::basic_of(datatype.raw)) {
        Some((builtin, basic)) => Reducer::builtin(builtin, basic),
        None => Reducer::new(&op.get()?, datatype.committed()?),
    }
}

#[inline(always)]
fn operand(buffer: Address, count: Number, datatype: Type) -> Result<Option<Buffer>> {
    buffer.unless_in_place().map(|buffer| buffer.buffer(count, datatype)).transpose()
}

#[inline]
pub fn reduce(
    sendbuf: Address,
    recvbuf: Address,
    count: Number,
    datatype: Type,
    op: Op,
    root: c_int,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let comm = comm.get()?;
    let role = comm.role(root)?;
    if !role.has_part && !role.is_root {
        // No argument counts here. The call only keeps this rank's count of collectives in step.
        return form.perform(comm, Collective::Broadcast { data: Buffer::EMPTY, role });
    }
    let sends = role.has_part && !(role.is_root && sendbuf.unless_in_place().is_none());
    let send = sends.then(|| sendbuf.buffer(count, datatype)).transpose()?;
    let receive = role.is_root.then(|| recvbuf.buffer(count, datatype)).transpose()?;
    form.perform(comm, Collective::Reduce { send, receive, reducer: reducer(op, datatype)?, role })
}

#[inline(always)]
pub fn allreduce(
    sendbuf: Address,
    recvbuf: Address,
    count: Number,
    datatype: Type,
    op: Op,
    comm: Comm,
    form: Form,
) -> Result<()> {
    if let Form::Blocking = form
        && let Some(done) = fast_path::allreduce(sendbuf, recvbuf, count, datatype, op, comm)
    {
        return done;
    }
    let (comm, send, receive) = (comm.get()?, operand(sendbuf, count, datatype)?, recvbuf.buffer(count, datatype)?);
    form.perform(comm, Collective::Allreduce { send, receive, reducer: reducer(op, datatype)? })
}

pub fn scan(
    sendbuf: Address,
    recvbuf: Address,
    count: Number,
    datatype: Type,
    op: Op,
    comm: Comm,
    inclusive: bool,
    form: Form,
) -> Result<()> {
    let (comm, mut send) = (comm.get()?, operand(sendbuf, count, datatype)?);
    // The first rank gets no result from an exclusive scan, so its receive buffer may be anything but an alias.
    let unused = send.take_if(|_| !inclusive && comm.rank() == 0 && sendbuf.value() != recvbuf.value());
    let receive = unused.map_or_else(|| recvbuf.buffer(count, datatype), Ok)?;
    form.perform(comm, Collective::Scan { send, receive, reducer: reducer(op, datatype)?, inclusive })
}

fn scatter_reduced(
    sendbuf: Address,
    recvbuf: Address,
    count_of: impl Fn(usize) -> Result<Number>,
    datatype: Type,
    op: Op,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let (comm, size, mut total) = (comm.get()?, datatype.committed()?.map.size(), 0i64);
    let end = |rank| {
        total = total
            .checked_add(count_of(rank)?.count()? as i64)
            .ok_or_else(|| error!(Count, "the counts add up to too many"))?;
        Ok(size.saturating_mul(total as usize))
    };
    let ends = (0..comm.size()).map(end).collect::<Result<_>>()?;
    let (source, receive) = (sendbuf.unless_in_place(), recvbuf.buffer(count_of(comm.rank())?, datatype)?);
    let (send, in_place) = (source.unwrap_or(recvbuf).buffer(Number::new(total, "count"), datatype)?, source.is_none());
    form.perform(comm, Collective::ReduceScatter { send, ends, receive, in_place, reducer: reducer(op, datatype)? })
}

pub fn reduce_scatter(
    sendbuf: Address,
    recvbuf: Address,
    counts: Numbers,
    datatype: Type,
    op: Op,
    comm: Comm,
    form: Form,
) -> Result<()> {
    scatter_reduced(sendbuf, recvbuf, |rank| counts.get(rank), datatype, op, comm, form)
}

pub fn reduce_scatter_block(
    sendbuf: Address,
    recvbuf: Address,
    count: Number,
    datatype: Type,
    op: Op,
    comm: Comm,
    form: Form,
) -> Result<()> {
    scatter_reduced(sendbuf, recvbuf, |_| Ok(count), datatype, op, comm, form)
}

pub fn reduce_local(input: Address, inout: Address, count: Number, datatype: Type, op: Op) -> Result<()> {
    reducer(op, datatype)?.reduce_local(&input.buffer(count, datatype)?, &inout.buffer(count, datatype)?)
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
    Ok(Arc::new(move |Operands { input, inout, count, datatype, .. }| {
        // The user may have freed the datatype since the operation began, and the function may yet ask about it.
        let handle = scopeguard::guard(datatype_handle(datatype).unwrap_or(abi::DATATYPE_NULL), |handle| {
            DATATYPES.release(handle.0);
        });
        for done in (0..count).step_by(most) {
            let (offset, Ok(mut step)) =
                (datatype.map.extent().wrapping_mul(done as isize), N::try_from(most.min(count - done)))
            else {
                return;
            };
            // SAFETY: both arrays hold `step` more values of the datatype from this offset on.
            unsafe {
                function(input.wrapping_offset(offset), inout.wrapping_offset(offset), &mut step, &mut pass(*handle))
            };
        }
    }))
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
