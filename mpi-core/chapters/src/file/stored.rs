//! The map of a datatype in a file: what its constructors make of the file's own predefined types.
//!
//! So displacements that count elements scale with the representation, and those that count bytes do not.

use std::collections::HashMap;
use std::sync::Arc;

use mpi_base::Result;
use mpi_memory::{Datatype, TypeMap};

use super::datarep::Datarep;

impl Datarep {
    /// The map that a datatype has in a file of this representation.
    pub fn stored(&self, datatype: &Arc<Datatype>) -> Result<Arc<TypeMap>> {
        if self.is_native() {
            return Ok(datatype.map.clone());
        }
        // Types nest deeply and share their parts, so this neither recurses nor makes a part twice.
        let mut made = HashMap::<*const Datatype, Arc<TypeMap>>::new();
        let mut stack = vec![datatype];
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
                    recipe.build(&parts.iter().map(|part| &*made[&Arc::as_ptr(part)]).collect::<Vec<_>>())?
                }
                // A predefined type, or that of a Fortran kind.
                (_, Some(basic)) if top.map.size() > 0 => self.map_of(basic)?,
                _ => TypeMap::clone(&top.map),
            };
            made.insert(Arc::as_ptr(top), Arc::new(map));
        }
        Ok(made[&Arc::as_ptr(datatype)].clone())
    }
}
