//! The datatype constructors. Each works from its [`Recipe`], so that a file can run it again on other parts.

use std::collections::BTreeMap;
use std::slice::Iter;
use std::sync::Arc;

use mpi_base::{Guarded, Result, ensure, error};

use super::array::{Distribution, Order, Section, Share};
use super::fortran::TypeClass;
use super::{Basic, Datatype, Recipe, TypeMap};

/// What the displacements or the stride of a constructor count.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Extents of the old type.
    Extents,
    /// Bytes, as in the constructors with an `h`.
    Bytes,
}

/// Which constructor has made a datatype. It holds the meaning of those arguments that are a binding's constants.
#[derive(Clone, Default)]
#[allow(missing_docs, reason = "the standard defines each")]
pub enum Combiner {
    #[default]
    Named,
    /// `MPI_LB` of MPI-1, which holds nothing and sets a struct's lower bound.
    LowerBound,
    /// `MPI_UB`.
    UpperBound,
    /// `MPI_Type_create_f90_integer` and its kin.
    FortranKind(TypeClass),
    Dup,
    Contiguous,
    Vector(Unit),
    Indexed(Unit),
    IndexedBlock(Unit),
    Struct,
    Subarray(Order),
    Darray(Order, Vec<Distribution>),
    Resized,
}

/// Gives back the arguments of a constructor, in their order.
struct Arguments<'a> {
    integers: Iter<'a, i32>,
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

    fn array(&mut self, len: usize, next: fn(&mut Self) -> i64) -> Vec<i64> {
        (0..len).map(|_| next(self)).collect()
    }

    /// A displacement or a stride, in bytes.
    #[inline(always)]
    fn distance(&mut self, unit: Unit, old: &TypeMap) -> Result<isize> {
        match unit {
            Unit::Extents => old.distance(self.count()),
            Unit::Bytes => Ok(self.address()),
        }
    }

    /// The map of blocks of these lengths, whose displacements come next.
    fn indexed(&mut self, lengths: Vec<i64>, unit: Unit, old: &TypeMap) -> Result<TypeMap> {
        let mut blocks = Vec::with_capacity(lengths.len());
        for length in lengths {
            blocks.push((length as usize, self.distance(unit, old)?));
        }
        old.indexed(&blocks)
    }
}

impl Recipe {
    /// Runs the constructor, with these maps in the place of its datatypes.
    pub fn build(&self, parts: &[&TypeMap]) -> Result<TypeMap> {
        let mut given =
            Arguments { integers: self.integers.iter(), addresses: self.addresses.iter(), counts: self.counts.iter() };
        match (&self.combiner, parts) {
            (Combiner::Dup, [old]) => old.duplicate(),
            (Combiner::Contiguous, [old]) => old.contiguous(given.count() as usize),
            (Combiner::Resized, [old]) => old.resized(given.address(), given.address()),
            (&Combiner::Vector(unit), [old]) => {
                old.vector(given.count() as usize, given.count() as usize, given.distance(unit, old)?)
            }
            (&Combiner::Indexed(unit), [old]) => {
                let count = given.count() as usize;
                let lengths = given.array(count, Arguments::count);
                given.indexed(lengths, unit, old)
            }
            (&Combiner::IndexedBlock(unit), [old]) => {
                let count = given.count() as usize;
                let lengths = vec![given.count(); count];
                given.indexed(lengths, unit, old)
            }
            (Combiner::Struct, _) => self.structure(given, parts),
            (&Combiner::Subarray(order), [old]) => {
                let count = given.int() as usize;
                let [sizes, lengths, starts] = [(); 3].map(|()| given.array(count, Arguments::count));
                let section = |at: usize| Section { size: sizes[at], length: lengths[at], start: starts[at] };
                old.subarray((0..count).map(section).collect(), order)
            }
            (Combiner::Darray(order, distributions), [old]) => {
                let [size, rank, count] = [(); 3].map(|()| given.int());
                let sizes = given.array(count as usize, Arguments::count);
                let [_distribs, _dargs, grid] = [(); 3].map(|()| given.array(count as usize, Arguments::int));
                let dimensions = sizes.into_iter().zip(distributions).zip(grid);
                let shares =
                    dimensions.map(|((size, &distribution), processes)| Share { size, distribution, processes });
                old.distributed(size, rank, shares.collect(), *order)
            }
            _ => Err(error!(Type, "the datatype was not made of others by a constructor")),
        }
    }

