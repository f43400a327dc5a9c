//! The calls that only MPICH's and Open MPI's ABIs have.

use std::ffi::c_int;

use mpi_base::{Result, error};
use mpi_chapters::binding::Basic;

use super::{Comm, Form, Hints, NewComm, NewGroup, Type, reduction};
use crate::abi;
use crate::argument::{Address, Data, Handle, Number, Slot, Statuses};
use crate::object::{Reporting, communicator_handle};

pub fn type_extent(datatype: Type, extent: Slot) -> Result<()> {
    extent.set(datatype.get()?.map.extent())
}

pub fn type_lb(datatype: Type, bound: Slot) -> Result<()> {
    bound.set(datatype.get()?.map.lower_bound())
}

pub fn type_ub(datatype: Type, bound: Slot) -> Result<()> {
    let map = &datatype.get()?.map;
    bound.set(map.lower_bound().wrapping_add(map.extent()))
}

/// A status has one layout in C and in both of Fortran's forms.
pub fn copy_status(from: Statuses, to: Statuses) -> Result<()> {
    let status = from.get()?;
    to.edit(|place| *place = status)
}

/// A session takes no hints after it has begun, and the standard lets a library ignore any.
pub fn session_set_info(session: Handle<abi::Session>, info: Hints) -> Result<()> {
    session.raw.reporter(session.name).and(info.hints().map(drop))
}

// The rest is the extension for fault tolerance. A failed rank ends the job, so no living rank knows of one.

pub fn acknowledge(comm: Comm) -> Result<()> {
    comm.get().map(drop)
}

pub fn count_acknowledged(comm: Comm, _most: c_int, count: Slot) -> Result<()> {
    comm.get().and_then(|_| count.set(0))
}

pub fn failed_group(comm: Comm, group: NewGroup) -> Result<()> {
    comm.get().and_then(|_| group.set(abi::GROUP_EMPTY))
}

pub fn is_revoked(comm: Comm, flag: Slot) -> Result<()> {
    comm.get().and_then(|_| flag.set(false))
}

pub fn revoke(comm: Comm) -> Result<()> {
    comm.get()?;
    Err(error!(UnsupportedOperation, "Keel MPI cannot revoke a communicator; MPI_Abort ends the job"))
}

pub fn shrink(comm: Comm, new: NewComm) -> Result<()> {
    new.set(communicator_handle(comm.get()?.split(Some(0), 0)?)?)
}

pub fn agree(comm: Comm, flag: Address, form: Form) -> Result<()> {
    let datatype = Handle::new(abi::handle_of(Basic::Int), "flag");
    let flag = Data { address: flag, count: Number::new(1, "count"), datatype };
    reduction::allreduce(
        Data { address: Address::IN_PLACE, ..flag },
        flag,
        Handle::new(abi::BAND, "op"),
        comm,
        form,
        (),
    )
}
