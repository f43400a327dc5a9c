//! Peers that come and go: being answered by a stranger, removing a peer, and giving up on one.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::{Endpoint, role};
use crate::{Buffer, Error, Peer, Result, sys};

/// The peers whose latest operation the provider has refused.
pub(super) struct Stalls {
    patience: Duration,
    /// The times of the first and the latest refusal in a row.
    refused: HashMap<sys::fi_addr_t, (Instant, Instant)>,
}

impl Stalls {
    #[cold]
    fn note(&mut self, peer: sys::fi_addr_t, result: Result<()>) -> Result<()> {
        if !matches!(result, Err(Error::Again)) {
            self.refused.remove(&peer);
            return result;
        }
        let now = Instant::now();
        let (first, latest) = self.refused.entry(peer).or_insert((now, now));
        // A program that has not tried for so long has learnt nothing about the peer meanwhile.
        if now - *latest > self.patience {
            *first = now;
        }
        *latest = now;
        if now - *first >= self.patience { Err(Error::Unreachable(self.patience)) } else { result }
    }
}

impl<T, R: role::Role> Endpoint<T, R> {
    /// Chains this endpoint's address in front of `message`, for [`crate::AddressVector::insert_sender`] at a receiver
    /// that does not know it. The address takes up to 258 bytes, and one part.
    pub fn with_return_address(&self, message: Buffer) -> Result<Buffer> {
        let address = self.address()?;
        let len = address.as_bytes().len() as u16;
        Ok(self.buffer_from(&[&len.to_le_bytes(), address.as_bytes()].concat())?.chain(message))
    }

    /// Removes a peer from the address vector. Every copy of it is refused from then on, on all endpoints, and its
    /// messages have no source. Operations in flight go on. Inserting its address again gives a new peer.
    ///
    /// The provider's own entry is freed, by this call or a later one, when no operation has it and this is the only
    /// endpoint of the address vector. It is kept for that address on `shm`, `sockets` and hardware other than `verbs`,
    /// and under [`crate::Caps::SOURCE`] or [`crate::Caps::DIRECTED_RECV`]. After the first removal, each operation
    /// looks its peer up under a lock.
    ///
    /// ```
    #[doc = loopback!()]
    /// endpoint.remove_peer(me)?;
    /// assert!(matches!(endpoint.inject(me, b"hello"), Err(Error::Invalid(_))));
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "fi_av_remove")]
    pub fn remove_peer(&mut self, peer: Peer) -> Result<()> {
        self.peers.retire(peer)?;
        if let Some(stalls) = &mut self.stalls {
            stalls.refused.remove(&peer.raw);
        }
        if self.contexts.is_some() {
            // Its siblings may be posting.
            return Ok(());
        }
        // SAFETY: the endpoint is bound, and is borrowed so that it cannot post.
        unsafe { self.peers.release_retired(self.in_flight.peers()) }
    }

    /// Makes [`Error::Again`] an [`Error::Unreachable`] once the provider has refused every operation with one peer for
    /// `patience`, with no pause as long as that between two tries. A provider that connects, such as `tcp`, says no
    /// more than `Again` of a peer that is dead, and says the same of one that is too busy to poll. The default is
    /// `None`.
    pub fn give_up_after(&mut self, patience: Option<Duration>) {
        self.stalls = patience.map(|patience| Box::new(Stalls { patience, refused: HashMap::new() }));
    }

    /// Applies [`Endpoint::give_up_after`] to the provider's answer.
    #[inline]
    pub(crate) fn answered(&mut self, peer: sys::fi_addr_t, result: Result<()>) -> Result<()> {
        match &mut self.stalls {
            None => result,
            Some(stalls) => stalls.note(peer, result),
        }
    }
}
