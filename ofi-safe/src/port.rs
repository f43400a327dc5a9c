//! The native endpoint that has an address: a plain one, or a scalable one that its contexts share.

use std::collections::HashMap;
use std::ptr;
use std::sync::{Arc, Mutex};

use crate::error::{check, ensure};
use crate::fid::{OwnedFid, lock, unique_id};
use crate::{AddressVector, Caps, Domain, EndpointType, Error, MrMode, Result, sys, with_default_variables};

/// `ofi_rxm` sends messages of 16 to 128 KiB in segments, and crashes when a connection closes between two of them
/// (`rxm_close_conn`, up to libfabric 2.6). With this they take its rendezvous, as longer ones do.
const NO_SEGMENTS: &str = "FI_OFI_RXM_SAR_LIMIT=0";

/// The open regions of one endpoint or domain. Under `FI_MR_ENDPOINT` a region must close before its endpoint, so the
/// endpoint empties its table when it drops.
pub(crate) type Table = Arc<Mutex<HashMap<u64, OwnedFid<sys::fid_mr>>>>;

#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) fid: OwnedFid<sys::fid_ep>,
    pub(crate) peers: AddressVector,
    /// Whose registrations are valid here: this port's under `FI_MR_ENDPOINT`, otherwise the domain's.
    pub(crate) scope: u64,
    pub(crate) regions: Table,
}

impl Port {
    /// Opens a plain endpoint, or a scalable one with these numbers of transmit and receive contexts. It is bound to
    /// `peers`, and not yet enabled.
    pub(crate) fn open(domain: &Domain, peers: &AddressVector, contexts: Option<(usize, usize)>) -> Result<Self> {
        domain.owns(&peers.domain)?;
        let connectionless =
            matches!(domain.info().endpoint_type(), Some(EndpointType::Reliable | EndpointType::Datagram));
        ensure(connectionless, "the endpoints of this domain are connected: use Domain::connect or Domain::listen")?;
        let table = peers.native()?;
        let copy = domain.info().private_copy()?;
        let info = copy.as_ptr();
        // SAFETY: the info is a private copy of the domain's own, and the endpoint keeps it.
        let open = || unsafe {
            let attr = (*info).ep_attr;
            ((*attr).tx_ctx_cnt, (*attr).rx_ctx_cnt) = contexts.unwrap_or((1, 1));
            match contexts {
                None => domain.child("fi_endpoint", |domain, out| sys::fi_endpoint(domain, info, out, ptr::null_mut())),
                Some(_) => domain
                    .child("fi_scalable_ep", |domain, out| sys::fi_scalable_ep(domain, info, out, ptr::null_mut())),
            }
        };
        let is_rxm = domain.info().provider().ends_with("ofi_rxm");
        let mut fid = if is_rxm { with_default_variables(&[NO_SEGMENTS], open) } else { open() }?;
        fid.keep((copy, peers.table.endpoints.clone()));
        if let Err(error) = bind(&mut fid, table, 0) {
            // In libfabric 1.17, `ofi_rxm` crashes when it closes an endpoint that has no address vector.
            if bind(&mut fid, table, 0).is_err() {
                fid.abandon();
            }
            return Err(error);
        }
        Ok(Self::new(fid, peers))
    }

    pub(crate) fn new(fid: OwnedFid<sys::fid_ep>, peers: &AddressVector) -> Self {
        let domain = &peers.domain;
        let scope = if domain.0.mr_mode.contains(MrMode::ENDPOINT) { unique_id() } else { domain.0.id };
        Self { fid, peers: peers.without_linger(), scope, regions: Table::default() }
    }

    #[inline]
    pub(crate) fn domain(&self) -> &Domain {
        &self.peers.domain
    }

    /// A provider need not fill in the calls of a capability that was not asked for.
    #[inline]
    pub(crate) fn require(&self, caps: Caps) -> Result<()> {
        let missing = caps - self.domain().0.caps;
        if missing.is_empty() { Ok(()) } else { Err(Error::MissingCaps(missing)) }
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        if self.domain().0.mr_mode.contains(MrMode::ENDPOINT) {
            lock(&self.regions).clear();
        }
    }
}

/// Binds `other`, which is in the same domain, and keeps it open until the endpoint has closed.
pub(crate) fn bind<T: 'static>(
    endpoint: &mut OwnedFid<sys::fid_ep>,
    other: &Arc<OwnedFid<T>>,
    flags: u64,
) -> Result<()> {
    endpoint.keep(other.clone());
    // SAFETY: both objects are open, and `other` outlives the endpoint.
    check("fi_ep_bind", endpoint.with(|ep| unsafe { sys::fi_ep_bind(ep.cast(), other.as_fid(), flags) }))
}
