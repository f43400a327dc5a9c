//! The datatype constructors. Each records its arguments, in their order and width, for `MPI_Type_get_contents`.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Arc;

use mpi_core::binding::{Datatype, Guarded, Recipe, Section, Share, TypeClass, TypeMap};
use mpi_core::{Result, ensure};

use super::{NewType, Type};
use crate::abi;
use crate::argument::{Handles, Number, Numbers, Width, length};
use crate::object::{DATATYPES, datatype_handle, extra};

struct Recorder(Recipe);

impl Recorder {
    fn new(combiner: c_int) -> Self {
        Self(Recipe { combiner, ..Recipe::default() })
    }

    fn number(&mut self, number: Number) -> Number {
        match number.width {
            Width::Int => self.0.integers.push(number.value as c_int),
            Width::Address => self.0.addresses.push(number.value as isize),
            Width::Count => self.0.counts.push(number.value),
        }
        number
    }

    fn int(&mut self, value: c_int) -> c_int {
        self.0.integers.push(value);
        value
    }

    fn array(&mut self, array: Numbers, len: usize) -> Result<Vec<i64>> {
        (0..len).map(|index| Ok(self.number(array.get(index)?).value)).collect()
    }

    fn lengths(&mut self, array: Numbers, len: usize) -> Result<Vec<usize>> {
        (0..len).map(|index| self.number(array.get(index)?).size()).collect()
    }

    fn datatype(&mut self, datatype: Type) -> Result<&'static TypeMap> {
        let datatype = datatype.get()?;
        self.0.datatypes.push(datatype.clone());
        Ok(&datatype.map)
    }

    fn finish(self, map: TypeMap, new: NewType) -> Result<()> {
        new.set(datatype_handle(&Datatype::derived(map, self.0))?)
    }
}

/// What the displacements or the stride of a constructor count.
#[derive(Clone, Copy)]
pub enum Unit {
    Extents,
    Bytes,
}

impl Unit {
    fn bytes(self, value: i64, old: &TypeMap) -> Result<isize> {
        match self {
            Self::Extents => old.distance(value),
            Self::Bytes => Ok(value as isize),
        }
    }

    fn recorder(self, in_extents: c_int, in_bytes: c_int) -> Recorder {
        Recorder::new(if matches!(self, Self::Extents) { in_extents } else { in_bytes })
    }
}

pub fn type_contiguous(count: Number, old: Type, new: NewType) -> Result<()> {
    let mut recorder = Recorder::new(abi::COMBINER_CONTIGUOUS);
    let map = recorder.datatype(old)?.contiguous(recorder.number(count).count()?)?;
    recorder.finish(map, new)
}

pub fn vector(count: Number, length: Number, stride: Number, old: Type, new: NewType, unit: Unit) -> Result<()> {
    let mut recorder = unit.recorder(abi::COMBINER_VECTOR, abi::COMBINER_HVECTOR);
    let (count, length) = (recorder.number(count).count()?, recorder.number(length).size()?);
    let (stride, old) = (recorder.number(stride).value, recorder.datatype(old)?);
    recorder.finish(old.vector(count, length, unit.bytes(stride, old)?)?, new)
}

fn blocks_of(
    mut recorder: Recorder,
    lengths: Vec<usize>,
    displacements: Numbers,
    old: Type,
    new: NewType,
    unit: Unit,
) -> Result<()> {
    let (displacements, old) = (recorder.array(displacements, lengths.len())?, recorder.datatype(old)?);
    let offsets = displacements.into_iter().map(|value| unit.bytes(value, old)).collect::<Result<Vec<_>>>()?;
    recorder.finish(old.indexed(lengths.into_iter().zip(offsets))?, new)
}

pub fn indexed(
    count: Number,
    lengths: Numbers,
    displacements: Numbers,
    old: Type,
    new: NewType,
    unit: Unit,
) -> Result<()> {
    let mut recorder = unit.recorder(abi::COMBINER_INDEXED, abi::COMBINER_HINDEXED);
    let count = recorder.number(count).count()?;
    let lengths = recorder.lengths(lengths, count)?;
    blocks_of(recorder, lengths, displacements, old, new, unit)
}

pub fn indexed_block(
    count: Number,
    length: Number,
    displacements: Numbers,
    old: Type,
    new: NewType,
    unit: Unit,
) -> Result<()> {
    let mut recorder = unit.recorder(abi::COMBINER_INDEXED_BLOCK, abi::COMBINER_HINDEXED_BLOCK);
    let (count, length) = (recorder.number(count).count()?, recorder.number(length).size()?);
    blocks_of(recorder, vec![length; count], displacements, old, new, unit)
}

pub fn type_create_struct(
    count: Number,
    lengths: Numbers,
    offsets: Numbers,
    types: Handles<abi::Datatype>,
    new: NewType,
) -> Result<()> {
    let mut recorder = Recorder::new(abi::COMBINER_STRUCT);
    let count = recorder.number(count).count()?;
    let (lengths, offsets) = (recorder.lengths(lengths, count)?, recorder.array(offsets, count)?);
    let block =
        |index: usize| Ok((lengths[index], offsets[index] as isize, recorder.datatype(types.at(index)?.handle())?));
    let blocks = (0..count).map(block).collect::<Result<Vec<_>>>()?;
    let map = extra::blocks_with_markers(&blocks)?;
    recorder.finish(map, new)
}

