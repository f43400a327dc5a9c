//! Entries of the portal table.

use std::marker::PhantomData;
use std::sync::Arc;

use super::slot::Slot;
use super::{Entry, EntryOptions, Kind, Match, Matching, NonMatching, PortalOptions};
use crate::queue::Search;
use crate::{Arrival, Error, EventQueue, Region, Unexpected, sys};

/// A numbered place that messages are sent to, with a list of [`Entry`]s that take them. Its entries keep it alive.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let region = Region::zeroed(5);
/// let _entry = portal.append(&region, Match::bits(1), EntryOptions::new(Access::Put))?;
/// queue.bind(*b"hello")?.put(.., Target::new(0, portal.index()).match_bits(1))?.wait()?;
/// assert_eq!(region.to_vec(), b"hello");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias("ptl_pt_index_t", "PtlPTFree"))]
pub struct Portal<K>(Arc<Slot>, PhantomData<K>);

impl<K: Kind> Portal<K> {
    pub(crate) fn new(queue: &EventQueue, options: PortalOptions) -> Result<Self, Error> {
        Ok(Self(Arc::new(Slot::new(queue, options, K::MATCHING)?), PhantomData))
    }

    /// What senders name in their [`Target`](crate::Target).
    pub fn index(&self) -> u32 {
        self.0.index
    }

    /// Refuses all messages from now on, and waits for those that are arriving.
    #[doc(alias = "PtlPTDisable")]
    pub fn disable(&self) -> Result<(), Error> {
        self.0.disable()
    }

    /// Takes messages again.
    #[doc(alias = "PtlPTEnable")]
    pub fn enable(&self) -> Result<(), Error> {
        self.0.enable()
    }

    fn look(&self, rule: Option<Match>) -> Result<Option<Unexpected>, Error> {
        Ok(if let Search::Seen(message) = self.0.search(rule, sys::PTL_SEARCH_ONLY)? { Some(message) } else { None })
    }

    fn take(&self, rule: Option<Match>) -> Result<Option<Arrival>, Error> {
        Ok(if let Search::Claimed(message) = self.0.search(rule, sys::PTL_SEARCH_DELETE)? {
            Some(message)
        } else {
            None
        })
    }
}

impl Portal<Matching> {
    /// Opens `region` to the messages that satisfy `rule` and that no earlier entry takes.
    #[doc(alias = "PtlMEAppend")]
    pub fn append(&self, region: &Region, rule: Match, options: EntryOptions<'_>) -> Result<Entry, Error> {
        Ok(Entry::new(self.0.append(region, Some(rule), options)?, Arc::clone(&self.0)))
    }

    /// The oldest [`Unexpected`] message that satisfies `rule`. It stays where it is.
    #[doc(alias("PtlMESearch", "PTL_SEARCH_ONLY"))]
    pub fn search(&self, rule: Match) -> Result<Option<Unexpected>, Error> {
        self.look(Some(rule))
    }

    /// Takes that message, so that no entry will match it. Its data is in its overflow entry, and its tag is 0.
    #[doc(alias = "PTL_SEARCH_DELETE")]
    pub fn claim(&self, rule: Match) -> Result<Option<Arrival>, Error> {
        self.take(Some(rule))
    }
}

impl Portal<NonMatching> {
    /// Opens `region` to all messages, once the earlier entries have gone.
    #[doc(alias = "PtlLEAppend")]
    pub fn append(&self, region: &Region, options: EntryOptions<'_>) -> Result<Entry, Error> {
        Ok(Entry::new(self.0.append(region, None, options)?, Arc::clone(&self.0)))
    }

    /// The oldest [`Unexpected`] message. It stays where it is.
    #[doc(alias = "PtlLESearch")]
    pub fn search(&self) -> Result<Option<Unexpected>, Error> {
        self.look(None)
    }

    /// Takes that message, so that no entry will match it. Its data is in its overflow entry, and its tag is 0.
    pub fn claim(&self) -> Result<Option<Arrival>, Error> {
        self.take(None)
    }
}
