//! The tool interface. It has no error handlers, and a call that describes something lets each result be left out.

mod category;
mod event;
mod variable;

use std::ffi::{c_int, c_void};

pub use category::*;
pub use event::*;
pub use mpi_chapters::binding::{
    Category, ControlVariable as Control, EventType as Event, PerformanceVariable as Performance,
};
use mpi_chapters::binding::{Listed, ToolError, ToolResult, Tools, deliver_events};
pub use variable::*;

use crate::abi::{self, Passed};
use crate::argument::{Address, HandleSlot, Slot, Text};

type Done = ToolResult<()>;
type Out = Option<Slot>;
/// The place of a text, and of its length.
type OutText = (Text, Out);
type OutHandle<H> = Option<HandleSlot<H>>;

/// Runs the body of a call, after the callbacks that are due, and gives its code.
pub fn code(body: impl FnOnce() -> Done) -> c_int {
    deliver_events();
    match body() {
        Ok(()) => abi::SUCCESS,
        // That comes before any fault of the arguments.
        Err(_) if Tools::require_open().is_err() => abi::T_ERR_NOT_INITIALIZED,
        Err(ToolError::InvalidIndex) => abi::T_ERR_INVALID_INDEX,
        Err(ToolError::InvalidName) => abi::T_ERR_INVALID_NAME,
        Err(ToolError::InvalidHandle) => abi::T_ERR_INVALID_HANDLE,
        Err(ToolError::InvalidSession) => abi::T_ERR_INVALID_SESSION,
        Err(ToolError::SetNever) => abi::T_ERR_CVAR_SET_NEVER,
        Err(ToolError::NoStartStop) => abi::T_ERR_PVAR_NO_STARTSTOP,
        Err(ToolError::NoWrite) => abi::T_ERR_PVAR_NO_WRITE,
        Err(ToolError::Memory) => abi::T_ERR_MEMORY,
        Err(_) => abi::T_ERR_INVALID,
    }
}

/// The place of a result that cannot be left out.
fn needed<T>(place: Option<T>) -> ToolResult<T> {
    Tools::require_open().and(place.ok_or(ToolError::Invalid))
}

/// Stores the numbers that are wanted.
fn tell<const N: usize>(results: [(Out, i64); N]) -> Done {
    Ok(results.into_iter().try_for_each(|(place, value)| place.map_or(Ok(()), |place| place.set(value)))?)
}

fn tell_handle<H: Passed>(place: OutHandle<H>, make: impl FnOnce() -> mpi_base::Result<H>) -> Done {
    Ok(place.map_or(Ok(()), |place| place.set(make()?))?)
}

/// Gives as much of a text as there is room for, and its length with the null; with no room, the whole length.
fn tell_text(text: &str, (place, len): OutText) -> Done {
    let Some(len) = len else { return Ok(()) };
    let room = usize::try_from(len.get()).ok().filter(|&room| room > 0 && !place.is_null());
    Ok(len.set(room.map_or(Ok(text.len()), |room| place.write(text, room))? + 1)?)
}

/// The variable, event type or category of an index, whose name and description it gives.
fn described<T: Listed>(index: c_int, name: OutText, description: OutText) -> ToolResult<&'static T> {
    let found = Tools::require_open().and(T::at(index))?;
    tell_text(found.name(), name).and(tell_text(found.description(), description)).map(|()| found)
}

fn memory(buffer: Address) -> ToolResult<*mut c_void> {
    needed(Some(buffer.pointer()).filter(|_| buffer.place().is_ok()))
}

/// Copies a value to the user's buffer, which the standard has hold it.
fn store(buffer: Address, bytes: &[u8]) -> Done {
    // SAFETY: the buffer is not null, and has room for the value of the variable or event that the call names.
    memory(buffer).map(|place| unsafe { place.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) })
}

pub fn t_init_thread(required: c_int, provided: Out) -> Done {
    Tools::initialize();
    tell([(provided, abi::thread_constant(abi::thread_level(required)).into())])
}

pub fn t_finalize() -> Done {
    Tools::finalize()
}

pub fn get_num<T: Listed>(num: Out) -> Done {
    Ok(needed(num)?.set(T::all().len())?)
}

pub fn get_index<T: Listed>(name: Text, index: Out) -> Done {
    Ok(needed(index)?.set(T::index_of(name.read()?)?)?)
}