pub fn type_create_subarray(
    dimensions: c_int,
    sizes: Numbers,
    lengths: Numbers,
    starts: Numbers,
    order: c_int,
    old: Type,
    new: NewType,
) -> Result<()> {
    let mut recorder = Recorder::new(abi::COMBINER_SUBARRAY);
    let count = length(recorder.int(dimensions), "ndims")?;
    let [sizes, lengths, starts] = [sizes, lengths, starts].map(|array| recorder.array(array, count));
    let (sizes, lengths, starts, order) = (sizes?, lengths?, starts?, abi::order(recorder.int(order))?);
    let sections = (0..count).map(|at| Section { size: sizes[at], length: lengths[at], start: starts[at] }).collect();
    let map = recorder.datatype(old)?.subarray(sections, order)?;
    recorder.finish(map, new)
}

pub fn type_create_darray(
    size: c_int,
    rank: c_int,
    dimensions: c_int,
    sizes: Numbers,
    kinds: Numbers,
    blocks: Numbers,
    grid: Numbers,
    order: c_int,
    old: Type,
    new: NewType,
) -> Result<()> {
    let mut recorder = Recorder::new(abi::COMBINER_DARRAY);
    let (size, rank, count) = (recorder.int(size), recorder.int(rank), length(recorder.int(dimensions), "ndims")?);
    let [sizes, kinds, blocks, grid] = [sizes, kinds, blocks, grid].map(|array| recorder.array(array, count));
    let (sizes, kinds, blocks, grid, order) = (sizes?, kinds?, blocks?, grid?, abi::order(recorder.int(order))?);
    let share = |at: usize| {
        Ok(Share { size: sizes[at], distribution: abi::distribution(kinds[at], blocks[at])?, processes: grid[at] })
    };
    let shares = (0..count).map(share).collect::<Result<_>>()?;
    let map = recorder.datatype(old)?.distributed(size.into(), rank.into(), shares, order)?;
    recorder.finish(map, new)
}

pub fn type_create_resized(old: Type, lower_bound: Number, extent: Number, new: NewType) -> Result<()> {
    let mut recorder = Recorder::new(abi::COMBINER_RESIZED);
    let (lower_bound, extent) = (recorder.number(lower_bound).value, recorder.number(extent).value);
    let map = recorder.datatype(old)?.resized(lower_bound as isize, extent as isize)?;
    recorder.finish(map, new)
}

pub fn type_dup(old: Type, new: NewType) -> Result<()> {
    let (mut recorder, original) = (Recorder::new(abi::COMBINER_DUP), old.get()?);
    let copy = Datatype::derived(recorder.datatype(old)?.duplicate()?, recorder.0);
    if original.is_committed() {
        copy.commit();
    }
    let handle = datatype_handle(&copy)?;
    let copied = original.attributes.copy_to(old.raw.0 as u32, &copy.attributes);
    if copied.is_err() {
        _ = copy.attributes.clear(handle.0 as u32);
        DATATYPES.release(handle.0);
    }
    new.set(if copied.is_ok() { handle } else { abi::DATATYPE_NULL }).and(copied)
}

/// A combiner and its arguments.
type KindKey = (c_int, Vec<c_int>);

/// The types of Fortran's kinds count as predefined: each is made once, and never freed.
static KINDS: Guarded<BTreeMap<KindKey, Arc<Datatype>>> = Guarded::new(BTreeMap::new());

/// Whether a datatype is predefined, with a name or without.
pub fn is_predefined(datatype: &Datatype) -> bool {
    let kinds = [abi::COMBINER_NAMED, abi::COMBINER_F90_INTEGER, abi::COMBINER_F90_REAL, abi::COMBINER_F90_COMPLEX];
    datatype.recipe.as_ref().is_none_or(|recipe| kinds.contains(&recipe.combiner))
}

pub fn require_freeable(datatype: &Datatype) -> Result<()> {
    ensure!(!is_predefined(datatype), Type, "datatype is predefined, so it cannot be freed");
    Ok(())
}

fn of_kind(combiner: c_int, class: TypeClass, precision: Option<c_int>, range: c_int, new: NewType) -> Result<()> {
    let basic = class.selected(precision.and_then(abi::defined), abi::defined(range))?;
    let integers: Vec<_> = precision.into_iter().chain([range]).collect();
    let mut kinds = KINDS.lock();
    let datatype = kinds.entry((combiner, integers.clone())).or_insert_with(|| {
        Datatype::derived(
            TypeMap::clone(&Datatype::predefined(basic).map),
            Recipe { combiner, integers, ..<_>::default() },
        )
    });
    datatype.commit();
    new.set(datatype_handle(datatype)?)
}

pub fn type_create_f90_integer(range: c_int, new: NewType) -> Result<()> {
    of_kind(abi::COMBINER_F90_INTEGER, TypeClass::Integer, None, range, new)
}

pub fn type_create_f90_real(precision: c_int, range: c_int, new: NewType) -> Result<()> {
    of_kind(abi::COMBINER_F90_REAL, TypeClass::Real, Some(precision), range, new)
}

pub fn type_create_f90_complex(precision: c_int, range: c_int, new: NewType) -> Result<()> {
    of_kind(abi::COMBINER_F90_COMPLEX, TypeClass::Complex, Some(precision), range, new)
}
