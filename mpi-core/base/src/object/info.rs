//! Info objects: keys and values, in the order in which they were first set.

use std::collections::{BTreeMap, VecDeque};

use crate::{Result, ensure, error};

/// A set of hints. Keys and values are bytes, since a value may be a file name.
#[derive(Clone, Debug, Default)]
pub struct Info {
    /// The keys by their turns, which count up as keys are first set.
    in_order: VecDeque<(u64, Vec<u8>)>,
    /// The turn and the value of each key.
    entries: BTreeMap<Vec<u8>, (u64, Vec<u8>)>,
}

impl Info {
    /// Sets a key.
    pub fn set(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let (key, value) = (key.as_ref(), value.as_ref().to_vec());
        if let Some((_, old)) = self.entries.get_mut(key) {
            *old = value;
            return;
        }
        let turn = self.in_order.back().map_or(0, |(last, _)| last + 1);
        self.in_order.push_back((turn, key.to_vec()));
        self.entries.insert(key.to_vec(), (turn, value));
    }

    /// The value of a key.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.entries.get(key.as_ref()).map(|(_, value)| &value[..])
    }

    /// Whether a key is set to `true`.
    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.trim_ascii() == b"true")
    }

    /// Removes a key.
    pub fn delete(&mut self, key: &[u8]) -> Result<()> {
        let (turn, _) =
            self.entries.remove(key).ok_or_else(|| error!(InfoNokey, "there is no key \"{}\"", key.escape_ascii()))?;
        self.in_order.remove(self.in_order.partition_point(|&(each, _)| each < turn));
        Ok(())
    }

    /// Leaves out the values that are too long for a binding. A part of a name or of a command would mislead.
    pub fn within(mut self, longest: usize) -> Self {
        self.entries.retain(|_, (_, value)| value.len() <= longest);
        self.in_order.retain(|(_, key)| self.entries.contains_key(key));
        self
    }

    /// The number of keys.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The key at a position.
    pub fn nth_key(&self, n: i32) -> Result<&[u8]> {
        ensure!((n as usize) < self.count(), Arg, "n is {n}, but the info object has {} keys", self.count());
        Ok(&self.in_order[n as usize].1)
    }

    /// Takes over the values of those keys of `given` that are among the `known` hints.
    pub fn adopt(&mut self, given: &Self, known: &[(&str, &str)]) {
        for (key, _) in known {
            if let Some(value) = given.get(key) {
                self.set(key, value);
            }
        }
    }

    /// The `known` hints: as they are set here, or else with their defaults.
    pub fn over_defaults(&self, known: &[(&str, &str)]) -> Self {
        let mut hints = Self::default();
        known.iter().for_each(|(key, default)| hints.set(key, self.get(key).unwrap_or(default.as_bytes())));
        hints
    }
}
