//! Control variables and performance variables. None is bound to an object.

use std::ffi::c_int;

use mpi_chapters::binding::{Basic, Listed, ToolError, ToolHandle, Tools, VariableClass};

use super::{Control, Done, Out, OutHandle, OutText, Performance, described, memory, needed, store, tell, tell_handle};
use crate::abi;
use crate::argument::{Address, Handle, Text};

type Session = Handle<abi::T_pvar_session>;
type PvarHandle = Handle<abi::T_pvar_handle>;

fn tell_type(basic: Basic, datatype: OutHandle<abi::Datatype>, enumtype: OutHandle<abi::T_enum>) -> Done {
    tell_handle(datatype, || Ok(abi::handle_of(basic))).and(tell_handle(enumtype, || Ok(abi::T_ENUM_NULL)))
}

pub fn t_cvar_get_info(
    index: c_int,
    name: OutText,
    verbosity: Out,
    datatype: OutHandle<abi::Datatype>,
    enumtype: OutHandle<abi::T_enum>,
    desc: OutText,
    bind: Out,
    scope: Out,
) -> Done {
    let found: &Control = described(index, name, desc)?;
    let reach = if found.is_read_at_start() { abi::T_SCOPE_ALL_EQ } else { abi::T_SCOPE_READONLY };
    let numbers = [(verbosity, abi::T_VERBOSITY_USER_BASIC), (bind, abi::T_BIND_NO_OBJECT), (scope, reach)];
    tell(numbers.map(|(place, value)| (place, value.into()))).and(tell_type(Basic::Char, datatype, enumtype))
}

pub fn t_cvar_handle_alloc(index: c_int, _object: Address, handle: OutHandle<abi::T_cvar_handle>, count: Out) -> Done {
    needed(handle)?.set(abi::T_cvar_handle(Tools::open_control(index)?))?;
    tell([(count, Tools::CONTROL_ROOM as i64)])
}

pub fn t_cvar_handle_free(handle: OutHandle<abi::T_cvar_handle>) -> Done {
    let handle = needed(handle)?;
    Tools::close_control(handle.handle().raw.0)?;
    Ok(handle.set(abi::T_CVAR_HANDLE_NULL)?)
}

pub fn t_cvar_read(handle: Handle<abi::T_cvar_handle>, buffer: Address) -> Done {
    let value = Tools::read_control(handle.raw.0)?;
    // SAFETY: the buffer has room for as many characters as the handle's count.
    unsafe { Text::new(memory(buffer)?, "buf") }.write(value, Tools::CONTROL_ROOM)?;
    Ok(())
}

pub fn t_cvar_write(handle: Handle<abi::T_cvar_handle>, buffer: Address) -> Done {
    // SAFETY: the value of a variable of characters ends in a null.
    Tools::write_control(handle.raw.0, unsafe { Text::new(memory(buffer)?, "buf") }.read()?)
}

fn class_of(variable: &Performance) -> c_int {
    match variable.class {
        VariableClass::Level => abi::T_PVAR_CLASS_LEVEL,
        VariableClass::Counter => abi::T_PVAR_CLASS_COUNTER,
        _ => abi::T_PVAR_CLASS_AGGREGATE,
    }
}

pub fn t_pvar_get_index(name: Text, class: c_int, index: Out) -> Done {
    let place = needed(index)?;
    let index = Performance::index_of(name.read()?)?;
    if class_of(&Performance::all()[index]) == class { Ok(place.set(index)?) } else { Err(ToolError::InvalidName) }
}

pub fn t_pvar_get_info(
    index: c_int,
    name: OutText,
    verbosity: Out,
    class: Out,
    datatype: OutHandle<abi::Datatype>,
    enumtype: OutHandle<abi::T_enum>,
    desc: OutText,
    bind: Out,
    readonly: Out,
    continuous: Out,
    atomic: Out,
) -> Done {
    let found: &Performance = described(index, name, desc)?;
    let is_level = found.class == VariableClass::Level;
    let numbers = [(verbosity, abi::T_VERBOSITY_USER_BASIC), (class, class_of(found)), (bind, abi::T_BIND_NO_OBJECT)];
    tell(numbers.map(|(place, value)| (place, value.into())))?;
    tell([(readonly, is_level.into()), (continuous, is_level.into()), (atomic, (!is_level).into())])?;
    tell_type(Basic::UnsignedLongLong, datatype, enumtype)
}

pub fn t_pvar_session_create(session: OutHandle<abi::T_pvar_session>) -> Done {
    Ok(needed(session)?.set(abi::T_pvar_session(Tools::open_session()?))?)
}

pub fn t_pvar_session_free(session: OutHandle<abi::T_pvar_session>) -> Done {
    let session = needed(session)?;
    Tools::close_session(session.handle().raw.0)?;
    Ok(session.set(abi::T_PVAR_SESSION_NULL)?)
}

pub fn t_pvar_handle_alloc(
    session: Session,
    index: c_int,
    _object: Address,
    handle: OutHandle<abi::T_pvar_handle>,
    count: Out,
) -> Done {
    needed(handle)?.set(abi::T_pvar_handle(Tools::open_probe(session.raw.0, index)?))?;
    tell([(count, 1)])
}

pub fn t_pvar_handle_free(session: Session, handle: OutHandle<abi::T_pvar_handle>) -> Done {
    let handle = needed(handle)?;
    Tools::close_probe(session.raw.0, handle.handle().raw.0)?;
    Ok(handle.set(abi::T_PVAR_HANDLE_NULL)?)
}

/// `None` for `MPI_T_PVAR_ALL_HANDLES`.
fn one(handle: PvarHandle) -> Option<ToolHandle> {
    (handle.raw != abi::T_PVAR_ALL_HANDLES).then_some(handle.raw.0)
}

pub fn switch(session: Session, handle: PvarHandle, on: bool) -> Done {
    Tools::switch_probes(session.raw.0, one(handle), on)
}

pub fn t_pvar_read(session: Session, handle: PvarHandle, buffer: Address) -> Done {
    store(buffer, &Tools::read_probe(session.raw.0, handle.raw.0)?.to_ne_bytes())
}

pub fn t_pvar_readreset(session: Session, handle: PvarHandle, buffer: Address) -> Done {
    memory(buffer)?;
    store(buffer, &Tools::write_probes(session.raw.0, Some(handle.raw.0), 0)?.to_ne_bytes())
}

pub fn t_pvar_reset(session: Session, handle: PvarHandle) -> Done {
    Tools::write_probes(session.raw.0, one(handle), 0).map(drop)
}

pub fn t_pvar_write(session: Session, handle: PvarHandle, buffer: Address) -> Done {
    // SAFETY: the buffer holds a value of the variable's type.
    let value = unsafe { memory(buffer)?.cast::<u64>().read_unaligned() };
    Tools::write_probes(session.raw.0, Some(handle.raw.0), value).map(drop)
}
