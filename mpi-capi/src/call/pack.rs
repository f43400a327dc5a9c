//! Packing and unpacking.

use mpi_core::binding::{Buffer, Representation, TypeMap};
use mpi_core::{Result, error};

use super::{Comm, Type};
use crate::argument::{Address, Number, Slot, Text};

type Direction = fn(Representation, &TypeMap, &Buffer, &Buffer, usize) -> Result<usize>;

fn convert(
    direction: Direction,
    representation: Representation,
    (data, count, datatype): (Address, Number, Type),
    (packed, size, position): (Address, Number, Slot),
) -> Result<()> {
    let (data, start) = (data.buffer(count, datatype)?, Number::new(position.get(), "position").size()?);
    let size = size.count()?;
    // With nothing to move, programs pass any pointer.
    let packed = if data.is_empty() { return Ok(()) } else { packed.bytes(size)? };
    position.set(direction(representation, &datatype.get()?.map, &data, &packed, start)?)
}

fn measure(representation: Representation, count: Number, datatype: Type, size: Slot) -> Result<()> {
    let (count, map) = (count.count()?, &datatype.get()?.map);
    let bytes = count.checked_mul(map.size()).filter(|&bytes| bytes <= isize::MAX as usize);
    size.set(
        representation.size(map, bytes.ok_or_else(|| error!(Count, "incount is {count}, which is too many to pack"))?),
    )
}

fn native(comm: Comm) -> Result<Representation> {
    comm.get().map(|_| Representation::Native)
}

fn named(name: Text) -> Result<Representation> {
    Representation::named(name.read()?)
}

pub fn pack(
    data: Address,
    count: Number,
    datatype: Type,
    packed: Address,
    size: Number,
    position: Slot,
    comm: Comm,
) -> Result<()> {
    convert(Representation::pack, native(comm)?, (data, count, datatype), (packed, size, position))
}

pub fn unpack(
    packed: Address,
    size: Number,
    position: Slot,
    data: Address,
    count: Number,
    datatype: Type,
    comm: Comm,
) -> Result<()> {
    convert(Representation::unpack, native(comm)?, (data, count, datatype), (packed, size, position))
}

pub fn pack_size(count: Number, datatype: Type, comm: Comm, size: Slot) -> Result<()> {
    measure(native(comm)?, count, datatype, size)
}

pub fn pack_external(
    name: Text,
    data: Address,
    count: Number,
    datatype: Type,
    packed: Address,
    size: Number,
    position: Slot,
) -> Result<()> {
    convert(Representation::pack, named(name)?, (data, count, datatype), (packed, size, position))
}

pub fn unpack_external(
    name: Text,
    packed: Address,
    size: Number,
    position: Slot,
    data: Address,
    count: Number,
    datatype: Type,
) -> Result<()> {
    convert(Representation::unpack, named(name)?, (data, count, datatype), (packed, size, position))
}

pub fn pack_external_size(name: Text, count: Number, datatype: Type, size: Slot) -> Result<()> {
    measure(named(name)?, count, datatype, size)
}
