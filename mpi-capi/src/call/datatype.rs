//! Committing, freeing and inspecting datatypes.

use std::ffi::c_int;

use mpi_base::{Result, ensure, error};
use mpi_chapters::binding::Recipe;

use super::{NewType, Type, Types};
use crate::abi;
use crate::argument::{Counted, Number, Slot};
use crate::object::{DATATYPES, datatype_handle};

pub fn type_commit(datatype: NewType) -> Result<()> {
    datatype.handle().get().map(|datatype| datatype.commit())
}

pub fn type_free(place: NewType) -> Result<()> {
    let datatype = place.handle().get()?.clone();
    let handle = place.handle().raw.0;
    datatype.require_freeable()?;
    if DATATYPES.is_last_holder(handle) {
        datatype.attributes.clear(handle as u32)?;
    }
    DATATYPES.release(handle);
    place.set(abi::DATATYPE_NULL)
}

pub fn type_size(datatype: Type, size: Slot) -> Result<()> {
    size.set(datatype.get()?.map.size())
}

pub fn type_get_extent(datatype: Type, lower_bound: Slot, extent: Slot) -> Result<()> {
    let map = &datatype.get()?.map;
    lower_bound.set(map.lower_bound()).and(extent.set(map.extent()))
}

pub fn type_get_true_extent(datatype: Type, lower_bound: Slot, extent: Slot) -> Result<()> {
    let bounds = datatype.get()?.map.true_bounds();
    lower_bound.set(bounds.0).and(extent.set(bounds.1))
}

pub fn type_match_size(class: c_int, size: c_int, datatype: NewType) -> Result<()> {
    datatype.set(abi::handle_of(abi::type_class(class)?.of_size(size)?))
}

pub fn type_get_value_index(value: Type, index: Type, pair: NewType) -> Result<()> {
    let found = value.get()?.basic().zip(index.get()?.basic()).and_then(|(value, index)| value.paired_with(index));
    pair.set(found.map_or(abi::DATATYPE_NULL, abi::handle_of))
}

/// The recipe of a datatype. Only the `_c` forms have a place for its large counts.
fn recipe(datatype: Type, is_large: bool) -> Result<Option<&'static Recipe>> {
    let recipe = datatype.get()?.recipe.as_ref();
    let fits = is_large || recipe.is_none_or(|recipe| recipe.counts.is_empty());
    ensure!(fits, Type, "datatype was made by a large-count call, so only the _c form of this one can decode it");
    Ok(recipe)
}

pub fn envelope(
    datatype: Type,
    integers: Slot,
    addresses: Slot,
    datatypes: Slot,
    combiner: Slot,
    counts: Option<Slot>,
) -> Result<()> {
    let named = Recipe::default();
    let recipe = recipe(datatype, counts.is_some())?.unwrap_or(&named);
    integers.set(recipe.integers.len()).and(addresses.set(recipe.addresses.len()))?;
    datatypes.set(recipe.datatypes.len()).and(combiner.set(abi::combiner(&recipe.combiner)))?;
    counts.map_or(Ok(()), |counts| counts.set(recipe.counts.len()))
}

pub fn contents(of: Type, integers: Counted, addresses: Counted, types: Types, counts: Option<Counted>) -> Result<()> {
    let recipe = recipe(of, counts.is_some())?;
    let recipe = recipe.ok_or_else(|| error!(Type, "datatype is predefined, so it has no contents"))?;
    let rooms = [Some(integers.length), Some(addresses.length), counts.map(|it| it.length), Some(types.length)];
    let needs = [recipe.integers.len(), recipe.addresses.len(), recipe.counts.len(), recipe.datatypes.len()];
    for (room, needed) in rooms.into_iter().zip(needs) {
        let Some(Number { name, value, .. }) = room else { continue };
        ensure!(value >= needed as i64, Arg, "{name} is {value}, but the datatype has {needed}");
    }
    integers.fill(recipe.integers.iter().copied()).and(addresses.fill(recipe.addresses.iter().copied()))?;
    for (index, part) in recipe.datatypes.iter().enumerate() {
        types.array.at(index)?.set(datatype_handle(part)?)?;
    }
    counts.map_or(Ok(()), |counts| counts.fill(recipe.counts.iter().copied()))
}
