//! What a queue tells the program.

use crate::{Failure, PhysicalId, Region, sys};

/// Something that has happened on the portals and descriptors of an [`EventQueue`](crate::EventQueue).
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let _entry = portal.append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::Put).use_once().tag(7))?;
/// queue.bind(vec![1; 8])?.put(.., Target::new(0, portal.index()))?.wait()?;
/// assert!(matches!(queue.wait()?, Event::Arrived(Arrival { tag: 7, .. })));
/// assert!(matches!(queue.wait()?, Event::Unlinked { tag: 7 }));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "ptl_event_t")]
#[non_exhaustive]
pub enum Event {
    /// A message has acted on an entry.
    Arrived(Arrival),
    /// A new entry has matched a message that came earlier. The data is in the overflow entry that took it, and is not
    /// copied to the new entry's region.
    #[doc(alias = "PTL_EVENT_PUT_OVERFLOW")]
    Matched(Arrival),
    /// Portals has unlinked an entry by itself, and has finished with its region.
    #[doc(alias("PTL_EVENT_AUTO_UNLINK", "PTL_EVENT_AUTO_FREE"))]
    Unlinked {
        /// The entry's [`tag`](crate::EntryOptions::tag).
        tag: u64,
    },
    /// A [`Transfer`](crate::Transfer) that asked for this event is done, and its `wait` returns at once.
    Done {
        /// The argument of [`Target::notify`](crate::Target::notify).
        tag: u64,
    },
    /// Flow control has disabled a portal. Make room, then [`enable`](crate::Portal::enable) it.
    Disabled {
        /// The portal's index.
        portal: u32,
    },
    /// The queue has overflowed. Transfers that were in flight may fail with
    /// [`Error::EventsLost`](crate::Error::EventsLost), and so does the unlinking of entries that can unlink themselves.
    #[doc(alias = "PTL_EQ_DROPPED")]
    Lost,
}

/// What a message does to an entry.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let _entry = portal.append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::Put))?;
/// queue.bind(vec![1; 8])?.put(.., Target::new(0, portal.index()))?.wait()?;
/// assert!(matches!(queue.wait()?, Event::Arrived(Arrival { operation: Operation::Put, .. })));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// It writes.
    Put,
    /// It reads.
    Get,
    /// It combines its data with the entry's.
    Atomic,
    /// It reads, and then combines or swaps.
    FetchAtomic,
}

impl Operation {
    /// The operation that an event is about, and whether the event is an overflow event.
    pub(super) fn of(kind: sys::ptl_event_kind_t) -> Option<(Self, bool)> {
        Some(match kind {
            sys::PTL_EVENT_PUT => (Self::Put, false),
            sys::PTL_EVENT_GET => (Self::Get, false),
            sys::PTL_EVENT_ATOMIC => (Self::Atomic, false),
            sys::PTL_EVENT_FETCH_ATOMIC => (Self::FetchAtomic, false),
            sys::PTL_EVENT_PUT_OVERFLOW => (Self::Put, true),
            sys::PTL_EVENT_GET_OVERFLOW => (Self::Get, true),
            sys::PTL_EVENT_ATOMIC_OVERFLOW => (Self::Atomic, true),
            sys::PTL_EVENT_FETCH_ATOMIC_OVERFLOW => (Self::FetchAtomic, true),
            _ => return None,
        })
    }
}

/// A message, as its target sees it.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let _entry = portal.append(&Region::zeroed(4), Match::any(), EntryOptions::new(Access::Put))?;
/// queue.bind(*b"truncated")?.put(.., Target::new(0, portal.index()).header(42))?.wait()?;
/// let Event::Arrived(arrival) = queue.wait()? else { unreachable!() };
/// assert_eq!((arrival.header, arrival.requested, arrival.length), (42, 9, 4));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Arrival {
    /// The entry's [`tag`](crate::EntryOptions::tag).
    pub tag: u64,
    /// What the message does.
    pub operation: Operation,
    /// The sender's rank, or `u32::MAX` on a physical interface.
    pub initiator: u32,
    /// The sender's id, on a physical interface.
    pub physical_initiator: Option<PhysicalId>,
    /// The sender's match bits.
    pub match_bits: u64,
    /// The sender's [`header`](crate::Target::header).
    pub header: u64,
    /// How many bytes the sender has asked to move.
    pub requested: usize,
    /// How many have been moved.
    pub length: usize,
    /// The region and the offset of those bytes; `None` if there are none, or Portals has not said where they are.
    pub location: Option<(Region, usize)>,
    /// Why the message has failed, if it has.
    pub failure: Option<Failure>,
}

impl Arrival {
    /// Copies the bytes at [`location`](Self::location), as they are now.
    pub fn to_vec(&self) -> Vec<u8> {
        let Some((region, offset)) = &self.location else { return Vec::new() };
        let mut bytes = vec![0; self.length];
        region.read(*offset, &mut bytes);
        bytes
    }
}

/// A message that lies in an overflow entry, and that no priority entry has claimed.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let _spare = portal.append(&Region::zeroed(64), Match::any(), EntryOptions::new(Access::Put).overflow())?;
/// queue.bind("early")?.put(.., Target::new(0, portal.index()).match_bits(7))?.wait()?;
/// assert_eq!(portal.search(Match::bits(7))?.unwrap().requested, 5);
/// assert_eq!(portal.claim(Match::bits(7))?.unwrap().to_vec(), b"early");
/// assert_eq!(portal.search(Match::any())?, None);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "PTL_EVENT_SEARCH")]
#[non_exhaustive]
pub struct Unexpected {
    /// As [`Arrival::initiator`].
    pub initiator: u32,
    /// As [`Arrival::physical_initiator`].
    pub physical_initiator: Option<PhysicalId>,
    /// The sender's match bits.
    pub match_bits: u64,
    /// How many bytes the sender has asked to move.
    pub requested: usize,
    /// How many the overflow entry has taken.
    pub length: usize,
    /// The sender's [`header`](crate::Target::header). For a get, it means nothing.
    pub header: u64,
}
