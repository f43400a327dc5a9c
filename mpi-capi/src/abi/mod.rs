//! The ABI of this build: its constants, and how they, its handles and its status convert to the core's types.
//!
//! Inside the library a handle is its Fortran integer, and a rank or a tag has the core's value. The entry points and
//! `argument` convert them. Code that itself hands a handle to C, or takes one, uses [`Passed`].

#[cfg(abi = "openmpi")]
mod addresses;
#[allow(dead_code, non_camel_case_types, non_upper_case_globals, reason = "generated, with the standard's names")]
mod constants {
    #[cfg(abi = "openmpi")]
    use super::addresses::{Object, Place, Predefined};

    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}
#[cfg_attr(abi = "standard", path = "standard.rs")]
#[cfg_attr(abi = "mpich", path = "mpich.rs")]
#[cfg_attr(abi = "openmpi", path = "openmpi.rs")]
mod flavor;
mod named;
#[cfg(not(abi = "mpich"))]
mod public_first;
mod ranks;
mod status;

use std::ffi::c_int;

pub use constants::*;
pub use flavor::{ADDRESSES_BELOW_ZERO, Status};
use mpi_base::{Result, error};
use mpi_chapters::binding::{Combiner, Distribution, Locality, Lock, Order, Similarity, ThreadLevel, TypeClass, Unit};
pub use named::{basic_of, builtin_of, class_of, error_code, handle_of};
pub use ranks::{rank_from_c, rank_to_c, tag_from_c};

/// The bits that are set in every handle of a user's object, and in no ABI's constants.
pub const MARK: u32 = 0b11 << 30;

/// A type of handle, as it passes between C and the library.
pub trait Passed: Copy {
    type InC: Copy;
    fn from_c(handle: Self::InC) -> Self;
    fn to_c(self) -> Self::InC;
}

/// The type of a handle in C.
pub type InC<H> = <H as Passed>::InC;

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

pub fn combiner(combiner: &Combiner) -> c_int {
    match combiner {
        Combiner::Named | Combiner::LowerBound | Combiner::UpperBound => COMBINER_NAMED,
        Combiner::FortranKind(TypeClass::Real) => COMBINER_F90_REAL,
        Combiner::FortranKind(TypeClass::Complex) => COMBINER_F90_COMPLEX,
        Combiner::FortranKind(_) => COMBINER_F90_INTEGER,
        Combiner::Dup => COMBINER_DUP,
        Combiner::Contiguous => COMBINER_CONTIGUOUS,
        Combiner::Vector(Unit::Extents) => COMBINER_VECTOR,
        Combiner::Vector(Unit::Bytes) => COMBINER_HVECTOR,
        Combiner::Indexed(Unit::Extents) => COMBINER_INDEXED,
        Combiner::Indexed(Unit::Bytes) => COMBINER_HINDEXED,
        Combiner::IndexedBlock(Unit::Extents) => COMBINER_INDEXED_BLOCK,
        Combiner::IndexedBlock(Unit::Bytes) => COMBINER_HINDEXED_BLOCK,
        Combiner::Struct => COMBINER_STRUCT,
        Combiner::Subarray(_) => COMBINER_SUBARRAY,
        Combiner::Darray(..) => COMBINER_DARRAY,
        Combiner::Resized => COMBINER_RESIZED,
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
    let block = Some(argument).filter(|&argument| argument != i64::from(DISTRIBUTE_DFLT_DARG));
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
