//! Groups.

use std::ffi::c_int;

use mpi_core::Result;
use mpi_core::binding::Group;

use crate::abi;
use crate::argument::{Address, Handle, HandleSlot, Numbers, Slot, length};
use crate::object::{GROUPS, group_handle};

type Given = Handle<abi::Group>;
type New = HandleSlot<abi::Group>;

pub fn group_size(group: Given, size: Slot) -> Result<()> {
    size.set(group.get()?.size())
}

pub fn group_rank(group: Given, rank: Slot) -> Result<()> {
    rank.set_optional(group.get()?.rank())
}

pub fn group_compare(first: Given, second: Given, result: Slot) -> Result<()> {
    result.set(abi::similarity(first.get()?.compare(second.get()?)))
}

pub fn group_translate_ranks(from: Given, count: c_int, ranks: Numbers, to: Given, translated: Numbers) -> Result<()> {
    let from = from.get()?;
    let to = to.get()?;
    let translate = |rank| Ok(from.translate(rank, to)?.unwrap_or(abi::UNDEFINED));
    translated.write(ranks.ints(length(count, "n")?)?.into_iter().map(translate).collect::<Result<Vec<_>>>()?)
}

pub fn combine(first: Given, second: Given, new: New, combine: fn(&Group, &Group) -> Group) -> Result<()> {
    new.set(group_handle(combine(first.get()?, second.get()?))?)
}

fn listed(group: Given, count: c_int, ranks: Numbers) -> Result<Group> {
    group.get()?.include(ranks.read(length(count, "n")?)?)
}

fn ranged(group: Given, count: c_int, ranges: Address) -> Result<Group> {
    group.get()?.include_ranges(&ranges.triples(length(count, "n")?)?)
}

pub fn group_incl(group: Given, count: c_int, ranks: Numbers, new: New) -> Result<()> {
    new.set(group_handle(listed(group, count, ranks)?)?)
}

pub fn group_excl(group: Given, count: c_int, ranks: Numbers, new: New) -> Result<()> {
    new.set(group_handle(group.get()?.difference(&listed(group, count, ranks)?))?)
}

pub fn group_range_incl(group: Given, count: c_int, ranges: Address, new: New) -> Result<()> {
    new.set(group_handle(ranged(group, count, ranges)?)?)
}

pub fn group_range_excl(group: Given, count: c_int, ranges: Address, new: New) -> Result<()> {
    new.set(group_handle(group.get()?.difference(&ranged(group, count, ranges)?))?)
}

pub fn group_free(group: New) -> Result<()> {
    group.handle().get()?;
    GROUPS.release(group.handle().raw.0);
    group.set(abi::GROUP_NULL)
}
