//! Addresses, and the table that turns them into peers.

mod linger;

use std::ffi::CStr;
use std::net::IpAddr;
use std::ptr;
use std::sync::{Arc, Mutex};

use self::linger::Linger;
use crate::error::{at_most, check, ensure};
use crate::fid::{OwnedFid, lock, unique_id};
use crate::{Domain, Result, sys};

pub(crate) const MAX_ADDRESS: usize = 256;

/// The name of an endpoint, as bytes to hand to its peers by some other channel.
///
/// ```
#[doc = loopback!()]
/// let bytes = endpoint.address()?.as_bytes().to_vec();
/// let peer = peers.insert(&Address::from(&bytes[..]))?;
/// assert_eq!(endpoint.address()?.ip(), Some([127, 0, 0, 1].into()));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Address(Box<[u8]>);

impl Address {
    /// The bytes, in the provider's format.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The IP address in it, if it has the form of a `sockaddr_in` or a `sockaddr_in6`.
    pub fn ip(&self) -> Option<IpAddr> {
        if self.fits(sys::FI_SOCKADDR_IN) {
            self.0[4..].first_chunk::<4>().map(|&bytes| bytes.into())
        } else if self.fits(sys::FI_SOCKADDR_IN6) {
            self.0[8..].first_chunk::<16>().map(|&bytes| bytes.into())
        } else {
            None
        }
    }

    pub(crate) fn of(endpoint: &OwnedFid<sys::fid_ep>) -> Result<Self> {
        let (mut name, mut len) = ([0u64; MAX_ADDRESS / 8], MAX_ADDRESS);
        // SAFETY: the endpoint is open, and `len` is the room in `name`.
        check("fi_getname", endpoint.with(|ep| unsafe { sys::fi_getname(ep, name.as_mut_ptr().cast(), &mut len) }))?;
        at_most("the length of the endpoint's address", len, MAX_ADDRESS)?;
        Ok(Self::from(&bytemuck::cast_slice(&name)[..len]))
    }

    fn fits(&self, format: u32) -> bool {
        let is = |family: i32, len: usize| self.0.len() == len && self.0.starts_with(&(family as u16).to_ne_bytes());
        let v4 = is(libc::AF_INET, size_of::<libc::sockaddr_in>());
        let v6 = is(libc::AF_INET6, size_of::<libc::sockaddr_in6>());
        match format {
            sys::FI_SOCKADDR_IN => v4,
            sys::FI_SOCKADDR_IN6 => v6,
            sys::FI_SOCKADDR => v4 || v6,
            sys::FI_ADDR_STR => (2..=MAX_ADDRESS).contains(&self.0.len()) && CStr::from_bytes_with_nul(&self.0).is_ok(),
            _ => (1..=MAX_ADDRESS).contains(&self.0.len()),
        }
    }
}

impl From<&[u8]> for Address {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

/// An address that is in an [`AddressVector`]. There is no other way to make one, and no empty one.
///
/// ```
#[doc = loopback!()]
/// let stranger = domain.address_vector(1)?.insert(&endpoint.address()?)?;
/// assert!(matches!(endpoint.inject(stranger, b"hello"), Err(Error::Invalid(_))));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[doc(alias = "fi_addr_t")]
pub struct Peer {
    pub(crate) raw: sys::fi_addr_t,
    pub(crate) table: u64,
}

impl Peer {
    /// The native handle.
    pub fn as_raw(self) -> sys::fi_addr_t {
        self.raw
    }
}

/// The peers that endpoints can reach. Clones share it, and its endpoints keep it open.
///
/// ```
#[doc = loopback!()]
/// let peers = domain.address_vector(1024)?;
/// let peer = peers.insert(&endpoint.address()?)?;
/// assert!(peers.insert(&Address::from(&b"nonsense"[..])).is_err());
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone)]
#[doc(alias = "fid_av")]
pub struct AddressVector {
    pub(crate) fid: Arc<OwnedFid<sys::fid_av>>,
    pub(crate) domain: Domain,
    pub(crate) id: u64,
    rx_contexts: usize,
    pub(crate) linger: Option<Arc<Linger>>,
    /// Held while the table changes, and from binding an endpoint to it until that is enabled or has closed. `shm`
    /// writes to the memory of every bound endpoint as the table changes, and makes that memory only on enabling.
    pub(crate) changing: Arc<Mutex<()>>,
}

impl Domain {
    /// Opens a table for about `expected` peers. Most providers let it grow past that.
    #[doc(alias = "fi_av_open")]
    pub fn address_vector(&self, expected: usize) -> Result<AddressVector> {
        self.scalable_address_vector(expected, 1)
    }

