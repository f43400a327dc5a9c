//! The handles of attribute keys. One stays valid after it is freed, for as long as an attribute uses it.

use std::ffi::c_int;
use std::sync::{Arc, Weak};

use mpi_base::{Error, Result, error};
use mpi_chapters::binding::{CopyFn, DeleteFn, Guarded, Keyval, Kind, Label};

use super::table::Table;
use crate::abi;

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

impl Registration {
    fn keyval(&self) -> c_int {
        (self.0 as u32 ^ SIGN) as c_int
    }
}

/// MPICH's predefined keys lie among the numbers of ours. Each is odd in C, and one more in Fortran.
fn is_among_predefined(keyval: c_int) -> bool {
    let ranges = [abi::TAG_UB..=abi::APPNUM + 1, abi::WIN_BASE..=abi::WIN_MODEL + 1];
    cfg!(abi = "mpich") && ranges.iter().any(|range| range.contains(&keyval))
}

/// The key as C has it.
pub fn in_c(keyval: c_int) -> c_int {
    if is_among_predefined(keyval) { (keyval - 1) | 1 } else { keyval }
}

pub fn create(kind: Kind, copy: CopyFn, delete: DeleteFn) -> Result<c_int> {
    let mut registration = Registration(KEYS.insert(Guarded::default())?);
    while is_among_predefined(registration.keyval()) {
        registration = Registration(KEYS.insert(Guarded::default())?);
    }
    let keyval = registration.keyval();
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