    fn structure(&self, mut given: Arguments<'_>, parts: &[&TypeMap]) -> Result<TypeMap> {
        let count = given.count() as usize;
        let lengths = given.array(count, Arguments::count);
        let mut blocks = Vec::with_capacity(count);
        let mut lower_marks = Vec::new();
        let mut upper_marks = Vec::new();
        for ((length, &part), datatype) in lengths.into_iter().zip(parts).zip(&self.datatypes) {
            let offset = given.address();
            match datatype.combiner() {
                Combiner::LowerBound => lower_marks.extend((length > 0).then_some(offset)),
                Combiner::UpperBound => upper_marks.extend((length > 0).then_some(offset)),
                _ => blocks.push((length as usize, offset, part)),
            }
        }
        let map = TypeMap::blocks(blocks)?;
        if lower_marks.is_empty() && upper_marks.is_empty() {
            return Ok(map);
        }
        let start = lower_marks.into_iter().min().unwrap_or(map.lower_bound());
        let end = upper_marks.into_iter().max().unwrap_or(map.lower_bound() + map.extent());
        map.resized(start, end.wrapping_sub(start))
    }
}

impl Datatype {
    /// The datatype that a constructor makes. No count or block length in the recipe is negative.
    pub fn construct(recipe: Recipe) -> Result<Arc<Self>> {
        let map = match &recipe.datatypes[..] {
            [only] => recipe.build(&[&only.map]),
            parts => recipe.build(&parts.iter().map(|part| &*part.map).collect::<Vec<_>>()),
        }?;
        let stays_committed = matches!(recipe.combiner, Combiner::Dup) && recipe.datatypes[0].is_committed();
        let datatype = Self::derived(map, recipe);
        if stays_committed {
            datatype.commit();
        }
        Ok(datatype)
    }

    /// The datatype of a Fortran kind. `integers` are the precision and the range as the program has given them.
    ///
    /// It counts as predefined: it is made once for these arguments, and never freed.
    pub fn of_kind(
        class: TypeClass,
        precision: Option<i32>,
        range: Option<i32>,
        integers: Vec<i32>,
    ) -> Result<Arc<Self>> {
        type Key = (u8, Vec<i32>);
        static KINDS: Guarded<BTreeMap<Key, Arc<Datatype>>> = Guarded::new(BTreeMap::new());
        let map = &Self::predefined(class.selected(precision, range)?).map;
        let key = (class as u8, integers.clone());
        let recipe = Recipe { combiner: Combiner::FortranKind(class), integers, ..Recipe::default() };
        let datatype = KINDS.lock().entry(key).or_insert_with(|| Self::derived(TypeMap::clone(map), recipe)).clone();
        datatype.commit();
        Ok(datatype)
    }

    /// Which constructor has made it.
    pub fn combiner(&self) -> &Combiner {
        self.recipe.as_ref().map_or(const { &Combiner::Named }, |recipe| &recipe.combiner)
    }

    /// Whether a constant of the binding stands for it.
    pub fn is_named(&self) -> bool {
        matches!(self.combiner(), Combiner::Named | Combiner::LowerBound | Combiner::UpperBound)
    }

    fn is_predefined(&self) -> bool {
        self.is_named() || matches!(self.combiner(), Combiner::FortranKind(_))
    }

    /// Refuses a predefined datatype, with a name or without.
    pub fn require_freeable(&self) -> Result<()> {
        ensure!(!self.is_predefined(), Type, "datatype is predefined, so it cannot be freed");
        Ok(())
    }

    /// Its one element, for the calls that take only a predefined datatype.
    pub fn element(&self) -> Result<Basic> {
        let basic = self.map.uniform().filter(|basic| self.is_predefined() && basic.size() == self.map.size());
        basic.ok_or_else(|| error!(Type, "datatype must be a predefined one"))
    }
}
