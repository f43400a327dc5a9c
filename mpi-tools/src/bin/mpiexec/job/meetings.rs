//! What needs a part from every host, and the names that all hosts share.

use std::collections::{HashMap, HashSet};

use mpi_roster::{Parent, Query};

/// The parts of one meeting so far.
pub struct Meeting<T> {
    parts: Vec<T>,
    present: HashSet<usize>,
    /// The hosts that no meeting waits for any more.
    excused: HashSet<usize>,
    hosts: usize,
}

impl<T> Meeting<T> {
    pub fn of(hosts: usize) -> Self {
        Self { parts: Vec::new(), present: HashSet::new(), excused: HashSet::new(), hosts }
    }

    /// Adds those of a host. Gives all once it is the last, and then begins anew.
    pub fn join(&mut self, host: usize, parts: Vec<T>) -> Option<Vec<T>> {
        self.parts.extend(parts);
        self.present.extend((!self.excused.contains(&host)).then_some(host));
        self.conclude()
    }

    /// Does without a host from now on. Gives all parts if only that was missing.
    pub fn excuse(&mut self, host: usize) -> Option<Vec<T>> {
        self.present.remove(&host);
        self.excused.insert(host);
        self.conclude()
    }

    fn conclude(&mut self) -> Option<Vec<T>> {
        (!self.present.is_empty() && self.present.len() + self.excused.len() >= self.hosts).then(|| self.adjourn())
    }

    /// Gives the parts that have come, and begins anew.
    pub fn adjourn(&mut self) -> Vec<T> {
        self.present.clear();
        std::mem::take(&mut self.parts)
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
