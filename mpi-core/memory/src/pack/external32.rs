//! The portable `external32` representation: big-endian, with fixed sizes and no padding.

use mpi_base::{Result, ensure, error};

use crate::buffer::Buffer;
use crate::datatype::TypeMap;
use crate::datatype::basic::{Basic, Format};
use crate::reduction::wide;

/// The bytes that `bytes` of native data of this type take in `external32`.
pub(super) fn size(map: &TypeMap, bytes: usize) -> usize {
    map.signature.totals(bytes).external_bytes
}

/// Converts `data` into `external`, which has the right size.
pub(super) fn encode(map: &TypeMap, data: &Buffer, external: &Buffer) -> Result<()> {
    let mut fits = true;
    let output = convert(map, data, data.len(), true, |bytes, format, width, output| {
        let mut value = extend(read(bytes.iter().rev()), format, format.size());
        if format == Format::Extended {
            value = wide::extended_to_quadruple(value);
        }
        fits &= width >= format.size() || extend(value & ((1 << (8 * width)) - 1), format, width) == value;
        output.extend_from_slice(&value.to_be_bytes()[16 - width..]);
    })?;
    ensure!(fits, Conversion, "a long or wchar_t is too large for external32, which gives them 4 and 2 bytes");
    external.write(&output);
    Ok(())
}

/// Converts `external`, which has the right size, into `data`.
pub(super) fn decode(map: &TypeMap, external: &Buffer, data: &Buffer) -> Result<()> {
    let output = convert(map, external, data.len(), false, |bytes, format, width, output| {
        let mut value = extend(read(bytes.iter()), format, width);
        if format == Format::Extended {
            value = wide::quadruple_to_extended(value);
        }
        output.extend_from_slice(&value.to_le_bytes()[..format.size()]);
    })?;
    data.write(&output);
    Ok(())
}

/// Converts the numbers of `len` bytes of native data, `outward` or back; a complex one counts as two. Most only have
/// their bytes reversed, and `other` gets each of the rest, with its format and its external size.
fn convert(
    map: &TypeMap,
    input: &Buffer,
    len: usize,
    outward: bool,
    mut other: impl FnMut(&[u8], Format, usize, &mut Vec<u8>),
) -> Result<Vec<u8>> {
    let (input, mut output) = (input.to_vec()?, Vec::new());
    output.try_reserve_exact(len).map_err(|_| error!(NoMem, "cannot allocate {len} bytes to convert data in"))?;
    let mut rest = &input[..];
    map.signature.for_each_run(len, &mut |basic: Basic, count| {
        let format = basic.format().part();
        let parts = basic.size() / format.size();
        let width = basic.external_size() / parts;
        let (each, run) = (if outward { format.size() } else { width }, rest);
        rest = &run[each * parts * count..];
        let run = &run[..run.len() - rest.len()];
        match width {
            1 if format.size() == 1 => output.extend_from_slice(run),
            4 if format.size() == 4 => append_reversed::<4>(run, &mut output),
            8 if format.size() == 8 => append_reversed::<8>(run, &mut output),
            _ => run.chunks_exact(each).for_each(|bytes| other(bytes, format, width, &mut output)),
        }
    });
    Ok(output)
}

fn append_reversed<const N: usize>(numbers: &[u8], output: &mut Vec<u8>) {
    let start = output.len();
    output.extend_from_slice(numbers);
    output[start..].as_chunks_mut::<N>().0.iter_mut().for_each(|number| number.reverse());
}

fn read<'a>(most_significant_first: impl Iterator<Item = &'a u8>) -> u128 {
    most_significant_first.fold(0, |value, &byte| value << 8 | u128::from(byte))
}

/// Extends the sign of a signed integer of `width` bytes.
fn extend(value: u128, format: Format, width: usize) -> u128 {
    let spare = 128 - 8 * width;
    if matches!(format, Format::Signed(_)) { ((value << spare) as i128 >> spare) as u128 } else { value }
}
