//! Error codes and error handlers.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use mpi_base::{Error, Result, ensure, error};
use mpi_chapters::binding::{ErrorHandler, ErrorRegistry, Guarded, Kind, Reporter};

use super::Errhandler;
use super::proxy::Proxies;
use crate::argument::{Callback, Handle, HandleSlot, Slot, Text};
use crate::object::{HANDLERS, Reporting, predefined_handlers, shared_handle};
use crate::{abi, last_error};

type NewHandler = HandleSlot<abi::Errhandler>;

static REGISTRY: Guarded<ErrorRegistry> = Guarded::new(ErrorRegistry::new(abi::ERR_LASTCODE));
/// What the attribute `MPI_LASTUSEDCODE` points to.
pub static LAST_USED_CODE: AtomicI32 = AtomicI32::new(abi::ERR_LASTCODE);

fn change<T>(change: impl FnOnce(&mut ErrorRegistry) -> Result<T>) -> Result<T> {
    let mut registry = REGISTRY.lock();
    let result = change(&mut registry)?;
    LAST_USED_CODE.store(registry.last_used(), Relaxed);
    Ok(result)
}

pub fn add_error_class(class: Slot) -> Result<()> {
    class.set(change(|registry| registry.add(None))?)
}

pub fn add_error_code(class: c_int, code: Slot) -> Result<()> {
    code.set(change(|registry| registry.add(Some(class)))?)
}

pub fn add_error_string(code: c_int, string: Text) -> Result<()> {
    let text = string.read()?;
    ensure!(text.len() < abi::MAX_ERROR_STRING as usize, Arg, "string is longer than MPI_MAX_ERROR_STRING allows");
    change(|registry| registry.set_text(code, text))
}

pub fn remove_error_class(class: c_int) -> Result<()> {
    change(|registry| registry.remove_class(class))
}

pub fn remove_error_code(code: c_int) -> Result<()> {
    change(|registry| registry.remove_code(code))
}

pub fn remove_error_string(code: c_int) -> Result<()> {
    change(|registry| registry.remove_text(code))
}

/// The meaning of a predefined code, each of which is a class.
fn predefined(code: c_int) -> Option<String> {
    match (code, abi::class_of(code)) {
        (abi::SUCCESS, _) => Some("MPI_SUCCESS: no error".into()),
        (_, Some(class)) => Some(format!("{}: {}", class.name(), class.description())),
        _ => {
            let is_class = |name: &str| name.contains("_ERR_");
            abi::INTEGERS.iter().find(|&&(name, value)| value == code && is_class(name)).map(|(name, _)| (*name).into())
        }
    }
}

fn text_of(code: c_int) -> Option<Vec<u8>> {
    predefined(code).map(String::into_bytes).or_else(|| REGISTRY.lock().text_of(code).map(<[u8]>::to_vec))
}

fn unknown(code: c_int) -> Error {
    error!(Arg, "errorcode is {code}, which is no error code")
}

pub fn error_class(code: c_int, class: Slot) -> Result<()> {
    class.set(predefined(code).map(|_| code).or_else(|| REGISTRY.lock().class_of(code)).ok_or_else(|| unknown(code))?)
}

pub fn error_string(code: c_int, string: Text, length: Slot) -> Result<()> {
    let mut text = text_of(code).ok_or_else(|| unknown(code))?;
    if let Some(mut message) = last_error::message(code) {
        // The message is cut between two characters, since Python decodes it.
        while text.len() + ": ".len() + message.len() >= abi::MAX_ERROR_STRING as usize && message.pop().is_some() {}
        text.extend(format!(": {message}").bytes());
    }
    length.set(string.write(text, abi::MAX_ERROR_STRING as usize)?)
}

pub fn handle_of(handler: &Arc<ErrorHandler>) -> Result<abi::Errhandler> {
    match predefined_handlers().into_iter().find(|(_, each)| Arc::ptr_eq(each, handler)) {
        Some((handle, _)) => Ok(handle),
        None => shared_handle(&HANDLERS, handler, &handler.label).map(abi::Errhandler),
    }
}

/// Where the errors of a call go that makes an object with no parent: to the handler that the object is to have. The
/// standard does not allow `MPI_ERRHANDLER_NULL` for that, but MPICH does.
pub(super) fn first_reporter<H: Reporting>(null: H, handler: Errhandler) -> Result<Arc<Reporter>> {
    let reporter = Reporter::new(H::KIND, ErrorHandler::fatal().clone());
    reporter.label.set(null.raw() as u32);
    if handler.raw != abi::ERRHANDLER_NULL {
        reporter.set_handler(handler.get()?.clone())?;
    }
    Ok(reporter)
}

pub fn create_errhandler<H: Reporting>(callback: Callback, handler: NewHandler) -> Result<()> {
    // SAFETY: this is the standard's type for the handlers of `H`.
    let function = unsafe { callback.function::<unsafe extern "C-unwind" fn(*mut H::InC, *mut c_int, ...)>() }?;
    let proxies = Proxies::expect();
    let call = move |label: u32, mut code| {
        let mut object = H::from_raw(label as usize).to_c();
        let kind = [Kind::Communicator, Kind::File, Kind::Window].iter().position(|&kind| kind == H::KIND).unwrap_or(0);
        // SAFETY: both pointers are valid during the call, and that is the type of MPICH's proxy.
        unsafe {
            match proxies.get::<unsafe extern "C-unwind" fn(c_int, *mut H::InC, *mut c_int, usize)>(0) {
                Some(proxy) => proxy(kind as c_int, &mut object, &mut code, callback.address),
                None => function(&mut object, &mut code),
            }
        }
        code
    };
    handler.set(handle_of(&ErrorHandler::calling(H::KIND, Box::new(call)))?)
}

pub fn get_errhandler<H: Reporting>(object: Handle<H>, handler: NewHandler) -> Result<()> {
    handler.set(handle_of(&object.raw.reporter(object.name)?.handler())?)
}

pub fn set_errhandler<H: Reporting>(object: Handle<H>, handler: Errhandler) -> Result<()> {
    object.raw.reporter(object.name)?.set_handler(handler.get()?.clone())
}

pub fn call_errhandler<H: Reporting>(object: Handle<H>, code: c_int) -> Result<()> {
    let meaning = text_of(code).filter(|text| !text.is_empty());
    let meaning = meaning.map_or(String::new(), |text| format!("\"{}\", ", String::from_utf8_lossy(&text)));
    let error = Error::from_code(code, &format!("the program raised {meaning}error code"));
    object.raw.reporter(object.name)?.clone().raise("a call of the error handler", &error, code);
    Ok(())
}

pub fn errhandler_free(handler: NewHandler) -> Result<()> {
    handler.handle().get()?;
    HANDLERS.release(handler.handle().raw.0);
    handler.set(abi::ERRHANDLER_NULL)
}
