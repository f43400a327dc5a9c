//! The portable `external32` representation: big-endian, with fixed sizes and no padding.

use super::TypeMap;
use super::basic::{Basic, Format};
use crate::buffer::Buffer;
use crate::reduction::wide;
use crate::{Result, ensure};

/// The bytes that `bytes` of native data of this type take in `external32`.
pub(super) fn size(map: &TypeMap, bytes: usize) -> usize {
    map.signature.totals(bytes).external_bytes
}

/// Converts `data` into `external`, which has the right size.
pub(super) fn encode(map: &TypeMap, data: &Buffer, external: &Buffer) -> Result<()> {
    let (native, mut output, mut fits) = (data.to_vec()?, Vec::with_capacity(external.len()), true);
    let mut input = &native[..];
    for_each_scalar(map, data.len(), |format, width| {
        let (bytes, rest) = input.split_at(format.size());
        input = rest;
        let mut value = extend(read(bytes.iter().rev()), format, format.size());
        if format == Format::Extended {
            value = wide::extended_to_quadruple(value);
        }
        fits &= width >= format.size() || extend(value & ((1 << (8 * width)) - 1), format, width) == value;
        output.extend_from_slice(&value.to_be_bytes()[16 - width..]);
    });
    ensure!(fits, Conversion, "a long or wchar_t is too large for external32, which gives them 4 and 2 bytes");
    external.write(&output);
    Ok(())
}

/// Converts `external`, which has the right size, into `data`.
pub(super) fn decode(map: &TypeMap, external: &Buffer, data: &Buffer) -> Result<()> {
    let (portable, mut output) = (external.to_vec()?, Vec::with_capacity(data.len()));
    let mut input = &portable[..];
    for_each_scalar(map, data.len(), |format, width| {
        let (bytes, rest) = input.split_at(width);
        input = rest;
        let mut value = extend(read(bytes.iter()), format, width);
        if format == Format::Extended {
            value = wide::quadruple_to_extended(value);
        }
        output.extend_from_slice(&value.to_le_bytes()[..format.size()]);
    });
    data.write(&output);
    Ok(())
}

/// Calls `visit` with the format and external size of each number; a complex one counts as two.
fn for_each_scalar(map: &TypeMap, bytes: usize, mut visit: impl FnMut(Format, usize)) {
    map.signature.for_each_run(bytes, &mut |basic: Basic, count| {
        let format = basic.format().part();
        let parts = basic.size() / format.size();
        (0..count * parts).for_each(|_| visit(format, basic.external_size() / parts));
    });
}

fn read<'a>(most_significant_first: impl Iterator<Item = &'a u8>) -> u128 {
    most_significant_first.fold(0, |value, &byte| value << 8 | u128::from(byte))
}

/// Extends the sign of a signed integer of `width` bytes.
fn extend(value: u128, format: Format, width: usize) -> u128 {
    let spare = 128 - 8 * width;
    if matches!(format, Format::Signed(_)) { ((value << spare) as i128 >> spare) as u128 } else { value }
}
