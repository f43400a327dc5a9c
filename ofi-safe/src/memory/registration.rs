//! Registering memory, under every `mr_mode` bit.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use crate::error::{check, ensure};
use crate::fid::{OwnedFid, lock, unique_id};
use crate::port::{Port, Table};
use crate::storage::Storage;
use crate::{Access, Caps, Code, Counter, Device, Error, MrMode, RegionKey, Result, sys};

/// A range of memory that is ready for one domain, or one endpoint.
#[derive(Debug)]
pub(crate) struct Block {
    /// The entry in the table, if the memory is registered.
    entry: Option<(Table, u64)>,
    pub(crate) descriptor: *mut c_void,
    /// The domain or endpoint that may use the descriptor.
    pub(crate) scope: u64,
    pub(crate) access: Access,
    /// The memory, unless it is the caller's. It goes after the entry.
    pub(crate) storage: Option<Arc<Storage>>,
}

// SAFETY: the descriptor is an opaque value, which is only handed back to the provider.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// Readies memory for this process's own operations in `access`. It is registered only if the provider needs that.
    pub(crate) fn local(port: &Port, storage: Storage, access: Access, device: Option<Device>) -> Result<Arc<Self>> {
        let (start, len, storage) = (storage.start(), storage.size(), Some(Arc::new(storage)));
        if device.is_some() || (len > 0 && port.domain().0.mr_mode.contains(MrMode::LOCAL)) {
            // SAFETY: the registration keeps the storage.
            return Ok(unsafe { port.register(Request { start, len, access, counter: None, device, storage }) }?.block);
        }
        Ok(Arc::new(Self { entry: None, descriptor: ptr::null_mut(), scope: port.scope, access, storage }))
    }

    /// For other `storage`, which this block's endpoint, registration and descriptor serve too.
    pub(crate) fn alias(&self, storage: Storage, access: Access) -> Arc<Self> {
        let storage = Some(Arc::new(storage));
        Arc::new(Self { entry: None, descriptor: self.descriptor, scope: self.scope, access, storage })
    }

    /// For a copy of this block's bytes. Nothing can register it, so it serves only where that is not needed.
    pub(crate) fn for_copy(&self, copy: Storage) -> Arc<Self> {
        let access = if self.entry.is_some() { Access::empty() } else { Access::LOCAL };
        let storage = Some(Arc::new(copy));
        Arc::new(Self { entry: None, descriptor: ptr::null_mut(), scope: self.scope, access, storage })
    }

    fn with_region<R>(&self, call: impl FnOnce(&OwnedFid<sys::fid_mr>) -> R) -> Option<R> {
        let (table, id) = self.entry.as_ref()?;
        lock(table).get(id).map(call)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some((table, id)) = &self.entry {
            // The region closes under the lock, so an endpoint that empties the table waits for it.
            let mut table = lock(table);
            drop(table.remove(id));
        }
    }
}

/// What is to be registered.
pub(crate) struct Request<'a> {
    pub(crate) start: NonNull<u8>,
    pub(crate) len: usize,
    pub(crate) access: Access,
    pub(crate) counter: Option<&'a Counter>,
    pub(crate) device: Option<Device>,
    pub(crate) storage: Option<Arc<Storage>>,
}

