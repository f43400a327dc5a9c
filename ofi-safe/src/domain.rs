//! Fabrics and domains: the parents of every other object.

use std::hash::{BuildHasher, RandomState};
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::error::ensure;
use crate::fid::{Gate, OwnedFid, lock, unique_id};
use crate::storage::retired::Retired;
use crate::storage::{Storage, spill};
use crate::{Caps, Info, Limits, Mode, MrMode, Result, Threading, sys};

/// One network, through one provider. Clones share it, and its domains keep it open.
///
/// ```
/// use ofi_safe::{Fabric, Hints};
///
/// let info = Hints::new().provider("tcp").source("127.0.0.1").first()?;
/// let fabric = Fabric::open(&info)?;
/// let domains = [fabric.domain(&info)?, fabric.domain(&info)?];
/// drop(fabric); // It closes after the domains.
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone)]
#[doc(alias = "fid_fabric")]
pub struct Fabric {
    fid: Arc<OwnedFid<sys::fid_fabric>>,
    info: Info,
}

impl Info {
    /// Opens the fabric, and the domain in it.
    pub fn open(&self) -> Result<Domain> {
        Fabric::open(self)?.domain(self)
    }
}

impl Fabric {
    /// Opens the fabric that `info` names.
    #[doc(alias = "fi_fabric")]
    pub fn open(info: &Info) -> Result<Self> {
        let copy = info.private_copy()?;
        // SAFETY: the attributes are a complete answer, which the fabric keeps.
        let fid = unsafe {
            OwnedFid::open("fi_fabric", &Gate::default(), copy.clone(), |out| {
                (copy.library.fi_fabric)((*copy.as_ptr()).fabric_attr, out, ptr::null_mut())
            })
        }?;
        Ok(Self { fid: Arc::new(fid), info: info.clone() })
    }

    /// Opens the domain that `info` names, which must be in this fabric.
    #[doc(alias = "fi_domain")]
    pub fn domain(&self, info: &Info) -> Result<Domain> {
        // `sockets` claims to be thread-safe, yet reads its address table unlocked while an insertion moves it.
        self.open_domain(info, info.threading() != Threading::Safe || info.is_sockets())
    }

    /// As [`Fabric::domain`], but posting and polling take no lock even under [`Threading::Domain`].
    ///
    /// # Safety
    /// No two threads ever use the domain, or anything made from it, at the same time. Dropping counts as use, even
    /// that of a [`crate::Buffer`].
    pub unsafe fn domain_unlocked(&self, info: &Info) -> Result<Domain> {
        self.open_domain(info, false)
    }

    /// The native object, valid while this value lives.
    pub fn as_raw(&self) -> *mut sys::fid_fabric {
        self.fid.as_ptr()
    }

    fn open_domain(&self, info: &Info, lock_transfers: bool) -> Result<Domain> {
        let provider = info.provider();
        let same = provider == self.info.provider() && info.fabric_name() == self.info.fabric_name();
        ensure(same, "the info is for another fabric or provider: open it with Info::open")?;
        ensure(!info.races_with_closing(), "the progress thread of sockets is not safe: ask for manual progress")?;
        let copy = info.private_copy()?;
        let is_shm = provider == "shm";
        if is_shm {
            // Without an ordering to keep, this provider writes straight to any address in the peer, and checks no key.
            // SAFETY: the copy is complete, and not yet shared.
            unsafe { (*(*copy.as_ptr()).tx_attr).msg_order |= sys::FI_ORDER_SAW };
        }
        let gate = Gate::default();
        // SAFETY: the info is this provider's own answer. The domain keeps it, and the fabric.
        let mut fid = unsafe {
            OwnedFid::open("fi_domain", &gate, self.clone(), |out| {
                self.fid.with(|fabric| sys::fi_domain(fabric, copy.as_ptr(), out, ptr::null_mut()))
            })
        }?;
        let retired = Arc::default();
        fid.keep((copy, Arc::clone(&retired)));
        let prefix = |mode: u64| if mode & sys::FI_MSG_PREFIX == 0 { 0 } else { info.endpoint().msg_prefix_size };
        Ok(Domain(Arc::new(Shared {
            fid,
            gate,
            lock_transfers,
            id: unique_id(),
            caps: info.caps(),
            mode: info.mode(),
            mr_mode: info.mr_mode(),
            limits: info.limits(),
            tx_prefix: prefix(info.tx().mode),
            rx_prefix: prefix(info.rx().mode),
            peers_copy: !matches!(provider.split(';').next(), Some("tcp" | "udp" | "net" | "sockets" | "verbs")),
            is_shm,
            spill: info.needs_spill().then(spill::area).flatten(),
            is_sockets: info.is_sockets(),
            retired,
            key_secret: RandomState::new(),
            fabric: self.as_raw(),
            info: info.clone(),
        })))
    }
}

