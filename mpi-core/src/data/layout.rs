//! Where the data of a type lies in memory, and which bytes make a value of it.
//!
//! A value travels *packed*: its fields in the order of their declaration, with no padding.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use mpi_base::Result;
use mpi_memory::{Basic, Datatype, TypeMap};

/// What Keel knows of a [`Message`](crate::Message). Only its derive macro makes one.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    size: usize,
    pub(crate) packed_size: usize,
    /// Whether a value lies in memory just as it travels.
    pub(crate) is_dense: bool,
    pub(crate) takes_any_bits: bool,
    /// The one type of all its data, if predefined operations are defined on that.
    pub(crate) arithmetic: Option<Basic>,
    /// It is the same for a type, an array of it and a struct of nothing else. It is never zero.
    pub(crate) checksum: u32,
    shape: Shape,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Number(Basic),
    Bool,
    Char,
    /// With its discriminants.
    Enum(&'static [i128]),
    Array(&'static Layout, usize),
    Struct(&'static [Field]),
}

/// A field of a struct or of a tuple.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Where it lies.
    pub offset: usize,
    /// That of its type.
    pub layout: &'static Layout,
}

/// The types that a checksum names, from 1 on.
const NAMES: [&str; 17] = [
    "i8",
    "i16",
    "i32",
    "i64",
    "i128",
    "u8",
    "u16",
    "u32",
    "u64",
    "u128",
    "f32",
    "f64",
    "Complex<f32>",
    "Complex<f64>",
    "bool",
    "char",
    "a serialised value",
];

const fn checksum_of(name: &str) -> u32 {
    let mut index = 0;
    while !NAMES[index].as_bytes().eq_ignore_ascii_case(name.as_bytes()) {
        index += 1;
    }
    index as u32 + 1
}

/// What has a checksum, for a message.
pub(crate) fn name_of(checksum: u32) -> &'static str {
    NAMES.get((checksum as usize).wrapping_sub(1)).unwrap_or(&"a compound type")
}

