//! Partitioned communication.

use std::ffi::c_int;

use mpi_core::binding::Buffer;
use mpi_core::{Result, error};

use super::{Comm, NewRequest, Type};
use crate::abi;
use crate::argument::{Address, Handle, Number, Numbers, Slot, length};

/// The whole buffer, and its number of partitions.
fn whole(
    buffer: Address,
    partitions: c_int,
    count: Number,
    datatype: Type,
    info: Handle<abi::Info>,
) -> Result<(Buffer, usize)> {
    let partitions = info.hints().and(length(partitions, "partitions"))?;
    let total =
        count.count()?.checked_mul(partitions).ok_or_else(|| error!(Count, "partitions times count is too many"))?;
    Ok((buffer.values(0, total, datatype.committed()?)?, partitions))
}

pub fn psend_init(
    buffer: Address,
    partitions: c_int,
    count: Number,
    datatype: Type,
    dest: c_int,
    tag: c_int,
    comm: Comm,
    info: Handle<abi::Info>,
    request: NewRequest,
) -> Result<()> {
    let (comm, (data, partitions)) = (comm.get()?, whole(buffer, partitions, count, datatype, info)?);
    request.hold(comm.plan_partitioned_send(data, partitions, dest, tag)?)
}

pub fn precv_init(
    buffer: Address,
    partitions: c_int,
    count: Number,
    datatype: Type,
    source: c_int,
    tag: c_int,
    comm: Comm,
    info: Handle<abi::Info>,
    request: NewRequest,
) -> Result<()> {
    let (comm, (data, partitions)) = (comm.get()?, whole(buffer, partitions, count, datatype, info)?);
    request.hold(comm.plan_partitioned_receive(data, partitions, source, tag)?)
}

pub fn pready(partition: c_int, request: Handle<abi::Request>) -> Result<()> {
    pready_range(partition, partition, request)
}

pub fn pready_range(low: c_int, high: c_int, request: Handle<abi::Request>) -> Result<()> {
    request.get()?.partitions()?.ready(low, high)
}

pub fn pready_list(len: c_int, list: Numbers, request: Handle<abi::Request>) -> Result<()> {
    let (partitions, list) = (request.get()?.partitions()?, list.ints(length(len, "length")?)?);
    list.chunk_by(|one, next| one.checked_add(1) == Some(*next))
        .try_for_each(|run| partitions.ready(run[0], run[run.len() - 1]))
}

pub fn parrived(request: Handle<abi::Request>, partition: c_int, flag: Slot) -> Result<()> {
    flag.set(request.raw == abi::REQUEST_NULL || request.get()?.partitions()?.has_arrived(partition)?)
}