impl Port {
    /// # Safety
    /// The range stays valid for the requested access until the registration and its buffers have dropped.
    pub(crate) unsafe fn register(&self, request: Request<'_>) -> Result<Registration> {
        let Request { start, len, access, counter, device, storage } = request;
        let (domain, access) = (self.domain(), access & Access::all());
        ensure(len > 0, "an empty range cannot be registered")?;
        if device.is_some() {
            // Without it a provider takes any address for the host's.
            self.require(Caps::HMEM)?;
        }
        let mode = domain.0.mr_mode;
        let announce = counter.is_some() && mode.contains(MrMode::RMA_EVENT);
        let flags = if announce { sys::FI_RMA_EVENT } else { 0 };
        // SAFETY: the caller keeps the range valid.
        let attempt = || unsafe {
            let key = if mode.contains(MrMode::PROV_KEY) { 0 } else { domain.random_key() };
            let (iov_base, access) = (start.as_ptr().cast(), access.bits());
            let Some(device) = device else {
                return domain.child("fi_mr_reg", |domain, out| {
                    sys::fi_mr_reg(domain, iov_base, len, access, 0, key, flags, out, ptr::null_mut())
                });
            };
            let range = sys::iovec { iov_base, iov_len: len };
            // Zeros follow the attributes, for a newer provider that copies its own longer struct.
            let mut attr = [sys::fi_mr_attr::default(); 2];
            (attr[0].mr_iov, attr[0].iov_count, attr[0].access, attr[0].requested_key) = (&range, 1, access, key);
            device.describe(&mut attr[0]);
            domain.child("fi_mr_regattr", |domain, out| sys::fi_mr_regattr(domain, attr.as_ptr(), flags, out))
        };
        // A provider with short keys may already have the one that was drawn.
        let taken = |result: &Result<_>| result.as_ref().is_err_and(|error| error.code() == Some(Code(sys::FI_ENOKEY)));
        let mut fid = (0..32).map(|_| attempt()).find(|result| !taken(result)).unwrap_or_else(attempt)?;
        fid.keep((storage.clone(), counter.cloned()));

        // SAFETY: both objects are open and of one domain, and the region closes before either.
        let bind =
            |other, flags| check("fi_mr_bind", fid.with(|mr| unsafe { sys::fi_mr_bind(mr.cast(), other, flags) }));
        if let Some(counter) = counter {
            domain.owns(&counter.domain)?;
            bind(counter.fid.as_fid(), sys::FI_REMOTE_WRITE)?;
        }
        if mode.contains(MrMode::ENDPOINT) {
            bind(self.fid.as_fid(), 0)?;
        }
        if announce || mode.contains(MrMode::ENDPOINT) {
            fid.enable("fi_mr_enable")?;
        }
        if mode.contains(MrMode::MMU_NOTIFY) {
            refresh(&fid, start, len)?;
        }

        // Some providers have no key for a region until it is enabled.
        let key = access.intersects(Access::REMOTE).then(|| RegionKey::of(domain, &fid, start, len)).transpose()?;
        // SAFETY: the region is open.
        let descriptor = unsafe { (*fid.as_ptr()).mem_desc };
        let id = unique_id();
        lock(&self.regions).insert(id, fid);
        let block = Block { entry: Some((self.regions.clone(), id)), descriptor, scope: self.scope, access, storage };
        let (on_device, notify) = (device.is_some(), mode.contains(MrMode::MMU_NOTIFY));
        Ok(Registration { block: Arc::new(block), start, len, on_device, key, notify })
    }
}

fn refresh(region: &OwnedFid<sys::fid_mr>, start: NonNull<u8>, len: usize) -> Result<()> {
    let range = sys::iovec { iov_base: start.as_ptr().cast(), iov_len: len };
    let mut change = sys::fi_mr_modify::default();
    (change.attr.mr_iov, change.attr.iov_count) = (&range, 1);
    // SAFETY: `FI_REFRESH` takes an `fi_mr_modify`, and the range is the region's own.
    unsafe { region.control("fi_mr_refresh", sys::FI_REFRESH, &mut change) }
}

/// Memory that the caller owns, registered. [`crate::Region`] is the safe form.
///
/// ```
#[doc = loopback!()]
/// let mut data = *b"caller's bytes";
/// let start = std::ptr::NonNull::from(&mut data).cast();
/// // SAFETY: `data` outlives the registration, and is left alone meanwhile.
/// let registration = unsafe { endpoint.register(start, data.len(), Access::REMOTE_READ) }?;
///
/// let remote = endpoint.remote(me, registration.key().unwrap())?;
/// endpoint.read(&remote, 9, endpoint.buffer(5)?, ())?;
/// assert_eq!(*endpoint.next_completion()?.buffer, *b"bytes");
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "fid_mr")]
pub struct Registration {
    pub(crate) block: Arc<Block>,
    pub(crate) start: NonNull<u8>,
    pub(crate) len: usize,
    pub(crate) on_device: bool,
    key: Option<RegionKey>,
    notify: bool,
}

// SAFETY: no safe method goes through the pointer.
unsafe impl Send for Registration {}
// SAFETY: as above.
unsafe impl Sync for Registration {}

impl Registration {
    /// What a peer needs to reach the memory, if it was registered for remote access.
    #[doc(alias = "fi_mr_key", alias = "fi_mr_raw_attr")]
    pub fn key(&self) -> Option<&RegionKey> {
        self.key.as_ref()
    }

    /// Tells the provider that other pages now back the range. Does nothing unless it demands [`MrMode::MMU_NOTIFY`].
    ///
    /// # Safety
    /// No operation on the range is in flight.
    #[doc(alias = "fi_mr_refresh")]
    pub unsafe fn refresh(&self) -> Result<()> {
        if !self.notify {
            return Ok(());
        }
        let closed = Error::Invalid("the registration has closed with its endpoint");
        self.block.with_region(|region| refresh(region, self.start, self.len)).unwrap_or(Err(closed))
    }

    /// The native object. Under [`MrMode::ENDPOINT`] it closes with its endpoint, and is then null.
    pub fn as_raw(&self) -> *mut sys::fid_mr {
        self.block.with_region(OwnedFid::as_ptr).unwrap_or(ptr::null_mut())
    }
}
