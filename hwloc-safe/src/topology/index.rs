//! The objects of a topology in tables, so that finding one needs no walk.

use std::fmt;

use crate::{Object, ObjectType};

/// The objects are not `'static`: each method ties them to the borrow of the index, which its view owns.
pub(super) struct Index {
    by_type: Vec<(ObjectType, Vec<Object<'static>>)>,
    by_depth: Vec<Vec<Object<'static>>>,
    /// Sorted by the operating system's numbers.
    pus: Vec<(u32, Object<'static>)>,
    nodes: Vec<(u32, Object<'static>)>,
}

impl Index {
    pub(super) fn new(root: Object<'static>) -> Self {
        let mut objects: Vec<_> = root.subtree().collect();
        objects.sort_by_key(|object| (object.depth(), object.logical_index()));
        let mut index = Self { by_type: Vec::new(), by_depth: Vec::new(), pus: Vec::new(), nodes: Vec::new() };
        for object in objects {
            let object_type = object.object_type();
            match index.by_type.iter_mut().rfind(|(known, _)| *known == object_type) {
                Some((_, objects)) => objects.push(object),
                None => index.by_type.push((object_type, vec![object])),
            }
            if let Some(depth) = object.depth() {
                index.by_depth.resize(depth as usize + 1, Vec::new());
                index.by_depth[depth as usize].push(object);
            }
            match (object_type, object.os_index()) {
                (ObjectType::Pu, Some(number)) => index.pus.push((number, object)),
                (ObjectType::NumaNode, Some(number)) => index.nodes.push((number, object)),
                _ => {}
            }
        }
        index.pus.sort_by_key(|&(number, _)| number);
        index.nodes.sort_by_key(|&(number, _)| number);
        index
    }

    pub(super) fn of_type(&self, wanted: ObjectType) -> &[Object<'_>] {
        // PUs and cores, which programs ask for most, come last.
        self.by_type.iter().rfind(|(known, _)| *known == wanted).map_or(&[], |(_, objects)| objects)
    }

    pub(super) fn levels(&self) -> &[Vec<Object<'_>>] {
        &self.by_depth
    }

    pub(super) fn pu(&self, os_index: u32) -> Option<Object<'_>> {
        numbered(&self.pus, os_index)
    }

    pub(super) fn node(&self, os_index: u32) -> Option<Object<'_>> {
        numbered(&self.nodes, os_index)
    }
}

fn numbered<'t>(table: &[(u32, Object<'t>)], wanted: u32) -> Option<Object<'t>> {
    // Most machines number from 0 with no gap.
    match table.get(wanted as usize) {
        Some(&(number, object)) if number == wanted => Some(object),
        _ => Some(table[table.binary_search_by_key(&wanted, |&(number, _)| number).ok()?].1),
    }
}

/// It leaves out the objects, which may be thousands.
impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index").finish_non_exhaustive()
    }
}
