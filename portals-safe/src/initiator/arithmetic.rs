//! The types and the operations of atomics.

use crate::sys;

pub(super) mod sealed {
    pub trait Sealed: Copy {
        const DATATYPE: crate::sys::ptl_datatype_t;
        const IS_INTEGER: bool;
    }
}

/// A number that atomic operations work on: an integer of 8 to 64 bits, `f32` or `f64`.
///
/// ```
/// use portals_safe::*;
/// fn add<T: Element>(amounts: MemoryDescriptor, to: Target) -> Result<Completed, Error> {
///     Ok(amounts.atomic::<T>(.., Reduction::Sum, to)?.wait()?)
/// }
/// ```
#[doc(alias = "ptl_datatype_t")]
pub trait Element: sealed::Sealed {}

macro_rules! elements {
    ($is_integer:literal: $($type:ty = $datatype:ident),*) => {$(
        impl Element for $type {}
        impl sealed::Sealed for $type {
            const DATATYPE: sys::ptl_datatype_t = sys::$datatype;
            const IS_INTEGER: bool = $is_integer;
        }
    )*};
}
elements!(true: i8 = PTL_INT8_T, i16 = PTL_INT16_T, i32 = PTL_INT32_T, i64 = PTL_INT64_T);
elements!(true: u8 = PTL_UINT8_T, u16 = PTL_UINT16_T, u32 = PTL_UINT32_T, u64 = PTL_UINT64_T);
elements!(false: f32 = PTL_FLOAT, f64 = PTL_DOUBLE);

/// How an atomic operation combines each of its elements with the target's. The logical and bitwise ones need integers.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let region = Region::from(&[1, 9][..]);
/// let _entry = portal.append(&region, Match::any(), EntryOptions::new(Access::Put))?;
/// queue.bind([5, 5])?.atomic::<u8>(.., Reduction::Max, Target::new(0, portal.index()))?.wait()?;
/// interface.sync_atomics()?;
/// assert_eq!(region.to_vec(), [5, 9]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "ptl_op_t")]
#[non_exhaustive]
pub enum Reduction {
    /// The smaller.
    Min,
    /// The larger.
    Max,
    /// `+`
    Sum,
    /// `*`
    Product,
    /// 1 if either is not 0.
    LogicalOr,
    /// 1 if neither is 0.
    LogicalAnd,
    /// 1 if exactly one is 0.
    LogicalXor,
    /// `|`
    BitOr,
    /// `&`
    BitAnd,
    /// `^`
    BitXor,
}

impl Reduction {
    /// The native operation, and whether it needs integers.
    pub(super) fn to_raw(self) -> (sys::ptl_op_t, bool) {
        match self {
            Self::Min => (sys::PTL_MIN, false),
            Self::Max => (sys::PTL_MAX, false),
            Self::Sum => (sys::PTL_SUM, false),
            Self::Product => (sys::PTL_PROD, false),
            Self::LogicalOr => (sys::PTL_LOR, true),
            Self::LogicalAnd => (sys::PTL_LAND, true),
            Self::LogicalXor => (sys::PTL_LXOR, true),
            Self::BitOr => (sys::PTL_BOR, true),
            Self::BitAnd => (sys::PTL_BAND, true),
            Self::BitXor => (sys::PTL_BXOR, true),
        }
    }
}

/// When a swap replaces the target's value. All but `Always` work on one element.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let lock = Region::zeroed(1);
/// let _entry = portal.append(&lock, Match::any(), EntryOptions::new(Access::PutAndGet))?;
/// // Byte 0 is the new value, and byte 1 receives the old.
/// let done = queue.bind([1, 99])?.swap(..1, 1, Swap::IfEqual(0u8), Target::new(0, portal.index()))?.wait()?;
/// assert_eq!(done.descriptor[1], 0, "the lock was free");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Swap<T> {
    /// Whatever the value is.
    Always,
    /// If the target's value equals this one.
    #[doc(alias = "PTL_CSWAP")]
    IfEqual(T),
    /// If it does not.
    IfNotEqual(T),
    /// If the target's value is at least this.
    #[doc(alias = "PTL_CSWAP_LE")]
    IfAtLeast(T),
    /// If the target's value is more than this.
    #[doc(alias = "PTL_CSWAP_LT")]
    IfAbove(T),
    /// If the target's value is at most this.
    #[doc(alias = "PTL_CSWAP_GE")]
    IfAtMost(T),
    /// If the target's value is less than this.
    #[doc(alias = "PTL_CSWAP_GT")]
    IfBelow(T),
    /// Only the bits that are set in this integer.
    #[doc(alias = "PTL_MSWAP")]
    Masked(T),
}

impl<T> Swap<T> {
    /// The native operation and its operand.
    pub(super) fn into_raw(self) -> (sys::ptl_op_t, Option<T>) {
        match self {
            Self::Always => (sys::PTL_SWAP, None),
            Self::IfEqual(operand) => (sys::PTL_CSWAP, Some(operand)),
            Self::IfNotEqual(operand) => (sys::PTL_CSWAP_NE, Some(operand)),
            Self::IfAtLeast(operand) => (sys::PTL_CSWAP_LE, Some(operand)),
            Self::IfAbove(operand) => (sys::PTL_CSWAP_LT, Some(operand)),
            Self::IfAtMost(operand) => (sys::PTL_CSWAP_GE, Some(operand)),
            Self::IfBelow(operand) => (sys::PTL_CSWAP_GT, Some(operand)),
            Self::Masked(operand) => (sys::PTL_MSWAP, Some(operand)),
        }
    }
}
