//! The datatype constructors. Each records its arguments in their order and width, and the core builds from that record.

use std::ffi::c_int;

use mpi_base::Result;
use mpi_chapters::binding::{Combiner, Datatype, Recipe, TypeClass, Unit};

use super::{NewType, Type, Types};
use crate::abi;
use crate::argument::{Counted, Number, Width};
use crate::object::{DATATYPES, datatype_handle};

#[derive(Default)]
struct Recorder(Recipe);

impl Recorder {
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

    fn record(&mut self, list: Counted) -> Result<()> {
        (0..list.length.size()?).try_for_each(|index| list.array.get(index).map(|number| _ = self.number(number)))
    }

    /// The same, and gives the values.
    fn array(&mut self, list: Counted) -> Result<Vec<i64>> {
        (0..list.length.size()?).map(|index| Ok(self.number(list.array.get(index)?).value)).collect()
    }

    /// Records a count, and as many block lengths and displacements.
    fn blocks(&mut self, lengths: Counted, displacements: Counted) -> Result<()> {
        for index in 0..self.number(lengths.length).count()? {
            self.number(lengths.array.get(index)?).size()?;
        }
        self.record(displacements)
    }

    fn finish(mut self, combiner: Combiner, old: impl IntoIterator<Item = Type>, new: NewType) -> Result<()> {
        self.0.combiner = combiner;
        for old in old {
            self.0.datatypes.push(old.get()?.clone());
        }
        new.set(datatype_handle(&Datatype::construct(self.0)?)?)
    }
}

pub fn type_contiguous(count: Number, old: Type, new: NewType) -> Result<()> {
    let mut recorder = Recorder::default();
    old.get()?;
    recorder.number(count).count()?;
    recorder.finish(Combiner::Contiguous, [old], new)
}

pub fn vector(count: Number, length: Number, stride: Number, old: Type, new: NewType, unit: Unit) -> Result<()> {
    let mut recorder = Recorder::default();
    recorder.number(count).count()?;
    recorder.number(length).size()?;
    recorder.number(stride);
    recorder.finish(Combiner::Vector(unit), [old], new)
}

pub fn indexed(lengths: Counted, offsets: Counted, old: Type, new: NewType, unit: Unit) -> Result<()> {
    let mut recorder = Recorder::default();
    recorder.blocks(lengths, offsets)?;
    recorder.finish(Combiner::Indexed(unit), [old], new)
}

pub fn indexed_block(length: Number, offsets: Counted, old: Type, new: NewType, unit: Unit) -> Result<()> {
    let mut recorder = Recorder::default();
    recorder.number(offsets.length).count()?;
    recorder.number(length).size()?;
    recorder.record(offsets)?;
    recorder.finish(Combiner::IndexedBlock(unit), [old], new)
}

pub fn type_create_struct(lengths: Counted, offsets: Counted, types: Types, new: NewType) -> Result<()> {
    let mut recorder = Recorder::default();
    recorder.blocks(lengths, offsets)?;
    let types = (0..types.length.size()?).map(|index| Ok(types.array.at(index)?.handle()));
    recorder.finish(Combiner::Struct, types.collect::<Result<Vec<_>>>()?, new)
}

pub fn subarray(
    sizes: Counted,
    lengths: Counted,
    starts: Counted,
    order: c_int,
    old: Type,
    new: NewType,
) -> Result<()> {
    let mut recorder = Recorder::default();
    recorder.number(sizes.length);
    for array in [sizes, lengths, starts] {
        recorder.record(array)?;
    }
    let order = abi::order(recorder.int(order))?;
    recorder.finish(Combiner::Subarray(order), [old], new)
}

pub fn type_create_darray(
    size: c_int,
    rank: c_int,
    sizes: Counted,
    kinds: Counted,
    blocks: Counted,
    grid: Counted,
    order: c_int,
    old: Type,
    new: NewType,
) -> Result<()> {
    let mut recorder = Recorder::default();
    recorder.int(size);
    recorder.int(rank);
    recorder.number(sizes.length);
    recorder.record(sizes)?;
    let distributions = recorder.array(kinds)?.into_iter().zip(recorder.array(blocks)?);
    recorder.record(grid)?;
    let order = abi::order(recorder.int(order))?;
    let distributions = distributions.map(|(kind, block)| abi::distribution(kind, block));
    recorder.finish(Combiner::Darray(order, distributions.collect::<Result<_>>()?), [old], new)
}

pub fn type_create_resized(old: Type, lower_bound: Number, extent: Number, new: NewType) -> Result<()> {
    let mut recorder = Recorder::default();
    recorder.number(lower_bound);
    recorder.number(extent);
    recorder.finish(Combiner::Resized, [old], new)
}

pub fn type_dup(old: Type, new: NewType) -> Result<()> {
    let original = old.get()?;
    let recipe = Recipe { combiner: Combiner::Dup, datatypes: vec![original.clone()], ..Recipe::default() };
    let copy = Datatype::construct(recipe)?;
    let handle = datatype_handle(&copy)?;
    if let Err(error) = original.attributes.copy_to(old.raw.0 as u32, &copy.attributes) {
        // The first error is the one to report.
        _ = copy.attributes.clear(handle.0 as u32);
        DATATYPES.release(handle.0);
        return new.set(abi::DATATYPE_NULL).and(Err(error));
    }
    new.set(handle)
}

pub fn type_create_f90_integer(range: c_int, new: NewType) -> Result<()> {
    new.set(datatype_handle(&Datatype::of_kind(TypeClass::Integer, None, abi::defined(range), vec![range])?)?)
}

pub fn floating_kind(precision: c_int, range: c_int, new: NewType, class: TypeClass) -> Result<()> {
    let datatype = Datatype::of_kind(class, abi::defined(precision), abi::defined(range), vec![precision, range])?;
    new.set(datatype_handle(&datatype)?)
}
