//! The collectives among the neighbours of a topology.

use mpi_core::Result;
use mpi_core::binding::{Blocks, Buffer};

use super::{Comm, Form, Type, blocks};
use crate::abi;
use crate::argument::{Address, Handles, Number, Numbers};

/// A rank that sends to nobody needs no buffer to send from.
fn gather(send: Result<Buffer>, receive: impl FnOnce(usize) -> Result<Blocks>, comm: Comm, form: Form) -> Result<()> {
    let neighbors = comm.get()?.neighbors()?;
    let send = if neighbors.destinations.is_empty() { Buffer::EMPTY } else { send? };
    form.perform(comm.get()?, neighbors.allgather(&send, &receive(neighbors.sources.len())?))
}

fn exchange(
    send: impl FnOnce(usize) -> Result<Blocks>,
    receive: impl FnOnce(usize) -> Result<Blocks>,
    comm: Comm,
    form: Form,
) -> Result<()> {
    let neighbors = comm.get()?.neighbors()?;
    let (send, receive) = (send(neighbors.destinations.len())?, receive(neighbors.sources.len())?);
    form.perform(comm.get()?, neighbors.alltoall(&send, &receive))
}

pub fn neighbor_allgather(
    sendbuf: Address,
    sendcount: Number,
    sendtype: Type,
    recvbuf: Address,
    recvcount: Number,
    recvtype: Type,
    comm: Comm,
    form: Form,
) -> Result<()> {
    gather(sendbuf.buffer(sendcount, sendtype), |count| blocks::even(recvbuf, recvcount, recvtype, count), comm, form)
}

pub fn neighbor_allgatherv(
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
    let receive = |count| blocks::varying(recvbuf, recvcounts, displs, recvtype, count);
    gather(sendbuf.buffer(sendcount, sendtype), receive, comm, form)
}

pub fn neighbor_alltoall(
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
    exchange(send, |count| blocks::even(recvbuf, recvcount, recvtype, count), comm, form)
}

pub fn neighbor_alltoallv(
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
    exchange(send, |count| blocks::varying(recvbuf, recvcounts, rdispls, recvtype, count), comm, form)
}

pub fn neighbor_alltoallw(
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
    exchange(send, |count| blocks::mixed(recvbuf, recvcounts, rdispls, recvtypes, count), comm, form)
}
