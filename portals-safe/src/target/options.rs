//! Descriptions of portals and entries.

use std::ffi::c_uint;

use crate::nic::Address;
use crate::{Counter, PhysicalId, sys};

/// How to allocate a [`Portal`](crate::Portal).
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, _) = include!("../../double/alone.rs");
/// let portal = interface.portal(&queue, PortalOptions::new().index(5).flow_control())?;
/// assert_eq!(portal.index(), 5);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct PortalOptions {
    pub(super) index: Option<u32>,
    pub(super) flow_control: bool,
}

impl PortalOptions {
    /// Any free index, and no flow control.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks for this index, which senders can then know in advance.
    pub fn index(self, index: u32) -> Self {
        Self { index: Some(index), ..self }
    }

    /// Disables the portal when a message finds no entry or no room for its events, instead of dropping that message
    /// alone. Later messages then cannot overtake it.
    #[doc(alias = "PTL_PT_FLOWCTRL")]
    pub fn flow_control(self) -> Self {
        Self { flow_control: true, ..self }
    }
}

/// What other processes may do to an entry's region. An atomic operation is a put; one that fetches is both.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let _entry = portal.append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::Get))?;
/// let failed = queue.bind(vec![1])?.put(.., Target::new(0, portal.index()))?.wait().unwrap_err();
/// assert!(matches!(failed.error, Error::Delivery(Failure::Forbidden)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Write.
    Put,
    /// Read.
    Get,
    /// Both.
    PutAndGet,
}

/// How an [`Entry`](crate::Entry) behaves.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let options = EntryOptions::new(Access::Put).use_once().user(interface.user()?).tag(1);
/// let receive = portal.append(&Region::zeroed(1024), Match::bits(7), options)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct EntryOptions<'a> {
    access: Access,
    pub(super) tag: u64,
    pub(super) use_once: bool,
    pub(super) overflow: bool,
    pub(super) quiet: bool,
    pub(super) user: Option<u32>,
    pub(super) counter: Option<&'a Counter>,
    count_bytes: bool,
}

impl<'a> EntryOptions<'a> {
    /// An entry on the priority list that stays until it is unlinked, is open to every user, and has the tag 0.
    pub fn new(access: Access) -> Self {
        Self {
            access,
            tag: 0,
            use_once: false,
            overflow: false,
            quiet: false,
            user: None,
            counter: None,
            count_bytes: false,
        }
    }

    /// What the entry's events carry, to tell it from others.
    pub fn tag(self, tag: u64) -> Self {
        Self { tag, ..self }
    }

    /// Has Portals unlink the entry after one message.
    #[doc(alias("PTL_ME_USE_ONCE", "PTL_LE_USE_ONCE"))]
    pub fn use_once(self) -> Self {
        Self { use_once: true, ..self }
    }

    /// Puts the entry on the overflow list, where it takes the messages that no priority entry wants. Priority entries
    /// that come later claim them, with [`Event::Matched`](crate::Event::Matched).
    #[doc(alias = "PTL_OVERFLOW_LIST")]
    pub fn overflow(self) -> Self {
        Self { overflow: true, ..self }
    }

    /// Leaves out the entry's `Arrived` and `Unlinked` events, which pile up if nobody reads them.
    pub fn quiet(self) -> Self {
        Self { quiet: true, ..self }
    }

    /// Admits only the messages of this [`user`](crate::Interface::user).
    pub fn user(self, user: u32) -> Self {
        Self { user: Some(user), ..self }
    }

    /// Adds 1 to `counter` for each message that arrives or is matched.
    pub fn count(self, counter: &'a Counter) -> Self {
        Self { counter: Some(counter), count_bytes: false, ..self }
    }

    /// Adds the length of each such message instead.
    pub fn count_bytes(self, counter: &'a Counter) -> Self {
        Self { counter: Some(counter), count_bytes: true, ..self }
    }

