//! Reading and changing a status.

use std::ffi::c_int;

use mpi_base::Result;

use super::Type;
use crate::argument::{Number, Slot, Statuses};

pub fn get_count(status: Statuses, datatype: Type, count: Slot) -> Result<()> {
    count.set_optional(datatype.get()?.map.count_in(status.get()?.bytes()))
}

pub fn get_elements(status: Statuses, datatype: Type, count: Slot) -> Result<()> {
    count.set_optional(datatype.get()?.map.elements_in(status.get()?.bytes()))
}

pub fn status_set_elements(status: Statuses, datatype: Type, count: Number) -> Result<()> {
    let bytes = datatype.get()?.map.bytes_of(count.count()?);
    status.edit(|status| status.set_bytes(bytes))
}

pub fn test_cancelled(status: Statuses, flag: Slot) -> Result<()> {
    flag.set(status.get()?.is_cancelled())
}

pub fn status_set_cancelled(status: Statuses, flag: bool) -> Result<()> {
    status.edit(|status| status.set_cancelled(flag))
}

macro_rules! fields {
    ($($field:ident: $get:ident, $set:ident;)*) => {$(
        pub fn $get(status: Statuses, value: Slot) -> Result<()> {
            value.set(status.get()?.$field)
        }

        pub fn $set(status: Statuses, value: c_int) -> Result<()> {
            status.edit(|status| status.$field = value)
        }
    )*};
}

fields! {
    source: status_get_source, status_set_source;
    tag: status_get_tag, status_set_tag;
    error: status_get_error, status_set_error;
}
