//! Puts, gets and accumulates, with or without a request.

use std::ffi::c_int;

use mpi_core::binding::{Basic, BufferArgument, Builtin, Place, Window};
use mpi_core::{Result, error};

use super::{NewRequest, Op, Type, Win};
use crate::abi;
use crate::argument::{Data, Number};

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
fn builtin(op: Op) -> Result<Builtin> {
    abi::builtin_of(op.raw).ok_or_else(|| error!(Op, "op must be a predefined operation in a one-sided call"))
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
    origin: Data,
    rank: c_int,
    at: Number,
    count: Number,
    datatype: Type,
    win: Win,
    request: Option<NewRequest>,
) -> Result<()> {
    perform(win, rank, request, |window| window.put(&origin.buffer()?, place(rank, at, count, datatype)?))
}

#[inline]
pub fn get(
    origin: Data,
    rank: c_int,
    at: Number,
    count: Number,
    datatype: Type,
    win: Win,
    request: Option<NewRequest>,
) -> Result<()> {
    perform(win, rank, request, |window| window.get(&origin.buffer()?, place(rank, at, count, datatype)?))
}

pub fn accumulate(
    origin: Data,
    rank: c_int,
    at: Number,
    count: Number,
    datatype: Type,
    op: Op,
    win: Win,
    result: Option<Data>,
    request: Option<NewRequest>,
) -> Result<()> {
    let place = || place(rank, at, count, datatype);
    perform(win, rank, request, |window| window.accumulate_from(origin, result, place, builtin(op)?))
}

#[inline(always)]
fn element(datatype: Type) -> Result<Basic> {
    abi::basic_of(datatype.raw).map_or_else(|| datatype.get()?.element(), Ok)
}

#[inline(always)]
pub fn fetch_and_op(origin: Data, result: Data, rank: c_int, at: Number, op: Op, win: Win) -> Result<()> {
    let window = win.get()?;
    let op = builtin(op)?;
    element(result.datatype)?;
    window.accumulate_from(origin, Some(result), || place(rank, at, result.count, result.datatype), op)
}

pub fn compare_and_swap(origin: Data, compare: Data, result: Data, rank: c_int, at: Number, win: Win) -> Result<()> {
    let window = win.get()?;
    let basic = element(result.datatype)?;
    let buffers = [&origin.buffer()?, &compare.buffer()?, &result.buffer()?];
    window.compare_and_swap(buffers, basic, place(rank, at, result.count, result.datatype)?)
}
