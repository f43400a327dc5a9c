//! Groups.

use mpi_base::Result;
use mpi_chapters::binding::Group;

use super::{GivenGroup, NewGroup};
use crate::abi;
use crate::argument::{Address, Counted, Slot};
use crate::object::{GROUPS, group_handle};

pub fn group_size(group: GivenGroup, size: Slot) -> Result<()> {
    size.set(group.get()?.size())
}

pub fn group_rank(group: GivenGroup, rank: Slot) -> Result<()> {
    rank.set_optional(group.get()?.rank())
}

pub fn group_compare(first: GivenGroup, second: GivenGroup, result: Slot) -> Result<()> {
    result.set(abi::similarity(first.get()?.compare(second.get()?)))
}

pub fn group_translate_ranks(from: GivenGroup, ranks: Counted, to: GivenGroup, translated: Counted) -> Result<()> {
    let from = from.get()?;
    let to = to.get()?;
    let translate = |rank| Ok(from.translate(rank, to)?.unwrap_or(abi::UNDEFINED));
    translated.fill(ranks.ints()?.into_iter().map(translate).collect::<Result<Vec<_>>>()?)
}

pub fn combine(
    first: GivenGroup,
    second: GivenGroup,
    new: NewGroup,
    combine: fn(&Group, &Group) -> Group,
) -> Result<()> {
    new.set(group_handle(combine(first.get()?, second.get()?))?)
}

/// Stores the part of a group, or else all the rest.
fn select(group: &Group, part: Group, new: NewGroup, includes: bool) -> Result<()> {
    new.set(group_handle(if includes { part } else { group.difference(&part) })?)
}

pub fn listed(group: GivenGroup, ranks: Counted, new: NewGroup, includes: bool) -> Result<()> {
    let group = group.get()?;
    select(group, group.include(ranks.ints()?.into_iter().map(i64::from))?, new, includes)
}

pub fn ranged(group: GivenGroup, ranges: Counted<Address>, new: NewGroup, includes: bool) -> Result<()> {
    let group = group.get()?;
    select(group, group.include_ranges(&ranges.array.triples(ranges.length.size()?)?)?, new, includes)
}

pub fn group_free(group: NewGroup) -> Result<()> {
    group.handle().get()?;
    GROUPS.release(group.handle().raw.0);
    group.set(abi::GROUP_NULL)
}
