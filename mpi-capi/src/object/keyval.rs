//! The handles of attribute keys. One stays valid after it is freed, for as long as an attribute uses it.

use std::ffi::c_int;
use std::sync::{Arc, Weak};

use mpi_core::binding::{CopyFn, DeleteFn, Guarded, Keyval, Kind, Label};
use mpi_core::{Error, Result, error};

use super::table::Table;

/// Clearing this bit of a table's handle gives a positive `int`, as programs expect of a key.
const SIGN: u32 = 1 << 31;

#[derive(Default)]
struct Entry {
    key: Weak<Keyval>,
    /// Until the user frees it.
    held: Option<Arc<Keyval>>,
}

static KEYS: Table<Guarded<Entry>> = Table::new();

/// Frees a handle when its key is dropped.
struct Registration(usize);

impl Drop for Registration {
    fn drop(&mut self) {
        KEYS.release(self.0);
    }
}

pub fn create(kind: Kind, copy: CopyFn, delete: DeleteFn) -> Result<c_int> {
    let registration = Registration(KEYS.insert(Guarded::default())?);
    let keyval = (registration.0 as u32 ^ SIGN) as c_int;
    let delete: DeleteFn = Box::new(move |owner, key, value| {
        let _lives_with_the_key = &registration;
        delete(owner, key, value)
    });
    let key = Arc::new(Keyval { label: Label::default(), kind, copy, delete });
    key.label.set(keyval as u32);
    *entry(keyval)?.lock() = Entry { key: Arc::downgrade(&key), held: Some(key) };
    Ok(keyval)
}

fn unknown(keyval: c_int) -> Error {
    error!(Keyval, "{keyval} is not an attribute key that the program has made; it may be predefined, or freed")
}

fn entry(keyval: c_int) -> Result<&'static Guarded<Entry>> {
    KEYS.get((keyval as u32 ^ SIGN) as usize).ok_or_else(|| unknown(keyval))
}

pub fn get(keyval: c_int, kind: Kind) -> Result<Arc<Keyval>> {
    let key = entry(keyval)?.lock().key.upgrade().ok_or_else(|| unknown(keyval))?;
    key.require(kind).map(|()| key)
}

pub fn free(keyval: c_int, kind: Kind) -> Result<()> {
    // This keeps the entry alive until its lock is released.
    let _key = get(keyval, kind)?;
    entry(keyval)?.lock().held = None;
    Ok(())
}
