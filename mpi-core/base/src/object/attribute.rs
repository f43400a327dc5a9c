//! Values that users cache on objects. The callbacks run with no lock held, so they may call MPI.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Name;
use crate::label::{Kind, Label};
use crate::lock::Guarded;
use crate::{Result, ensure};

/// Gives an object a name. Its trailing blanks do not count.
#[doc(alias = "MPI_Comm_set_name")]
pub fn rename(name: &Name, given: &[u8]) {
    let len = given.iter().rposition(|&letter| letter != b' ').map_or(0, |last| last + 1);
    *name.lock() = given[..len].to_vec();
}

/// What an attribute holds. The standard has each language see the values of the other in its own way.
#[derive(Clone)]
pub enum Value {
    /// A pointer that C has set.
    Pointer(usize),
    /// An integer of the size of an address that Fortran has set.
    Wide(Arc<isize>),
    /// A default integer that Fortran has set.
    Narrow(Arc<i32>),
}

impl Value {
    /// As C sees it: a pointer to Fortran's integer, which lasts as long as the attribute.
    pub fn pointer(&self) -> usize {
        match self {
            Self::Pointer(pointer) => *pointer,
            Self::Wide(integer) => Arc::as_ptr(integer).expose_provenance(),
            Self::Narrow(integer) => Arc::as_ptr(integer).expose_provenance(),
        }
    }

    /// As Fortran sees it.
    pub fn integer(&self) -> isize {
        match self {
            Self::Pointer(pointer) => *pointer as isize,
            Self::Wide(integer) => **integer,
            Self::Narrow(integer) => **integer as isize,
        }
    }
}

/// Gets the labels of the old object and the key, and the value. Gives the value for the copy, if it is to have one.
pub type CopyFn = Box<dyn Fn(u32, u32, &Value) -> Result<Option<Value>> + Send + Sync>;
/// Gets the labels of the object and the key, and the value.
pub type DeleteFn = Box<dyn Fn(u32, u32, &Value) -> Result<()> + Send + Sync>;

/// A key for attributes on one kind of object.
pub struct Keyval {
    /// The binding's handle.
    pub label: Label,
    /// What the key may be set on.
    pub kind: Kind,
    /// Runs when the object is duplicated.
    pub copy: CopyFn,
    /// Runs when the value is replaced or deleted, or the object is freed.
    pub delete: DeleteFn,
}

impl Keyval {
    /// Refuses a key that was made for another kind of object.
    pub fn require(&self, kind: Kind) -> Result<()> {
        ensure!(self.kind == kind, Keyval, "the attribute key was made for a {}, not a {kind}", self.kind);
        Ok(())
    }
}

#[derive(Default)]
struct Entries {
    /// By their turns, which count up as values are set.
    in_order: BTreeMap<u64, (Arc<Keyval>, Value)>,
    /// The turn of each key, by its address.
    turns: BTreeMap<usize, u64>,
}

impl Entries {
    fn get(&self, key: &Arc<Keyval>) -> Option<&Value> {
        Some(&self.in_order[self.turns.get(&Arc::as_ptr(key).addr())?].1)
    }

    /// It replaces any value that a callback has set meanwhile.
    fn push(&mut self, key: Arc<Keyval>, value: Value) {
        self.remove(&key);
        let turn = self.in_order.last_key_value().map_or(0, |(last, _)| last + 1);
        self.turns.insert(Arc::as_ptr(&key).addr(), turn);
        self.in_order.insert(turn, (key, value));
    }

    fn remove(&mut self, key: &Arc<Keyval>) {
        if let Some(turn) = self.turns.remove(&Arc::as_ptr(key).addr()) {
            self.in_order.remove(&turn);
        }
    }
}

/// The attributes of one object, oldest first. Methods take the label of that object.
#[derive(Default)]
pub struct Attributes(Guarded<Entries>);

impl Attributes {
    /// The value under a key.
    pub fn get(&self, key: &Arc<Keyval>) -> Option<Value> {
        self.0.lock().get(key).cloned()
    }

    /// Sets a value, after deleting the one before.
    pub fn set(&self, owner: u32, key: &Arc<Keyval>, value: Value) -> Result<()> {
        self.delete(owner, key)?;
        self.0.lock().push(key.clone(), value);
        Ok(())
    }

    /// Deletes a value, if there is one. It stays if its callback fails.
    pub fn delete(&self, owner: u32, key: &Arc<Keyval>) -> Result<()> {
        if let Some(value) = self.get(key) {
            (key.delete)(owner, key.label.get(), &value)?;
            self.0.lock().remove(key);
        }
        Ok(())
    }

    /// Deletes all values, newest first.
    pub fn clear(&self, owner: u32) -> Result<()> {
        let newest = || self.0.lock().in_order.last_key_value().map(|(_, (key, _))| key.clone());
        while let Some(key) = newest() {
            self.delete(owner, &key)?;
        }
        Ok(())
    }

    /// Gives `copy` the values that the copy callbacks ask for.
    pub fn copy_to(&self, owner: u32, copy: &Self) -> Result<()> {
        let entries: Vec<_> = self.0.lock().in_order.values().cloned().collect();
        for (key, value) in entries {
            if let Some(value) = (key.copy)(owner, key.label.get(), &value)? {
                copy.0.lock().push(key, value);
            }
        }
        Ok(())
    }
}
