//! The functions of `wide.c`: C's `long double`, and IEEE quadruple precision.

#![allow(unsafe_code)]

macro_rules! kernels {
    ($($name:ident)*) => {
        unsafe extern "C" {
            $(pub(super) fn $name(left: *const u8, right: *const u8, out: *mut u8, count: usize);)*
        }
    };
}

kernels! {
    keel_sum_extended keel_product_extended keel_min_extended keel_max_extended
    keel_complex_sum_extended keel_complex_product_extended keel_minloc_extended keel_maxloc_extended
    keel_sum_quadruple keel_product_quadruple keel_min_quadruple keel_max_quadruple
    keel_complex_sum_quadruple keel_complex_product_quadruple
}

// SAFETY: each function reads and writes the 16 bytes that it is given, and takes any bits.
unsafe extern "C" {
    safe fn keel_extended_to_quadruple(value: &mut u128);
    safe fn keel_quadruple_to_extended(value: &mut u128);
}

pub(crate) fn extended_to_quadruple(mut bits: u128) -> u128 {
    keel_extended_to_quadruple(&mut bits);
    bits
}

pub(crate) fn quadruple_to_extended(mut bits: u128) -> u128 {
    keel_quadruple_to_extended(&mut bits);
    bits
}
