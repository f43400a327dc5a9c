//! A hash of a sequence of predefined types that can be put together from those of its parts.
//!
//! It is the sequence read as a polynomial, modulo a prime. So a repetition takes logarithmic time.

use super::basic::Basic;

const PRIME: u64 = (1 << 61) - 1;
const BASE: u64 = 0x0123_4567_89ab_cdef;

fn product(left: u64, right: u64) -> u64 {
    let wide = u128::from(left) * u128::from(right);
    ((wide as u64 & PRIME) + (wide >> 61) as u64) % PRIME
}

/// Stands for a type signature.
#[derive(Clone, Copy, Debug)]
pub struct Fingerprint {
    /// Equal signatures have equal values.
    pub value: u64,
    /// The base to the power of the length.
    shift: u64,
    /// Whether it has `MPI_BYTE` or `MPI_PACKED`, which say nothing of what they hold.
    pub has_bytes: bool,
}

impl Fingerprint {
    pub(super) const EMPTY: Self = Self { value: 0, shift: 1, has_bytes: false };

    pub(super) fn of(basic: Basic) -> Self {
        Self { value: basic as u64 + 1, shift: BASE, has_bytes: matches!(basic, Basic::Byte | Basic::Packed) }
    }

    pub(super) fn then(self, next: Self) -> Self {
        Self {
            value: (product(self.value, next.shift) + next.value) % PRIME,
            shift: product(self.shift, next.shift),
            has_bytes: self.has_bytes || next.has_bytes,
        }
    }

    pub(super) fn times(self, count: usize) -> Self {
        (0..usize::BITS - count.leading_zeros()).rev().fold(Self::EMPTY, |half, bit| {
            if count >> bit & 1 == 1 { half.then(half).then(self) } else { half.then(half) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Basic::{self, Double, DoubleInt, Float, Int, TwoInt};
    use crate::datatype::TypeMap;

    fn of_struct(parts: &[(usize, Basic)]) -> TypeMap {
        let maps: Vec<_> = parts.iter().map(|&(_, basic)| TypeMap::of(basic)).collect();
        TypeMap::blocks(parts.iter().zip(&maps).map(|(&(count, _), map)| (count, 0, map))).unwrap()
    }

    #[test]
    fn only_the_sequence_of_elements_counts() {
        let value = |parts: &[_], bytes| of_struct(parts).signature.fingerprint(bytes).value;
        assert_eq!(value(&[(1, TwoInt)], 28), value(&[(1, Int)], 28));
        assert_eq!(value(&[(1, DoubleInt)], 44), value(&[(1, Double), (1, Int), (2, DoubleInt), (5, Double)], 44));
        assert_eq!(value(&[(3, Int), (1, Float)], 8), value(&[(1, Int)], 8));
        assert_ne!(value(&[(3, Int), (1, Float)], 16), value(&[(1, Int)], 16));
        assert_ne!(value(&[(1, Int), (1, Float)], 8 << 30), value(&[(1, Float), (1, Int)], 8 << 30));
    }
}
