//! Datatypes.

pub mod array;
pub mod basic;
mod constructor;
mod fingerprint;
pub mod fortran;
pub mod layout;
mod map;
pub(crate) mod signature;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use basic::Basic;
pub use constructor::{Combiner, Unit};
pub use map::TypeMap;

use mpi_base::{Attributes, Label, Name};

/// The call that made a datatype, as `MPI_Type_get_contents` gives it back. Constants have the binding's values.
#[derive(Default)]
pub struct Recipe {
    /// Which constructor it was.
    pub combiner: Combiner,
    /// Its `int` arguments.
    pub integers: Vec<i32>,
    /// Its `MPI_Aint` arguments.
    pub addresses: Vec<isize>,
    /// Its `MPI_Count` arguments.
    pub counts: Vec<i64>,
    /// Its datatype arguments.
    pub datatypes: Vec<Arc<Datatype>>,
}

/// A predefined or derived datatype.
pub struct Datatype {
    /// Where its data lies.
    pub map: Arc<TypeMap>,
    /// The binding's handle.
    pub label: Label,
    /// Its name.
    pub name: Name,
    /// Its attributes.
    pub attributes: Attributes,
    /// How it was made, unless it is predefined.
    pub recipe: Option<Recipe>,
    committed: AtomicBool,
}

impl Datatype {
    #[inline(always)]
    fn new(map: TypeMap, name: &str, recipe: Option<Recipe>) -> Arc<Self> {
        let (name, committed) = (Name::new(name.into()), AtomicBool::new(recipe.is_none()));
        Arc::new(Self { map: map.into(), label: Label::default(), name, attributes: <_>::default(), recipe, committed })
    }

    /// A predefined datatype.
    #[inline]
    pub fn predefined(basic: Basic) -> &'static Arc<Self> {
        static ALL: [OnceLock<Arc<Datatype>>; Basic::ALL.len()] = [const { OnceLock::new() }; Basic::ALL.len()];
        ALL[basic as usize].get_or_init(|| Self::new(TypeMap::of(basic), basic.name(), None))
    }

    /// A new datatype, not yet committed.
    pub fn derived(map: TypeMap, recipe: Recipe) -> Arc<Self> {
        Self::new(map, "", Some(recipe))
    }

    /// Which predefined datatype this is, if any.
    #[inline]
    pub fn basic(&self) -> Option<Basic> {
        self.map.uniform().filter(|_| self.recipe.is_none())
    }

    /// Allows its use in communication.
    pub fn commit(&self) {
        self.committed.store(true, Relaxed);
    }

    /// Whether it may be used in communication.
    #[inline]
    pub fn is_committed(&self) -> bool {
        self.committed.load(Relaxed)
    }
}