    /// Opens a table whose peers are scalable endpoints with up to `rx_contexts` receive contexts.
    pub fn scalable_address_vector(&self, expected: usize, rx_contexts: usize) -> Result<AddressVector> {
        at_most("the number of peers", expected, 1 << 24)?;
        at_most(
            "the number of receive contexts",
            rx_contexts,
            self.0.limits.rx_contexts_per_endpoint.clamp(1, 1 << 16),
        )?;
        let mut attr = sys::fi_av_attr {
            type_: self.info().domain().av_type,
            rx_ctx_bits: context_bits(rx_contexts) as i32,
            count: expected,
            ..Default::default()
        };
        // SAFETY: the attributes outlive the call.
        let fid = unsafe {
            self.child("fi_av_open", |domain, out| sys::fi_av_open(domain, &mut attr, out, ptr::null_mut()))
        }?;
        let linger = self.0.is_shm.then(|| Arc::new(Linger::new()));
        let (fid, changing) = (Arc::new(fid), Arc::default());
        Ok(AddressVector { fid, domain: self.clone(), id: unique_id(), rx_contexts, linger, changing })
    }
}

impl AddressVector {
    /// Adds a peer. Bytes that are not in this provider's format are refused.
    #[doc(alias = "fi_av_insert")]
    pub fn insert(&self, address: &Address) -> Result<Peer> {
        let fits = address.fits(self.domain.info().native().addr_format);
        ensure(
            fits,
            "the address is not in this provider's format: both ends must use the same provider and IP version",
        )?;
        // The call takes no length, so the copy is as long as any format, aligned, and padded with zeros.
        let mut padded = [0u64; MAX_ADDRESS / 8];
        bytemuck::cast_slice_mut(&mut padded)[..address.0.len()].copy_from_slice(&address.0);
        let mut raw = sys::FI_ADDR_NOTAVAIL;
        let _changing = lock(&self.changing);
        // SAFETY: the table is open, and `padded` holds one whole address.
        let count = self
            .fid
            .with(|av| unsafe { sys::fi_av_insert(av, padded.as_ptr().cast(), 1, &mut raw, 0, ptr::null_mut()) });
        check(
            "fi_av_insert",
            if count == 0 || (count > 0 && raw == sys::FI_ADDR_NOTAVAIL) { -sys::FI_EADDRNOTAVAIL } else { count },
        )?;
        Ok(Peer { raw, table: self.id })
    }

    /// Removes a peer, and frees what the provider holds for it.
    ///
    /// # Safety
    /// No operation with the peer is in flight, and neither it nor a copy or context of it is used again.
    #[doc(alias = "fi_av_remove")]
    pub unsafe fn remove(&self, peer: Peer) -> Result<()> {
        let mut raw = self.resolve(peer)? & self.peer_mask();
        let _changing = lock(&self.changing);
        // SAFETY: the peer is in this table, and the caller is done with it.
        check("fi_av_remove", self.fid.with(|av| unsafe { sys::fi_av_remove(av, &mut raw, 1, 0) }))
    }

    /// One receive context of a peer that is a scalable endpoint.
    #[doc(alias = "fi_rx_addr")]
    pub fn rx_context(&self, peer: Peer, index: usize) -> Result<Peer> {
        at_most("the index of the receive context", index, self.rx_contexts.saturating_sub(1))?;
        let raw = sys::fi_rx_addr(self.resolve(peer)? & self.peer_mask(), index as u64, context_bits(self.rx_contexts));
        Ok(Peer { raw, ..peer })
    }

    /// The native object, valid while this value lives.
    pub fn as_raw(&self) -> *mut sys::fid_av {
        self.fid.as_ptr()
    }

    /// A handle for an endpoint's own use, which does not keep endpoints open in its turn.
    pub(crate) fn without_linger(&self) -> Self {
        Self { linger: None, ..self.clone() }
    }

    /// Providers index their tables with the handle, unchecked.
    #[inline]
    pub(crate) fn resolve(&self, peer: Peer) -> Result<sys::fi_addr_t> {
        ensure(peer.table == self.id, "the peer is in another address vector").map(|()| peer.raw)
    }

    fn peer_mask(&self) -> u64 {
        u64::MAX >> context_bits(self.rx_contexts)
    }
}

fn context_bits(rx_contexts: usize) -> u32 {
    rx_contexts.next_power_of_two().ilog2()
}
