//! The predefined datatypes.

use std::ffi::c_long;

/// How a value is held in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An integer of so many bytes.
    Signed(usize),
    /// The same with no sign.
    Unsigned(usize),
    /// An IEEE binary format of this many bytes.
    Float(usize),
    /// The upper half of a `float`.
    BrainFloat,
    /// C's `long double`.
    Extended,
    /// Two floating-point numbers.
    Complex(usize),
    /// Two of C's `long double`.
    ExtendedComplex,
    /// A truth value of so many bytes.
    Logical(usize),
    /// Bytes that only the bitwise operations apply to.
    Bits,
    /// Bytes that no operation applies to.
    Opaque(usize),
    /// A value and an index.
    Pair(Basic, Basic),
}

const LONG: usize = size_of::<c_long>();
const WORD: usize = size_of::<usize>();
/// The size and alignment of `long double` on every 64-bit Linux; `wide.c` asserts it.
const EXTENDED: usize = 16;

macro_rules! basics {
    ($($variant:ident $name:literal $format:expr, $external:literal;)*) => {
        /// A predefined datatype.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
                pub enum Basic {
            $(#[doc = concat!("`", $name, "`.")] $variant,)*
        }

        impl Basic {
            /// Every predefined datatype.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in C.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// How its values are stored.
            #[inline]
            pub const fn format(self) -> Format {
                use {Basic::*, Format::{Bits, Extended, ExtendedComplex, Opaque, Pair, Signed}};
                const FORMATS: &[Format] = &[$($format),*];
                FORMATS[self as usize]
            }

            /// Its size in the `external32` representation.
            pub const fn external_size(self) -> usize {
                match self { $(Self::$variant => $external),* }
            }
        }
    };
}

basics! {
    Aint "MPI_AINT" Signed(WORD), 8;
    Count "MPI_COUNT" Signed(8), 8;
    Offset "MPI_OFFSET" Signed(8), 8;
    Packed "MPI_PACKED" Opaque(1), 1;
    Byte "MPI_BYTE" Bits, 1;
    // The standard defines no arithmetic on MPI_CHAR, but the other libraries do, and programs rely on it.
    Char "MPI_CHAR" if std::ffi::c_char::MIN == 0 { Format::Unsigned(1) } else { Signed(1) }, 1;
    Wchar "MPI_WCHAR" Opaque(4), 2;
    SignedChar "MPI_SIGNED_CHAR" Signed(1), 1;
    Short "MPI_SHORT" Signed(2), 2;
    Int "MPI_INT" Signed(4), 4;
    Long "MPI_LONG" Signed(LONG), 4;
    LongLong "MPI_LONG_LONG_INT" Signed(8), 8;
    UnsignedChar "MPI_UNSIGNED_CHAR" Format::Unsigned(1), 1;
    UnsignedShort "MPI_UNSIGNED_SHORT" Format::Unsigned(2), 2;
    Unsigned "MPI_UNSIGNED" Format::Unsigned(4), 4;
    UnsignedLong "MPI_UNSIGNED_LONG" Format::Unsigned(LONG), 4;
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" Format::Unsigned(8), 8;
    Int8 "MPI_INT8_T" Signed(1), 1;
    Int16 "MPI_INT16_T" Signed(2), 2;
    Int32 "MPI_INT32_T" Signed(4), 4;
    Int64 "MPI_INT64_T" Signed(8), 8;
    Uint8 "MPI_UINT8_T" Format::Unsigned(1), 1;
    Uint16 "MPI_UINT16_T" Format::Unsigned(2), 2;
    Uint32 "MPI_UINT32_T" Format::Unsigned(4), 4;
    Uint64 "MPI_UINT64_T" Format::Unsigned(8), 8;
    Float "MPI_FLOAT" Format::Float(4), 4;
    Double "MPI_DOUBLE" Format::Float(8), 8;
    LongDouble "MPI_LONG_DOUBLE" Extended, 16;
    CBool "MPI_C_BOOL" Format::Logical(1), 1;
    CFloatComplex "MPI_C_COMPLEX" Format::Complex(8), 8;
    CDoubleComplex "MPI_C_DOUBLE_COMPLEX" Format::Complex(16), 16;
    CLongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" ExtendedComplex, 32;
    CxxBool "MPI_CXX_BOOL" Format::Logical(1), 1;
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" Format::Complex(8), 8;
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" Format::Complex(16), 16;
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" ExtendedComplex, 32;
    Character "MPI_CHARACTER" Format::Unsigned(1), 1;
    Logical "MPI_LOGICAL" Format::Logical(4), 4;
    Logical1 "MPI_LOGICAL1" Format::Logical(1), 1;
    Logical2 "MPI_LOGICAL2" Format::Logical(2), 2;
    Logical4 "MPI_LOGICAL4" Format::Logical(4), 4;
    Logical8 "MPI_LOGICAL8" Format::Logical(8), 8;
    Logical16 "MPI_LOGICAL16" Format::Logical(16), 16;
    Integer "MPI_INTEGER" Signed(4), 4;
    Integer1 "MPI_INTEGER1" Signed(1), 1;
    Integer2 "MPI_INTEGER2" Signed(2), 2;
    Integer4 "MPI_INTEGER4" Signed(4), 4;
    Integer8 "MPI_INTEGER8" Signed(8), 8;
    Integer16 "MPI_INTEGER16" Signed(16), 16;
    Real "MPI_REAL" Format::Float(4), 4;
    DoublePrecision "MPI_DOUBLE_PRECISION" Format::Float(8), 8;
    Real2 "MPI_REAL2" Format::Float(2), 2;
    Real4 "MPI_REAL4" Format::Float(4), 4;
    Real8 "MPI_REAL8" Format::Float(8), 8;
    Real16 "MPI_REAL16" Format::Float(16), 16;
    Complex "MPI_COMPLEX" Format::Complex(8), 8;
    DoubleComplex "MPI_DOUBLE_COMPLEX" Format::Complex(16), 16;
    Complex4 "MPI_COMPLEX4" Format::Complex(4), 4;
    Complex8 "MPI_COMPLEX8" Format::Complex(8), 8;
    Complex16 "MPI_COMPLEX16" Format::Complex(16), 16;
    Complex32 "MPI_COMPLEX32" Format::Complex(32), 32;
    Bfloat16 "MPIX_BFLOAT16" Format::BrainFloat, 2;
    // The pairs come last.
    FloatInt "MPI_FLOAT_INT" Pair(Float, Int), 8;
    DoubleInt "MPI_DOUBLE_INT" Pair(Double, Int), 12;
    LongInt "MPI_LONG_INT" Pair(Long, Int), 8;
    TwoInt "MPI_2INT" Pair(Int, Int), 8;
    ShortInt "MPI_SHORT_INT" Pair(Short, Int), 6;
    LongDoubleInt "MPI_LONG_DOUBLE_INT" Pair(LongDouble, Int), 20;
    TwoReal "MPI_2REAL" Pair(Real, Real), 8;
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" Pair(DoublePrecision, DoublePrecision), 16;
    TwoInteger "MPI_2INTEGER" Pair(Integer, Integer), 8;
}

impl Basic {
    /// The bytes of data in one value, without padding.
    #[inline]
    pub const fn size(self) -> usize {
        const SIZES: [u8; Basic::ALL.len()] = {
            let mut sizes = [0; Basic::ALL.len()];
            let mut index = 0;
            while index < sizes.len() {
                sizes[index] = Basic::ALL[index].format().size() as u8;
                index += 1;
            }
            sizes
        };
        SIZES[self as usize] as usize
    }

    /// Whether it is sure to have no padding, as all but the pairs are.
    #[inline(always)]
    pub const fn is_dense(self) -> bool {
        (self as u8) < Self::FloatInt as u8
    }

    /// The predefined pair of this value and an index, if there is one.
    pub fn paired_with(self, index: Self) -> Option<Self> {
        Self::ALL.iter().copied().find(|pair| pair.format() == Format::Pair(self, index))
    }
}

impl Format {
    pub(crate) const fn size(self) -> usize {
        match self {
            Self::Signed(size)
            | Self::Unsigned(size)
            | Self::Float(size)
            | Self::Complex(size)
            | Self::Logical(size)
            | Self::Opaque(size) => size,
            Self::Bits => 1,
            Self::BrainFloat => 2,
            Self::Extended => EXTENDED,
            Self::ExtendedComplex => 2 * EXTENDED,
            Self::Pair(value, index) => value.format().size() + index.format().size(),
        }
    }

    /// The format of the real part of a complex number; any other format is its own part.
    pub(crate) const fn part(self) -> Self {
        match self {
            Self::Complex(size) => Self::Float(size / 2),
            Self::ExtendedComplex => Self::Extended,
            other => other,
        }
    }
}
