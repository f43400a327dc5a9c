//! Info objects: keys and values, in the order in which they were first set.

use crate::{Result, ensure, error};

/// A set of hints. Keys and values are bytes, since a value may be a file name.
#[derive(Clone, Debug, Default)]
pub struct Info(Vec<(Vec<u8>, Vec<u8>)>);

impl Info {
    /// Sets a key.
    pub fn set(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let (key, value) = (key.as_ref(), value.as_ref().to_vec());
        match self.position(key) {
            Some(index) => self.0[index].1 = value,
            None => self.0.push((key.to_vec(), value)),
        }
    }

    /// The value of a key.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.position(key.as_ref()).map(|index| &*self.0[index].1)
    }

    /// Whether a key is set to `true`.
    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.trim_ascii() == b"true")
    }

    /// Removes a key.
    pub fn delete(&mut self, key: &[u8]) -> Result<()> {
        let index =
            self.position(key).ok_or_else(|| error!(InfoNokey, "there is no key \"{}\"", key.escape_ascii()))?;
        self.0.remove(index);
        Ok(())
    }

    /// Leaves out the values that are too long for a binding. A part of a name or of a command would mislead.
    pub fn within(mut self, longest: usize) -> Self {
        self.0.retain(|(_, value)| value.len() <= longest);
        self
    }

    /// The number of keys.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The key at a position.
    pub fn nth_key(&self, n: i32) -> Result<&[u8]> {
        ensure!((n as usize) < self.0.len(), Arg, "n is {n}, but the info object has {} keys", self.0.len());
        Ok(&self.0[n as usize].0)
    }

    /// Takes over the values of those keys of `given` that are among the `known` hints.
    pub(crate) fn adopt(&mut self, given: &Self, known: &[(&str, &str)]) {
        for (key, _) in known {
            if let Some(value) = given.get(key) {
                self.set(key, value);
            }
        }
    }

    /// The `known` hints: as they are set here, or else with their defaults.
    pub(crate) fn over_defaults(&self, known: &[(&str, &str)]) -> Self {
        let entry = |&(key, default): &(&str, &str)| (key.into(), self.get(key).unwrap_or(default.as_bytes()).into());
        Self(known.iter().map(entry).collect())
    }

    fn position(&self, key: &[u8]) -> Option<usize> {
        self.0.iter().position(|(each, _)| each == key)
    }
}
