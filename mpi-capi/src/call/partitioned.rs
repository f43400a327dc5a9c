//! Partitioned communication.

use std::ffi::c_int;
use std::sync::Arc;

use mpi_base::{Result, error};
use mpi_chapters::binding::{Buffer, Communicator, Partitions, Request};

use super::{Comm, Hints, NewRequest};
use crate::abi;
use crate::argument::{Counted, Data, Handle, Slot, length};

/// Makes a send or a receive from the whole buffer, its number of partitions, a rank and a tag.
type Plan = fn(&Arc<Communicator>, Buffer, usize, c_int, c_int) -> Result<Request>;

pub fn init(
    each: Data,
    partitions: c_int,
    rank: c_int,
    tag: c_int,
    comm: Comm,
    info: Hints,
    request: NewRequest,
    plan: Plan,
) -> Result<()> {
    let comm = comm.get()?;
    info.hints()?;
    let partitions = length(partitions, "partitions")?;
    let total = each.count.count()?.checked_mul(partitions);
    let total = total.ok_or_else(|| error!(Count, "partitions times count is too many"))?;
    let whole = each.address.values(0, total, each.datatype.committed()?)?;
    request.hold(plan(comm, whole, partitions, rank, tag)?)
}

pub fn pready(partition: c_int, request: Handle<abi::Request>) -> Result<()> {
    pready_range(partition, partition, request)
}

pub fn pready_range(low: c_int, high: c_int, request: Handle<abi::Request>) -> Result<()> {
    Partitions::of(request.get()?)?.ready(low, high)
}

pub fn pready_list(list: Counted, request: Handle<abi::Request>) -> Result<()> {
    let partitions = Partitions::of(request.get()?)?;
    let list = list.ints()?;
    list.chunk_by(|one, next| one.checked_add(1) == Some(*next))
        .try_for_each(|run| partitions.ready(run[0], run[run.len() - 1]))
}

pub fn parrived(request: Handle<abi::Request>, partition: c_int, flag: Slot) -> Result<()> {
    flag.set(request.raw == abi::REQUEST_NULL || Partitions::of(request.get()?)?.has_arrived(partition)?)
}
