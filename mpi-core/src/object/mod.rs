//! What communicators, datatypes and windows have alike: a handle, a name, attributes and hints.

pub(crate) mod attribute;
pub(crate) mod info;

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The kinds of object that take attributes or error handlers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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

/// A mutex that does not poison. No user code runs under one, so an exception cannot leave its value half changed.
#[derive(Default)]
pub struct Guarded<T>(Mutex<T>);

impl<T> Guarded<T> {
    /// Guards a value.
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// Takes the lock, unless it is held.
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }

    /// Takes the lock.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The name that a user gives to an object.
pub type Name = Guarded<Vec<u8>>;
