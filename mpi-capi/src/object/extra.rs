//! The predefined datatypes that MPICH or Open MPI has beyond the standard's.

use std::sync::{Arc, LazyLock};

use mpi_core::Result;
use mpi_core::binding::{Basic, Datatype, Recipe, TypeMap};

use crate::abi;

/// Each is so many of a basic type.
const SHAPES: [(&str, usize, Basic); 5] = [
    ("MPI_LB", 0, Basic::Byte),
    ("MPI_UB", 0, Basic::Byte),
    ("MPI_2COMPLEX", 2, Basic::Complex),
    ("MPI_2DOUBLE_COMPLEX", 2, Basic::DoubleComplex),
    ("MPIX_C_FLOAT16", 1, Basic::Real2),
];

static EXTRAS: LazyLock<[Option<Arc<Datatype>>; SHAPES.len()]> = LazyLock::new(|| {
    SHAPES.map(|(name, count, basic)| {
        let &(_, handle) = abi::DATATYPES.iter().find(|each| each.0 == name)?;
        let map = Datatype::predefined(basic).map.contiguous(count).ok()?;
        let datatype = Datatype::derived(map, Recipe { combiner: abi::COMBINER_NAMED, ..Recipe::default() });
        *datatype.name.lock() = name.into();
        datatype.label.set(handle as u32);
        datatype.commit();
        Some(datatype)
    })
});

#[cold]
pub fn find(handle: abi::Datatype) -> Option<&'static Arc<Datatype>> {
    EXTRAS.iter().flatten().find(|each| each.label.get() as usize == handle.0)
}

pub fn is_one(datatype: &Datatype) -> bool {
    datatype.recipe.as_ref().is_some_and(|recipe| recipe.combiner == abi::COMBINER_NAMED)
}

/// The map of a struct. Blocks of `MPI_LB` and `MPI_UB` hold nothing, and set its bounds.
pub fn blocks_with_markers(blocks: &[(usize, isize, &TypeMap)]) -> Result<TypeMap> {
    let [Some(lower), Some(upper), ..] = &*EXTRAS else { return TypeMap::blocks(blocks.iter().copied()) };
    let is = |map: &TypeMap, marker: &Datatype| std::ptr::eq(map, &*marker.map);
    let map = TypeMap::blocks(blocks.iter().copied().filter(|&(.., map)| !is(map, lower) && !is(map, upper)))?;
    let marked = |marker| blocks.iter().filter(move |&&(count, _, map)| count > 0 && is(map, marker)).map(|it| it.1);
    match (marked(lower).min(), marked(upper).max()) {
        (None, None) => Ok(map),
        (start, end) => {
            let (start, end) = (start.unwrap_or(map.lower_bound()), end.unwrap_or(map.lower_bound() + map.extent()));
            map.resized(start, end.wrapping_sub(start))
        }
    }
}
