//! Puts, gets and accumulates, with or without a request.

use std::ffi::c_int;

use mpi_base::{Result, error};
use mpi_chapters::binding::observe::{self, Combination};
use mpi_chapters::binding::{Basic, BufferArgument, Builtin, Call, Place, Window};

use super::{NewRequest, Op, Type, Win};
use crate::abi;
use crate::argument::{Data, Number};
use crate::watch::Tool;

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

/// Tells a tool of an access that has been made, with the data that it has sent and the buffer of its result.
#[inline(never)]
fn tell(
    call: &mut Call,
    window: &Window,
    place: Place<'_>,
    combination: Combination,
    [source, result]: [Option<Data>; 2],
    has_request: bool,
) -> Result<()> {
    let source = source.filter(|_| !matches!(combination, Combination::Operation(Builtin::NoOp)));
    let (source, result) = (source.map(Data::typed).transpose()?, result.map(Data::typed).transpose()?);
    call.accessed(window, &observe::Access { place, combination, source, result, has_request });
    Ok(())
}

/// Which access was called, with the arguments that only it has.
#[derive(Clone, Copy)]
pub enum Access {
    Put,
    Get,
    /// With the buffer for the result, if it fetches.
    Accumulate(Op, Option<Data>),
}

#[inline(always)]
pub fn access(
    origin: Data,
    rank: c_int,
    at: Number,
    count: Number,
    datatype: Type,
    win: Win,
    access: Access,
    request: Option<NewRequest>,
    mut tool: impl Tool,
) -> Result<()> {
    let window = win.get()?;
    let place = || place(rank, at, count, datatype);
    let perform = || match access {
        Access::Put => window.put(&origin.buffer()?, place()?),
        Access::Get => window.get(&origin.buffer()?, place()?),
        Access::Accumulate(op, result) => window.accumulate_from(origin, result, place, builtin(op)?),
    };
    match request {
        Some(request) => request.hold(window.requested(rank, perform)?),
        None => perform(),
    }?;
    let Some(call) = tool.call() else { return Ok(()) };
    let (combination, buffers) = match access {
        Access::Put => (Combination::Copy, [Some(origin), None]),
        Access::Get => (Combination::Copy, [None, Some(origin)]),
        Access::Accumulate(op, result) => (Combination::Operation(builtin(op)?), [Some(origin), result]),
    };
    tell(call, window, place()?, combination, buffers, request.is_some())
}

#[inline(always)]
fn element(datatype: Type) -> Result<Basic> {
    abi::basic_of(datatype.raw).map_or_else(|| datatype.get()?.element(), Ok)
}

#[inline(always)]
pub fn fetch_and_op(
    origin: Data,
    result: Data,
    rank: c_int,
    at: Number,
    op: Op,
    win: Win,
    mut tool: impl Tool,
) -> Result<()> {
    let window = win.get()?;
    let op = builtin(op)?;
    element(result.datatype)?;
    let place = || place(rank, at, result.count, result.datatype);
    window.accumulate_from(origin, Some(result), place, op)?;
    let Some(call) = tool.call() else { return Ok(()) };
    tell(call, window, place()?, Combination::Operation(op), [Some(origin), Some(result)], false)
}

pub fn compare_and_swap(
    origin: Data,
    compare: Data,
    result: Data,
    rank: c_int,
    at: Number,
    win: Win,
    mut tool: impl Tool,
) -> Result<()> {
    let window = win.get()?;
    let basic = element(result.datatype)?;
    let buffers = [&origin.buffer()?, &compare.buffer()?, &result.buffer()?];
    let place = place(rank, at, result.count, result.datatype)?;
    window.compare_and_swap(buffers, basic, place)?;
    tool.call().map_or(Ok(()), |call| tell(call, window, place, Combination::Swap, [Some(origin), Some(result)], false))
}
