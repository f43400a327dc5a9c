//! How a peer's memory is named on the wire, and here.

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::error::{at_most, ensure};
use crate::fid::OwnedFid;
use crate::port::Port;
use crate::{Domain, Flags, MrMode, Peer, Result, sys};

/// The base address and the length come before the provider's key, little-endian.
const HEADER: usize = 16;

/// All that a peer needs to reach a region, whatever the `mr_mode`: 24 bytes, or more under [`MrMode::RAW`].
///
/// ```
#[doc = loopback!()]
/// let region = endpoint.region(4096, Access::REMOTE)?;
/// let on_the_wire = region.key().as_bytes().to_vec();
/// assert_eq!(RegionKey::from_bytes(&on_the_wire)?.size(), 4096);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RegionKey {
    bytes: [u8; Self::MAX_BYTES],
    len: usize,
}

impl RegionKey {
    /// The most bytes that a key takes.
    pub const MAX_BYTES: usize = HEADER + 64;

    /// The bytes to send to a peer.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Reads what [`RegionKey::as_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ensure((HEADER + 1..=Self::MAX_BYTES).contains(&bytes.len()), "the bytes are not a region key: wrong length")?;
        let mut key = Self { bytes: [0; Self::MAX_BYTES], len: bytes.len() };
        key.bytes[..bytes.len()].copy_from_slice(bytes);
        // A target adds the region's own address before it checks a range, and misses a sum that wraps round.
        ensure(
            key.word(0).saturating_add(key.word(1)) <= isize::MAX as u64,
            "the bytes are not a region key: its range lies beyond any memory",
        )?;
        Ok(key)
    }

    /// The length of the region, in bytes.
    pub fn size(&self) -> usize {
        self.word(1) as usize
    }

    pub(crate) fn of(domain: &Domain, region: &OwnedFid<sys::fid_mr>, start: NonNull<u8>, len: usize) -> Result<Self> {
        let mode = domain.0.mr_mode;
        let mut bytes = [0; Self::MAX_BYTES];
        let mut base = if mode.contains(MrMode::VIRT_ADDR) { start.addr().get() as u64 } else { 0 };
        let mut key_size = 8;
        if mode.contains(MrMode::RAW) {
            key_size = Self::MAX_BYTES - HEADER;
            let raw_key = bytes[HEADER..].as_mut_ptr();
            let mut attr = sys::fi_mr_raw_attr { flags: 0, base_addr: &mut base, raw_key, key_size: &mut key_size };
            // SAFETY: this is the command's struct, and `key_size` is the room at `raw_key`.
            unsafe { region.control("fi_mr_raw_attr", sys::FI_GET_RAW_MR, &mut attr) }?;
            at_most("the length of the raw key", key_size, Self::MAX_BYTES - HEADER)?;
        } else {
            // SAFETY: the region is open.
            let key = unsafe { (*region.as_ptr()).key };
            ensure(key != sys::FI_KEY_NOTAVAIL, "the provider gave the region no key: ask for Caps::RMA in the hints")?;
            bytes[HEADER..][..8].copy_from_slice(&key.to_le_bytes());
        }
        bytes[..8].copy_from_slice(&base.to_le_bytes());
        bytes[8..HEADER].copy_from_slice(&(len as u64).to_le_bytes());
        Ok(Self { bytes, len: HEADER + key_size })
    }

    fn word(&self, index: usize) -> u64 {
        u64::from_le_bytes(self.bytes.as_chunks().0[index])
    }
}

impl fmt::Debug for RegionKey {
    /// Leaves out the key itself, which is a secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegionKey").field("size", &self.size()).finish_non_exhaustive()
    }
}

/// A raw key that is mapped into a domain.
#[derive(Debug)]
pub(crate) struct Mapping {
    key: u64,
    domain: Domain,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the command takes the key, which no operation holds any longer. A failure leaves nothing to try.
        let _ = unsafe { self.domain.0.fid.control("fi_mr_unmap_key", sys::FI_UNMAP_KEY, &mut self.key) };
    }
}

/// A peer's region, as the target of reads, writes and atomic operations. Offsets count from its first byte.
///
/// ```
#[doc = loopback!()]
/// let region = endpoint.region(8, Access::REMOTE)?;
/// let remote = endpoint.remote(me, region.key())?;
/// assert!(matches!(endpoint.inject_write(&remote, 6, b"too far"), Err(Error::TooLarge { .. })));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct RemoteRegion {
    pub(crate) peer: Peer,
    base: u64,
    size: usize,
    pub(crate) key: u64,
    pub(crate) mapping: Option<Arc<Mapping>>,
    pub(crate) flags: Flags,
}

impl RemoteRegion {
    pub(crate) fn new(port: &Port, peer: Peer, key: &RegionKey) -> Result<Self> {
        const FOREIGN: &str = "the region key is from another provider";
        port.peers.resolve(peer)?;
        let domain = port.domain();
        let mut remote =
            Self { peer, base: key.word(0), size: key.size(), key: key.word(2), mapping: None, flags: Flags::empty() };
        if domain.0.mr_mode.contains(MrMode::RAW) {
            let mut copy = key.bytes;
            let (raw_key, key_size) = (copy[HEADER..].as_mut_ptr(), key.len - HEADER);
            ensure(key_size <= domain.info().domain().mr_key_size, FOREIGN)?;
            let mut map =
                sys::fi_mr_map_raw { flags: 0, base_addr: remote.base, raw_key, key_size, key: &mut remote.key };
            // SAFETY: this is the command's struct, and its pointers outlive the call.
            unsafe { domain.0.fid.control("fi_mr_map_raw", sys::FI_MAP_RAW_MR, &mut map) }?;
            remote.mapping = Some(Arc::new(Mapping { key: remote.key, domain: domain.clone() }));
            if !domain.0.mr_mode.contains(MrMode::VIRT_ADDR) {
                remote.base = 0;
            }
        } else {
            ensure(key.len == HEADER + 8, FOREIGN)?;
        }
        Ok(remote)
    }

    /// The same region, for reads, writes and atomic operations with these flags.
    #[must_use]
    pub fn flags(&self, flags: Flags) -> Self {
        Self { flags: flags & Flags::all(), ..self.clone() }
    }

    /// The peer that has the region.
    pub fn peer(&self) -> Peer {
        self.peer
    }

    /// The length of the region, in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The provider's address for `len` bytes at `offset`.
    #[inline]
    pub(crate) fn address(&self, offset: usize, len: usize) -> Result<u64> {
        at_most("the end of the range in the peer's region", offset.saturating_add(len), self.size)?;
        Ok(self.base + offset as u64)
    }
}
