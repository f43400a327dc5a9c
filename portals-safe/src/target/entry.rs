//! List entries and match entries.

use std::sync::Arc;

use super::slot::Slot;
use crate::handle::lock;
use crate::queue::{Key, Link};
use crate::{Error, Failed};

/// A [`Region`](crate::Region) that is open to messages. Dropping it unlinks it, unless Portals has done that already.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let entry = portal.append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::Put).use_once())?;
/// assert!(entry.is_linked()?);
/// queue.bind(vec![1; 8])?.put(.., Target::new(0, portal.index()))?.wait()?;
/// assert!(!entry.is_linked()?);
/// # Ok::<(), Error>(())
/// ```
///
/// Only a successful append makes one, so there is no empty entry to unlink.
///
/// ```compile_fail,E0599
/// portals_safe::Entry::default().unlink();
/// ```
#[derive(Debug)]
#[doc(alias("ptl_handle_me_t", "ptl_handle_le_t"))]
#[must_use = "dropping an entry unlinks it; see `detach`"]
pub struct Entry {
    key: Key,
    unlink_on_drop: bool,
    portal: Arc<Slot>,
}

/// Who has unlinked an entry.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let entry = portal.append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::Put).use_once())?;
/// assert_eq!(entry.unlink()?, Removal::Cancelled);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Removal {
    /// [`Entry::unlink`] has.
    Cancelled,
    /// Portals has, because the entry was used up. The queue has the events, or will.
    UsedUp,
}

impl Entry {
    pub(super) fn new(key: Key, portal: Arc<Slot>) -> Self {
        Self { key, unlink_on_drop: true, portal }
    }

    /// Whether the entry still takes messages, by the events so far.
    pub fn is_linked(&self) -> Result<bool, Error> {
        match self.portal.queue.0.lock_current()?.entries[&self.key].link {
            Link::Unknown => Err(Error::EventsLost),
            link => Ok(matches!(link, Link::Linked(_))),
        }
    }

    /// Unlinks the entry, and says whether a message came first.
    ///
    /// It fails with `PTL_IN_USE` while a message is arriving, and while an overflow entry holds one that nobody has
    /// claimed. An entry that is dropped in that state stays linked until its portal's next append, drop of an entry, or
    /// end finds it idle.
    #[doc(alias("PtlMEUnlink", "PtlLEUnlink"))]
    pub fn unlink(mut self) -> Result<Removal, Failed<Self>> {
        match self.portal.unlink(self.key) {
            Ok(was_linked) => {
                self.unlink_on_drop = false;
                Ok(if was_linked { Removal::Cancelled } else { Removal::UsedUp })
            }
            Err(error) => Err(Failed { error, value: self }),
        }
    }

    /// Leaves the entry linked until it is used up, or its portal is freed. It no longer keeps the portal alive.
    pub fn detach(mut self) {
        self.unlink_on_drop = false;
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if self.unlink_on_drop {
            lock(&self.portal.stubborn).push(self.key);
            self.portal.retry_stubborn();
        }
        let mut ledger = self.portal.queue.0.lock();
        ledger.entries.entry(self.key).and_modify(|entry| entry.is_held = false);
        ledger.remove_entry_if_finished(self.key);
    }
}
