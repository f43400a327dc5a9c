//! Sessions, and their process sets.

use std::ffi::c_int;

use mpi_base::{Result, error};
use mpi_chapters::binding::{Info, PROCESS_SETS, Session};

pub use super::error::{call_errhandler, create_errhandler, get_errhandler, set_errhandler};
use super::{Errhandler, Hints, NewGroup, NewHints};
use crate::abi;
use crate::argument::{Handle, HandleSlot, Slot, Text, length};
use crate::object::{SESSIONS, group_handle, info_handle};

type Open = Handle<abi::Session>;

pub fn session_init(info: Hints, handler: Errhandler, session: HandleSlot<abi::Session>) -> Result<()> {
    session.set(abi::SESSION_NULL)?;
    let reporter = super::error::first_reporter(abi::SESSION_NULL, handler)?;
    let opened = info.hints().and_then(|hints| SESSIONS.insert(Session::open(&hints, reporter.clone())?));
    let handle = opened.map_err(|error| error.with_origin(Some(reporter.clone())))?;
    reporter.label.set(handle as u32);
    super::environment::label_predefined()?;
    session.set(abi::Session(handle))
}

pub fn session_finalize(session: HandleSlot<abi::Session>) -> Result<()> {
    session.handle().get()?;
    SESSIONS.release(session.handle().raw.0).into_iter().for_each(Session::close);
    session.set(abi::SESSION_NULL)
}

pub fn session_get_info(session: Open, info: NewHints) -> Result<()> {
    info.set(info_handle(session.get()?.hints())?)
}

pub fn session_get_num_psets(session: Open, info: Hints, count: Slot) -> Result<()> {
    session.get().and(info.hints()).and_then(|_| count.set(PROCESS_SETS.len()))
}

pub fn session_get_nth_pset(session: Open, info: Hints, n: c_int, (name, len): (Text, Slot)) -> Result<()> {
    session.get().and(info.hints())?;
    let found = PROCESS_SETS
        .get(n as usize)
        .ok_or_else(|| error!(Arg, "n is {n}, but there are {} process sets", PROCESS_SETS.len()))?;
    name.write(found, length(len.get() as c_int, "pset_len")?)?;
    len.set(found.len() + 1)
}

pub fn session_get_pset_info(session: Open, name: Text, info: NewHints) -> Result<()> {
    let mut facts = Info::default();
    facts.set("mpi_size", session.get()?.group(name.read()?)?.size().to_string());
    info.set(info_handle(facts)?)
}

pub fn group_from_session_pset(session: Open, name: Text, group: NewGroup) -> Result<()> {
    group.set(abi::GROUP_NULL)?;
    group.set(group_handle(session.get()?.group(name.read()?)?)?)
}
