//! Partitioned communication.

use std::ffi::c_int;

use mpi_core::binding::Buffer;
use mpi_core::{Result, error};

use super::{Comm, Hints, NewRequest};
use crate::abi;
use crate::argument::{Data, Handle, Numbers, Slot, length};

/// The whole buffer, and its number of partitions.
fn whole(each: Data, partitions: c_int, info: Hints) -> Result<(Buffer, usize)> {
    info.hints()?;
    let partitions = length(partitions, "partitions")?;
    let total = each.count.count()?.checked_mul(partitions);
    let total = total.ok_or_else(|| error!(Count, "partitions times count is too many"))?;
    Ok((each.address.values(0, total, each.datatype.committed()?)?, partitions))
}

pub fn psend_init(
    each: Data,
    partitions: c_int,
    dest: c_int,
    tag: c_int,
    comm: Comm,
    info: Hints,
    request: NewRequest,
) -> Result<()> {
    let comm = comm.get()?;
    let (data, partitions) = whole(each, partitions, info)?;
    request.hold(comm.plan_partitioned_send(data, partitions, dest, tag)?)
}

pub fn precv_init(
    each: Data,
    partitions: c_int,
    source: c_int,
    tag: c_int,
    comm: Comm,
    info: Hints,
    request: NewRequest,
) -> Result<()> {
    let comm = comm.get()?;
    let (data, partitions) = whole(each, partitions, info)?;
    request.hold(comm.plan_partitioned_receive(data, partitions, source, tag)?)
}

pub fn pready(partition: c_int, request: Handle<abi::Request>) -> Result<()> {
    pready_range(partition, partition, request)
}

pub fn pready_range(low: c_int, high: c_int, request: Handle<abi::Request>) -> Result<()> {
    request.get()?.partitions()?.ready(low, high)
}

pub fn pready_list(len: c_int, list: Numbers, request: Handle<abi::Request>) -> Result<()> {
    let partitions = request.get()?.partitions()?;
    let list = list.ints(length(len, "length")?)?;
    list.chunk_by(|one, next| one.checked_add(1) == Some(*next))
        .try_for_each(|run| partitions.ready(run[0], run[run.len() - 1]))
}

pub fn parrived(request: Handle<abi::Request>, partition: c_int, flag: Slot) -> Result<()> {
    flag.set(request.raw == abi::REQUEST_NULL || request.get()?.partitions()?.has_arrived(partition)?)
}
