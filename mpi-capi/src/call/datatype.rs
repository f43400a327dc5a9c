//! Committing, freeing and inspecting datatypes.

use std::ffi::c_int;

use mpi_core::binding::{Datatype, Recipe};
use mpi_core::{Result, ensure, error};

use super::{NewType, Type};
use crate::abi;
use crate::argument::{Handles, Number, Numbers, Slot};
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

/// Refuses a datatype that only the `_c` calls can decode.
fn require_narrow(datatype: &Datatype) -> Result<()> {
    let narrow = datatype.recipe.as_ref().is_none_or(|recipe| recipe.counts.is_empty());
    ensure!(narrow, Type, "datatype was made by a large-count call, so only the _c form of this one can decode it");
    Ok(())
}

fn envelope(datatype: &Datatype, integers: Slot, addresses: Slot, datatypes: Slot, combiner: Slot) -> Result<usize> {
    let named = Recipe::default();
    let recipe = datatype.recipe.as_ref().unwrap_or(&named);
    integers.set(recipe.integers.len()).and(addresses.set(recipe.addresses.len()))?;
    datatypes.set(recipe.datatypes.len()).and(combiner.set(abi::combiner(&recipe.combiner)))?;
    Ok(recipe.counts.len())
}

pub fn type_get_envelope(
    datatype: Type,
    integers: Slot,
    addresses: Slot,
    datatypes: Slot,
    combiner: Slot,
) -> Result<()> {
    require_narrow(datatype.get()?)?;
    envelope(datatype.get()?, integers, addresses, datatypes, combiner).map(drop)
}

pub fn type_get_envelope_c(
    datatype: Type,
    integers: Slot,
    addresses: Slot,
    counts: Slot,
    datatypes: Slot,
    combiner: Slot,
) -> Result<()> {
    counts.set(envelope(datatype.get()?, integers, addresses, datatypes, combiner)?)
}

/// `room` is that for integers, addresses, large counts and datatypes.
fn contents(
    datatype: Type,
    room: [i64; 4],
    integers: Numbers,
    addresses: Numbers,
    datatypes: Handles<abi::Datatype>,
) -> Result<&'static [i64]> {
    let recipe =
        datatype.get()?.recipe.as_ref().ok_or_else(|| error!(Type, "datatype is predefined, so it has no contents"))?;
    let needed = [recipe.integers.len(), recipe.addresses.len(), recipe.counts.len(), recipe.datatypes.len()];
    for ((room, needed), name) in
        room.into_iter().zip(needed).zip(["integers", "addresses", "large_counts", "datatypes"])
    {
        ensure!(room >= needed as i64, Arg, "max_{name} is {room}, but the datatype has {needed}");
    }
    integers.write(recipe.integers.iter().copied()).and(addresses.write(recipe.addresses.iter().copied()))?;
    for (index, part) in recipe.datatypes.iter().enumerate() {
        datatypes.at(index)?.set(datatype_handle(part)?)?;
    }
    Ok(&recipe.counts)
}

pub fn type_get_contents(
    datatype: Type,
    max_integers: c_int,
    max_addresses: c_int,
    max_datatypes: c_int,
    integers: Numbers,
    addresses: Numbers,
    datatypes: Handles<abi::Datatype>,
) -> Result<()> {
    require_narrow(datatype.get()?)?;
    let room = [max_integers, max_addresses, 0, max_datatypes].map(i64::from);
    contents(datatype, room, integers, addresses, datatypes).map(drop)
}

pub fn type_get_contents_c(
    datatype: Type,
    max_integers: Number,
    max_addresses: Number,
    max_counts: Number,
    max_datatypes: Number,
    integers: Numbers,
    addresses: Numbers,
    counts: Numbers,
    datatypes: Handles<abi::Datatype>,
) -> Result<()> {
    let room = [max_integers, max_addresses, max_counts, max_datatypes].map(|most| most.value);
    counts.write(contents(datatype, room, integers, addresses, datatypes)?.iter().copied())
}
