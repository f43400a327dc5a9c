//! The attributes and names of communicators, datatypes and windows.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use mpi_base::Result;
use mpi_chapters::binding::{self, CopyFn, DeleteFn, Kind, Value, WorldAttribute};

use super::error::LAST_USED_CODE;
use super::proxy::Proxies;
use crate::abi;
use crate::argument::{Address, Callback, Handle, Slot, Text};
use crate::object::{Caching, WINDOWS, WindowEntry, keyval};

// Pointers that the library only passes on are declared as words.
type CopyFunction<H> = unsafe extern "C-unwind" fn(abi::InC<H>, c_int, usize, usize, *mut usize, *mut c_int) -> c_int;
type DeleteFunction<H> = unsafe extern "C-unwind" fn(abi::InC<H>, c_int, usize, usize) -> c_int;

// Those of MPICH, up to 5.0, also get the function, and a zero that says that the value is a pointer.
type CopyProxy<H> =
    unsafe extern "C-unwind" fn(usize, abi::InC<H>, c_int, usize, c_int, usize, *mut usize, *mut c_int) -> c_int;
type DeleteProxy<H> = unsafe extern "C-unwind" fn(usize, abi::InC<H>, c_int, c_int, usize, usize) -> c_int;

fn copier<H: Caching>(callback: Callback, state: usize, proxies: Proxies) -> Result<CopyFn> {
    let function = match callback.address {
        abi::COMM_NULL_COPY_FN => return Ok(Box::new(|_, _, _| Ok(None))),
        abi::COMM_DUP_FN => return Ok(Box::new(|_, _, value| Ok(Some(value.clone())))),
        // SAFETY: this is the standard's type for copying the attributes of `H`.
        _ => unsafe { callback.function::<CopyFunction<H>>() }?,
    };
    Ok(Box::new(move |owner, key, value| {
        let pointer = value.pointer();
        let mut copy = 0;
        let mut wanted = 0;
        let (owner, key) = (H::from_raw(owner as usize).to_c(), key as c_int);
        // SAFETY: the arguments are those that the standard promises the function, or MPICH its proxy.
        let code = unsafe {
            match proxies.get::<CopyProxy<H>>(0) {
                Some(proxy) => proxy(callback.address, owner, key, state, 0, pointer, &mut copy, &mut wanted),
                None => function(owner, key, state, pointer, &mut copy, &mut wanted),
            }
        };
        // A pointer to Fortran's integer would not outlast the original.
        let copy = if copy == pointer { value.clone() } else { Value::Pointer(copy) };
        callback.check_code(code).map(|()| (wanted != 0).then_some(copy))
    }))
}

fn deleter<H: Caching>(callback: Callback, state: usize, proxies: Proxies) -> Result<DeleteFn> {
    if callback.address == abi::COMM_NULL_DELETE_FN {
        return Ok(Box::new(|_, _, _| Ok(())));
    }
    // SAFETY: this is the standard's type for deleting the attributes of `H`.
    let function = unsafe { callback.function::<DeleteFunction<H>>() }?;
    Ok(Box::new(move |owner, key, value| {
        let (owner, key) = (H::from_raw(owner as usize).to_c(), key as c_int);
        // SAFETY: the arguments are those that the standard promises the function, or MPICH its proxy.
        callback.check_code(unsafe {
            match proxies.get::<DeleteProxy<H>>(1) {
                Some(proxy) => proxy(callback.address, owner, key, 0, value.pointer(), state),
                None => function(owner, key, value.pointer(), state),
            }
        })
    }))
}

pub fn create_keyval<H: Caching>(copy: Callback, delete: Callback, key: Slot, state: Address) -> Result<()> {
    let (state, proxies) = (state.value(), Proxies::expect());
    key.set(keyval::create(H::KIND, copier::<H>(copy, state, proxies.clone())?, deleter::<H>(delete, state, proxies)?)?)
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
    fn integer(value: &'static AtomicI32) -> Self {
        Self { in_c: value.as_ptr().expose_provenance(), in_fortran: value.load(Relaxed) as isize }
    }

    fn of(value: Value) -> Self {
        Self { in_c: value.pointer(), in_fortran: value.integer() }
    }
}

/// The key of each attribute of the job, and the integer that C gets the address of.
static WORLD_ATTRIBUTES: [(c_int, WorldAttribute, AtomicI32); 7] = [
    (abi::TAG_UB, WorldAttribute::TagUpperBound, AtomicI32::new(0)),
    (abi::IO, WorldAttribute::Io, AtomicI32::new(0)),
    (abi::HOST, WorldAttribute::Host, AtomicI32::new(0)),
    (abi::WTIME_IS_GLOBAL, WorldAttribute::WtimeIsGlobal, AtomicI32::new(0)),
    (abi::UNIVERSE_SIZE, WorldAttribute::UniverseSize, AtomicI32::new(0)),
    (abi::APPNUM, WorldAttribute::AppNumber, AtomicI32::new(0)),
    (abi::MPIX_FT, WorldAttribute::ToleratesFaults, AtomicI32::new(0)),
];

/// The value of a window's attribute, if the key is predefined.
fn of_window(entry: &'static WindowEntry, key: c_int) -> Option<Seen> {
    let integer = |value: &c_int| Seen { in_c: ptr::from_ref(value).expose_provenance(), in_fortran: *value as isize };
    match key {
        abi::WIN_BASE => Some(Seen::of(Value::Pointer(entry.window.own().base.expose_provenance()))),
        abi::WIN_SIZE => Some(Seen { in_c: ptr::from_ref(&entry.size).expose_provenance(), in_fortran: entry.size }),
        abi::WIN_DISP_UNIT => Some(integer(&entry.unit)),
        abi::WIN_CREATE_FLAVOR => Some(integer(&entry.flavor)),
        abi::WIN_MODEL => Some(integer(if entry.window.is_unified() { &abi::WIN_UNIFIED } else { &abi::WIN_SEPARATE })),
        _ => None,
    }
}

pub fn look_up<H: Caching>(object: Handle<H>, key: c_int) -> Result<Option<Seen>> {
    let (_, attributes) = object.raw.cache(object.name)?;
    let key_in_c = keyval::in_c(key);
    if H::KIND == Kind::Communicator {
        if key_in_c == abi::LASTUSEDCODE {
            return Ok(Some(Seen::integer(&LAST_USED_CODE)));
        }
        if let Some((_, attribute, integer)) = WORLD_ATTRIBUTES.iter().find(|(each, ..)| *each == key_in_c) {
            let Some(value) = attribute.value() else { return Ok(None) };
            integer.store(abi::rank_to_c(value), Relaxed);
            return Ok(Some(Seen::integer(integer)));
        }
    }
    if H::KIND == Kind::Window
        && let Some(seen) = WINDOWS.get(object.raw.raw()).and_then(|entry| of_window(entry, key_in_c))
    {
        return Ok(Some(seen));
    }
    Ok(attributes.get(&keyval::get(key, H::KIND)?).map(Seen::of))
}

pub fn get_attr<H: Caching>(object: Handle<H>, key: c_int, value: Address, flag: Slot) -> Result<()> {
    let found = look_up(object, key)?;
    let store = value.place()?;
    flag.set(found.map(|seen| store(seen.in_c)).is_some())
}

pub fn set_name<H: Caching>(object: Handle<H>, name: Text) -> Result<()> {
    binding::rename(object.raw.cache(object.name)?.0, name.read()?);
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
