//! Packing and unpacking.

use mpi_base::{Result, error};
use mpi_chapters::binding::{Buffer, BufferArgument, Representation, TypeMap};

use super::{Comm, Type};
use crate::argument::{Address, Data, Number, Slot, Text};

type Direction = fn(Representation, &TypeMap, &Buffer, &Buffer, usize) -> Result<usize>;

fn convert(
    direction: Direction,
    to: Representation,
    data: Data,
    packed: Address,
    size: Number,
    at: Slot,
) -> Result<()> {
    let buffer = data.buffer()?;
    let start = Number::new(at.get(), "position").size()?;
    let size = size.count()?;
    // With nothing to move, programs pass any pointer.
    if buffer.is_empty() {
        return Ok(());
    }
    let packed = packed.bytes(size)?;
    at.set(direction(to, &data.datatype.get()?.map, &buffer, &packed, start)?)
}

fn measure(representation: Representation, count: Number, datatype: Type, size: Slot) -> Result<()> {
    let count = count.count()?;
    let map = &datatype.get()?.map;
    let bytes = count.checked_mul(map.size()).filter(|&bytes| bytes <= isize::MAX as usize);
    let bytes = bytes.ok_or_else(|| error!(Count, "incount is {count}, which is too many to pack"))?;
    size.set(representation.size(map, bytes))
}

#[inline(always)]
fn native(comm: Comm) -> Result<Representation> {
    comm.get().map(|_| Representation::Native)
}

fn named(name: Text) -> Result<Representation> {
    Representation::named(name.read()?)
}

#[inline(always)]
pub fn pack(data: Data, packed: Address, size: Number, position: Slot, comm: Comm) -> Result<()> {
    let (representation, start) = (native(comm)?, position.get());
    if let Some([values, place]) = data.beside_packed(packed, size, start) {
        values.copy_to(place);
        return position.set(start as usize + values.len());
    }
    convert(Representation::pack, representation, data, packed, size, position)
}

#[inline(always)]
pub fn unpack(packed: Address, size: Number, position: Slot, data: Data, comm: Comm) -> Result<()> {
    let (representation, start) = (native(comm)?, position.get());
    if let Some([values, place]) = data.beside_packed(packed, size, start) {
        place.copy_to(values);
        return position.set(start as usize + values.len());
    }
    convert(Representation::unpack, representation, data, packed, size, position)
}

pub fn pack_size(count: Number, datatype: Type, comm: Comm, size: Slot) -> Result<()> {
    measure(native(comm)?, count, datatype, size)
}

pub fn pack_external(name: Text, data: Data, packed: Address, size: Number, position: Slot) -> Result<()> {
    convert(Representation::pack, named(name)?, data, packed, size, position)
}

pub fn unpack_external(name: Text, packed: Address, size: Number, position: Slot, data: Data) -> Result<()> {
    convert(Representation::unpack, named(name)?, data, packed, size, position)
}

pub fn pack_external_size(name: Text, count: Number, datatype: Type, size: Slot) -> Result<()> {
    measure(named(name)?, count, datatype, size)
}
