//! Packing into, and unpacking from, a user's buffer of bytes.

mod external32;

use mpi_base::{Result, ensure};

use crate::buffer::Buffer;
use crate::datatype::TypeMap;

/// How data is written when it is packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Representation {
    /// As it is in memory.
    Native,
    /// The standard's portable form.
    External32,
}

impl Representation {
    /// The representation of this name.
    pub fn named(name: &[u8]) -> Result<Self> {
        let shown = name.escape_ascii();
        ensure!(name == b"external32", UnsupportedDatarep, "datarep is \"{shown}\", but must be \"external32\"");
        Ok(Self::External32)
    }

    /// The packed size of `bytes` of data.
    pub fn size(self, map: &TypeMap, bytes: usize) -> usize {
        match self {
            Self::Native => bytes,
            Self::External32 => external32::size(map, bytes),
        }
    }

    /// Packs `data`, of the type `map`, into `packed` at `position`. Gives the position after it.
    pub fn pack(self, map: &TypeMap, data: &Buffer, packed: &Buffer, position: usize) -> Result<usize> {
        let place = self.place(map, data, packed, position)?;
        match self {
            Self::Native => data.copy_to(&place),
            Self::External32 => external32::encode(map, data, &place)?,
        }
        Ok(position + place.len())
    }

    /// Unpacks `data`, of the type `map`, from `packed` at `position`. Gives the position after it.
    pub fn unpack(self, map: &TypeMap, data: &Buffer, packed: &Buffer, position: usize) -> Result<usize> {
        let place = self.place(map, data, packed, position)?;
        match self {
            Self::Native => place.copy_to(data),
            Self::External32 => external32::decode(map, &place, data)?,
        }
        Ok(position + place.len())
    }

    fn place(self, map: &TypeMap, data: &Buffer, packed: &Buffer, position: usize) -> Result<Buffer> {
        let (size, room) = (self.size(map, data.len()), packed.len());
        ensure!(position <= room, Arg, "position is {position}, but the packed buffer has {room} bytes");
        ensure!(size <= room - position, Truncate, "{size} bytes at position {position} overrun a buffer of {room}");
        Ok(packed.slice(position, size))
    }
}
