//! The collectives that only move data. The core reads those arguments that count on this rank.

use std::ffi::c_int;

use mpi_base::Result;
use mpi_chapters::binding::{BlocksArgument, Collective};

use super::{Comm, Form};
use crate::argument::Data;

#[inline(always)]
pub fn barrier(comm: Comm, form: Form) -> Result<()> {
    form.perform(comm.get()?, Collective::Barrier)
}

#[inline]
pub fn bcast(data: Data, root: c_int, comm: Comm, form: Form) -> Result<()> {
    let comm = comm.get()?;
    form.perform(comm, Collective::broadcast(comm, data, root)?)
}

pub fn gather(send: Data, receive: impl BlocksArgument, root: c_int, comm: Comm, form: Form) -> Result<()> {
    let comm = comm.get()?;
    form.perform(comm, Collective::gather(comm, send, receive, root)?)
}

pub fn scatter(send: impl BlocksArgument, receive: Data, root: c_int, comm: Comm, form: Form) -> Result<()> {
    let comm = comm.get()?;
    form.perform(comm, Collective::scatter(comm, send, receive, root)?)
}

pub fn allgather(send: Data, receive: impl BlocksArgument, comm: Comm, form: Form) -> Result<()> {
    let comm = comm.get()?;
    form.perform(comm, Collective::allgather(comm, send, receive)?)
}

pub fn alltoall<B: BlocksArgument>(send: B, receive: B, comm: Comm, form: Form) -> Result<()> {
    let comm = comm.get()?;
    form.perform(comm, Collective::alltoall(comm, send, receive)?)
}

pub fn neighbor_allgather(send: Data, receive: impl BlocksArgument, comm: Comm, form: Form) -> Result<()> {
    let comm = comm.get()?;
    form.perform(comm, Collective::neighbor_allgather(comm, send, receive)?)
}

pub fn neighbor_alltoall<B: BlocksArgument>(send: B, receive: B, comm: Comm, form: Form) -> Result<()> {
    let comm = comm.get()?;
    form.perform(comm, Collective::neighbor_alltoall(comm, send, receive)?)
}
