//! Events, their one source, and the one enumeration, which names their elements. No hint is known.

use std::ffi::{c_int, c_void};
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use mpi_chapters::binding::{self, DroppedFn, EventFn, FreedFn, ToolError, ToolHandle, ToolResult, Tools};

use super::{Done, Event, Out, OutHandle, OutText, described, needed, store, tell, tell_handle, tell_text};
use crate::abi::{self, InC, Passed};
use crate::argument::{Address, Callback, Handle, Handles, Numbers};
use crate::call::Hints;
use crate::object::info_handle;

type Registration = Handle<abi::T_event_registration>;
type Instance = Handle<abi::T_event_instance>;
type InCallback = InC<abi::T_event_registration>;

const ELEMENT_NAMES: abi::T_enum = abi::T_enum(1 << 12);
const SOURCE: c_int = 0;
/// What a callback is told that it must keep to.
const SAFETY: c_int = abi::T_CB_REQUIRE_NONE;

fn tell_no_hints(info: OutHandle<abi::Info>) -> Done {
    tell_handle(info, || info_handle(binding::Info::default()))
}

fn require_names(enumtype: Handle<abi::T_enum>) -> Done {
    Tools::require_open().and((enumtype.raw == ELEMENT_NAMES).then_some(()).ok_or(ToolError::InvalidHandle))
}

fn element(index: c_int) -> ToolResult<(&'static str, binding::Basic, usize)> {
    Event::ELEMENTS.get(index as usize).copied().ok_or(ToolError::InvalidIndex)
}

pub fn t_enum_get_info(enumtype: Handle<abi::T_enum>, num: Out, name: OutText) -> Done {
    require_names(enumtype)?;
    tell([(num, Event::ELEMENTS.len() as i64)]).and(tell_text("message_elements", name))
}

pub fn t_enum_get_item(enumtype: Handle<abi::T_enum>, index: c_int, value: Out, name: OutText) -> Done {
    let (text, ..) = require_names(enumtype).and(element(index))?;
    tell([(value, index.into())]).and(tell_text(text, name))
}

pub fn t_source_get_num(num: Out) -> Done {
    Ok(needed(num)?.set(1)?)
}

fn require_source(index: c_int) -> Done {
    Tools::require_open().and((index == SOURCE).then_some(()).ok_or(ToolError::InvalidIndex))
}

pub fn t_source_get_info(
    index: c_int,
    name: OutText,
    desc: OutText,
    ordering: Out,
    rate: Out,
    most: Out,
    info: OutHandle<abi::Info>,
) -> Done {
    require_source(index)?;
    tell_text("engine", name)?;
    tell_text("the messages of this process, by the clock of MPI_Wtime", desc)?;
    tell([(ordering, abi::T_SOURCE_ORDERED.into()), (rate, Tools::TICKS_A_SECOND), (most, i64::MAX)])?;
    tell_no_hints(info)
}

pub fn t_source_get_timestamp(index: c_int, timestamp: Out) -> Done {
    Ok(require_source(index).and(needed(timestamp))?.set(Tools::now())?)
}

pub fn t_event_get_info(
    index: c_int,
    name: OutText,
    verbosity: Out,
    datatypes: Handles<abi::Datatype>,
    displacements: Numbers,
    elements: Out,
    enumtype: OutHandle<abi::T_enum>,
    info: OutHandle<abi::Info>,
    desc: OutText,
    bind: Out,
) -> Done {
    described::<Event>(index, name, desc)?;
    let room = elements.map_or(0, |elements| elements.get().max(0) as usize);
    for (at, &(_, basic, displacement)) in Event::ELEMENTS.iter().enumerate().take(room) {
        // Either array may be null.
        tell_handle(datatypes.at(at).ok(), || Ok(abi::handle_of(basic)))?;
        _ = displacements.set(at, displacement);
    }
    tell([(verbosity, abi::T_VERBOSITY_USER_BASIC.into()), (bind, abi::T_BIND_NO_OBJECT.into())])?;
    tell([(elements, Event::ELEMENTS.len() as i64)])?;
    tell_handle(enumtype, || Ok(ELEMENT_NAMES)).and(tell_no_hints(info))
}

pub fn t_event_handle_alloc(
    index: c_int,
    _object: Address,
    info: Hints,
    new: OutHandle<abi::T_event_registration>,
) -> Done {
    info.hints()?;
    Ok(needed(new)?.set(abi::T_event_registration(Tools::open_registration(index)?))?)
}

