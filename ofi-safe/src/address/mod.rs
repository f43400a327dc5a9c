//! Addresses, and the table that turns them into peers.

mod linger;
mod table;

use std::collections::HashSet;
use std::ffi::CStr;
use std::net::{IpAddr, SocketAddr};
use std::ptr;
use std::sync::{Arc, Mutex};

use self::linger::Linger;
use self::table::Table;
use crate::error::{at_most, check, ensure};
use crate::fid::{OwnedFid, lock, unique_id};
use crate::{Caps, Domain, Error, Result, sys};

pub(crate) const MAX_ADDRESS: usize = 256;

const STRANGER: Error = Error::Invalid("the peer is in another address vector, or has been removed");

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

    /// The IP address and the port, likewise.
    pub fn socket_addr(&self) -> Option<SocketAddr> {
        Some(SocketAddr::new(self.ip()?, u16::from_be_bytes([self.0[2], self.0[3]])))
    }

    /// A copy for the calls that take no length: as long as any format, aligned, and padded with zeros.
    pub(crate) fn padded_for(&self, domain: &Domain) -> Result<[u64; MAX_ADDRESS / 8]> {
        ensure(
            self.fits(domain.info().native().addr_format),
            "the address is not in this provider's format: both ends must use the same provider and IP version",
        )?;
        let mut padded = [0; MAX_ADDRESS / 8];
        bytemuck::cast_slice_mut(&mut padded)[..self.0.len()].copy_from_slice(&self.0);
        Ok(padded)
    }

    /// `T` is `fid_ep` or `fid_pep`, which start alike.
    pub(crate) fn of<T>(endpoint: &OwnedFid<T>) -> Result<Self> {
        let (mut name, mut len) = ([0u64; MAX_ADDRESS / 8], MAX_ADDRESS);
        // SAFETY: the endpoint is open, and `len` is the room in `name`.
        let status = endpoint.with(|ep| unsafe { sys::fi_getname(ep.cast(), name.as_mut_ptr().cast(), &mut len) });
        check("fi_getname", status)?;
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

/// For the providers that use IP addresses, such as `tcp` and `verbs`.
impl From<SocketAddr> for Address {
    fn from(socket: SocketAddr) -> Self {
        let head = |family: i32| [(family as u16).to_ne_bytes(), socket.port().to_be_bytes()].concat();
        let bytes = match socket {
            SocketAddr::V4(v4) => [&head(libc::AF_INET)[..], &v4.ip().octets(), &[0; 8]].concat(),
            SocketAddr::V6(v6) => {
                let (flow, scope) = (v6.flowinfo().to_ne_bytes(), v6.scope_id().to_ne_bytes());
                [&head(libc::AF_INET6)[..], &flow, &v6.ip().octets(), &scope].concat()
            }
        };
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
    /// See [`table`].
    pub(crate) stamp: u64,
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
    /// Absent from that of a connection.
    pub(crate) fid: Option<Arc<OwnedFid<sys::fid_av>>>,
    pub(crate) table: Arc<Table>,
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
        Ok(AddressVector { fid: Some(Arc::new(fid)), rx_contexts, linger, ..AddressVector::without_fid(self) })
    }
}

impl AddressVector {
    /// Adds a peer, or gives the one that has this address. Bytes that are not in this provider's format are refused.
    #[doc(alias = "fi_av_insert")]
    pub fn insert(&self, address: &Address) -> Result<Peer> {
        let detour = self.domain.0.is_shm.then(|| linger::detour(address)).flatten();
        let _changing = lock(&self.changing);
        let raw = match self.table.handle(&address.0) {
            Some(raw) => raw,
            None => {
                let detour = detour.map(|detour| self.insert_natively(&detour)).transpose()?;
                let raw = self.insert_natively(address)?;
                if let Some(detour) = detour {
                    self.table.add_detour(raw, detour);
                }
                raw
            }
        };
        Ok(Peer { raw, stamp: self.table.insert(raw, &address.0) })
    }

    fn insert_natively(&self, address: &Address) -> Result<sys::fi_addr_t> {
        let (fid, padded, mut raw) = (self.native()?, address.padded_for(&self.domain)?, sys::FI_ADDR_NOTAVAIL);
        // SAFETY: the table is open, and `padded` holds one whole address.
        let count =
            fid.with(|av| unsafe { sys::fi_av_insert(av, padded.as_ptr().cast(), 1, &mut raw, 0, ptr::null_mut()) });
        let is_refused = count == 0 || (count > 0 && raw == sys::FI_ADDR_NOTAVAIL);
        check("fi_av_insert", if is_refused { -sys::FI_EADDRNOTAVAIL } else { count }).map(|()| raw)
    }

    /// Inserts the sender of a message that [`crate::Endpoint::with_return_address`] has made, and gives the rest of
    /// the message. This answers an unknown peer on any provider. The sender is taken at its word.
    ///
    /// ```
    /// use ofi_safe::{Endpoint, Peer, Result};
    ///
    /// fn ask(client: &mut Endpoint, server: Peer) -> Result<()> {
    ///     Ok(client.send(server, client.with_return_address(client.buffer_from(b"ping")?)?, ())?)
    /// }
    ///
    /// fn echo(server: &mut Endpoint, message: &[u8]) -> Result<()> {
    ///     let (client, request) = server.peers().insert_sender(message)?;
    ///     server.inject(client, request)
    /// }
    /// ```
    pub fn insert_sender<'a>(&self, message: &'a [u8]) -> Result<(Peer, &'a [u8])> {
        let split = |(len, rest): (&[u8; 2], &'a [u8])| rest.split_at_checked(u16::from_le_bytes(*len).into());
        let Some((address, rest)) = message.split_first_chunk().and_then(split) else {
            return Err(Error::Invalid(
                "the message has no return address: send it with Endpoint::with_return_address",
            ));
        };
        Ok((self.insert(&address.into())?, rest))
    }

    /// Removes a peer, and frees what the provider holds for it. [`crate::Endpoint::remove_peer`] is the safe form.
    ///
    /// # Safety
    /// No operation with the peer is in flight or being posted. On `shm`, the peer has nothing under way either, and
    /// sends no more.
    #[doc(alias = "fi_av_remove")]
    pub unsafe fn remove(&self, peer: Peer) -> Result<()> {
        self.native()?;
        let _changing = lock(&self.changing);
        let raw = self.resolve(peer)? & self.peer_mask();
        self.table.remove(raw);
        // SAFETY: by the caller's promise.
        unsafe { self.release(raw) }
    }

    /// One receive context of a peer that is a scalable endpoint.
    #[doc(alias = "fi_rx_addr")]
    pub fn rx_context(&self, peer: Peer, index: usize) -> Result<Peer> {
        at_most("the index of the receive context", index, self.rx_contexts.saturating_sub(1))?;
        let raw = sys::fi_rx_addr(self.resolve(peer)? & self.peer_mask(), index as u64, context_bits(self.rx_contexts));
        Ok(Peer { raw, ..peer })
    }

    /// The native object, valid while this value lives. It is null for a connection.
    pub fn as_raw(&self) -> *mut sys::fid_av {
        self.fid.as_ref().map_or(ptr::null_mut(), |fid| fid.as_ptr())
    }

    /// A handle for an endpoint's own use, which does not keep endpoints open in its turn.
    pub(crate) fn without_linger(&self) -> Self {
        Self { linger: None, ..self.clone() }
    }

    /// Providers index their tables with the handle, unchecked.
    #[inline]
    pub(crate) fn resolve(&self, peer: Peer) -> Result<sys::fi_addr_t> {
        if self.table.admits(peer.stamp) || self.table.stamp(peer.raw & self.peer_mask())? == peer.stamp {
            Ok(peer.raw)
        } else {
            Err(STRANGER)
        }
    }

    /// As [`AddressVector::resolve`], for the target of an operation.
    #[inline]
    pub(crate) fn destination(&self, peer: Peer) -> Result<sys::fi_addr_t> {
        if self.table.admits(peer.stamp) { Ok(peer.raw) } else { Ok(self.table.destination(self.resolve(peer)?)) }
    }

    /// The peer that a completion names, unless it has been removed.
    #[inline]
    pub(crate) fn source(&self, raw: sys::fi_addr_t) -> Option<Peer> {
        let stamp = if self.table.admits(self.id) { self.id } else { self.table.stamp(raw & self.peer_mask()).ok()? };
        Some(Peer { raw, stamp })
    }

    /// For a connection: whether it has begun and not ended.
    pub(crate) fn is_open(&self) -> bool {
        self.table.admits(self.id)
    }

    /// Refuses `peer` from now on.
    pub(crate) fn retire(&self, peer: Peer) -> Result<()> {
        self.native()?;
        let _changing = lock(&self.changing);
        self.table.remove(self.resolve(peer)? & self.peer_mask());
        Ok(())
    }

    /// Has the provider let go of the retired peers that are not `in_use`, if it can do so safely.
    ///
    /// # Safety
    /// The caller is a bound endpoint, posts nothing meanwhile, and has operations only with the peers in `in_use`.
    pub(crate) unsafe fn release_retired(&self, in_use: impl Iterator<Item = sys::fi_addr_t>) -> Result<()> {
        let domain = &self.domain.0;
        // `shm` unmaps the memory of a peer whose commands it may yet read, and `sockets` gains nothing. `tcp` and
        // `ofi_rxm` go on naming a connection by its old handle, so its messages would seem to be from a later peer.
        if domain.peers_copy || domain.is_sockets || domain.caps.intersects(Caps::SOURCE | Caps::DIRECTED_RECV) {
            return Ok(());
        }
        let _changing = lock(&self.changing);
        if self.table.bound() > 1 {
            return Ok(());
        }
        let in_use: HashSet<_> = in_use.map(|raw| raw & self.peer_mask()).collect();
        // SAFETY: no other endpoint is bound, the caller has nothing with these peers, and they cannot be named again.
        self.table
            .removed()
            .into_iter()
            .filter(|raw| !in_use.contains(raw))
            .try_for_each(|raw| unsafe { self.release(raw) })
    }

    /// # Safety
    /// The handle is of a retired peer, with which no operation is in flight or being posted. `changing` is held.
    unsafe fn release(&self, raw: sys::fi_addr_t) -> Result<()> {
        self.table.forget(raw).into_iter().chain([raw]).try_for_each(|mut raw| {
            // SAFETY: by the caller's promise.
            check("fi_av_remove", self.native()?.with(|av| unsafe { sys::fi_av_remove(av, &mut raw, 1, 0) }))
        })
    }

    /// That of a connection, whose one peer has the handle 0.
    pub(crate) fn without_fid(domain: &Domain) -> Self {
        let (id, changing) = (unique_id(), Arc::default());
        let table = Arc::new(Table::new(id));
        Self { fid: None, table, domain: domain.clone(), id, rx_contexts: 1, linger: None, changing }
    }

    pub(crate) fn native(&self) -> Result<&Arc<OwnedFid<sys::fid_av>>> {
        self.fid.as_ref().ok_or(Error::Invalid("a connection has one peer, and no address vector to change or share"))
    }

    fn peer_mask(&self) -> u64 {
        u64::MAX >> context_bits(self.rx_contexts)
    }
}

fn context_bits(rx_contexts: usize) -> u32 {
    rx_contexts.next_power_of_two().ilog2()
}
