//! The predefined datatypes that MPICH or Open MPI has beyond the standard's.

use std::sync::{Arc, LazyLock};

use mpi_chapters::binding::{Basic, Combiner, Datatype, Recipe};

use crate::abi;

/// Each is so many of a basic type.
const SHAPES: [(&str, usize, Basic, Combiner); 5] = [
    ("MPI_LB", 0, Basic::Byte, Combiner::LowerBound),
    ("MPI_UB", 0, Basic::Byte, Combiner::UpperBound),
    ("MPI_2COMPLEX", 2, Basic::Complex, Combiner::Named),
    ("MPI_2DOUBLE_COMPLEX", 2, Basic::DoubleComplex, Combiner::Named),
    ("MPIX_C_FLOAT16", 1, Basic::Real2, Combiner::Named),
];

static EXTRAS: LazyLock<[Option<Arc<Datatype>>; 5]> = LazyLock::new(|| {
    SHAPES.map(|(name, count, basic, combiner)| {
        let &(_, handle) = abi::DATATYPES.iter().find(|each| each.0 == name)?;
        let map = Datatype::predefined(basic).map.contiguous(count).ok()?;
        let datatype = Datatype::derived(map, Recipe { combiner, ..Recipe::default() });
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
