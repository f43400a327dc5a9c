//! The collectives that only move data. The core reads those arguments that count on this rank.

use std::ffi::c_int;

use mpi_base::Result;
use mpi_chapters::binding::{BlocksArgument, Collective};

use super::{Comm, Form};
use crate::argument::Data;
use crate::watch::{Tool, Typing};

pub fn barrier(comm: Comm, form: Form, mut tool: impl Tool) -> Result<()> {
    let comm = comm.get()?;
    if let Some(done) = form.try_start(comm, &mut tool, |pace| comm.start_barrier_fast(pace)) {
        return done;
    }
    form.perform(comm, Collective::Barrier, (((), ()), None), tool)
}

pub fn bcast(data: Data, root: c_int, comm: Comm, form: Form, mut tool: impl Tool) -> Result<()> {
    let comm = comm.get()?;
    if let Some(done) = form.try_start(comm, &mut tool, |pace| comm.broadcast_fast(pace, data, root)) {
        return done;
    }
    form.perform(comm, Collective::broadcast(comm, data, root)?, ((data, data), None), tool)
}

pub fn gather(
    send: Data,
    receive: impl BlocksArgument + Typing,
    root: c_int,
    comm: Comm,
    form: Form,
    mut tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    if let Some(done) = form.try_start(comm, &mut tool, |pace| comm.gather_fast(pace, send, receive, root)) {
        return done;
    }
    form.perform(comm, Collective::gather(comm, send, receive, root)?, ((send, receive), None), tool)
}

pub fn scatter(
    send: impl BlocksArgument + Typing,
    receive: Data,
    root: c_int,
    comm: Comm,
    form: Form,
    mut tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    if let Some(done) = form.try_start(comm, &mut tool, |pace| comm.scatter_fast(pace, send, receive, root)) {
        return done;
    }
    form.perform(comm, Collective::scatter(comm, send, receive, root)?, ((send, receive), None), tool)
}

pub fn allgather(
    send: Data,
    receive: impl BlocksArgument + Typing,
    comm: Comm,
    form: Form,
    mut tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    if let Some(done) = form.try_start(comm, &mut tool, |pace| comm.allgather_fast(pace, send, receive)) {
        return done;
    }
    form.perform(comm, Collective::allgather(comm, send, receive)?, ((send, receive), None), tool)
}

pub fn alltoall<B: BlocksArgument + Typing>(
    send: B,
    receive: B,
    comm: Comm,
    form: Form,
    mut tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    if let Some(done) = form.try_start(comm, &mut tool, |pace| comm.alltoall_fast(pace, send, receive)) {
        return done;
    }
    form.perform(comm, Collective::alltoall(comm, send, receive)?, ((send, receive), None), tool)
}

pub fn neighbor_allgather(
    send: Data,
    receive: impl BlocksArgument + Typing,
    comm: Comm,
    form: Form,
    tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    form.perform(comm, Collective::neighbor_allgather(comm, send, receive)?, ((send, receive), None), tool)
}

pub fn neighbor_alltoall<B: BlocksArgument + Typing>(
    send: B,
    receive: B,
    comm: Comm,
    form: Form,
    tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    form.perform(comm, Collective::neighbor_alltoall(comm, send, receive)?, ((send, receive), None), tool)
}
