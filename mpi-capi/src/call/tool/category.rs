//! Categories.

use std::ffi::c_int;

use mpi_chapters::binding::{Category, Listed, Tools};

use super::{Done, Out, OutText, described, needed, tell};
use crate::argument::Counted;

/// They never change.
pub fn t_category_changed(update: Out) -> Done {
    Ok(needed(update)?.set(0)?)
}

pub fn t_category_get_info(
    index: c_int,
    name: OutText,
    desc: OutText,
    controls: Out,
    variables: Out,
    categories: Out,
) -> Done {
    let found: &Category = described(index, name, desc)?;
    let members = [(controls, &found.controls), (variables, &found.variables), (categories, &found.categories)];
    tell(members.map(|(place, members)| (place, members.len() as i64)))
}

pub fn t_category_get_num_events(index: c_int, num: Out) -> Done {
    Ok(needed(num)?.set(Category::at(index)?.events.len())?)
}

pub fn members(index: c_int, indices: Counted, kind: fn(&Category) -> &Vec<usize>) -> Done {
    let members = kind(Tools::require_open().and(Category::at(index))?);
    Ok(indices.fill(members.iter().copied())?)
}
