//! The datatypes that match Fortran's kinds, as gfortran, flang and ifx choose them.

use mpi_base::{Result, ensure, error};

use super::basic::{Basic, Format};

/// One of Fortran's intrinsic types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    /// `INTEGER`.
    Integer,
    /// `REAL`.
    Real,
    /// `COMPLEX`.
    Complex,
    /// `LOGICAL`.
    Logical,
}

impl TypeClass {
    /// The predefined type of this class that has `size` bytes.
    pub fn of_size(self, size: i32) -> Result<Basic> {
        use Basic::*;
        let sized: &[Basic] = match self {
            Self::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            Self::Real => &[Real2, Real4, Real8, Real16],
            Self::Complex => &[Complex4, Complex8, Complex16, Complex32],
            Self::Logical => &[Logical1, Logical2, Logical4, Logical8, Logical16],
        };
        let found = sized.iter().copied().find(|basic| basic.size() == size as usize);
        found.ok_or_else(|| error!(Arg, "no {self:?} type has {size} bytes"))
    }

    /// The smallest type of this class with at least this many decimal digits and this decimal exponent range.
    pub fn selected(self, precision: Option<i32>, range: Option<i32>) -> Result<Basic> {
        use Basic::*;
        ensure!(precision.or(range).is_some(), Arg, "the precision and the range cannot both be MPI_UNDEFINED");
        let kinds: &[Basic] = match self {
            Self::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            Self::Real => &[Real4, Real8, LongDouble, Real16],
            Self::Complex => &[Complex8, Complex16, CLongDoubleComplex, Complex32],
            Self::Logical => &[],
        };
        let suffices = |basic: &Basic| {
            let (digits, exponent) = match basic.format().part() {
                Format::Signed(bytes) => (0, (i128::MAX >> (128 - 8 * bytes)).ilog10() as i32),
                Format::Float(4) => (6, 37),
                Format::Float(8) => (15, 307),
                Format::Extended if cfg!(target_arch = "x86_64") => (18, 4931),
                _ => (33, 4931),
            };
            precision <= Some(digits) && range <= Some(exponent)
        };
        kinds.iter().copied().find(suffices).ok_or_else(|| error!(Arg, "no {self:?} type has that precision and range"))
    }
}
