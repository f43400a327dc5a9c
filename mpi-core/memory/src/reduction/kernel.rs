//! The loops of the predefined operations, over packed values, with vector instructions chosen at run time.

#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use half::{bf16, f16};

use super::{Builtin, wide};
use crate::buffer::{Buffer, Contiguous};
use crate::datatype::basic::{Basic, Format};

/// Computes `out[i] = left[i] op right[i]`. Nothing need be aligned, and `out` may be either operand.
type Loop = unsafe extern "C" fn(left: *const u8, right: *const u8, out: *mut u8, count: usize);

/// One predefined operation on one predefined type.
#[derive(Clone, Copy)]
pub struct Kernel {
    run: Loop,
    /// The bytes in one packed value.
    pub unit: usize,
}

impl Kernel {
    /// The kernel, if the standard defines the operation on the type.
    #[inline(always)]
    pub fn find(operation: Builtin, basic: Basic) -> Option<Self> {
        select(operation, basic.format()).map(|run| Self { run, unit: basic.size() })
    }

    #[inline]
    fn count(self, bytes: usize) -> usize {
        if self.unit.is_power_of_two() { bytes >> self.unit.trailing_zeros() } else { bytes / self.unit }
    }

    /// `right = left op right`.
    #[inline]
    pub fn fold_into(self, left: &[u8], right: &mut [u8]) {
        let (count, right) = (self.count(left.len().min(right.len())), right.as_mut_ptr());
        // SAFETY: both slices hold `count` values, and any bits are a value.
        unsafe { (self.run)(left.as_ptr(), right, right, count) }
    }

    /// `out = left op right`, on buffers that are contiguous.
    pub fn apply(self, left: &Buffer, right: &Buffer, out: &Buffer) {
        let count = self.count(left.len().min(right.len()).min(out.len()));
        // SAFETY: all three hold `count` values. `out` is an operand itself or lies apart from both.
        unsafe { (self.run)(base_of(left), base_of(right), base_of(out), count) }
    }

    /// As [`apply`](Self::apply).
    #[inline(always)]
    pub fn apply_contiguous(self, left: Contiguous, right: Contiguous, out: Contiguous) {
        let count = self.count(left.len().min(right.len()).min(out.len()));
        // SAFETY: as for `apply`.
        unsafe { (self.run)(left.address(), right.address(), out.address(), count) }
    }

    /// Takes steps that each name a left operand, a right one and their result among some places, over the first `len`
    /// bytes of those.
    #[inline(always)]
    pub fn apply_steps(self, steps: &[[u16; 3]], places: &[Contiguous], len: usize) {
        assert!(places.iter().all(|place| len <= place.len()));
        let count = self.count(len);
        let address = |index: &u16| places[usize::from(*index)].address();
        for [left, right, out] in steps {
            // SAFETY: as for `apply`.
            unsafe { (self.run)(address(left), address(right), address(out), count) }
        }
    }

    /// Combines `arrived` with the bytes of `local` from `start` on, into the same bytes of `out`.
    #[inline(always)]
    pub fn merge(self, arrived: &[u8], arrived_is_left: bool, local: &Buffer, out: &Buffer, start: usize) {
        assert!(start + arrived.len() <= local.len().min(out.len()));
        let (local, out) = (base_of(local).wrapping_add(start).cast_const(), base_of(out).wrapping_add(start));
        let (left, right) = if arrived_is_left { (arrived.as_ptr(), local) } else { (local, arrived.as_ptr()) };
        // SAFETY: the range lies within both buffers, and `out` is `local` itself or lies apart from it.
        unsafe { (self.run)(left, right, out, self.count(arrived.len())) }
    }
}

pub(super) fn base_of(buffer: &Buffer) -> *mut u8 {
    buffer.address().expect("reductions work on packed data")
}

/// An operation on one type, every bit pattern of which is a value.
trait Combine {
    type Value: Copy;
    fn combine(left: Self::Value, right: Self::Value) -> Self::Value;
}

/// The loop, in groups that are read whole before they are written, so that it vectorises though `out` may alias.
///
/// # Safety
/// All three are valid for `count` values; `out` is equal to an operand or does not overlap it.
#[inline(always)]
unsafe fn combine_all<C: Combine>(left: *const u8, right: *const u8, out: *mut u8, count: usize) {
    #[inline(always)]
    unsafe fn groups<C: Combine, const N: usize>(operands: [*const u8; 3], done: usize, count: usize) -> usize {
        let [left, right, out] = operands.map(<*const u8>::cast::<C::Value>);
        let end = done + (count - done) / N * N;
        for index in (done..end).step_by(N) {
            // SAFETY: `index + N <= count`, and the instruction is empty.
            unsafe {
                #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
                if N > 1 {
                    // The compiler would otherwise vectorise across the groups too, by gathers and scatters.
                    std::arch::asm!("", options(nomem, nostack, preserves_flags));
                }
                let a = left.add(index).cast::<[C::Value; N]>().read_unaligned();
                let mut b = right.add(index).cast::<[C::Value; N]>().read_unaligned();
                for lane in 0..N {
                    b[lane] = C::combine(a[lane], b[lane]);
                }
                out.add(index).cast::<[C::Value; N]>().cast_mut().write_unaligned(b);
            }
        }
        end
    }
    let operands = [left, right, out];
    // SAFETY: the caller's promise passes on.
    unsafe {
        let done = match size_of::<C::Value>() {
            1 => groups::<C, 64>(operands, 0, count),
            2 => groups::<C, 32>(operands, 0, count),
            4 => groups::<C, 16>(operands, 0, count),
            8 => groups::<C, 8>(operands, 0, count),
            _ => 0,
        };
        groups::<C, 1>(operands, done, count);
    }
}

