//! Communicators.

use std::ffi::c_int;
use std::sync::Arc;

use mpi_base::{Result, ensure};
use mpi_chapters::binding::{Communicator, Locality};

use super::{Comm, Errhandler, GivenGroup, Hints, NewComm, NewGroup, NewHints, NewRequest};
use crate::abi;
use crate::argument::{Handle, Slot, Text};
use crate::object::{COMMUNICATORS, communicator_handle, group_handle, info_handle};

impl NewComm {
    /// Stores the handle of a new communicator, or `MPI_COMM_NULL` where there is none, as after an error.
    pub(super) fn hold(self, made: Result<impl Into<Option<Arc<Communicator>>>>) -> Result<()> {
        self.set(abi::COMM_NULL)?;
        self.set(communicator_handle(made?.into())?)
    }
}

#[inline(always)]
pub fn comm_rank(comm: Comm, rank: Slot) -> Result<()> {
    rank.set(comm.get()?.rank())
}

#[inline(always)]
pub fn comm_size(comm: Comm, size: Slot) -> Result<()> {
    size.set(comm.get()?.size())
}

pub fn comm_group(comm: Comm, group: NewGroup) -> Result<()> {
    group.set(group_handle(comm.get()?.group().clone())?)
}

pub fn comm_compare(first: Comm, second: Comm, result: Slot) -> Result<()> {
    result.set(abi::similarity(first.get()?.compare(second.get()?)))
}

pub fn comm_test_inter(comm: Comm, flag: Slot) -> Result<()> {
    flag.set(comm.get()?.is_inter())
}

pub fn comm_remote_size(comm: Comm, size: Slot) -> Result<()> {
    size.set(comm.get()?.remote_group()?.size())
}

pub fn comm_remote_group(comm: Comm, group: NewGroup) -> Result<()> {
    group.set(group_handle(comm.get()?.remote_group()?.clone())?)
}

pub fn comm_set_info(comm: Comm, info: Hints) -> Result<()> {
    comm.get()?.set_hints(&info.hints()?);
    Ok(())
}

pub fn comm_get_info(comm: Comm, info: NewHints) -> Result<()> {
    info.set(info_handle(comm.get()?.hints())?)
}

pub fn dup(comm: Comm, info: Option<Hints>, new: NewComm, request: Option<NewRequest>) -> Result<()> {
    let original = comm.get()?;
    let hints = info.map(Handle::hints).transpose()?.unwrap_or_default();
    let (copy, started) = match request {
        Some(_) => original.start_duplicate(&hints).map(|(copy, started)| (copy, Some(started)))?,
        None => (original.duplicate(&hints)?, None),
    };
    // SAFETY: a duplication borrows no memory. An owner would wait for the other ranks on an early way out.
    let started = started.map(|started| unsafe { started.into_raw() });
    new.hold(Ok(copy.clone()))?;
    if let Err(error) = original.attributes.copy_to(comm.raw.0 as u32, &copy.attributes) {
        // The first error is the one to report.
        _ = (started.map(|started| started.free()), copy.close());
        COMMUNICATORS.release(new.handle().raw.0);
        return new.set(abi::COMM_NULL).and(Err(error));
    }
    request.zip(started).map_or(Ok(()), |(request, started)| request.hold(started))
}

pub fn comm_create(comm: Comm, group: GivenGroup, new: NewComm) -> Result<()> {
    new.hold(comm.get()?.create(group.get()?))
}

pub fn comm_create_group(comm: Comm, group: GivenGroup, tag: c_int, new: NewComm) -> Result<()> {
    new.hold(comm.get()?.create_among(group.get()?, tag))
}

pub fn comm_split(comm: Comm, color: c_int, key: c_int, new: NewComm) -> Result<()> {
    new.hold(comm.get()?.split(abi::defined(color), key))
}

pub fn comm_split_type(comm: Comm, split_type: c_int, key: c_int, info: Hints, new: NewComm) -> Result<()> {
    let locality = abi::locality(split_type)?;
    let mut hints = info.hints()?;
    new.hold(comm.get()?.split_by(locality, key, &mut hints))?;
    // An unguided split tells the caller which level it has chosen.
    if locality == Some(Locality::Unguided) && ![abi::INFO_NULL, abi::INFO_ENV].contains(&info.raw) {
        *info.get()?.lock() = hints;
    }
    Ok(())
}

pub fn intercomm_create(
    local: Comm,
    leader: c_int,
    bridge: Comm,
    remote_leader: c_int,
    tag: c_int,
    new: NewComm,
) -> Result<()> {
    new.hold(local.get()?.join(leader, || Ok(bridge.get()?), remote_leader, tag))
}

/// Makes a communicator that has no parent.
fn parentless(
    name: Text,
    info: Hints,
    handler: Errhandler,
    new: NewComm,
    make: impl FnOnce(&[u8]) -> Result<Option<Arc<Communicator>>>,
) -> Result<()> {
    let reporter = super::error::first_reporter(abi::COMM_NULL, handler)?;
    let made = info.hints().and_then(|hints| {
        let Some(comm) = make(name.read()?)? else { return Ok(None) };
        comm.set_hints(&hints);
        comm.reporter.set_handler(reporter.handler()).map(|()| Some(comm))
    });
    new.hold(made).map_err(|error| error.with_origin(Some(reporter)))
}

pub fn comm_create_from_group(
    group: GivenGroup,
    name: Text,
    info: Hints,
    handler: Errhandler,
    new: NewComm,
) -> Result<()> {
    parentless(name, info, handler, new, |name| Communicator::of_group(group.get()?, name))
}

pub fn intercomm_create_from_groups(
    local: GivenGroup,
    leader: c_int,
    remote: GivenGroup,
    remote_leader: c_int,
    name: Text,
    info: Hints,
    handler: Errhandler,
    new: NewComm,
) -> Result<()> {
    parentless(name, info, handler, new, |name| {
        Communicator::of_groups((local.get()?, leader), (remote.get(), remote_leader), name)
    })
}

pub fn intercomm_merge(comm: Comm, high: bool, new: NewComm) -> Result<()> {
    new.hold(comm.get()?.merge(high))
}

pub fn comm_free(place: NewComm) -> Result<()> {
    release(place, Communicator::close)
}

/// Takes back the handle of a communicator, once `close` has agreed.
pub(super) fn release(place: NewComm, close: fn(&Communicator) -> Result<()>) -> Result<()> {
    let comm = place.handle().get()?.clone();
    let handle = place.handle().raw;
    ensure!(handle != abi::COMM_WORLD && handle != abi::COMM_SELF, Comm, "comm is predefined, so it cannot be freed");
    close(&comm)?;
    COMMUNICATORS.release(handle.0);
    place.set(abi::COMM_NULL)
}
