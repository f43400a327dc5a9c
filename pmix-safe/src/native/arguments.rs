//! Lays Rust values out as PMIx's structs. PMIx copies what it keeps, so the memory stays Rust's.

use std::any::Any;
use std::ffi::{CString, c_char};
use std::time::UNIX_EPOCH;
use std::{array, ptr, slice};

use pmix_sys::*;

use crate::{Error, Info, Proc, Result, Value};

/// Owns everything that the pointers from its methods lead to. Moving it moves none of that.
#[derive(Default)]
pub(crate) struct Arguments(Vec<Box<dyn Any>>);

// SAFETY: it holds only plain data and pointers into itself, and has no method that takes `&self`.
unsafe impl Send for Arguments {}
// SAFETY: as above.
unsafe impl Sync for Arguments {}

impl Arguments {
    /// An empty array is a null pointer, which is how PMIx knows one.
    pub(crate) fn array<T: Copy + 'static>(&mut self, mut items: Vec<T>) -> *mut T {
        let start = if items.is_empty() { ptr::null_mut() } else { items.as_mut_ptr() };
        self.0.push(Box::new(items));
        start
    }

    pub(crate) fn string(&mut self, text: impl AsRef<[u8]>) -> Result<*mut c_char> {
        let text = text.as_ref();
        let text = CString::new(text).map_err(|_| Error::invalid(String::from_utf8_lossy(text), "it holds a NUL"))?;
        Ok(self.array(text.into_bytes_with_nul()).cast())
    }

    /// A list that ends in a null pointer.
    pub(crate) fn strings(&mut self, texts: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<*mut *mut c_char> {
        let list =
            texts.into_iter().map(|text| self.string(text)).chain([Ok(ptr::null_mut())]).collect::<Result<_>>()?;
        Ok(self.array(list))
    }

    pub(crate) fn procs(&mut self, procs: &[Proc]) -> Result<(*mut pmix_proc_t, usize)> {
        Ok((self.array(procs.iter().map(proc_to_c).collect::<Result<_>>()?), procs.len()))
    }

    pub(crate) fn info(&mut self, info: &Info) -> Result<(*mut pmix_info_t, usize)> {
        let entries = info.entries.iter().map(|entry| {
            let key = if entry.attribute { to_array(&entry.name)? } else { own_key(&entry.name)? };
            // PMIx reads the first item of some directives without looking whether there is one.
            let is_empty = matches!(&entry.value, Value::Array(items) if items.is_empty())
                || matches!(&entry.value, Value::Info(info) if info.entries.is_empty());
            if entry.attribute && is_empty {
                return Err(Error::invalid(&entry.name, "a directive's list must not be empty; leave it out"));
            }
            let flags = if entry.required { PMIX_INFO_REQD as _ } else { 0 };
            Ok(pmix_info_t { key, flags, value: self.value(&entry.value)? })
        });
        let entries = entries.collect::<Result<_>>()?;
        Ok((self.array(entries), info.entries.len()))
    }

    /// An array of one attribute whose value is a pointer.
    pub(crate) fn pointer_info<T>(&mut self, name: &std::ffi::CStr, tag: i32, to: *mut T) -> Result<*mut pmix_info_t> {
        let key = to_array(&name.to_string_lossy())?;
        Ok(self.array(vec![pmix_info_t { key, flags: 0, value: tagged(tag, to).0 }]))
    }

    pub(crate) fn value(&mut self, value: &Value) -> Result<pmix_value_t> {
        Ok(self.sized_value(value)?.0)
    }

    fn sized_value(&mut self, value: &Value) -> Result<(pmix_value_t, usize)> {
        Ok(match value {
            Value::Bool(flag) => tagged(PMIX_BOOL, *flag),
            Value::U8(number) => tagged(PMIX_UINT8, *number),
            Value::U16(number) => tagged(PMIX_UINT16, *number),
            Value::U32(number) => tagged(PMIX_UINT32, *number),
            Value::U64(number) => tagged(PMIX_UINT64, *number),
            Value::Size(number) => tagged(PMIX_SIZE, *number),
            Value::I8(number) => tagged(PMIX_INT8, *number),
            Value::I16(number) => tagged(PMIX_INT16, *number),
            Value::I32(number) => tagged(PMIX_INT, *number),
            Value::I64(number) => tagged(PMIX_INT64, *number),
            Value::F32(number) => tagged(PMIX_FLOAT, *number),
            Value::F64(number) => tagged(PMIX_DOUBLE, *number),
            Value::Rank(rank) => tagged(PMIX_PROC_RANK, *rank),
            Value::Status(status) => tagged(PMIX_STATUS, status.0),
            Value::Range(range) => tagged(PMIX_DATA_RANGE, *range as u8),
            Value::Persistence(persistence) => tagged(PMIX_PERSIST, *persistence as u8),
            Value::String(text) => tagged(PMIX_STRING, self.string(text)?),
            Value::Bytes(bytes) => tagged(
                PMIX_BYTE_OBJECT,
                pmix_byte_object_t { bytes: self.array(bytes.clone()).cast(), size: bytes.len() },
            ),
            Value::Proc(proc) => tagged(PMIX_PROC, self.procs(slice::from_ref(proc))?.0),
            Value::Info(info) => {
                let (entries, size) = self.info(info)?;
                self.data_array(pmix_data_array_t { type_: PMIX_INFO as _, size, array: entries.cast() })
            }
            Value::Array(items) => {
                let array = self.elements(items)?;
                self.data_array(array)
            }
            Value::Time(time) => {
                let seconds = time.duration_since(UNIX_EPOCH).map_err(|_| Error::invalid(time, "it is before 1970"))?;
                tagged(PMIX_TIME, seconds.as_secs())
            }
            Value::Scope(scope) => tagged(PMIX_SCOPE, *scope as u8),
            Value::EnvVar(variable) => {
                let (envar, value) = (self.string(&variable.name)?, self.string(&variable.value)?);
                tagged(PMIX_ENVAR, pmix_envar_t { envar, value, separator: variable.separator as _ })
            }
            Value::ProcState(code) => tagged(PMIX_PROC_STATE, code.0),
            Value::JobState(code) => tagged(PMIX_JOB_STATE, code.0),
            Value::LinkState(code) => tagged(PMIX_LINK_STATE, code.0),
            Value::DeviceType(code) => tagged(PMIX_DEVTYPE, code.0),
            Value::StorageMedium(code) => tagged(PMIX_STOR_MEDIUM, code.0),
            Value::StorageAccessibility(code) => tagged(PMIX_STOR_ACCESS, code.0),
            Value::StoragePersistence(code) => tagged(PMIX_STOR_PERSIST, code.0),
            Value::StorageAccessType(code) => tagged(PMIX_STOR_ACCESS_TYPE, code.0),
            Value::ProcInfo(_)
            | Value::Endpoint(_)
            | Value::DeviceDistance(_)
            | Value::Geometry(_)
            | Value::AttributeSupport(_) => return Err(Error::invalid(value, "only a launcher sends this type")),
            Value::Unsupported(_) => return Err(Error::invalid(value, "its content was not kept")),
        })
    }

    fn data_array(&mut self, array: pmix_data_array_t) -> (pmix_value_t, usize) {
        tagged(PMIX_DATA_ARRAY, self.array(vec![array]))
    }

    /// Packs the contents of values side by side.
    fn elements(&mut self, items: &[Value]) -> Result<pmix_data_array_t> {
        let (mut bytes, mut tag) = (Vec::new(), None);
        for item in items {
            let (value, size) = self.sized_value(item)?;
            if *tag.get_or_insert(value.type_) != value.type_
                || matches!(value.type_.into(), PMIX_DATA_ARRAY | PMIX_ENVAR)
            {
                return Err(Error::invalid(
                    item,
                    "an array's items must have one type, which is not an array or a variable",
                ));
            }
            // SAFETY: a process lies behind its pointer, and anything else in the union. None of them has padding.
            bytes.extend_from_slice(unsafe {
                match item {
                    Value::Proc(_) => slice::from_raw_parts(value.data.proc_.cast(), size_of::<pmix_proc_t>()),
                    _ => slice::from_raw_parts((&raw const value.data).cast::<u8>(), size),
                }
            });
        }
        // Whole words give the alignment that any element needs.
        let words = bytes.chunks(8).map(|word| u64::from_ne_bytes(array::from_fn(|i| *word.get(i).unwrap_or(&0))));
        let array = self.array(words.collect()).cast();
        Ok(pmix_data_array_t { type_: tag.unwrap_or(PMIX_BYTE as _), size: items.len(), array })
    }
}

