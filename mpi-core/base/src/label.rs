//! How a language binding knows an object of the core.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The kinds of object that take attributes or error handlers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A communicator.
    Communicator,
    /// A datatype.
    Datatype,
    /// A window.
    Window,
    /// A file.
    File,
    /// A session.
    Session,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Communicator => "communicator",
            Self::Datatype => "datatype",
            Self::Window => "window",
            Self::File => "file",
            Self::Session => "session",
        })
    }
}

/// The number by which a language binding knows an object. The core only hands it to that binding's callbacks.
#[derive(Default)]
pub struct Label(AtomicU32);

impl Label {
    /// The number, or zero before one is set.
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Sets the number.
    pub fn set(&self, label: u32) {
        self.0.store(label, Relaxed);
    }
}
