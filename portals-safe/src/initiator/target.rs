//! Where an operation goes.

use crate::PhysicalId;
use crate::nic::Address;

/// The process, the portal and the place that an operation is for, and what it tells each side.
///
/// ```
/// use portals_safe::Target;
/// let slot = Target::new(3, 0).match_bits(0xbeef).offset(64).header(1);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Target {
    pub(super) process: Address,
    pub(super) portal: u32,
    pub(super) match_bits: u64,
    pub(super) offset: usize,
    pub(super) header: u64,
    pub(super) acknowledged: bool,
    pub(super) notify: Option<u64>,
}

impl Target {
    /// The portal with this index on this rank. Match bits, offset and header are 0.
    pub fn new(rank: u32, portal: u32) -> Self {
        Self::at(Address::Rank(rank), portal)
    }

    /// As [`new`](Self::new), for a [physical interface](crate::Portals::physical_interface).
    pub fn physical(id: PhysicalId, portal: u32) -> Self {
        Self::at(Address::Physical(id), portal)
    }

    fn at(process: Address, portal: u32) -> Self {
        Self { process, portal, match_bits: 0, offset: 0, header: 0, acknowledged: true, notify: None }
    }

    /// What the entries of a matching interface compare.
    pub fn match_bits(self, match_bits: u64) -> Self {
        Self { match_bits, ..self }
    }

    /// Where in the entry's region to begin, in bytes.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// A word for the target's [`Arrival`](crate::Arrival). A get carries none.
    #[doc(alias = "hdr_data")]
    pub fn header(self, header: u64) -> Self {
        Self { header, ..self }
    }

    /// Makes a put or an atomic done as soon as its buffer is free. The sender never learns what the target did.
    #[doc(alias = "PTL_NO_ACK_REQ")]
    pub fn unacknowledged(self) -> Self {
        Self { acknowledged: false, ..self }
    }

    /// Posts [`Event::Done`](crate::Event::Done) with this tag to the sender's queue, for programs with one event loop.
    pub fn notify(self, tag: u64) -> Self {
        Self { notify: Some(tag), ..self }
    }
}
