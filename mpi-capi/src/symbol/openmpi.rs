//! The predefined callbacks, and the few Fortran procedures that Open MPI keeps in its C library.

#![allow(clippy::unused_unit, reason = "the macro takes a type")]

use std::ffi::c_int;

use mpi_base::error;

use super::{Out, duplicate_attribute};
use crate::abi::SUCCESS;
use crate::call::environment;
use crate::raise::{RaisedOn, raise};

export_as!([OMPI_C_MPI_DUP_FN OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_WIN_DUP_FN]
(_: usize, _: c_int, _: usize, value: usize, copy: Out<usize>, flag: Out<c_int>) -> c_int {
    duplicate_attribute(value, copy, flag)
});

export_as!([OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_COPY_FN]
(_: usize, _: c_int, _: usize, _: usize, _: usize, flag: Out<c_int>) -> c_int {
    flag.write(0);
    SUCCESS
});

export_as!([OMPI_C_MPI_NULL_DELETE_FN OMPI_C_MPI_COMM_NULL_DELETE_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN
    OMPI_C_MPI_WIN_NULL_DELETE_FN] (_: usize, _: c_int, _: usize, _: usize) -> c_int { SUCCESS });

export_as!([MPI_DUP_FN] (_: usize, _: usize, _: usize, value: &c_int, copy: Out<c_int>, flag: Out<c_int>,
    code: Out<c_int>) -> () { code.write(duplicate_attribute(*value, copy, flag)); });

export_as!([MPI_COMM_DUP_FN MPI_TYPE_DUP_FN MPI_WIN_DUP_FN] (_: usize, _: usize, _: usize, value: &isize,
    copy: Out<isize>, flag: Out<c_int>, code: Out<c_int>) -> () { code.write(duplicate_attribute(*value, copy, flag)); });

export_as!([MPI_NULL_COPY_FN MPI_COMM_NULL_COPY_FN MPI_TYPE_NULL_COPY_FN MPI_WIN_NULL_COPY_FN]
(_: usize, _: usize, _: usize, _: usize, _: usize, flag: Out<c_int>, code: Out<c_int>) -> () {
    flag.write(0);
    code.write(SUCCESS);
});

export_as!([MPI_NULL_DELETE_FN MPI_COMM_NULL_DELETE_FN MPI_TYPE_NULL_DELETE_FN MPI_WIN_NULL_DELETE_FN]
(_: usize, _: usize, _: usize, _: usize, code: Out<c_int>) -> () { code.write(SUCCESS); });

// It stands for no conversion, so calling it is a mistake.
export_as!([MPI_CONVERSION_FN_NULL] (_: usize, _: usize, _: usize, _: usize, _: usize, _: usize,
    code: Out<c_int>) -> () { code.write(crate::abi::ERR_CONVERSION); });

export_as!([MPI_WTIME_F90] (time: Out<f64>) -> () { time.write(environment::wtime()); });
export_as!([MPI_WTICK_F90] (tick: Out<f64>) -> () { tick.write(environment::wtick()); });
export_as!([MPI_AINT_ADD_F90] (base: &isize, offset: &isize, sum: Out<isize>) -> () {
    sum.write(base.wrapping_add(*offset));
});
export_as!([MPI_AINT_DIFF_F90] (first: &isize, second: &isize, difference: Out<isize>) -> () {
    difference.write(first.wrapping_sub(*second));
});

// Programs such as NEURON open `libmpi.so`, and know Open MPI's ABI by this symbol. It is no part of the interface.
export_as!([ompi_mpi_init] () -> c_int {
    raise(error!(UnsupportedOperation, "it is internal to Open MPI; call MPI_Init"), "ompi_mpi_init", RaisedOn::Nothing)
});

export_as!([OMPI_Affinity_str] (_format: c_int, bound: Option<Out<u8>>, current: Option<Out<u8>>, exists: Option<Out<u8>>) -> c_int {
    // It only informs, so the error does not end the job. Programs print the three strings whatever the code is.
    [bound, current, exists].into_iter().flatten().for_each(|string| _ = string.write(0));
    crate::abi::ERR_UNSUPPORTED_OPERATION
});
