//! One answer of `fi_getinfo`.

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::error::text;
use crate::{Caps, Code, EndpointType, Error, Mode, MrMode, Nic, Order, Progress, Result, Threading, Version, sys};

/// The longest I/O vector that this crate posts.
pub(crate) const MOST_PARTS: usize = 16;

/// An `fi_info` that is in no list.
pub(crate) struct OwnedInfo {
    raw: NonNull<sys::fi_info>,
    pub(crate) library: &'static sys::Library,
}

// SAFETY: it is heap data that any thread may free, and it is written only before it is shared.
unsafe impl Send for OwnedInfo {}
// SAFETY: as above.
unsafe impl Sync for OwnedInfo {}

impl OwnedInfo {
    /// # Safety
    /// `info` is valid, or null for an empty one.
    pub(crate) unsafe fn copy(library: &'static sys::Library, info: *const sys::fi_info) -> Result<Self> {
        // SAFETY: by the caller's promise.
        let raw = NonNull::new(unsafe { (library.fi_dupinfo)(info) });
        Ok(Self { raw: raw.ok_or(Error::Native { call: "fi_dupinfo", code: Code::NO_MEMORY })?, library })
    }

    /// # Safety
    /// `raw` is the library's, is in no list, and is the caller's to free.
    pub(crate) unsafe fn adopt(library: &'static sys::Library, raw: NonNull<sys::fi_info>) -> Self {
        Self { raw, library }
    }

    pub(crate) fn as_ptr(&self) -> *mut sys::fi_info {
        self.raw.as_ptr()
    }
}

impl Drop for OwnedInfo {
    fn drop(&mut self) {
        // SAFETY: it came from the library, and this is its only owner.
        unsafe { (self.library.fi_freeinfo)(self.as_ptr()) }
    }
}

/// The sizes that a provider can handle.
///
/// ```
#[doc = loopback!()]
/// let limits = domain.info().limits();
/// assert!(limits.inject_size <= limits.max_message_size);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most bytes in an injected message or write.
    pub inject_size: usize,
    /// The most bytes in any one operation.
    pub max_message_size: usize,
    /// The bytes of remote completion data; zero if there is none.
    pub cq_data_size: usize,
    /// How many sends, reads and writes can wait at once.
    pub tx_queue_size: usize,
    /// How many receives can be posted at once.
    pub rx_queue_size: usize,
    /// The most transmit contexts of one endpoint. Above one, the provider has scalable endpoints.
    pub tx_contexts_per_endpoint: usize,
    /// The most receive contexts of one endpoint.
    pub rx_contexts_per_endpoint: usize,
    /// The transmit contexts that the whole NIC serves well.
    pub tx_contexts: usize,
    /// The receive contexts that the whole NIC serves well.
    pub rx_contexts: usize,
    /// The endpoints that the domain can have.
    pub endpoints: usize,
    /// The bits of a tag that are matched, as `mem_tag_format` in fi_endpoint(3).
    pub tag_format: u64,
    /// The most parts of a chained [`crate::Buffer`] in a send, a read or a write.
    pub tx_parts: usize,
    /// The most parts in a receive.
    pub rx_parts: usize,
}

/// One way to use one NIC through one provider. It owns its data, and clones cheaply.
///
/// ```
/// let info = ofi_safe::Hints::new().provider("tcp").source("127.0.0.1").first()?;
/// assert_eq!(info.domain_name(), "lo");
/// let domain = info.open()?;
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "fi_info")]
pub struct Info(Arc<OwnedInfo>);

macro_rules! attributes {
    ($($name:ident: $type:ident = $field:ident;)*) => {$(
        pub(crate) fn $name(&self) -> &sys::$type {
            // SAFETY: an answer of `fi_getinfo` has every attribute, and this copy is never written.
            unsafe { &*self.native().$field }
        }
    )*};
}

impl Info {
    /// Copies an answer that came from the raw `fi_getinfo`, for hints that [`crate::Hints`] cannot give.
    ///
    /// # Safety
    /// `info` is a complete answer from the loaded library, for an API version from 1.9 to 1.18. It demands no mode
    /// outside [`Mode`] and [`MrMode`], and its `op_flags` hold nothing but `FI_COMPLETION` and a completion level.
    pub unsafe fn from_raw(info: *const sys::fi_info) -> Result<Self> {
        // SAFETY: by the caller's promise.
        let copy = unsafe { OwnedInfo::copy(sys::Library::load()?, info) }?;
        // SAFETY: the copy is complete and not yet shared. An answer may point to a fabric or a domain that is open
        // now, without keeping it open; those pointers must not survive.
        unsafe {
            (*(*copy.as_ptr()).fabric_attr).fabric = std::ptr::null_mut();
            (*(*copy.as_ptr()).domain_attr).domain = std::ptr::null_mut();
        }
        Ok(Self(Arc::new(copy)))
    }

    /// The native struct, to read. It is valid while this value or a clone lives.
    pub fn as_raw(&self) -> *const sys::fi_info {
        self.0.as_ptr()
    }

    /// The provider's name, with its layers, such as `tcp;ofi_rxm`.
    pub fn provider(&self) -> String {
        // SAFETY: the name is null or a C string.
        unsafe { text(self.fabric().prov_name) }.unwrap_or_default()
    }

    /// The provider's own version.
    pub fn provider_version(&self) -> Version {
        Version::unpack(self.fabric().prov_version)
    }

    /// The network's name, such as a subnet.
    pub fn fabric_name(&self) -> String {
        // SAFETY: the name is null or a C string.
        unsafe { text(self.fabric().name) }.unwrap_or_default()
    }

