//! The buffers of buffered sends.

use mpi_base::{Result, ensure};
use mpi_chapters::binding::{self, Attachment, BufferPool};

use super::{Comm, NewRequest};
use crate::abi;
use crate::argument::{Address, Handle, Number, Slot};

/// What a buffer is attached to.
#[derive(Clone, Copy)]
pub enum Owner {
    Process,
    Comm(Comm),
    Session(Handle<abi::Session>),
}

impl Owner {
    fn pool(self) -> Result<&'static BufferPool> {
        match self {
            Self::Process => binding::world().map(|_| BufferPool::of_process()),
            Self::Comm(comm) => Ok(comm.get()?.buffer()),
            Self::Session(session) => Ok(session.get()?.buffer()),
        }
    }
}

pub fn attach(buffer: Address, size: Number, owner: Owner) -> Result<()> {
    let pool = owner.pool()?;
    let address = buffer.value();
    let size = (address != abi::BUFFER_AUTOMATIC).then(|| size.size()).transpose()?;
    ensure!(address != 0 || size == Some(0), Buffer, "buffer is a null pointer, but size is not 0");
    pool.attach(Attachment { address, size })
}

pub fn detach(buffer: Address, size: Slot, owner: Owner) -> Result<()> {
    let pool = owner.pool()?;
    let store = buffer.place()?;
    let attached = pool.detach();
    store(attached.map_or(0, |attached| attached.address));
    size.set(attached.and_then(|attached| attached.size).unwrap_or(0))
}

pub fn flush(owner: Owner) -> Result<()> {
    owner.pool().map(BufferPool::flush)
}

/// The request keeps the pool alive, since the program may free its owner first.
pub fn iflush(request: NewRequest, owner: Owner) -> Result<()> {
    request.hold(match owner {
        Owner::Process => BufferPool::start_flush(owner.pool()?, |pool| pool),
        Owner::Comm(comm) => BufferPool::start_flush(comm.get()?.clone(), |comm| comm.buffer()),
        Owner::Session(session) => session.get()?.start_flush(),
    }?)
}
