//! The calls that only MPICH's and Open MPI's ABIs have.

use mpi_base::Result;

use super::{Hints, Type};
use crate::abi;
use crate::argument::{Handle, Slot, Statuses};
use crate::object::Reporting;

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
