//! The attributes and names of communicators, datatypes and windows.

use std::ffi::c_int;
use std::sync::OnceLock;

use mpi_core::Result;
use mpi_core::binding::{self, CopyFn, DeleteFn, Kind};

use super::error::LAST_USED_CODE;
use crate::abi;
use crate::argument::{Address, Callback, Handle, Slot, Text};
use crate::object::{Caching, WINDOWS, keyval};

// Pointers that the library only passes on are declared as words.
type CopyFunction<H> = unsafe extern "C-unwind" fn(abi::InC<H>, c_int, usize, usize, *mut usize, *mut c_int) -> c_int;
type DeleteFunction<H> = unsafe extern "C-unwind" fn(abi::InC<H>, c_int, usize, usize) -> c_int;

fn copier<H: Caching>(callback: Callback, state: usize) -> Result<CopyFn> {
    let function = match callback.address {
        abi::COMM_NULL_COPY_FN => return Ok(Box::new(|_, _, _| Ok(None))),
        abi::COMM_DUP_FN => return Ok(Box::new(|_, _, value| Ok(Some(value)))),
        // SAFETY: this is the standard's type for copying the attributes of `H`.
        _ => unsafe { callback.function::<CopyFunction<H>>() }?,
    };
    Ok(Box::new(move |owner, key, value| {
        let (mut copy, mut wanted) = (0, 0);
        // SAFETY: the arguments are those that the standard promises the function.
        let code =
            unsafe { function(H::from_raw(owner as usize).to_c(), key as c_int, state, value, &mut copy, &mut wanted) };
        callback.verdict(code).map(|()| (wanted != 0).then_some(copy))
    }))
}

fn deleter<H: Caching>(callback: Callback, state: usize) -> Result<DeleteFn> {
    if callback.address == abi::COMM_NULL_DELETE_FN {
        return Ok(Box::new(|_, _, _| Ok(())));
    }
    // SAFETY: this is the standard's type for deleting the attributes of `H`.
    let function = unsafe { callback.function::<DeleteFunction<H>>() }?;
    Ok(Box::new(move |owner, key, value| {
        // SAFETY: the arguments are those that the standard promises the function.
        callback.verdict(unsafe { function(H::from_raw(owner as usize).to_c(), key as c_int, value, state) })
    }))
}

pub fn create_keyval<H: Caching>(copy: Callback, delete: Callback, key: Slot, state: Address) -> Result<()> {
    key.set(keyval::create(H::KIND, copier::<H>(copy, state.value())?, deleter::<H>(delete, state.value())?)?)
}

pub fn free_keyval<H: Caching>(key: Slot) -> Result<()> {
    keyval::free(key.get() as c_int, H::KIND).and_then(|()| key.set(abi::KEYVAL_INVALID))
}

pub fn set_attr<H: Caching>(object: Handle<H>, key: c_int, value: Address) -> Result<()> {
    object.raw.cache(object.name)?.1.set(object.raw.raw() as u32, &keyval::get(key, H::KIND)?, value.value())
}

pub fn delete_attr<H: Caching>(object: Handle<H>, key: c_int) -> Result<()> {
    object.raw.cache(object.name)?.1.delete(object.raw.raw() as u32, &keyval::get(key, H::KIND)?)
}

/// The value of a predefined attribute, which may be unset; `None` if the key is not predefined.
fn predefined(kind: Kind, handle: usize, key: c_int) -> Option<Option<usize>> {
    fn address<T>(value: &'static T) -> Option<usize> {
        Some(std::ptr::from_ref(value).expose_provenance())
    }
    static APP_NUMBER: OnceLock<u32> = OnceLock::new();
    Some(match (kind, key) {
        (Kind::Communicator, abi::TAG_UB) => address(&binding::MAX_TAG),
        (Kind::Communicator, abi::IO) => address(&abi::ANY_SOURCE),
        (Kind::Communicator, abi::HOST) => address(&abi::PROC_NULL),
        (Kind::Communicator, abi::WTIME_IS_GLOBAL) => {
            address::<c_int>(if binding::world().ok()?.is_on_one_host() { &1 } else { &0 })
        }
        (Kind::Communicator, abi::LASTUSEDCODE) => address(&LAST_USED_CODE),
        (Kind::Communicator, abi::UNIVERSE_SIZE) => None,
        (Kind::Communicator, abi::APPNUM) => {
            binding::world().ok()?.app_number.and_then(|number| address(APP_NUMBER.get_or_init(|| number)))
        }
        (Kind::Window, abi::WIN_BASE) => Some(WINDOWS.get(handle)?.window.own().base.expose_provenance()),
        (Kind::Window, abi::WIN_SIZE) => address(&WINDOWS.get(handle)?.size),
        (Kind::Window, abi::WIN_DISP_UNIT) => address(&WINDOWS.get(handle)?.unit),
        (Kind::Window, abi::WIN_CREATE_FLAVOR) => address(&WINDOWS.get(handle)?.flavor),
        (Kind::Window, abi::WIN_MODEL) => address(&abi::WIN_UNIFIED),
        _ => return None,
    })
}

pub fn get_attr<H: Caching>(object: Handle<H>, key: c_int, value: Address, flag: Slot) -> Result<()> {
    let ((_, attributes), store) = (object.raw.cache(object.name)?, value.place()?);
    let found = match predefined(H::KIND, object.raw.raw(), key) {
        Some(found) => found,
        None => attributes.get(&keyval::get(key, H::KIND)?),
    };
    flag.set(found.map(store).is_some())
}

pub fn set_name<H: Caching>(object: Handle<H>, name: Text) -> Result<()> {
    let (place, mut name) = (object.raw.cache(object.name)?.0, name.read()?);
    while let [rest @ .., b' '] = name {
        name = rest;
    }
    *place.lock() = name.to_vec();
    Ok(())
}

pub fn get_name<H: Caching>(object: Handle<H>, name: Text, length: Slot) -> Result<()> {
    let text = match (H::KIND, object.raw.raw()) {
        (Kind::Communicator, raw) if raw == abi::COMM_NULL.0 => "MPI_COMM_NULL".into(),
        (Kind::Datatype, raw) if raw == abi::DATATYPE_NULL.0 => "MPI_DATATYPE_NULL".into(),
        (Kind::Window, raw) if raw == abi::WIN_NULL.0 => "MPI_WIN_NULL".into(),
        _ => object.raw.cache(object.name)?.0.lock().clone(),
    };
    length.set(name.write(text, abi::MAX_OBJECT_NAME as usize)?)
}
