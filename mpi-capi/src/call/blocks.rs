//! The three ways in which a collective's arguments give a block for each of `count` ranks.

use mpi_core::binding::{Blocks, Buffer};
use mpi_core::{Result, error};

use super::Type;
use crate::abi;
use crate::argument::{Address, Handles, Number, Numbers};

/// The number of values in `blocks` blocks of `each`.
fn total(each: Number, blocks: usize) -> Result<Number> {
    let total = (each.count()? as i64).checked_mul(blocks as i64);
    Ok(Number::new(total.ok_or_else(|| error!(Count, "{blocks} blocks of {} are too many", each.value))?, "count"))
}

pub fn even(buffer: Address, each: Number, datatype: Type, count: usize) -> Result<Blocks> {
    Ok(Blocks::even(buffer.buffer(total(each, count)?, datatype)?, count))
}

/// With a length and a displacement each.
pub fn varying(
    buffer: Address,
    lengths: Numbers,
    displacements: Numbers,
    datatype: Type,
    count: usize,
) -> Result<Blocks> {
    let datatype = datatype.committed()?;
    let block = |index| match lengths.get(index)?.count()? {
        0 => Ok(Buffer::EMPTY),
        length => buffer.values(datatype.map.distance(displacements.get(index)?.value)?, length, datatype),
    };
    (0..count).map(block).collect::<Result<_>>().map(Blocks::uneven)
}

/// With a length, a displacement in bytes and a type each. The type of an empty block does not count.
pub fn mixed(
    buffer: Address,
    lengths: Numbers,
    offsets: Numbers,
    types: Handles<abi::Datatype>,
    count: usize,
) -> Result<Blocks> {
    let block = |index| match lengths.get(index)?.count()? {
        0 => Ok(Buffer::EMPTY),
        length => buffer.values(offsets.get(index)?.value as isize, length, types.at(index)?.handle().committed()?),
    };
    (0..count).map(block).collect::<Result<_>>().map(Blocks::uneven)
}
