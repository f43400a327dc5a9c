//! The MPI-5.0 standard ABI: its constants, and how they and its status convert to the core's types.

#[allow(dead_code, non_camel_case_types, reason = "generated, with the standard's names")]
mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}
mod named;
mod status;

use std::ffi::c_int;

pub use constants::*;
use mpi_core::binding::{self, Distribution, Locality, Lock, Order, Similarity, ThreadLevel, TypeClass};
use mpi_core::{Result, error};
pub use named::{basic_of, builtin_of, class_of, error_code, handle_of};
pub use status::Status;

// Ranks and tags pass unconverted, since the core uses this ABI's values.
const _: () = assert!(ANY_SOURCE == binding::ANY_SOURCE && ANY_TAG == binding::ANY_TAG);
const _: () = assert!(PROC_NULL == binding::PROC_NULL && ROOT == binding::ROOT);

/// `None` for `MPI_UNDEFINED`.
pub fn defined(value: c_int) -> Option<c_int> {
    Some(value).filter(|&value| value != UNDEFINED)
}

const THREAD_LEVELS: [(c_int, ThreadLevel); 4] = [
    (THREAD_SINGLE, ThreadLevel::Single),
    (THREAD_FUNNELED, ThreadLevel::Funneled),
    (THREAD_SERIALIZED, ThreadLevel::Serialized),
    (THREAD_MULTIPLE, ThreadLevel::Multiple),
];

/// The lowest level that is at least the one asked for, or else the highest.
pub fn thread_level(required: c_int) -> ThreadLevel {
    THREAD_LEVELS.iter().find(|(value, _)| *value >= required).map_or(ThreadLevel::Multiple, |(_, level)| *level)
}

pub fn thread_constant(level: ThreadLevel) -> c_int {
    THREAD_LEVELS.iter().find(|(_, each)| *each == level).map_or(THREAD_MULTIPLE, |(value, _)| *value)
}

pub fn similarity(similarity: Similarity) -> c_int {
    match similarity {
        Similarity::Identical => IDENT,
        Similarity::Congruent => CONGRUENT,
        Similarity::Similar => SIMILAR,
        _ => UNEQUAL,
    }
}

pub fn order(order: c_int) -> Result<Order> {
    match order {
        ORDER_C => Ok(Order::C),
        ORDER_FORTRAN => Ok(Order::Fortran),
        _ => Err(error!(Arg, "order is {order}, but must be MPI_ORDER_C or MPI_ORDER_FORTRAN")),
    }
}

pub fn distribution(kind: i64, argument: i64) -> Result<Distribution> {
    let block = Some(argument).filter(|&argument| argument != DISTRIBUTE_DFLT_DARG.into());
    match kind as c_int {
        DISTRIBUTE_NONE => Ok(Distribution::Whole),
        DISTRIBUTE_BLOCK => Ok(Distribution::Block(block)),
        DISTRIBUTE_CYCLIC => Ok(Distribution::Cyclic(block)),
        _ => Err(error!(Arg, "array_of_distribs holds {kind}, which is no MPI_DISTRIBUTE_ constant")),
    }
}

pub fn type_class(class: c_int) -> Result<TypeClass> {
    match class {
        TYPECLASS_INTEGER => Ok(TypeClass::Integer),
        TYPECLASS_REAL => Ok(TypeClass::Real),
        TYPECLASS_COMPLEX => Ok(TypeClass::Complex),
        MPIX_TYPECLASS_LOGICAL => Ok(TypeClass::Logical),
        _ => Err(error!(Arg, "typeclass is {class}, which is no MPI_TYPECLASS_ constant")),
    }
}

pub fn locality(split_type: c_int) -> Result<Option<Locality>> {
    match split_type {
        UNDEFINED => Ok(None),
        COMM_TYPE_SHARED => Ok(Some(Locality::Shared)),
        COMM_TYPE_HW_GUIDED | COMM_TYPE_RESOURCE_GUIDED => Ok(Some(Locality::Guided)),
        COMM_TYPE_HW_UNGUIDED => Ok(Some(Locality::Unguided)),
        _ => Err(error!(Arg, "split_type is {split_type}, which is no MPI_COMM_TYPE_ constant")),
    }
}

pub fn lock(lock_type: c_int) -> Result<Lock> {
    match lock_type {
        LOCK_SHARED => Ok(Lock::Shared),
        LOCK_EXCLUSIVE => Ok(Lock::Exclusive),
        _ => Err(error!(Locktype, "lock_type is {lock_type}, but must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE")),
    }
}
