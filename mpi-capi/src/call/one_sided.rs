//! Puts, gets and accumulates, with or without a request.

use std::ffi::c_int;

use mpi_core::binding::{Basic, Buffer, Builtin, Place, Window};
use mpi_core::{Result, ensure, error};

use super::type_constructor::is_predefined;
use super::{NewRequest, Type, Win};
use crate::abi;
use crate::argument::{Address, Handle, Number};

#[inline(always)]
fn place(rank: c_int, displacement: Number, count: Number, datatype: Type) -> Result<Place<'static>> {
    Ok(Place {
        rank,
        displacement: displacement.value as isize,
        count: count.count()?,
        map: &datatype.committed()?.map,
    })
}

#[inline(always)]
fn builtin(op: Handle<abi::Op>) -> Result<Builtin> {
    abi::builtin_of(op.raw).ok_or_else(|| error!(Op, "op must be a predefined operation in a one-sided call"))
}

/// The operands of an accumulate, of which `MPI_NO_OP` has none.
#[inline(always)]
fn operands(op: Builtin, origin: Address, count: Number, datatype: Type) -> Result<Buffer> {
    if op == Builtin::NoOp { Ok(Buffer::EMPTY) } else { origin.buffer(count, datatype) }
}

#[inline(always)]
fn perform(
    win: Win,
    rank: c_int,
    request: Option<NewRequest>,
    access: impl FnOnce(&Window) -> Result<()>,
) -> Result<()> {
    let window = win.get()?;
    match request {
        Some(request) => request.hold(window.requested(rank, || access(window))?),
        None => access(window),
    }
}

#[inline]
pub fn put(
    origin: Address,
    count: Number,
    datatype: Type,
    rank: c_int,
    at: Number,
    target_count: Number,
    target_type: Type,
    win: Win,
    request: Option<NewRequest>,
) -> Result<()> {
    perform(win, rank, request, |window| {
        window.put(&origin.buffer(count, datatype)?, place(rank, at, target_count, target_type)?)
    })
}

#[inline]
pub fn get(
    origin: Address,
    count: Number,
    datatype: Type,
    rank: c_int,
    at: Number,
    target_count: Number,
    target_type: Type,
    win: Win,
    request: Option<NewRequest>,
) -> Result<()> {
    perform(win, rank, request, |window| {
        window.get(&origin.buffer(count, datatype)?, place(rank, at, target_count, target_type)?)
    })
}

pub fn accumulate(
    origin: Address,
    count: Number,
    datatype: Type,
    rank: c_int,
    at: Number,
    target_count: Number,
    target_type: Type,
    op: Handle<abi::Op>,
    win: Win,
    request: Option<NewRequest>,
) -> Result<()> {
    perform(win, rank, request, |window| {
        let op = builtin(op)?;
        ensure!(op != Builtin::NoOp, Op, "op is MPI_NO_OP, which is only for the calls that fetch");
        window.accumulate(&origin.buffer(count, datatype)?, None, place(rank, at, target_count, target_type)?, op)
    })
}

pub fn get_accumulate(
    origin: Address,
    count: Number,
    datatype: Type,
    result: Address,
    result_count: Number,
    result_type: Type,
    rank: c_int,
    at: Number,
    target_count: Number,
    target_type: Type,
    op: Handle<abi::Op>,
    win: Win,
    request: Option<NewRequest>,
) -> Result<()> {
    perform(win, rank, request, |window| {
        let (op, result) = (builtin(op)?, result.buffer(result_count, result_type)?);
        window.accumulate(
            &operands(op, origin, count, datatype)?,
            Some(&result),
            place(rank, at, target_count, target_type)?,
            op,
        )
    })
}

/// The element of a predefined type that the standard does not name, such as one of `MPI_Type_create_f90_integer`.
#[cold]
fn unnamed_element(datatype: Type) -> Result<Basic> {
    let datatype = datatype.get()?;
    let basic = datatype.map.uniform().filter(|basic| is_predefined(datatype) && basic.size() == datatype.map.size());
    basic.ok_or_else(|| error!(Type, "datatype must be a predefined one"))
}

#[inline(always)]
fn one_element(datatype: Type) -> Result<(Basic, Number)> {
    let basic = abi::basic_of(datatype.raw).map_or_else(|| unnamed_element(datatype), Ok)?;
    Ok((basic, Number::new(1, "count")))
}

#[inline(always)]
pub fn fetch_and_op(
    origin: Address,
    result: Address,
    datatype: Type,
    rank: c_int,
    at: Number,
    op: Handle<abi::Op>,
    win: Win,
) -> Result<()> {
    let (window, op, (_, one)) = (win.get()?, builtin(op)?, one_element(datatype)?);
    let (origin, result) = (operands(op, origin, one, datatype)?, result.buffer(one, datatype)?);
    window.accumulate(&origin, Some(&result), place(rank, at, one, datatype)?, op)
}

pub fn compare_and_swap(
    origin: Address,
    compare: Address,
    result: Address,
    datatype: Type,
    rank: c_int,
    at: Number,
    win: Win,
) -> Result<()> {
    let (window, (basic, one)) = (win.get()?, one_element(datatype)?);
    let [origin, compare, result] = [origin, compare, result].map(|address| address.buffer(one, datatype));
    window.compare_and_swap([&origin?, &compare?, &result?], basic, place(rank, at, one, datatype)?)
}
