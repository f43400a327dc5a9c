//! Which handles of an address vector are still good.
//!
//! A [`Peer`](super::Peer) is a native handle and a stamp. Until a peer is removed, all have the address vector's own
//! id for a stamp, and one comparison admits them. From then on each is looked up, and each insertion has a stamp of
//! its own, so that a copy of a removed peer never names the one that has taken its handle.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::fid::{lock, unique_id};
use crate::{Error, Result, sys};

/// No stamp has this value.
const LOOK_UP: u64 = 0;

#[derive(Debug)]
pub(crate) struct Table {
    /// The stamp that needs no look-up, or [`LOOK_UP`].
    admits: AtomicU64,
    entries: Mutex<Entries>,
    /// Each native endpoint that is bound to the address vector has a clone.
    pub(crate) endpoints: Arc<()>,
}

#[derive(Debug, Default)]
struct Entries {
    /// Every address that the provider holds, removed or not.
    handles: HashMap<Box<[u8]>, sys::fi_addr_t>,
    /// The stamp and the address of each peer that has not been removed.
    peers: HashMap<sys::fi_addr_t, (u64, Box<[u8]>)>,
    /// The addresses of the others.
    removed: HashMap<sys::fi_addr_t, Box<[u8]>>,
    /// The second handles of peers on `shm` in this process: see [`super::linger::detour`].
    detours: HashMap<sys::fi_addr_t, sys::fi_addr_t>,
    /// Why the one peer of a connection cannot be reached now.
    refusal: Option<Error>,
}

impl Table {
    pub(super) fn new(id: u64) -> Self {
        Self { admits: id.into(), entries: Mutex::default(), endpoints: Arc::default() }
    }

    pub(super) fn bound(&self) -> usize {
        Arc::strong_count(&self.endpoints) - 1
    }

    #[inline]
    pub(super) fn admits(&self, stamp: u64) -> bool {
        // A thread that misses a removal passes a handle that is good: none is freed while another endpoint is bound.
        self.admits.load(Ordering::Relaxed) == stamp
    }

    /// The stamp of the peer that has `handle` now.
    #[cold]
    pub(super) fn stamp(&self, handle: sys::fi_addr_t) -> Result<u64> {
        let entries = lock(&self.entries);
        if let Some(refusal) = &entries.refusal {
            return Err(refusal.clone());
        }
        entries.peers.get(&handle).map(|&(stamp, _)| stamp).ok_or(super::STRANGER)
    }

    /// The handle of an address that the provider holds already.
    pub(super) fn handle(&self, address: &[u8]) -> Option<sys::fi_addr_t> {
        lock(&self.entries).handles.get(address).copied()
    }

    pub(super) fn add_detour(&self, handle: sys::fi_addr_t, detour: sys::fi_addr_t) {
        let mut entries = lock(&self.entries);
        self.admits.store(LOOK_UP, Ordering::Relaxed);
        entries.detours.insert(handle, detour);
    }

    /// The handle that operations go to.
    #[cold]
    pub(super) fn destination(&self, handle: sys::fi_addr_t) -> sys::fi_addr_t {
        lock(&self.entries).detours.get(&handle).copied().unwrap_or(handle)
    }

    /// Gives the peer's stamp.
    pub(super) fn insert(&self, handle: sys::fi_addr_t, address: &[u8]) -> u64 {
        let mut entries = lock(&self.entries);
        if let Some(&(stamp, _)) = entries.peers.get(&handle) {
            return stamp;
        }
        let stamp = match self.admits.load(Ordering::Relaxed) {
            LOOK_UP => unique_id(),
            stamp => stamp,
        };
        if let Some(earlier) = entries.removed.remove(&handle) {
            entries.handles.remove(&earlier);
        }
        entries.handles.insert(address.into(), handle);
        entries.peers.insert(handle, (stamp, address.into()));
        stamp
    }

    pub(super) fn remove(&self, handle: sys::fi_addr_t) {
        let mut entries = lock(&self.entries);
        self.admits.store(LOOK_UP, Ordering::Relaxed);
        if let Some((_, address)) = entries.peers.remove(&handle) {
            entries.removed.insert(handle, address);
        }
    }

    /// The removed peers that the provider still holds.
    pub(super) fn removed(&self) -> Vec<sys::fi_addr_t> {
        lock(&self.entries).removed.keys().copied().collect()
    }

    /// Notes that the provider lets go of a removed peer. Gives its second handle, if it has one.
    pub(super) fn forget(&self, handle: sys::fi_addr_t) -> Option<sys::fi_addr_t> {
        let mut entries = lock(&self.entries);
        if let Some(address) = entries.removed.remove(&handle) {
            entries.handles.remove(&address);
        }
        entries.detours.remove(&handle)
    }

    /// For a connection: admits the peer with this stamp, or refuses it with this error.
    pub(crate) fn set_state(&self, state: Result<u64>) {
        let mut entries = lock(&self.entries);
        self.admits.store(*state.as_ref().unwrap_or(&LOOK_UP), Ordering::Relaxed);
        entries.refusal = state.err();
    }
}
