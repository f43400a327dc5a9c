//! The buffers of buffered sends.

use mpi_core::binding::{self, Attachment, BufferPool};
use mpi_core::{Result, ensure};

use super::{Comm, NewRequest};
use crate::abi;
use crate::argument::{Address, Handle, Number, Slot};

fn of_process() -> Result<&'static BufferPool> {
    binding::world().map(|_| BufferPool::of_process())
}

fn attach(pool: &BufferPool, buffer: Address, size: Number) -> Result<()> {
    let address = buffer.value();
    let size = (address != abi::BUFFER_AUTOMATIC).then(|| size.size()).transpose()?;
    ensure!(address != 0 || size == Some(0), Buffer, "buffer is a null pointer, but size is not 0");
    pool.attach(Attachment { address, size })
}

fn detach(pool: &BufferPool, buffer: Address, size: Slot) -> Result<()> {
    let store = buffer.place()?;
    let attached = pool.detach();
    store(attached.map_or(0, |attached| attached.address));
    size.set(attached.and_then(|attached| attached.size).unwrap_or(0))
}

pub fn buffer_attach(buffer: Address, size: Number) -> Result<()> {
    attach(of_process()?, buffer, size)
}

pub fn buffer_detach(buffer: Address, size: Slot) -> Result<()> {
    detach(of_process()?, buffer, size)
}

pub fn buffer_flush() -> Result<()> {
    of_process().map(BufferPool::flush)
}

pub fn buffer_iflush(request: NewRequest) -> Result<()> {
    request.hold(of_process().and_then(|_| BufferPool::start_flush((), |()| BufferPool::of_process()))?)
}

pub fn comm_attach_buffer(comm: Comm, buffer: Address, size: Number) -> Result<()> {
    attach(&comm.get()?.buffer, buffer, size)
}

pub fn comm_detach_buffer(comm: Comm, buffer: Address, size: Slot) -> Result<()> {
    detach(&comm.get()?.buffer, buffer, size)
}

pub fn comm_flush_buffer(comm: Comm) -> Result<()> {
    comm.get().map(|comm| comm.buffer.flush())
}

pub fn comm_iflush_buffer(comm: Comm, request: NewRequest) -> Result<()> {
    request.hold(BufferPool::start_flush(comm.get()?.clone(), |comm| &comm.buffer)?)
}

pub fn session_attach_buffer(session: Handle<abi::Session>, buffer: Address, size: Number) -> Result<()> {
    attach(&session.get()?.buffer, buffer, size)
}

pub fn session_detach_buffer(session: Handle<abi::Session>, buffer: Address, size: Slot) -> Result<()> {
    detach(&session.get()?.buffer, buffer, size)
}

pub fn session_flush_buffer(session: Handle<abi::Session>) -> Result<()> {
    session.get().map(|session| session.buffer.flush())
}

pub fn session_iflush_buffer(session: Handle<abi::Session>, request: NewRequest) -> Result<()> {
    request.hold(BufferPool::start_flush(session.get()?.buffer.clone(), |pool| pool)?)
}
