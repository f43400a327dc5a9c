//! What deaths and revoking have done to a communicator.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::*};

use mpi_base::{Error, Result, error};

use crate::route::ContextOffset;

/// None ever goes away.
#[derive(Clone, Copy)]
pub(crate) enum Trouble {
    /// A member has died, so no further collective begins.
    Death = 1,
    /// Those that were under way then have had their time, and fail too.
    Broken = 2,
    /// All but agreeing and shrinking fails.
    Revoked = 4,
}

/// A communicator shares it with its engine. Any thread may read it, and it changes only under the engine's lock.
#[derive(Default)]
pub struct Condition {
    troubles: AtomicU8,
    is_fragile: AtomicBool,
    is_freed: AtomicBool,
    /// Whether its id is free too, so that nothing is under way on it.
    is_vacated: AtomicBool,
    /// That which names the first member to die.
    first_death: OnceLock<Error>,
}

impl Condition {
    /// Whether nothing has happened to it.
    #[inline(always)]
    pub fn is_sound(&self) -> bool {
        self.troubles.load(Relaxed) == 0
    }

    /// Fails unless it [`is_sound`](Self::is_sound).
    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        if self.is_sound() { Ok(()) } else { Err(self.error()) }
    }

    /// Whether it is known to have been revoked.
    #[inline]
    pub fn is_revoked(&self) -> bool {
        self.has(Trouble::Revoked)
    }

    /// Whether the collectives that are under way have to give up.
    #[inline(always)]
    pub fn is_broken(&self) -> bool {
        self.troubles.load(Acquire) > Trouble::Death as u8
    }

    /// Whether the communicator is gone.
    pub fn is_freed(&self) -> bool {
        self.is_freed.load(Relaxed)
    }

    /// For the communicator of a window or a file, which nobody could revoke: a death ends all its messages.
    pub fn make_fragile(&self) {
        self.is_fragile.store(true, Relaxed);
    }

    /// The error of a call that its trouble keeps from ending.
    #[cold]
    pub fn error(&self) -> Error {
        let death = (!self.is_revoked()).then(|| self.first_death.get().cloned()).flatten();
        death.unwrap_or_else(|| error!(Revoked, "the communicator has been revoked"))
    }

    #[inline]
    pub(crate) fn has(&self, trouble: Trouble) -> bool {
        self.troubles.load(Acquire) & trouble as u8 != 0
    }

    /// True if that is news.
    pub(crate) fn add(&self, trouble: Trouble) -> bool {
        self.troubles.fetch_or(trouble as u8, AcqRel) & trouble as u8 == 0
    }

    pub(crate) fn note_death(&self, error: impl FnOnce() -> Error) {
        self.first_death.get_or_init(error);
        self.add(Trouble::Death);
    }

    pub(crate) fn note_freed(&self) {
        self.is_freed.store(true, Relaxed);
    }

    pub(crate) fn note_vacated(&self) {
        self.is_vacated.store(true, Relaxed);
    }

    pub(crate) fn is_vacated(&self) -> bool {
        self.is_vacated.load(Relaxed)
    }

    /// Whether no receive at an offset can succeed any more.
    pub(crate) fn closes(&self, offset: ContextOffset) -> bool {
        use ContextOffset::*;
        match offset {
            // The members of a new communicator may all be alive, and only their caller knows who they are.
            Creation | Recovery => false,
            Collective | WithinGroup | Check => self.is_broken(),
            PointToPoint | Pairing | Partitions => {
                self.is_revoked() || (self.is_broken() && self.is_fragile.load(Relaxed))
            }
        }
    }
}
