//! Info objects.

use std::ffi::c_int;

use mpi_base::{Result, ensure};
use mpi_chapters::binding::{self, Info};

use super::process::arguments;
use super::{Hints, NewHints};
use crate::abi;
use crate::argument::{Address, Counted, Slot, Text, length};
use crate::object::{INFOS, fitted, info_handle};

fn checked_key(key: &Text) -> Result<&[u8]> {
    ensure!(!key.is_null(), InfoKey, "key is a null pointer");
    let key = key.read()?;
    let most = abi::MAX_INFO_KEY as usize - 1;
    ensure!((1..=most).contains(&key.len()), InfoKey, "key has {} characters, but must have 1 to {most}", key.len());
    Ok(key)
}

/// Sets `flag` to whether there is such a key, and hands its value to `found`.
fn look_up(info: Hints, key: Text, flag: Slot, found: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
    flag.set(info.get()?.lock().get(checked_key(&key)?).map(found).transpose()?.is_some())
}

pub fn info_create(info: NewHints) -> Result<()> {
    info.set(info_handle(Info::default())?)
}

pub fn info_create_env(argv: Counted<Address>, info: NewHints) -> Result<()> {
    // SAFETY: the standard asks that `argv` be null, or hold `argc` strings.
    let words = unsafe { arguments(argv.array.pointer(), argv.length.size().unwrap_or(0)) }?;
    info.set(info_handle(fitted(binding::environment(Some(words).filter(|words| !words.is_empty()))))?)
}

pub fn info_dup(info: Hints, copy: NewHints) -> Result<()> {
    let hints = info.get()?.lock().clone();
    copy.set(info_handle(hints)?)
}

pub fn info_free(info: NewHints) -> Result<()> {
    info.handle().get()?;
    ensure!(INFOS.release(info.handle().raw.0).is_some(), Info, "info is MPI_INFO_ENV, which cannot be freed");
    info.set(abi::INFO_NULL)
}

pub fn info_set(info: Hints, key: Text, value: Text) -> Result<()> {
    let info = info.get()?;
    let key = checked_key(&key)?;
    let most = abi::MAX_INFO_VAL as usize;
    ensure!(!value.is_null(), InfoValue, "value is a null pointer");
    let value = value.read()?;
    ensure!(value.len() <= most, InfoValue, "value has {} characters, but may have at most {most}", value.len());
    info.lock().set(key, value);
    Ok(())
}

pub fn info_delete(info: Hints, key: Text) -> Result<()> {
    info.get()?.lock().delete(checked_key(&key)?)
}

pub fn info_get(info: Hints, key: Text, most: c_int, value: Text, flag: Slot) -> Result<()> {
    let room = length(most, "valuelen")? + 1;
    look_up(info, key, flag, |found| value.write(found, room).map(drop))
}

pub fn info_get_string(info: Hints, key: Text, (value, size): (Text, Slot), flag: Slot) -> Result<()> {
    let room = length(size.get() as c_int, "buflen")?;
    look_up(info, key, flag, |found| value.write(found, room).and_then(|_| size.set(found.len() + 1)))
}

pub fn info_get_valuelen(info: Hints, key: Text, len: Slot, flag: Slot) -> Result<()> {
    look_up(info, key, flag, |found| len.set(found.len()))
}

pub fn info_get_nkeys(info: Hints, count: Slot) -> Result<()> {
    count.set(info.get()?.lock().count())
}

pub fn info_get_nthkey(info: Hints, n: c_int, key: Text) -> Result<()> {
    key.write(info.get()?.lock().nth_key(n)?, abi::MAX_INFO_KEY as usize).map(drop)
}
