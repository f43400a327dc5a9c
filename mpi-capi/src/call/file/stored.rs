//! The map of a datatype in a file: what its constructors make of the file's own predefined types.
//!
//! So displacements that count elements scale with the representation, and those that count bytes do not.

use std::collections::HashMap;
use std::ffi::c_int;
use std::slice::Iter;
use std::sync::Arc;

use mpi_core::binding::{Datarep, Datatype, Recipe, Section, Share, TypeMap};
use mpi_core::{Result, error};

use crate::abi;

/// Gives back the arguments of a constructor, in the order in which it recorded them.
struct Arguments<'a> {
    integers: Iter<'a, c_int>,
    addresses: Iter<'a, isize>,
    counts: Iter<'a, i64>,
}

impl Arguments<'_> {
    fn int(&mut self) -> i64 {
        self.integers.next().map_or(0, |&value| value.into())
    }

    /// An argument that is an `int`, except in the `_c` form.
    fn count(&mut self) -> i64 {
        self.counts.next().copied().unwrap_or_else(|| self.int())
    }

    /// An argument that is an `MPI_Aint`, except in the `_c` form.
    fn address(&mut self) -> isize {
        self.counts.next().map(|&value| value as isize).or_else(|| self.addresses.next().copied()).unwrap_or(0)
    }

    fn several(&mut self, len: usize, next: fn(&mut Self) -> i64) -> Vec<i64> {
        (0..len).map(|_| next(self)).collect()
    }

    /// A distance in bytes, from an argument that counts bytes or else values of `old`.
    fn distance(&mut self, in_bytes: bool, old: &TypeMap) -> Result<isize> {
        if in_bytes { Ok(self.address()) } else { old.distance(self.count()) }
    }
}

/// Runs a constructor again, on other parts.
fn construct(recipe: &Recipe, parts: &[&TypeMap]) -> Result<TypeMap> {
    let Recipe { combiner, integers, addresses, counts, .. } = recipe;
    let mut given = Arguments { integers: integers.iter(), addresses: addresses.iter(), counts: counts.iter() };
    let by_bytes = [abi::COMBINER_HVECTOR, abi::COMBINER_HINDEXED, abi::COMBINER_HINDEXED_BLOCK, abi::COMBINER_STRUCT];
    let in_bytes = by_bytes.contains(combiner);
    match *combiner {
        abi::COMBINER_DUP => parts[0].duplicate(),
        abi::COMBINER_CONTIGUOUS => parts[0].contiguous(given.count() as usize),
        abi::COMBINER_RESIZED => parts[0].resized(given.address(), given.address()),
        abi::COMBINER_VECTOR | abi::COMBINER_HVECTOR => {
            parts[0].vector(given.count() as usize, given.count() as usize, given.distance(in_bytes, parts[0])?)
        }
        abi::COMBINER_INDEXED
        | abi::COMBINER_HINDEXED
        | abi::COMBINER_INDEXED_BLOCK
        | abi::COMBINER_HINDEXED_BLOCK
        | abi::COMBINER_STRUCT => {
            let count = given.count() as usize;
            let is_even = [abi::COMBINER_INDEXED_BLOCK, abi::COMBINER_HINDEXED_BLOCK].contains(combiner);
            let lengths = if is_even { vec![given.count(); count] } else { given.several(count, Arguments::count) };
            let block = |(length, &part): (i64, _)| Ok((length as usize, given.distance(in_bytes, part)?, part));
            let blocks = lengths.into_iter().zip(parts.iter().cycle()).map(block).collect::<Result<Vec<_>>>()?;
            if *combiner == abi::COMBINER_STRUCT {
                return TypeMap::blocks(blocks);
            }
            parts[0].indexed(blocks.into_iter().map(|(length, offset, _)| (length, offset)))
        }
        abi::COMBINER_SUBARRAY => {
            let count = given.int() as usize;
            let [sizes, lengths, starts] = [(); 3].map(|()| given.several(count, Arguments::count));
            let section = |at: usize| Section { size: sizes[at], length: lengths[at], start: starts[at] };
            parts[0].subarray((0..count).map(section).collect(), abi::order(given.int() as c_int)?)
        }
        abi::COMBINER_DARRAY => {
            let (size, rank, count) = (given.int(), given.int(), given.int() as usize);
            let sizes = given.several(count, Arguments::count);
            let [kinds, blocks, grid] = [(); 3].map(|()| given.several(count, Arguments::int));
            let shares = (0..count).map(|at| {
                let distribution = abi::distribution(kinds[at], blocks[at])?;
                Ok(Share { size: sizes[at], distribution, processes: grid[at] })
            });
            parts[0].distributed(size, rank, shares.collect::<Result<_>>()?, abi::order(given.int() as c_int)?)
        }
        _ => Err(error!(Type, "a datatype of combiner {combiner} has no form in a file that is not native")),
    }
}

pub fn stored(datatype: &Arc<Datatype>, datarep: &Datarep) -> Result<Arc<TypeMap>> {
    if datarep.is_native() {
        return Ok(datatype.map.clone());
    }
    // Types nest deeply and share their parts, so this neither recurses nor makes a part twice.
    let (mut made, mut stack) = (HashMap::<*const Datatype, Arc<TypeMap>>::new(), vec![datatype]);
    while let Some(&top) = stack.last() {
        let parts = top.recipe.as_ref().map_or(&[][..], |recipe| &recipe.datatypes);
        let depth = stack.len();
        stack.extend(parts.iter().filter(|part| !made.contains_key(&Arc::as_ptr(part))));
        if stack.len() > depth {
            continue;
        }
        stack.pop();
        if made.contains_key(&Arc::as_ptr(top)) {
            continue;
        }
        let map = match (&top.recipe, top.map.uniform()) {
            (Some(recipe), _) if !parts.is_empty() => {
                construct(recipe, &parts.iter().map(|part| &*made[&Arc::as_ptr(part)]).collect::<Vec<_>>())?
            }
            // A predefined type, or that of a Fortran kind.
            (_, Some(basic)) if top.map.size() > 0 => datarep.map_of(basic)?,
            _ => TypeMap::clone(&top.map),
        };
        made.insert(Arc::as_ptr(top), Arc::new(map));
    }
    Ok(made[&Arc::as_ptr(datatype)].clone())
}