    /// The option bits of a match entry if there is a `rule`, and otherwise those of a list entry.
    pub(super) fn to_bits(self, rule: Option<&Match>) -> c_uint {
        // The ledger needs the messages of an entry that can unlink itself, even if the program does not.
        let silent = self.quiet && !self.use_once && rule.is_none_or(|rule| rule.min_free.is_none());
        let counts = self.counter.is_some();
        let table = [
            (true, sys::PTL_LE_EVENT_LINK_DISABLE, sys::PTL_ME_EVENT_LINK_DISABLE),
            (self.access != Access::Get, sys::PTL_LE_OP_PUT, sys::PTL_ME_OP_PUT),
            (self.access != Access::Put, sys::PTL_LE_OP_GET, sys::PTL_ME_OP_GET),
            (self.use_once, sys::PTL_LE_USE_ONCE, sys::PTL_ME_USE_ONCE),
            (silent, sys::PTL_LE_EVENT_COMM_DISABLE, sys::PTL_ME_EVENT_COMM_DISABLE),
            (counts, sys::PTL_LE_EVENT_CT_COMM, sys::PTL_ME_EVENT_CT_COMM),
            (counts, sys::PTL_LE_EVENT_CT_OVERFLOW, sys::PTL_ME_EVENT_CT_OVERFLOW),
            (self.count_bytes, sys::PTL_LE_EVENT_CT_BYTES, sys::PTL_ME_EVENT_CT_BYTES),
            (rule.is_some_and(|rule| rule.min_free.is_some()), 0, sys::PTL_ME_MANAGE_LOCAL),
            (rule.is_some_and(|rule| rule.whole), 0, sys::PTL_ME_NO_TRUNCATE),
        ];
        table.into_iter().filter(|row| row.0).fold(0, |bits, (_, le, me)| bits | if rule.is_some() { me } else { le })
    }
}

/// Which messages a match entry takes, and where it puts them.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// // From rank 0, with 3 in the upper half of the bits, one message after another.
/// let rule = Match::bits(3 << 32).ignoring(0xffff_ffff).from(0).packed(256);
/// let inbox = portal.append(&Region::zeroed(4096), rule, EntryOptions::new(Access::Put))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Match {
    pub(super) bits: u64,
    pub(super) ignored: u64,
    pub(super) source: Option<Address>,
    pub(super) min_free: Option<usize>,
    whole: bool,
}

impl Match {
    /// Every message.
    pub fn any() -> Self {
        Self::bits(0).ignoring(u64::MAX)
    }

    /// Messages with these match bits.
    pub fn bits(bits: u64) -> Self {
        Self { bits, ignored: 0, source: None, min_free: None, whole: false }
    }

    /// Leaves the bits in `mask` out of the comparison.
    pub fn ignoring(self, mask: u64) -> Self {
        Self { ignored: mask, ..self }
    }

    /// Only messages of this rank.
    pub fn from(self, rank: u32) -> Self {
        Self { source: Some(Address::Rank(rank)), ..self }
    }

    /// Only messages of this process, on a [physical interface](crate::Portals::physical_interface).
    pub fn from_physical(self, id: PhysicalId) -> Self {
        Self { source: Some(Address::Physical(id)), ..self }
    }

    /// The part that tells messages apart, without what it says of a region.
    pub(super) fn for_search(self) -> Self {
        Self { min_free: None, whole: false, ..self }
    }

    /// Only messages that fit. Without this, a longer one is cut short.
    #[doc(alias = "PTL_ME_NO_TRUNCATE")]
    pub fn whole(self) -> Self {
        Self { whole: true, ..self }
    }

    /// Places each message after the last, whatever offset its sender names. Portals unlinks the entry when fewer than
    /// `min_free` bytes are left.
    #[doc(alias = "PTL_ME_MANAGE_LOCAL")]
    pub fn packed(self, min_free: usize) -> Self {
        Self { min_free: Some(min_free), ..self }
    }
}
