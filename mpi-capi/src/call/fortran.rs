//! What C is told of Fortran, and what the Fortran library needs beyond the C interface.
//!
//! The sizes of Fortran's types and the values of its booleans are fixed, so a program can ask and cannot set them.

mod caching;
mod export;

use std::ffi::c_int;

use mpi_base::{Result, ensure, error};
use mpi_chapters::binding::{Basic, Info};

use super::{Hints, NewHints};
use crate::argument::{Address, Slot};
use crate::object::info_handle;

const DEFAULT_KINDS: [(&str, Basic); 4] = [
    ("logical", Basic::Logical),
    ("integer", Basic::Integer),
    ("real", Basic::Real),
    ("double_precision", Basic::DoublePrecision),
];

/// The datatypes that the standard makes optional. The library has them all.
const OPTIONAL: &str = "logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 integer16 \
                        real2 real4 real8 real16 complex4 complex8 complex16 complex32 double_complex";

pub fn abi_get_fortran_info(info: NewHints) -> Result<()> {
    let mut facts = Info::default();
    for (name, basic) in DEFAULT_KINDS {
        facts.set(format!("mpi_{name}_size"), basic.size().to_string());
    }
    for name in OPTIONAL.split(' ') {
        facts.set(format!("mpi_{name}_supported"), "true");
    }
    info.set(info_handle(facts)?)
}

pub fn abi_set_fortran_info(info: Hints) -> Result<()> {
    info.get()?;
    Err(error!(Abi, "the sizes of Fortran's types are set already; MPI_Abi_get_fortran_info gives them"))
}

fn logical_size(size: c_int) -> Result<usize> {
    ensure!(matches!(size, 1 | 2 | 4 | 8 | 16), Arg, "logical_size is {size}, but must be 1, 2, 4, 8 or 16");
    Ok(size as usize)
}

pub fn abi_get_fortran_booleans(size: c_int, truth: Address, falsehood: Address, is_set: Slot) -> Result<()> {
    let size = logical_size(size)?;
    for (place, value) in [(truth, 1), (falsehood, 0)] {
        let lowest = if cfg!(target_endian = "little") { 0 } else { size - 1 };
        ensure!(place.value() != 0, Arg, "logical_true or logical_false is a null pointer");
        // SAFETY: the standard has the argument point to `logical_size` bytes.
        let bytes = unsafe { std::slice::from_raw_parts_mut(place.pointer(), size) };
        bytes.fill(0u8);
        bytes[lowest] = value;
    }
    is_set.set(true)
}

pub fn abi_set_fortran_booleans(size: c_int, _truth: Address, _falsehood: Address) -> Result<()> {
    logical_size(size)?;
    Err(error!(Abi, "the values of Fortran's booleans are set already; MPI_Abi_get_fortran_booleans gives them"))
}