    /// The domain's name, usually that of the NIC.
    pub fn domain_name(&self) -> String {
        // SAFETY: the name is null or a C string.
        unsafe { text(self.domain().name) }.unwrap_or_default()
    }

    /// The NIC, if the provider describes it.
    pub fn nic(&self) -> Option<Nic> {
        // SAFETY: the pointer is null, or a NIC that this info owns.
        unsafe { self.native().nic.as_ref().map(|nic| Nic::read(nic)) }
    }

    /// What endpoints can do, with the directions that are implied spelt out.
    pub fn caps(&self) -> Caps {
        let mut caps = Caps::from_bits_truncate(self.native().caps);
        let one_sided = Caps::READ | Caps::WRITE | Caps::REMOTE_READ | Caps::REMOTE_WRITE;
        for (kinds, ways) in
            [(Caps::MSG | Caps::TAGGED, Caps::SEND | Caps::RECV), (Caps::RMA | Caps::ATOMIC, one_sided)]
        {
            if caps.intersects(kinds) && !caps.intersects(ways) {
                caps |= ways;
            }
        }
        caps
    }

    /// The modes that the provider demands.
    pub fn mode(&self) -> Mode {
        Mode::from_bits_truncate(self.native().mode | self.tx().mode | self.rx().mode | self.domain().mode)
    }

    /// The registration modes that the provider demands. The old `FI_MR_BASIC` appears as its three bits.
    pub fn mr_mode(&self) -> MrMode {
        let mut mode = MrMode::from_bits_truncate(self.domain().mr_mode);
        if self.domain().mr_mode == sys::FI_MR_BASIC as i32 {
            mode |= MrMode::VIRT_ADDR | MrMode::ALLOCATED | MrMode::PROV_KEY;
        }
        if self.native().mode & sys::FI_LOCAL_MR != 0 {
            mode |= MrMode::LOCAL;
        }
        mode
    }

    /// The ordering that is promised.
    pub fn order(&self) -> Order {
        Order::from_bits_truncate(self.tx().msg_order)
    }

    /// The kind of endpoint, if it is one that this crate knows.
    pub fn endpoint_type(&self) -> Option<EndpointType> {
        let known = [EndpointType::Reliable, EndpointType::Datagram, EndpointType::Connected];
        known.into_iter().find(|&kind| kind as u32 == self.endpoint().type_)
    }

    /// Where the lock is. Every level short of `FI_THREAD_SAFE` counts as [`Threading::Domain`].
    pub fn threading(&self) -> Threading {
        if self.domain().threading == sys::FI_THREAD_SAFE { Threading::Safe } else { Threading::Domain }
    }

    /// What moves data.
    pub fn progress(&self) -> Progress {
        if self.domain().data_progress == sys::FI_PROGRESS_AUTO { Progress::Automatic } else { Progress::Manual }
    }

    /// The provider's sizes.
    pub fn limits(&self) -> Limits {
        let domain = self.domain();
        Limits {
            inject_size: self.tx().inject_size,
            max_message_size: self.endpoint().max_msg_size,
            cq_data_size: domain.cq_data_size,
            tx_queue_size: self.tx().size,
            rx_queue_size: self.rx().size,
            tx_contexts_per_endpoint: domain.max_ep_tx_ctx,
            rx_contexts_per_endpoint: domain.max_ep_rx_ctx,
            tx_contexts: domain.tx_ctx_cnt,
            rx_contexts: domain.rx_ctx_cnt,
            endpoints: domain.ep_cnt,
            tag_format: self.endpoint().mem_tag_format,
            tx_parts: self.tx().iov_limit.clamp(1, MOST_PARTS),
            rx_parts: self.rx().iov_limit.min(MOST_PARTS).saturating_sub(self.needs_spill().into()).max(1),
        }
    }

    /// Whether receives end in [`crate::storage::spill`]. `ofi_rxd` reports a message that is cut short as one that has
    /// just filled its buffer, and `shm` tries for ever to copy the rest of a long one (`smr_cma_loop`).
    pub(crate) fn needs_spill(&self) -> bool {
        let provider = self.provider();
        (provider == "shm" || provider.ends_with("ofi_rxd")) && !self.mr_mode().contains(MrMode::LOCAL)
    }

    pub(crate) fn is_sockets(&self) -> bool {
        self.provider().split(';').next() == Some("sockets")
    }

    /// The thread of `sockets` goes on using an endpoint while that closes, and nothing can make it pause.
    pub(crate) fn races_with_closing(&self) -> bool {
        self.is_sockets() && self.domain().data_progress != sys::FI_PROGRESS_MANUAL
    }

    /// Calls that open something may write to their info and keep pointers into it, so each gets a copy.
    pub(crate) fn private_copy(&self) -> Result<Arc<OwnedInfo>> {
        // SAFETY: this info is valid.
        unsafe { OwnedInfo::copy(self.0.library, self.as_raw()) }.map(Arc::new)
    }

    pub(crate) fn native(&self) -> &sys::fi_info {
        // SAFETY: the copy lives as long as `self`, and is never written.
        unsafe { &*self.as_raw() }
    }

    attributes! {
        tx: fi_tx_attr = tx_attr;
        rx: fi_rx_attr = rx_attr;
        endpoint: fi_ep_attr = ep_attr;
        domain: fi_domain_attr = domain_attr;
        fabric: fi_fabric_attr = fabric_attr;
    }
}

impl fmt::Debug for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Info")
            .field("provider", &self.provider())
            .field("fabric", &self.fabric_name())
            .field("domain", &self.domain_name())
            .field("caps", &self.caps())
            .field("mode", &self.mode())
            .field("mr_mode", &self.mr_mode())
            .finish_non_exhaustive()
    }
}
