//! The collectives that only move data. Arguments that do not count on a rank are not looked at.

use std::ffi::c_int;

use mpi_core::Result;
use mpi_core::binding::{Blocks, Buffer, Collective, Role};

use super::{Comm, Form, Type, blocks};
use crate::abi;
use crate::argument::{Address, Handles, Number, Numbers};

#[inline(always)]
pub fn barrier(comm: Comm, form: Form) -> Result<()> {
    form.perform(comm.get()?, Collective::Barrier)
}

#[inline]
pub fn bcast(buffer: Address, count: Number, datatype: Type, root: c_int, comm: Comm, form: Form) -> Result<()> {
    let comm = comm.get()?;
    let role = comm.role(root)?;
    let data = if role.is_root || role.has_part { buffer.buffer(count, datatype)? } else { Buffer::EMPTY };
    form.perform(comm, Collective::Broadcast { data, role })
}

/// A gather or a scatter, from its own part, its blocks, whether those are even, and the role.
type Rooted = fn(Option<Buffer>, Option<Blocks>, bool, Role) -> Collective;
const GATHER: Rooted = |own, blocks, even, role| Collective::Gather { own, blocks, even, role };
const SCATTER: Rooted = |own, blocks, even, role| Collective::Scatter { own, blocks, even, role };

fn rooted(
    make: Rooted,
    (buffer, count, datatype): (Address, Number, Type),
    (even, blocks): (bool, impl FnOnce(usize) -> Result<Blocks>),
    (root, comm, form): (c_int, Comm, Form),
) -> Result<()> {
    let comm = comm.get()?;
    let role = comm.role(root)?;
    let has_own = role.has_part && !(role.is_root && buffer.unless_in_place().is_none());
    let own = has_own.then(|| buffer.buffer(count, datatype)).transpose()?;
    form.perform(comm, make(own, role.is_root.then(|| blocks(comm.peer_count())).transpose()?, even, role))
}

pub fn gather(
    sendbuf: Address,
    sendcount: Number,
    sendtype: Type,
    recvbuf: Address,
    recvcount: Number,
    recvtype: Type,
    root: c_int,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let blocks = |count| blocks::even(recvbuf, recvcount, recvtype, count);
    rooted(GATHER, (sendbuf, sendcount, sendtype), (true, blocks), (root, comm, form))
}

pub fn gatherv(
    sendbuf: Address,
    sendcount: Number,
    sendtype: Type,
    recvbuf: Address,
    recvcounts: Numbers,
    displs: Numbers,
    recvtype: Type,
    root: c_int,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let blocks = |count| blocks::varying(recvbuf, recvcounts, displs, recvtype, count);
    rooted(GATHER, (sendbuf, sendcount, sendtype), (false, blocks), (root, comm, form))
}

pub fn scatter(
    sendbuf: Address,
    sendcount: Number,
    sendtype: Type,
    recvbuf: Address,
    recvcount: Number,
    recvtype: Type,
    root: c_int,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let blocks = |count| blocks::even(sendbuf, sendcount, sendtype, count);
    rooted(SCATTER, (recvbuf, recvcount, recvtype), (true, blocks), (root, comm, form))
}

pub fn scatterv(
    sendbuf: Address,
    sendcounts: Numbers,
    displs: Numbers,
    sendtype: Type,
    recvbuf: Address,
    recvcount: Number,
    recvtype: Type,
    root: c_int,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let blocks = |count| blocks::varying(sendbuf, sendcounts, displs, sendtype, count);
    rooted(SCATTER, (recvbuf, recvcount, recvtype), (false, blocks), (root, comm, form))
}

fn gather_to_all(
    (buffer, count, datatype): (Address, Number, Type),
    blocks: impl FnOnce(usize) -> Result<Blocks>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let (comm, send) =
        (comm.get()?, buffer.unless_in_place().map(|buffer| buffer.buffer(count, datatype)).transpose()?);
    form.perform(comm, Collective::Allgather { send, receive: blocks(comm.peer_count())? })
}

pub fn allgather(
    sendbuf: Address,
    sendcount: Number,
    sendtype: Type,
    recvbuf: Address,
    recvcount: Number,
    recvtype: Type,
    comm: Comm,
    form: Form,
) -> Result<()> {
    gather_to_all((sendbuf, sendcount, sendtype), |count| blocks::even(recvbuf, recvcount, recvtype, count), comm, form)
}

pub fn allgatherv(
    sendbuf: Address,
    sendcount: Number,
    sendtype: Type,
    recvbuf: Address,
    recvcounts: Numbers,
    displs: Numbers,
    recvtype: Type,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let blocks = |count| blocks::varying(recvbuf, recvcounts, displs, recvtype, count);
    gather_to_all((sendbuf, sendcount, sendtype), blocks, comm, form)
}

fn all_to_all(
    sendbuf: Address,
    send: impl FnOnce(usize) -> Result<Blocks>,
    receive: impl FnOnce(usize) -> Result<Blocks>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let comm = comm.get()?;
    let send = sendbuf.unless_in_place().map(|_| send(comm.peer_count())).transpose()?;
    form.perform(comm, Collective::Alltoall { send, receive: receive(comm.peer_count())? })
}

pub fn alltoall(
    sendbuf: Address,
    sendcount: Number,
    sendtype: Type,
    recvbuf: Address,
    recvcount: Number,
    recvtype: Type,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let send = |count| blocks::even(sendbuf, sendcount, sendtype, count);
    all_to_all(sendbuf, send, |count| blocks::even(recvbuf, recvcount, recvtype, count), comm, form)
}

pub fn alltoallv(
    sendbuf: Address,
    sendcounts: Numbers,
    sdispls: Numbers,
    sendtype: Type,
    recvbuf: Address,
    recvcounts: Numbers,
    rdispls: Numbers,
    recvtype: Type,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let send = |count| blocks::varying(sendbuf, sendcounts, sdispls, sendtype, count);
    all_to_all(sendbuf, send, |count| blocks::varying(recvbuf, recvcounts, rdispls, recvtype, count), comm, form)
}

pub fn alltoallw(
    sendbuf: Address,
    sendcounts: Numbers,
    sdispls: Numbers,
    sendtypes: Handles<abi::Datatype>,
    recvbuf: Address,
    recvcounts: Numbers,
    rdispls: Numbers,
    recvtypes: Handles<abi::Datatype>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let send = |count| blocks::mixed(sendbuf, sendcounts, sdispls, sendtypes, count);
    all_to_all(sendbuf, send, |count| blocks::mixed(recvbuf, recvcounts, rdispls, recvtypes, count), comm, form)
}
