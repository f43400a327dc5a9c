//! Users' data representations.

use std::ffi::{c_int, c_void};
use std::ptr::with_exposed_provenance_mut;

use mpi_base::{Result, ensure};
use mpi_chapters::binding::{Basic, ConversionFn, Datatype, ExtentFn, UserDatarep};

use crate::abi::{self, Passed};
use crate::argument::{Address, Callback, Text, is_section};
use crate::object::{DATATYPES, Raw, datatype_handle};

type Conversion<Count> =
    unsafe extern "C-unwind" fn(*mut c_void, abi::InC<abi::Datatype>, Count, *mut u8, i64, *mut c_void) -> c_int;
type Extent = unsafe extern "C-unwind" fn(abi::InC<abi::Datatype>, *mut isize, *mut c_void) -> c_int;

fn check_code(code: c_int, function: &str) -> Result<()> {
    ensure!(
        code == abi::SUCCESS,
        Conversion,
        "the representation's {function} function returned the error code {code}"
    );
    Ok(())
}

fn conversion<Count: TryFrom<usize> + 'static>(function: Callback, state: usize) -> Result<Option<ConversionFn>> {
    if function.address == abi::CONVERSION_FN_NULL {
        return Ok(None);
    }
    // SAFETY: this is the standard's type, and the caller has chosen the count of the call's form.
    let function = unsafe { function.function::<Conversion<Count>>() }?;
    Ok(Some(Box::new(move |values, elements, stored| {
        ensure!(!is_section(values.origin), Buffer, "a conversion function cannot reach an array section with gaps");
        let count = Count::try_from(elements.len()).ok().expect("the core converts no more than an int counts");
        // The user may have freed the type since the access began.
        let datatype = scopeguard::guard(datatype_handle(&values.datatype)?, |handle| {
            _ = values.datatype.basic().is_none().then(|| DATATYPES.release(handle.raw()));
        });
        let origin = with_exposed_provenance_mut(values.origin);
        let state = with_exposed_provenance_mut(state);
        // SAFETY: the user's buffer has these elements, and `stored` has room for them by the user's own extents.
        check_code(
            unsafe { function(origin, datatype.to_c(), count, stored, elements.start as i64, state) },
            "conversion",
        )
    })))
}

fn extent(function: Callback, state: usize) -> Result<ExtentFn> {
    // SAFETY: this is the standard's type.
    let function = unsafe { function.function::<Extent>() }?;
    Ok(Box::new(move |basic: Basic| {
        let datatype = datatype_handle(Datatype::predefined(basic))?;
        let mut extent = 0;
        // SAFETY: the place of the extent is valid during the call.
        check_code(unsafe { function(datatype.to_c(), &mut extent, with_exposed_provenance_mut(state)) }, "extent")?;
        ensure!(extent != abi::UNDEFINED as isize, ValueTooLarge, "the extent of {} is too large", basic.name());
        ensure!(extent > 0, Conversion, "the representation gives {} an extent of {extent}", basic.name());
        Ok(extent as usize)
    }))
}

pub fn register_datarep(name: Text, read: Callback, write: Callback, sizes: Callback, state: Address) -> Result<()> {
    let name = name.read()?.to_vec();
    let state = state.value();
    let fits = (1..abi::MAX_DATAREP_STRING as usize).contains(&name.len());
    ensure!(fits, Arg, "datarep is empty, or longer than MPI_MAX_DATAREP_STRING allows");
    let conversion = if read.large { conversion::<i64> } else { conversion::<c_int> };
    UserDatarep {
        name,
        read: conversion(read, state)?,
        write: conversion(write, state)?,
        extent: extent(sizes, state)?,
    }
    .register()
}
