//! The question that is put to `fi_getinfo`.

use std::ffi::{CString, c_char};
use std::ptr;

use super::info::OwnedInfo;
use crate::error::check;
use crate::{Caps, EndpointType, Error, Info, Mode, MrMode, Order, Progress, Result, SendLevel, Threading, sys};

/// The oldest API with the bindings' struct layouts.
const OLDEST_API: u32 = sys::FI_VERSION(1, 9);
/// The newest. Later ones have longer attributes for registrations, and longer error entries.
const NEWEST_API: u32 = sys::FI_VERSION(1, 18);

/// What a program wants of a provider. The default is reliable messages, with any mode that this crate meets.
///
/// [`Mode::MSG_PREFIX`] is offered only if nothing matches without it. `efa` takes it up unasked, and then leaves the
/// prefix out of the lengths that it reports, against fi_getinfo(3).
///
/// ```
/// use ofi_safe::{Caps, Hints};
///
/// for info in Hints::new().provider("tcp").source("127.0.0.1").caps(Caps::TAGGED | Caps::RMA).query()? {
///     println!("{} on {}", info.provider(), info.domain_name());
/// }
/// # Ok::<(), ofi_safe::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Hints {
    caps: Caps,
    modes: Mode,
    mr_modes: MrMode,
    order: Order,
    endpoint_type: EndpointType,
    threading: Option<Threading>,
    progress: Progress,
    send_level: Option<SendLevel>,
    provider: Option<String>,
    fabric: Option<String>,
    domain: Option<String>,
    node: Option<String>,
    service: Option<String>,
    inject_size: usize,
    cq_data_size: usize,
    queue_sizes: (usize, usize),
    newest_api: bool,
}

impl Default for Hints {
    fn default() -> Self {
        Self::new()
    }
}

impl Hints {
    /// The default hints.
    pub fn new() -> Self {
        Self {
            caps: Caps::MSG,
            modes: Mode::all(),
            mr_modes: MrMode::all(),
            order: Order::empty(),
            endpoint_type: EndpointType::Reliable,
            threading: None,
            progress: Progress::Manual,
            send_level: None,
            provider: None,
            fabric: None,
            domain: None,
            node: None,
            service: None,
            inject_size: 0,
            cq_data_size: 0,
            queue_sizes: (0, 0),
            newest_api: false,
        }
    }

    /// The capabilities that are needed, in place of [`Caps::MSG`].
    pub fn caps(self, caps: Caps) -> Self {
        Self { caps: caps & Caps::all(), ..self }
    }

    /// Allows only these modes.
    pub fn modes(self, modes: Mode) -> Self {
        Self { modes: modes & Mode::all(), ..self }
    }

    /// Allows only these registration modes.
    pub fn mr_modes(self, mr_modes: MrMode) -> Self {
        Self { mr_modes: mr_modes & MrMode::all(), ..self }
    }

    /// The ordering that is needed.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// The kind of endpoint.
    pub fn endpoint_type(self, endpoint_type: EndpointType) -> Self {
        Self { endpoint_type, ..self }
    }

    /// Where the lock is.
    pub fn threading(self, threading: Threading) -> Self {
        Self { threading: Some(threading), ..self }
    }

    /// What moves data. The default is [`Progress::Manual`], which every provider accepts.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// When sends and writes complete.
    pub fn send_level(self, level: SendLevel) -> Self {
        Self { send_level: Some(level), ..self }
    }

    /// A provider, such as `tcp` or `udp;ofi_rxd`. libfabric's own `FI_PROVIDER` applies as well.
    pub fn provider(self, name: &str) -> Self {
        Self { provider: Some(name.to_owned()), ..self }
    }

    /// A fabric, by [`Info::fabric_name`].
    pub fn fabric(self, name: &str) -> Self {
        Self { fabric: Some(name.to_owned()), ..self }
    }

    /// A domain, by [`Info::domain_name`]. This is usually the name of a NIC.
    pub fn domain(self, name: &str) -> Self {
        Self { domain: Some(name.to_owned()), ..self }
    }

    /// The local host name or address that endpoints bind to.
    pub fn source(self, node: &str) -> Self {
        Self { node: Some(node.to_owned()), ..self }
    }

    /// The local port or service that an endpoint binds to.
    pub fn service(self, service: &str) -> Self {
        Self { service: Some(service.to_owned()), ..self }
    }

    /// The least number of bytes that can be injected.
    pub fn inject_size(self, inject_size: usize) -> Self {
        Self { inject_size, ..self }
    }

    /// The least number of bytes of remote completion data.
    pub fn cq_data_size(self, cq_data_size: usize) -> Self {
        Self { cq_data_size, ..self }
    }

    /// The least depths of the transmit and receive queues. Zero leaves one to the provider.
    pub fn queue_sizes(self, transmit: usize, receive: usize) -> Self {
        Self { queue_sizes: (transmit, receive), ..self }
    }

    /// Asks for API 1.18, or that of an older library, in place of 1.9. `efa` uses RDMA on its first two generations of
    /// devices only then. A provider that was built apart, for an older API than that, no longer matches.
    pub fn newest_api(self) -> Self {
        Self { newest_api: true, ..self }
    }

    /// The provider's best match, or [`Error::NoProvider`].
    pub fn first(&self) -> Result<Info> {
        self.query()?.into_iter().next().ok_or_else(|| Error::NoProvider { wanted: self.describe() })
    }

