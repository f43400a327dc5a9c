//! The attributes and names of communicators, datatypes and windows.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use mpi_core::Result;
use mpi_core::binding::{self, CopyFn, DeleteFn, Kind, Value};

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
        abi::COMM_DUP_FN => return Ok(Box::new(|_, _, value| Ok(Some(value.clone())))),
        // SAFETY: this is the standard's type for copying the attributes of `H`.
        _ => unsafe { callback.function::<CopyFunction<H>>() }?,
    };
    Ok(Box::new(move |owner, key, value| {
        let (mut copy, mut wanted, pointer) = (0, 0, value.pointer());
        // SAFETY: the arguments are those that the standard promises the function.
        let code = unsafe {
            function(H::from_raw(owner as usize).to_c(), key as c_int, state, pointer, &mut copy, &mut wanted)
        };
        // A pointer to Fortran's integer would not outlast the original.
        let copy = if copy == pointer { value.clone() } else { Value::Pointer(copy) };
        callback.check_code(code).map(|()| (wanted != 0).then_some(copy))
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
        callback
            .check_code(unsafe { function(H::from_raw(owner as usize).to_c(), key as c_int, value.pointer(), state) })
    }))
}

pub fn create_keyval<H: Caching>(copy: Callback, delete: Callback, key: Slot, state: Address) -> Result<()> {
    key.set(keyval::create(H::KIND, copier::<H>(copy, state.value())?, deleter::<H>(delete, state.value())?)?)
}

pub fn free_keyval<H: Caching>(key: Slot) -> Result<()> {
    keyval::free(key.get() as c_int, H::KIND).and_then(|()| key.set(abi::KEYVAL_INVALID))
}

pub fn set_value<H: Caching>(object: Handle<H>, key: c_int, value: Value) -> Result<()> {
    object.raw.cache(object.name)?.1.set(object.raw.raw() as u32, &keyval::get(key, H::KIND)?, value)
}

pub fn set_attr<H: Caching>(object: Handle<H>, key: c_int, value: Address) -> Result<()> {
    set_value(object, key, Value::Pointer(value.value()))
}

pub fn delete_attr<H: Caching>(object: Handle<H>, key: c_int) -> Result<()> {
    object.raw.cache(object.name)?.1.delete(object.raw.raw() as u32, &keyval::get(key, H::KIND)?)
}

/// An attribute's value as each language sees it.
#[derive(Clone, Copy)]
pub struct Seen {
    in_c: usize,
    pub in_fortran: isize,
}

impl Seen {
    /// C gets the address of a predefined integer.
    fn integer<T: Copy + TryInto<isize>>(value: &'static T) -> Option<Self> {
        Some(Self { in_c: std::ptr::from_ref(value).expose_provenance(), in_fortran: (*value).try_into().ok()? })
    }

    fn of(value: Value) -> Self {
        Self { in_c: value.pointer(), in_fortran: value.integer() }
    }
}

/// The value of a predefined attribute, which may be unset; `None` if the key is not predefined.
fn predefined(kind: Kind, handle: usize, key: c_int) -> Option<Option<Seen>> {
    static APP_NUMBER: OnceLock<u32> = OnceLock::new();
    Some(match (kind, key) {
        (Kind::Communicator, abi::TAG_UB) => Seen::integer(&binding::MAX_TAG),
        (Kind::Communicator, abi::IO) => Seen::integer(&abi::ANY_SOURCE),
        (Kind::Communicator, abi::HOST) => Seen::integer(&abi::PROC_NULL),
        (Kind::Communicator, abi::WTIME_IS_GLOBAL) => {
            Seen::integer::<c_int>(if binding::world().ok()?.is_on_one_host() { &1 } else { &0 })
        }
        (Kind::Communicator, abi::LASTUSEDCODE) => Some(Seen {
            in_c: LAST_USED_CODE.as_ptr().expose_provenance(),
            in_fortran: LAST_USED_CODE.load(Relaxed) as isize,
        }),
        (Kind::Communicator, abi::UNIVERSE_SIZE) => Seen::integer(binding::world().ok()?.universe_size.get()?),
        (Kind::Communicator, abi::APPNUM) => {
            binding::world().ok()?.app_number.and_then(|number| Seen::integer(APP_NUMBER.get_or_init(|| number)))
        }
        (Kind::Window, abi::WIN_BASE) => {
            Some(Seen::of(Value::Pointer(WINDOWS.get(handle)?.window.own().base.expose_provenance())))
        }
        (Kind::Window, abi::WIN_SIZE) => Seen::integer(&WINDOWS.get(handle)?.size),
        (Kind::Window, abi::WIN_DISP_UNIT) => Seen::integer(&WINDOWS.get(handle)?.unit),
        (Kind::Window, abi::WIN_CREATE_FLAVOR) => Seen::integer(&WINDOWS.get(handle)?.flavor),
        (Kind::Window, abi::WIN_MODEL) => Seen::integer(&abi::WIN_UNIFIED),
        _ => return None,
    })
}

pub fn look_up<H: Caching>(object: Handle<H>, key: c_int) -> Result<Option<Seen>> {
    let (_, attributes) = object.raw.cache(object.name)?;
    match predefined(H::KIND, object.raw.raw(), keyval::in_c(key)) {
        Some(found) => Ok(found),
        None => Ok(attributes.get(&keyval::get(key, H::KIND)?).map(Seen::of)),
    }
}

pub fn get_attr<H: Caching>(object: Handle<H>, key: c_int, value: Address, flag: Slot) -> Result<()> {
    let (found, store) = (look_up(object, key)?, value.place()?);
    flag.set(found.map(|seen| store(seen.in_c)).is_some())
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