/// Adds a number to a digest, whose high bits are the best.
#[inline(always)]
pub(crate) const fn mix(digest: u64, number: u64) -> u64 {
    (digest.rotate_left(29) ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A checksum that no name has.
const fn compound(digest: u64) -> u32 {
    (digest >> 36) as u32 | 1 << (mpi_engine::CHECKSUM_BITS - 1)
}

impl Layout {
    const fn leaf(size: usize, checksum: u32, shape: Shape) -> Self {
        Self { size, packed_size: size, is_dense: true, takes_any_bits: false, arithmetic: None, checksum, shape }
    }

    pub(crate) const fn number(basic: Basic, name: &str) -> Self {
        let leaf = Self::leaf(basic.size(), checksum_of(name), Shape::Number(basic));
        Self { takes_any_bits: true, arithmetic: Some(basic), ..leaf }
    }

    pub(crate) const BOOL: Self =
        Self { arithmetic: Some(Basic::CBool), ..Self::leaf(1, checksum_of("bool"), Shape::Bool) };
    pub(crate) const CHAR: Self = Self::leaf(4, checksum_of("char"), Shape::Char);
    /// MPI has no type for it, so it has no predefined operations.
    pub(crate) const U128: Self = Self { arithmetic: None, ..Self::number(Basic::Integer16, "u128") };

    /// An enum with no fields, of so many bytes. It has a variant.
    pub const fn enumeration(size: usize, discriminants: &'static [i128]) -> Self {
        let (mut digest, mut index) = (size as u64, 0);
        while index < discriminants.len() {
            digest = mix(digest, discriminants[index] as u64);
            index += 1;
        }
        Self::leaf(size, compound(digest), Shape::Enum(discriminants))
    }

    pub(crate) const fn array(item: &'static Self, len: usize) -> Self {
        Self { size: item.size * len, packed_size: item.packed_size * len, shape: Shape::Array(item, len), ..*item }
    }

    /// A struct of so many bytes, with its fields in the order of their declaration.
    pub const fn structure(size: usize, fields: &'static [Field]) -> Self {
        let mut whole = Self { packed_size: 0, takes_any_bits: true, ..Self::leaf(size, 1, Shape::Struct(fields)) };
        let (mut digest, mut is_uniform, mut index) = (0, true, 0);
        while index < fields.len() {
            let Field { offset, layout } = fields[index];
            index += 1;
            if layout.packed_size == 0 {
                continue;
            }
            if whole.packed_size == 0 {
                (whole.checksum, whole.arithmetic) = (layout.checksum, layout.arithmetic);
            }
            is_uniform &= layout.checksum == whole.checksum;
            digest = mix(mix(digest, layout.checksum as u64), layout.packed_size as u64);
            whole.is_dense &= layout.is_dense && offset == whole.packed_size;
            whole.takes_any_bits &= layout.takes_any_bits;
            whole.packed_size += layout.packed_size;
        }
        whole.is_dense &= whole.packed_size == size;
        if is_uniform { whole } else { Self { checksum: compound(digest), arithmetic: None, ..whole } }
    }

    /// Whether some packed values are all valid.
    pub(crate) fn accepts(&self, packed: &[u8]) -> bool {
        if self.takes_any_bits || self.packed_size == 0 {
            return true;
        }
        let mut values = packed.chunks_exact(self.packed_size);
        match self.shape {
            Shape::Number(_) => true,
            Shape::Bool => packed.iter().fold(0, |bits, byte| bits | byte) <= 1,
            Shape::Char => {
                packed.as_chunks().0.iter().all(|&bytes| char::from_u32(u32::from_ne_bytes(bytes)).is_some())
            }
            Shape::Enum(all) => {
                values.all(|value| all.iter().any(|&each| low_bytes(each, self.size).eq(value.iter().copied())))
            }
            Shape::Array(item, _) => item.accepts(packed),
            Shape::Struct(fields) => values.all(|mut value| {
                fields.iter().all(|Field { layout, .. }| {
                    value.split_off(..layout.packed_size).is_some_and(|it| layout.accepts(it))
                })
            }),
        }
    }

    /// Makes a valid value of zeros, in memory. An enum gets its first variant.
    pub(crate) fn mend_zeros(&self, value: &mut [u8]) {
        match self.shape {
            _ if self.takes_any_bits || self.size == 0 => {}
            Shape::Number(_) | Shape::Bool | Shape::Char => {}
            Shape::Enum(all) => value.iter_mut().zip(low_bytes(all[0], self.size)).for_each(|(byte, new)| *byte = new),
            Shape::Array(item, _) => value.chunks_exact_mut(item.size).for_each(|each| item.mend_zeros(each)),
            Shape::Struct(fields) => fields
                .iter()
                .for_each(|&Field { offset, layout }| layout.mend_zeros(&mut value[offset..][..layout.size])),
        }
    }

    fn build(&self) -> Result<TypeMap> {
        let of = |basic| Ok(TypeMap::clone(&Datatype::predefined(basic).map));
        match self.shape {
            Shape::Number(basic) => of(basic),
            Shape::Bool => of(Basic::CBool),
            Shape::Char | Shape::Enum(_) => {
                of([Basic::Uint8, Basic::Uint16, Basic::Uint32, Basic::Uint64][self.size.ilog2() as usize])
            }
            Shape::Array(item, len) => item.build()?.contiguous(len),
            Shape::Struct(fields) => {
                let fields = fields.iter().filter(|field| field.layout.packed_size > 0);
                let maps = fields.map(|field| Ok((field.offset, field.layout.build()?))).collect::<Result<Vec<_>>>()?;
                TypeMap::blocks(maps.iter().map(|(offset, map)| (1, *offset as isize, map)))?
                    .resized(0, self.size as isize)
            }
        }
    }

    /// Its datatype, which is built once.
    pub(crate) fn map(&'static self) -> Result<&'static Arc<TypeMap>> {
        static MAPS: LazyLock<RwLock<HashMap<usize, &'static Arc<TypeMap>>>> = LazyLock::new(RwLock::default);
        if let Shape::Number(basic) = self.shape {
            return Ok(&Datatype::predefined(basic).map);
        }
        let key = std::ptr::from_ref(self).addr();
        if let Some(map) = MAPS.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(map);
        }
        let map = Arc::new(self.build()?);
        Ok(MAPS.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(|| Box::leak(map.into())))
    }

    /// The datatype of a packed value.
    pub(crate) fn packed_map(&self) -> Result<TypeMap> {
        Datatype::predefined(Basic::Byte).map.contiguous(self.packed_size)
    }
}

/// The bytes of a narrower integer with the same low bits.
fn low_bytes(number: i128, size: usize) -> impl Iterator<Item = u8> {
    number.to_ne_bytes().into_iter().skip(if cfg!(target_endian = "big") { 16 - size } else { 0 }).take(size)
}