/// One NIC, opened. It makes address vectors, queues, counters and endpoints, and they keep it open. Clones share it.
///
/// ```
/// use ofi_safe::{Endpoint, Hints, Wait};
///
/// let domain = Hints::new().provider("tcp").source("127.0.0.1").first()?.open()?;
/// let peers = domain.address_vector(64)?;
/// let endpoint: Endpoint = domain.endpoint(&peers, domain.completion_queue(256, Wait::Poll)?, &[])?;
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone)]
#[doc(alias = "fid_domain")]
pub struct Domain(pub(crate) Arc<Shared>);

/// A domain, and the facts from its info that every operation consults.
#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) fid: OwnedFid<sys::fid_domain>,
    gate: Gate,
    lock_transfers: bool,
    pub(crate) id: u64,
    pub(crate) caps: Caps,
    pub(crate) mode: Mode,
    pub(crate) mr_mode: MrMode,
    pub(crate) limits: Limits,
    pub(crate) tx_prefix: usize,
    pub(crate) rx_prefix: usize,
    /// Whether a peer on this host may copy to and from our buffers by itself, even after our endpoint has closed.
    pub(crate) peers_copy: bool,
    pub(crate) is_shm: bool,
    /// The last part of each receive, if the provider needs one.
    pub(crate) spill: Option<&'static Storage>,
    pub(crate) is_sockets: bool,
    /// The address ranges of closed regions, which go when the domain has closed.
    pub(crate) retired: Arc<Mutex<Retired>>,
    key_secret: RandomState,
    pub(crate) fabric: *mut sys::fid_fabric,
    info: Info,
}

// SAFETY: `fabric` is the only field that is not `Send` and `Sync`; `fid` keeps it open, and fabrics are thread-safe.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Domain {
    /// The info that the domain was opened with. Its endpoints follow it.
    pub fn info(&self) -> &Info {
        &self.0.info
    }

    /// The native object, valid while this value lives. Objects opened through it must be closed before it drops, and
    /// under [`Threading::Domain`] no other thread may use the domain during a raw call.
    pub fn as_raw(&self) -> *mut sys::fid_domain {
        self.0.fid.as_ptr()
    }

    /// Opens an object that keeps this domain open.
    ///
    /// # Safety
    /// As for [`OwnedFid::open`].
    pub(crate) unsafe fn child<T>(
        &self,
        call: &'static str,
        open: impl FnOnce(*mut sys::fid_domain, *mut *mut T) -> i32,
    ) -> Result<OwnedFid<T>> {
        // SAFETY: by the caller's promise.
        unsafe { OwnedFid::open(call, &self.0.gate, self.clone(), |out| open(self.as_raw(), out)) }
    }

    /// To be held during a call that posts or polls.
    #[inline]
    pub(crate) fn transfer_lock(&self) -> Option<MutexGuard<'_, ()>> {
        self.0.lock_transfers.then(|| lock(&self.0.gate))
    }

    pub(crate) fn locks_transfers(&self) -> bool {
        self.0.lock_transfers
    }

    pub(crate) fn owns(&self, other: &Domain) -> Result<()> {
        ensure(self.0.id == other.0.id, "the address vector, queue or counter belongs to another domain")
    }

    /// A key that is hard to guess, so that neither a stranger nor a peer with a stale key reaches a region.
    pub(crate) fn random_key(&self) -> u64 {
        let bits = (8 * self.info().domain().mr_key_size).clamp(8, 63);
        self.0.key_secret.hash_one(unique_id()) >> (64 - bits)
    }
}