/// A value of type `tag` whose union starts with `content`, and the size of that.
fn tagged<T: Copy>(tag: i32, content: T) -> (pmix_value_t, usize) {
    const { assert!(size_of::<T>() <= size_of::<pmix_envar_t>() && align_of::<T>() <= 8) };
    let mut value = pmix_value_t { type_: tag as _, ..Default::default() };
    // SAFETY: the union has a variable among its members, so it is large enough and aligned.
    unsafe { (&raw mut value.data).cast::<T>().write(content) };
    (value, size_of::<T>())
}

/// A key or a namespace. PMIx would cut a long one short without a word.
pub(crate) fn to_array<const N: usize>(name: &str) -> Result<[c_char; N]> {
    if name.is_empty() || name.len() >= N || name.contains('\0') {
        return Err(Error::invalid(name, "a key has 1 to 511 bytes and a namespace 1 to 255, and neither has a NUL"));
    }
    Ok(array::from_fn(|index| name.as_bytes().get(index).map_or(0, |&byte| byte as c_char)))
}

/// A key that an application may write.
pub(crate) fn own_key(name: &str) -> Result<pmix_key_t> {
    if name.starts_with("pmix") {
        return Err(Error::invalid(
            name,
            "keys that start with \"pmix\" are reserved; give those of `keys` that are not read only",
        ));
    }
    to_array(name)
}

pub(crate) fn proc_to_c(proc: &Proc) -> Result<pmix_proc_t> {
    Ok(pmix_proc_t { nspace: to_array(&proc.namespace)?, rank: proc.rank })
}
