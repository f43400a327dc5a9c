//! Those of one-sided calls.

use std::ffi::c_int;

use mpi_base::Result;
use mpi_chapters::binding::{self, Builtin, Contiguous, Window};

use crate::abi;
use crate::argument::{Data, Number};
use crate::call::{Op, Type, Win};
use crate::object::WINDOWS;

#[inline(always)]
fn window(win: Win) -> Option<&'static Window> {
    binding::world_if_any().and(WINDOWS.get(win.raw.0)).map(|entry| &entry.window)
}

#[inline(always)]
fn on_window(data: Data, win: Win) -> Option<Contiguous> {
    data.contiguous_on(move || window(win).map(|window| &window.asserted_kinds))
}

/// A buffer of an access, if the target has the same count and datatype.
#[inline(always)]
fn alike(origin: Data, count: Number, datatype: Type, win: Win) -> Option<Contiguous> {
    on_window(origin, win).filter(|_| origin.count.value == count.value && origin.datatype.raw == datatype.raw)
}

#[inline(always)]
pub fn put(origin: Data, rank: c_int, at: Number, count: Number, datatype: Type, win: Win) -> Option<()> {
    window(win)?.put_fast(alike(origin, count, datatype, win)?, rank, at.value as isize)
}

#[inline(always)]
pub fn get(origin: Data, rank: c_int, at: Number, count: Number, datatype: Type, win: Win) -> Option<()> {
    window(win)?.get_fast(alike(origin, count, datatype, win)?, rank, at.value as isize)
}

#[inline(always)]
pub fn accumulate(
    origin: Data,
    rank: c_int,
    at: Number,
    count: Number,
    datatype: Type,
    op: Op,
    win: Win,
) -> Option<Result<()>> {
    let change = (abi::builtin_of(op.raw).filter(|&op| op != Builtin::NoOp)?, abi::basic_of(datatype.raw)?);
    window(win)?.accumulate_fast((alike(origin, count, datatype, win)?, None), change, rank, at.value as isize)
}

#[inline(always)]
#[allow(clippy::too_many_arguments, reason = "they are those of the standard")]
pub fn get_accumulate(
    origin: Data,
    result: Data,
    rank: c_int,
    at: Number,
    count: Number,
    datatype: Type,
    op: Op,
    win: Win,
) -> Option<Result<()>> {
    let change = (abi::builtin_of(op.raw)?, abi::basic_of(datatype.raw)?);
    let origin = if change.0 == Builtin::NoOp { Contiguous::EMPTY } else { alike(origin, count, datatype, win)? };
    window(win)?.accumulate_fast((origin, Some(alike(result, count, datatype, win)?)), change, rank, at.value as isize)
}

#[inline(always)]
pub fn fetch_and_op(origin: Data, result: Data, rank: c_int, at: Number, op: Op, win: Win) -> Option<Result<()>> {
    let change = (abi::builtin_of(op.raw)?, abi::basic_of(result.datatype.raw)?);
    let origin = if change.0 == Builtin::NoOp { Contiguous::EMPTY } else { on_window(origin, win)? };
    let (window, result, at) = (window(win)?, on_window(result, win)?, at.value as isize);
    match window.fetch_fast([origin, result], change, rank, at) {
        Some(()) => Some(Ok(())),
        None => window.accumulate_fast((origin, Some(result)), change, rank, at),
    }
}

#[inline(always)]
pub fn win_flush(rank: c_int, win: Win) -> Option<()> {
    window(win)?.flush_fast(rank)
}