/// Before Ice Lake, which brought VBMI2, wide instructions lower the clock of the code around them.
#[cfg(target_arch = "x86_64")]
fn gains_from_avx512() -> bool {
    is_x86_feature_detected!("avx512vbmi2") && has_avx512()
}

#[cfg(target_arch = "x86_64")]
fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512dq")
}

/// # Safety
/// As for [`combine_all`], on a processor that [`has_avx512`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512dq")]
unsafe fn avx512<C: Combine>(left: *const u8, right: *const u8, out: *mut u8, count: usize) {
    // SAFETY: the caller's promise passes on.
    unsafe { combine_all::<C>(left, right, out, count) }
}

/// # Safety
/// As for [`combine_all`].
unsafe extern "C" fn dispatch<C: Combine>(left: *const u8, right: *const u8, out: *mut u8, count: usize) {
    // The usual all-reduce has one value, and among many ranks this runs for each of them.
    if count == 1 {
        // SAFETY: the caller's promise passes on.
        return unsafe { combine_all::<C>(left, right, out, 1) };
    }
    // SAFETY: the caller's promise passes on.
    unsafe { several::<C>(left, right, out, count) }
}

/// Every AArch64 processor has NEON, so the plain loop uses it there.
///
/// # Safety
/// As for [`combine_all`].
#[inline(never)]
unsafe extern "C" fn several<C: Combine>(left: *const u8, right: *const u8, out: *mut u8, count: usize) {
    #[cfg(target_arch = "x86_64")]
    if count >= 64 && gains_from_avx512() {
        // SAFETY: the processor has AVX-512, and the caller's promise passes on.
        return unsafe { avx512::<C>(left, right, out, count) };
    }
    #[cfg(target_arch = "x86_64")]
    if count >= 16 && is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        unsafe fn avx2<C: Combine>(left: *const u8, right: *const u8, out: *mut u8, count: usize) {
            // SAFETY: the caller's promise passes on.
            unsafe { combine_all::<C>(left, right, out, count) }
        }
        // SAFETY: the processor has AVX2, and the caller's promise passes on.
        return unsafe { avx2::<C>(left, right, out, count) };
    }
    // SAFETY: the caller's promise passes on.
    unsafe { combine_all::<C>(left, right, out, count) }
}

macro_rules! kernel {
    ($type:ty, |$left:ident, $right:ident| $body:expr) => {{
        struct This;
        impl Combine for This {
            type Value = $type;
            #[inline(always)]
            fn combine($left: $type, $right: $type) -> $type {
                $body
            }
        }
        dispatch::<This> as Loop
    }};
}

macro_rules! ordered {
    ($type:ty, $operation:expr) => {
        match $operation {
            Builtin::Min => kernel!($type, |a, b| if a < b { a } else { b }),
            _ => kernel!($type, |a, b| if a > b { a } else { b }),
        }
    };
}

macro_rules! integer {
    ($signed:ty, $unsigned:ty, $format:expr, $operation:expr) => {
        match $operation {
            Builtin::Min | Builtin::Max if matches!($format, Format::Signed(_)) => ordered!($signed, $operation),
            Builtin::Min | Builtin::Max => ordered!($unsigned, $operation),
            Builtin::Sum => kernel!($unsigned, |a, b| a.wrapping_add(b)),
            Builtin::Product => kernel!($unsigned, |a, b| a.wrapping_mul(b)),
            Builtin::BitAnd => kernel!($unsigned, |a, b| a & b),
            Builtin::BitOr => kernel!($unsigned, |a, b| a | b),
            Builtin::BitXor => kernel!($unsigned, |a, b| a ^ b),
            Builtin::And => kernel!($unsigned, |a, b| ((a != 0) & (b != 0)).into()),
            Builtin::Or => kernel!($unsigned, |a, b| ((a != 0) | (b != 0)).into()),
            Builtin::Xor => kernel!($unsigned, |a, b| ((a != 0) ^ (b != 0)).into()),
            _ => return None,
        }
    };
}

