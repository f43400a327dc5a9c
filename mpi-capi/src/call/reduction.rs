//! The collectives that reduce.

use std::ffi::c_int;

use mpi_base::Result;
use mpi_chapters::binding::{BufferArgument, Collective, Pace};

use super::operation::reducer;
use super::{Comm, Form, Op, Type, fast_path};
use crate::argument::{Address, Data, Numbers};
use crate::watch::Tool;

pub fn reduce(
    send: Data,
    receive: Data,
    op: Op,
    root: c_int,
    comm: Comm,
    form: Form,
    mut tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    if let Some(done) = form.try_start(comm, &mut tool, |pace| {
        comm.reduce_fast(pace, [send, receive], || fast_path::kernel(op, send), root)
    }) {
        return done;
    }
    form.perform(
        comm,
        Collective::reduce(comm, [send, receive], || reducer(op, send.datatype), root)?,
        ((send, send), Some(op)),
        tool,
    )
}

pub fn allreduce(send: Data, receive: Data, op: Op, comm: Comm, form: Form, tool: impl Tool) -> Result<()> {
    form.perform(
        comm.get()?,
        Collective::allreduce([send, receive], || reducer(op, send.datatype))?,
        ((send, send), Some(op)),
        tool,
    )
}

pub fn scan(
    send: Data,
    receive: Data,
    op: Op,
    comm: Comm,
    inclusive: bool,
    form: Form,
    mut tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    let kernel = || fast_path::kernel(op, send);
    if let Some(done) = form.try_start(comm, &mut tool, |pace| comm.scan_fast(pace, [send, receive], kernel, inclusive))
    {
        return done;
    }
    form.perform(
        comm,
        Collective::scan(comm, [send, receive], || reducer(op, send.datatype), inclusive)?,
        ((send, send), Some(op)),
        tool,
    )
}

fn scatter_reduced(
    addresses: [Address; 2],
    count_of: impl Fn(usize) -> Result<usize>,
    datatype: Type,
    op: Op,
    comm: Comm,
    form: Form,
    mut tool: impl Tool,
) -> Result<()> {
    let comm = comm.get()?;
    let start =
        |pace: Pace<'_>| fast_path::scatter_reduced(comm, pace, addresses, |rank| count_of(rank).ok(), datatype, op);
    if let Some(done) = form.try_start(comm, &mut tool, start) {
        return done;
    }
    let size = datatype.committed()?.map.size();
    let values = |address, count| Data::new(address, count, datatype).buffer();
    let collective = Collective::reduce_scatter(comm, addresses, size, count_of, values, || reducer(op, datatype))?;
    form.perform(comm, collective, ((datatype, datatype), Some(op)), tool)
}

pub fn reduce_scatter(
    send: Address,
    receive: Address,
    counts: Numbers,
    datatype: Type,
    op: Op,
    comm: Comm,
    form: Form,
    tool: impl Tool,
) -> Result<()> {
    scatter_reduced([send, receive], |rank| counts.get(rank)?.count(), datatype, op, comm, form, tool)
}

pub fn reduce_scatter_block(send: Data, receive: Data, op: Op, comm: Comm, form: Form, tool: impl Tool) -> Result<()> {
    scatter_reduced([send.address, receive.address], |_| receive.count.count(), receive.datatype, op, comm, form, tool)
}