    /// All matches, best first. There may be none.
    #[doc(alias = "fi_getinfo")]
    pub fn query(&self) -> Result<Vec<Info>> {
        let found = self.query_offering(self.modes - Mode::MSG_PREFIX)?;
        if found.is_empty() && self.modes.contains(Mode::MSG_PREFIX) {
            self.query_offering(self.modes)
        } else {
            Ok(found)
        }
    }

    fn query_offering(&self, modes: Mode) -> Result<Vec<Info>> {
        let library = sys::Library::load()?;
        // SAFETY: `fi_version` has no preconditions. A library refuses any version that is newer than itself.
        let version = if self.newest_api { NEWEST_API.min(unsafe { (library.fi_version)() }) } else { OLDEST_API };
        let hints = self.to_native(library, modes)?;
        let (node, service) = (c_string(&self.node)?, c_string(&self.service)?);
        let flags = if node.is_some() || service.is_some() { sys::FI_SOURCE } else { 0 };
        let [node, service] = [&node, &service].map(|name| name.as_ref().map_or(ptr::null(), |name| name.as_ptr()));
        let mut head = ptr::null_mut();
        // SAFETY: the strings and the hints outlive the call.
        match unsafe { (library.fi_getinfo)(version, node, service, flags, hints.as_ptr(), &mut head) } {
            status if status == -sys::FI_ENODATA => return Ok(Vec::new()),
            status => check("fi_getinfo", status)?,
        }
        // SAFETY: the list is ours, and is freed only here.
        let head = scopeguard::guard(head, |head| unsafe { (library.fi_freeinfo)(head) });
        let mut found = Vec::new();
        let mut next = *head;
        while !next.is_null() {
            // SAFETY: each link is a complete answer, valid until the list is freed.
            unsafe {
                found.push(Info::from_raw(next)?);
                next = (*next).next;
            }
        }
        // In libfabric 1.17, layered providers ignore this hint.
        found.retain(|info| self.fabric.as_ref().is_none_or(|name| *name == info.fabric_name()));
        found.retain(|info| !info.races_with_closing());
        Ok(found)
    }

    fn to_native(&self, library: &'static sys::Library, modes: Mode) -> Result<OwnedInfo> {
        // SAFETY: null asks for an empty info.
        let owned = unsafe { OwnedInfo::copy(library, ptr::null()) }?;
        // SAFETY: an empty info has all its attributes, and nobody else sees it yet.
        let (info, tx, rx, endpoint, domain, fabric) = unsafe {
            let info = *owned.as_ptr();
            let (tx, rx) = (&mut *info.tx_attr, &mut *info.rx_attr);
            (&mut *owned.as_ptr(), tx, rx, &mut *info.ep_attr, &mut *info.domain_attr, &mut *info.fabric_attr)
        };
        info.caps = self.caps.bits();
        info.mode = modes.bits();
        (tx.msg_order, rx.msg_order) = (self.order.bits(), self.order.bits());
        (tx.size, rx.size) = self.queue_sizes;
        tx.inject_size = self.inject_size;
        tx.op_flags = self.send_level.map_or(0, |level| level as u64);
        endpoint.type_ = self.endpoint_type as u32;
        domain.mode = (modes & Mode::RESTRICTED_COMP).bits();
        domain.mr_mode = self.mr_modes.bits();
        domain.cq_data_size = self.cq_data_size;
        domain.threading = self.threading.map_or(sys::FI_THREAD_UNSPEC, |threading| threading as u32);
        domain.data_progress = self.progress as u32;
        if self.endpoint_type != EndpointType::Datagram {
            // Without this, a provider may overrun its queues instead of refusing an operation.
            domain.resource_mgmt = sys::FI_RM_ENABLED;
            // Every operation should complete in any case, but up to libfabric 2.0 a read of `opx` does so only with
            // this.
            tx.op_flags |= sys::FI_COMPLETION;
        }
        domain.name = malloc_string(&self.domain)?;
        fabric.name = malloc_string(&self.fabric)?;
        fabric.prov_name = malloc_string(&self.provider)?;
        Ok(owned)
    }

    fn describe(&self) -> String {
        let mut words = format!("{:?} endpoints with {:?}", self.endpoint_type, self.caps);
        if self.progress == Progress::Automatic {
            words += ", automatic progress";
        }
        let names = [&self.provider, &self.fabric, &self.domain, &self.node, &self.service];
        for (what, name) in ["provider", "fabric", "domain", "address", "service"].into_iter().zip(names) {
            if let Some(name) = name {
                words += &format!(", {what} {name:?}");
            }
        }
        words
    }
}

fn c_string(name: &Option<String>) -> Result<Option<CString>> {
    name.as_deref().map(CString::new).transpose().map_err(|_| Error::Invalid("a name in the hints holds a NUL byte"))
}

/// `fi_freeinfo` hands the names to `free`.
fn malloc_string(name: &Option<String>) -> Result<*mut c_char> {
    let Some(name) = c_string(name)? else { return Ok(ptr::null_mut()) };
    // SAFETY: the string ends in NUL.
    let copy = unsafe { libc::strdup(name.as_ptr()) };
    if copy.is_null() { Err(Error::OutOfMemory(name.count_bytes() + 1)) } else { Ok(copy) }
}