macro_rules! float {
    ($type:ty, $format:expr, $operation:expr) => {
        match ($format, $operation) {
            (Format::Float(_), Builtin::Min | Builtin::Max) => ordered!($type, $operation),
            (Format::Float(_), Builtin::Sum) => kernel!($type, |a, b| a + b),
            (Format::Float(_), Builtin::Product) => kernel!($type, |a, b| a * b),
            (_, Builtin::Sum) => kernel!([$type; 2], |a, b| [a[0] + b[0], a[1] + b[1]]),
            (_, Builtin::Product) => kernel!([$type; 2], |a, b| [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]),
            _ => return None,
        }
    };
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Pair<V: Copy, I: Copy>(V, I);

impl<V: Copy + PartialOrd, I: Copy + PartialOrd> Pair<V, I> {
    /// The pair whose value is the better one; of equal values, the one with the lower index. It has no branch, so it vectorises.
    #[inline(always)]
    fn choose(self, other: Self, is_better: impl Fn(V, V) -> bool) -> Self {
        let (Self(value, index), Self(other_value, other_index)) = (self, other);
        let wins = is_better(value, other_value) | ((value == other_value) & (index < other_index));
        Self(select_unpredictable(wins, value, other_value), select_unpredictable(wins, index, other_index))
    }
}

macro_rules! located {
    ($value:ty, $index:ty, $operation:expr) => {
        match $operation {
            Builtin::MinLocation => kernel!(Pair<$value, $index>, |a, b| a.choose(b, |a, b| a < b)),
            _ => kernel!(Pair<$value, $index>, |a, b| a.choose(b, |a, b| a > b)),
        }
    };
}

fn select(operation: Builtin, format: Format) -> Option<Loop> {
    use Builtin::*;
    Some(match (format, operation) {
        (Format::Signed(size) | Format::Unsigned(size), _) | (Format::Logical(size), And | Or | Xor) => match size {
            1 => integer!(i8, u8, format, operation),
            2 => integer!(i16, u16, format, operation),
            4 => integer!(i32, u32, format, operation),
            8 => integer!(i64, u64, format, operation),
            _ => integer!(i128, u128, format, operation),
        },
        (Format::Bits, BitAnd | BitOr | BitXor) => return select(operation, Format::Unsigned(1)),
        (Format::Float(2) | Format::Complex(4), _) => float!(f16, format, operation),
        (Format::BrainFloat, _) => float!(bf16, Format::Float(2), operation),
        (Format::Float(4) | Format::Complex(8), _) => float!(f32, format, operation),
        (Format::Float(8) | Format::Complex(16), _) => float!(f64, format, operation),
        (Format::Float(16), Sum) => wide::keel_sum_quadruple,
        (Format::Float(16), Product) => wide::keel_product_quadruple,
        (Format::Float(16), Min) => wide::keel_min_quadruple,
        (Format::Float(16), Max) => wide::keel_max_quadruple,
        (Format::Complex(32), Sum) => wide::keel_complex_sum_quadruple,
        (Format::Complex(32), Product) => wide::keel_complex_product_quadruple,
        (Format::Extended, Sum) => wide::keel_sum_extended,
        (Format::Extended, Product) => wide::keel_product_extended,
        (Format::Extended, Min) => wide::keel_min_extended,
        (Format::Extended, Max) => wide::keel_max_extended,
        (Format::ExtendedComplex, Sum) => wide::keel_complex_sum_extended,
        (Format::ExtendedComplex, Product) => wide::keel_complex_product_extended,
        (Format::Pair(value, index), MinLocation | MaxLocation) => match (value.format(), index.format()) {
            (Format::Signed(2), Format::Signed(4)) => located!(i16, i32, operation),
            (Format::Signed(4), Format::Signed(4)) => located!(i32, i32, operation),
            (Format::Signed(8), Format::Signed(4)) => located!(i64, i32, operation),
            (Format::Float(4), Format::Signed(4)) => located!(f32, i32, operation),
            (Format::Float(8), Format::Signed(4)) => located!(f64, i32, operation),
            (Format::Float(4), Format::Float(4)) => located!(f32, f32, operation),
            (Format::Float(8), Format::Float(8)) => located!(f64, f64, operation),
            (Format::Extended, _) if operation == MinLocation => wide::keel_minloc_extended,
            (Format::Extended, _) => wide::keel_maxloc_extended,
            _ => return None,
        },
        _ => return None,
    })
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::{Combine, avx512, has_avx512};

    struct Difference;

    impl Combine for Difference {
        type Value = i16;

        fn combine(left: i16, right: i16) -> i16 {
            left - right
        }
    }

    #[test]
    fn the_widest_loop_that_the_processor_has_gives_every_value() {
        let run: unsafe fn(_, _, _, _) =
            if has_avx512() { avx512::<Difference> } else { super::combine_all::<Difference> };
        let (left, mut right): (Vec<i16>, Vec<i16>) = (0..203).map(|index| (3 * index, index)).unzip();
        let out = right.as_mut_ptr().cast();
        // SAFETY: the processor has the instructions, both hold the values, and `out` is an operand.
        unsafe { run(left.as_ptr().cast(), out, out, 202) };
        assert!(right.into_iter().eq((0..202).map(|index| 2 * index).chain([202])));
    }
}
