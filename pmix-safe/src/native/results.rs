//! Copies what PMIx returns into Rust values.

use std::ffi::c_void;
use std::ptr;
use std::time::{Duration, UNIX_EPOCH};

use pmix_sys::*;

use super::memory::{elements, free_later, proc_from_c, text};
use super::{Native, records};
use crate::data::Entry;
use crate::{
    DeviceType, Info, JobState, LinkState, Persistence, ProcState, Range, Scope, Status, StorageAccessType,
    StorageAccessibility, StorageMedium, StoragePersistence, Value,
};

/// # Safety
/// `array` must have more than `index` elements of type `T`.
unsafe fn nth<T>(array: *const c_void, index: usize) -> *const T {
    // SAFETY: the caller vouches for the bounds.
    unsafe { array.cast::<T>().add(index) }
}

impl Native {
    /// # Safety
    /// `raw` must lead to a value whose content has the type that it states.
    pub(crate) unsafe fn read_value(self, raw: *const pmix_value_t) -> Value {
        // SAFETY: the caller vouches for the value. These types lie behind a pointer, and all others in the union.
        unsafe {
            let tag = (*raw).type_;
            let content = match tag.into() {
                PMIX_PROC | PMIX_PROC_NSPACE | PMIX_DATA_ARRAY | PMIX_PROC_INFO => (*raw).data.ptr,
                PMIX_ENDPOINT | PMIX_DEVICE_DIST | PMIX_GEOMETRY | PMIX_REGATTR => (*raw).data.ptr,
                _ => (&raw const (*raw).data).cast_mut().cast(),
            };
            self.read_element(tag, content, 0).unwrap_or(Value::Unsupported(tag))
        }
    }

    /// # Safety
    /// `start` must be null, or lead to `count` valid entries.
    pub(crate) unsafe fn read_info(self, start: *const pmix_info_t, count: usize) -> Info {
        // SAFETY: the caller vouches for the entries.
        let entries = (0..if start.is_null() { 0 } else { count }).map(|index| unsafe {
            let entry = start.add(index);
            Entry {
                name: text((&raw const (*entry).key).cast()),
                value: self.read_value(&raw const (*entry).value),
                required: (*entry).flags & PMIX_INFO_REQD as u32 != 0,
                attribute: false,
            }
        });
        Info { entries: entries.collect() }
    }

    /// # Safety
    /// `array` must be null, or lead to more than `index` valid elements of type `tag`.
    unsafe fn read_element(self, tag: pmix_data_type_t, array: *const c_void, index: usize) -> Option<Value> {
        if array.is_null() {
            return None;
        }
        // SAFETY: each arm reads the C type that the standard gives for its tag.
        unsafe {
            Some(match tag.into() {
                PMIX_BOOL => Value::Bool(*nth::<u8>(array, index) != 0),
                PMIX_BYTE | PMIX_UINT8 => Value::U8(*nth(array, index)),
                PMIX_UINT16 => Value::U16(*nth(array, index)),
                PMIX_UINT | PMIX_UINT32 => Value::U32(*nth(array, index)),
                PMIX_UINT64 => Value::U64(*nth(array, index)),
                PMIX_SIZE => Value::Size(*nth(array, index)),
                PMIX_INT8 => Value::I8(*nth(array, index)),
                PMIX_INT16 => Value::I16(*nth(array, index)),
                PMIX_INT | PMIX_INT32 | PMIX_PID => Value::I32(*nth(array, index)),
                PMIX_INT64 => Value::I64(*nth(array, index)),
                PMIX_FLOAT => Value::F32(*nth(array, index)),
                PMIX_DOUBLE => Value::F64(*nth(array, index)),
                PMIX_PROC_RANK => Value::Rank(*nth(array, index)),
                PMIX_STATUS => Value::Status(Status(*nth(array, index))),
                PMIX_DATA_RANGE => Value::Range(Range::from_raw(*nth(array, index))?),
                PMIX_PERSIST => Value::Persistence(Persistence::from_raw(*nth(array, index))?),
                PMIX_TIME => Value::Time(UNIX_EPOCH.checked_add(Duration::from_secs(*nth(array, index)))?),
                PMIX_SCOPE => Value::Scope(Scope::from_raw(*nth(array, index))?),
                PMIX_PROC_STATE => Value::ProcState(ProcState(*nth(array, index))),
                PMIX_JOB_STATE => Value::JobState(JobState(*nth(array, index))),
                PMIX_LINK_STATE => Value::LinkState(LinkState(*nth(array, index))),
                PMIX_DEVTYPE => Value::DeviceType(DeviceType(*nth(array, index))),
                PMIX_STOR_MEDIUM => Value::StorageMedium(StorageMedium(*nth(array, index))),
                PMIX_STOR_ACCESS => Value::StorageAccessibility(StorageAccessibility(*nth(array, index))),
                PMIX_STOR_PERSIST => Value::StoragePersistence(StoragePersistence(*nth(array, index))),
                PMIX_STOR_ACCESS_TYPE => Value::StorageAccessType(StorageAccessType(*nth(array, index))),
                PMIX_ENVAR => records::variable(nth(array, index)).into(),
                PMIX_PROC_INFO => records::proc_info(nth(array, index)).into(),
                PMIX_ENDPOINT => records::endpoint(nth(array, index)).into(),
                PMIX_DEVICE_DIST => records::distance(nth(array, index)).into(),
                PMIX_GEOMETRY => records::geometry(nth(array, index)).into(),
                PMIX_REGATTR => records::attribute(nth(array, index)).into(),
                PMIX_STRING => Value::String(text(*nth(array, index))),
                PMIX_PROC_NSPACE => Value::String(text(nth::<pmix_nspace_t>(array, index).cast())),
                PMIX_PROC => Value::Proc(proc_from_c(nth(array, index))),
                PMIX_BYTE_OBJECT => {
                    let object: pmix_byte_object_t = *nth(array, index);
                    Value::Bytes(elements(object.bytes.cast(), object.size).to_vec())
                }
                PMIX_COMPRESSED_BYTE_OBJECT => Value::Bytes(self.inflate(*nth(array, index))?),
                PMIX_COMPRESSED_STRING => {
                    Value::String(String::from_utf8_lossy(&self.inflate(*nth(array, index))?).into_owned())
                }
                PMIX_VALUE => self.read_value(nth(array, index)),
                PMIX_DATA_ARRAY => {
                    let pmix_data_array_t { type_, size, array } = *nth(array, index);
                    match type_.into() {
                        PMIX_INFO => Value::Info(self.read_info(array.cast(), size)),
                        _ => {
                            Value::Array((0..size).map(|i| self.read_element(type_, array, i)).collect::<Option<_>>()?)
                        }
                    }
                }
                _ => return None,
            })
        }
    }

    /// `PMIx_Put` compresses long strings, and some versions of `PMIx_Get` leave them so.
    ///
    /// # Safety
    /// `object` must hold what PMIx compressed.
    unsafe fn inflate(self, object: pmix_byte_object_t) -> Option<Vec<u8>> {
        let (mut bytes, mut size) = (ptr::null_mut(), 0);
        // SAFETY: the caller vouches for the input. On success, the output is a block of `size` bytes that is ours.
        unsafe {
            self.PMIx_Data_decompress(object.bytes.cast(), object.size, &mut bytes, &mut size).then(|| {
                let _block = free_later(bytes);
                elements(bytes, size).to_vec()
            })
        }
    }
}
