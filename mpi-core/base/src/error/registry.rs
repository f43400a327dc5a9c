//! The error classes, codes and strings that users add.

use std::collections::BTreeMap;

use crate::{Result, ensure, error};

struct Entry {
    class: i32,
    /// Of a class, how many codes it has beside itself.
    codes: usize,
    text: Option<Vec<u8>>,
}

/// The users' error codes of one ABI. A class is a code that is its own class.
pub struct ErrorRegistry {
    last_predefined: i32,
    entries: BTreeMap<i32, Entry>,
}

impl ErrorRegistry {
    /// An empty registry, whose codes lie above the ABI's `MPI_ERR_LASTCODE`.
    pub const fn new(last_predefined: i32) -> Self {
        Self { last_predefined, entries: BTreeMap::new() }
    }

    /// The largest code in use.
    pub fn last_used(&self) -> i32 {
        self.entries.last_key_value().map_or(self.last_predefined, |(&code, _)| code)
    }

    /// Adds a code of the given class, or else a new class.
    pub fn add(&mut self, class: Option<i32>) -> Result<i32> {
        if let Some(class) = class.filter(|class| !(1..=self.last_predefined).contains(class)) {
            ensure!(self.class_of(class) == Some(class), Arg, "{class} is not an error class");
        }
        let code = self.last_used().checked_add(1).ok_or_else(|| error!(Other, "all error codes are in use"))?;
        self.entries.insert(code, Entry { class: class.unwrap_or(code), codes: 0, text: None });
        if let Some(class) = class.and_then(|class| self.entries.get_mut(&class)) {
            class.codes += 1;
        }
        Ok(code)
    }

    /// The class of a code that a user added.
    pub fn class_of(&self, code: i32) -> Option<i32> {
        self.entries.get(&code).map(|entry| entry.class)
    }

    /// The string of a code that a user added; empty where none is set.
    pub fn text_of(&self, code: i32) -> Option<&[u8]> {
        self.entries.get(&code).map(|entry| entry.text.as_deref().unwrap_or_default())
    }

    /// Sets the string of a code.
    pub fn set_text(&mut self, code: i32, text: &[u8]) -> Result<()> {
        self.entry(code)?.text = Some(text.to_vec());
        Ok(())
    }

    /// Removes the string of a code.
    pub fn remove_text(&mut self, code: i32) -> Result<()> {
        ensure!(self.entry(code)?.text.take().is_some(), Arg, "error code {code} has no string");
        Ok(())
    }

    /// Removes a class that has no codes and no string left.
    pub fn remove_class(&mut self, class: i32) -> Result<()> {
        ensure!(self.entry(class)?.class == class, Arg, "{class} is an error code, not a class");
        ensure!(self.entry(class)?.codes == 0, Arg, "error class {class} still has codes; remove them first");
        self.remove(class)
    }

    /// Removes a code that has no string left.
    pub fn remove_code(&mut self, code: i32) -> Result<()> {
        let class = self.entry(code)?.class;
        ensure!(class != code, Arg, "{code} is an error class, not a code");
        self.remove(code)?;
        self.entries.entry(class).and_modify(|class| class.codes -= 1);
        Ok(())
    }

    fn remove(&mut self, code: i32) -> Result<()> {
        ensure!(self.entry(code)?.text.is_none(), Arg, "error code {code} still has a string; remove that first");
        self.entries.remove(&code);
        Ok(())
    }

    fn entry(&mut self, code: i32) -> Result<&mut Entry> {
        self.entries.get_mut(&code).ok_or_else(|| error!(Arg, "{code} is not an error code that the program added"))
    }
}