pub fn t_event_handle_set_info(registration: Registration, info: Hints) -> Done {
    Tools::require_registration(registration.raw.0)?;
    Ok(info.hints().map(drop)?)
}

pub fn t_event_handle_get_info(registration: Registration, info: OutHandle<abi::Info>) -> Done {
    Tools::require_registration(registration.raw.0).and(needed(info)).and_then(|info| tell_no_hints(Some(info)))
}

/// The place of a level of safety, from the lowest.
fn level(safety: c_int) -> ToolResult<usize> {
    let levels = [
        abi::T_CB_REQUIRE_NONE,
        abi::T_CB_REQUIRE_MPI_RESTRICTED,
        abi::T_CB_REQUIRE_THREAD_SAFE,
        abi::T_CB_REQUIRE_ASYNC_SIGNAL_SAFE,
    ];
    levels.iter().position(|&each| each == safety).ok_or(ToolError::Invalid)
}

pub fn t_event_callback_set_info(registration: Registration, safety: c_int, info: Hints) -> Done {
    t_event_handle_set_info(registration, info).and(level(safety).map(drop))
}

pub fn t_event_callback_get_info(registration: Registration, safety: c_int, info: OutHandle<abi::Info>) -> Done {
    level(safety).and_then(|_| t_event_handle_get_info(registration, info))
}

fn in_c(registration: ToolHandle) -> InCallback {
    abi::T_event_registration(registration).to_c()
}

pub fn t_event_register_callback(
    registration: Registration,
    safety: c_int,
    info: Hints,
    data: Address,
    function: Callback,
) -> Done {
    type Function = unsafe extern "C-unwind" fn(InC<abi::T_event_instance>, InCallback, c_int, *mut c_void);
    info.hints()?;
    // SAFETY: this is the standard's type.
    let function = unsafe { function.function::<Function>() };
    let call = function.ok().map(|function| -> EventFn {
        // SAFETY: the function takes these handles, and its user's own pointer.
        Arc::new(move |instance, registration, data| unsafe {
            function(
                abi::T_event_instance(instance).to_c(),
                in_c(registration),
                SAFETY,
                with_exposed_provenance_mut(data),
            )
        })
    });
    Tools::set_callback(registration.raw.0, level(safety)?, call.map(|call| (call, data.value())))
}

pub fn t_event_set_dropped_handler(registration: Registration, function: Callback) -> Done {
    // SAFETY: this is the standard's type.
    let function =
        unsafe { function.function::<unsafe extern "C-unwind" fn(i64, InCallback, c_int, c_int, *mut c_void)>() };
    let call = function.ok().map(|function| -> DroppedFn {
        // SAFETY: the function takes this handle, and the pointer of the callback that has missed the events.
        Arc::new(move |count, registration, data| unsafe {
            function(count as i64, in_c(registration), SOURCE, SAFETY, with_exposed_provenance_mut(data))
        })
    });
    Tools::set_dropped_callback(registration.raw.0, call)
}

pub fn t_event_handle_free(registration: Registration, data: Address, function: Callback) -> Done {
    // SAFETY: this is the standard's type.
    let function = unsafe { function.function::<unsafe extern "C-unwind" fn(InCallback, c_int, *mut c_void)>() };
    let handle = registration.raw.0;
    let data = data.value();
    let call = function.ok().map(|function| -> FreedFn {
        // SAFETY: the function takes this handle, and its user's own pointer.
        Box::new(move || unsafe { function(in_c(handle), SAFETY, with_exposed_provenance_mut(data)) })
    });
    Tools::close_registration(handle, call)
}

pub fn t_event_read(instance: Instance, index: c_int, buffer: Address) -> Done {
    let event = Tools::instance(instance.raw.0)?;
    let (_, basic, at) = element(index)?;
    store(buffer, &event.data[at..at + basic.size()])
}

pub fn t_event_copy(instance: Instance, buffer: Address) -> Done {
    store(buffer, &Tools::instance(instance.raw.0)?.data)
}

pub fn t_event_get_timestamp(instance: Instance, timestamp: Out) -> Done {
    Ok(needed(timestamp)?.set(Tools::instance(instance.raw.0)?.time)?)
}

pub fn t_event_get_source(instance: Instance, source: Out) -> Done {
    Ok(Tools::instance(instance.raw.0).and(needed(source))?.set(SOURCE)?)
}
