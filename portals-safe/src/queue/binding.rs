//! What a queue keeps of an operation that the program has dropped.

use crate::nic::Owned;
use crate::{Counter, Region};

/// A descriptor without its queue, so that the queue can keep it.
#[derive(Debug)]
pub(crate) struct Binding {
    pub handle: Owned,
    /// Never handed out, so that its bytes can be lent as a slice.
    pub memory: Region,
    pub counter: Option<Counter>,
}

impl Binding {
    /// Leaves everything that Portals may still use to the closing of the interface.
    pub fn abandon(&self) {
        self.handle.abandon();
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        if !self.handle.release() {
            self.counter.iter().for_each(|counter| counter.0.abandon());
            self.handle.nic.bury(self.memory.clone());
        }
    }
}
