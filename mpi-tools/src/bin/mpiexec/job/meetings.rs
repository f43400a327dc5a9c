//! What needs a part from every host, and the names that all hosts share.

use std::collections::HashMap;

use mpi_roster::{Parent, Query};

/// The parts of one meeting so far.
pub struct Meeting<T> {
    parts: Vec<T>,
    hosts: usize,
}

impl<T> Default for Meeting<T> {
    fn default() -> Self {
        Self { parts: Vec::new(), hosts: 0 }
    }
}

impl<T> Meeting<T> {
    /// Adds those of one of so many hosts. Gives all once it is the last, and then begins anew.
    pub fn join(&mut self, parts: Vec<T>, hosts: usize) -> Option<Vec<T>> {
        self.parts.extend(parts);
        self.hosts += 1;
        (self.hosts >= hosts).then(|| self.adjourn())
    }

    /// Gives the parts that have come, and begins anew.
    pub fn adjourn(&mut self) -> Vec<T> {
        std::mem::take(self).parts
    }
}

/// A spawned job shares the names of its parents.
pub enum Names {
    Own(HashMap<String, Vec<u8>>),
    Parents(Parent),
}

impl Names {
    pub fn answer(&mut self, query: Query) -> Option<Vec<u8>> {
        match (self, query) {
            (Self::Parents(parent), query) => parent.ask(&query),
            (Self::Own(names), Query::Publish(name, value)) => {
                names.get(&name).cloned().or_else(|| names.insert(name, value))
            }
            (Self::Own(names), Query::Unpublish(name)) => names.remove(&name),
            (Self::Own(names), Query::Lookup(name)) => names.get(&name).cloned(),
        }
    }
}
