//! Memory that this crate owns and peers may reach.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering, fence};

use super::registration::Request;
use crate::error::{at_most, ensure};
use crate::fid::lock;
use crate::port::Port;
use crate::storage::Storage;
use crate::{Access, Counter, Domain, RegionKey, Registration, Result, sys};

/// Zeroed memory that peers may read or write. It can change at any moment, so it is copied in and out, never lent.
///
/// A transfer that began before the region dropped may go on afterwards. So dropping frees the pages at once, and keeps
/// their addresses mapped until the domain closes. They serve another region only after 1,024 more of about that size
/// have dropped, or as many as make 256 MiB, and at least four.
///
/// ```
#[doc = loopback!()]
/// let region = endpoint.region(64, Access::REMOTE)?;
/// let remote = endpoint.remote(me, region.key())?;
/// endpoint.write(&remote, 8, endpoint.buffer_from(b"hello")?, ())?;
/// endpoint.next_completion()?;
///
/// let mut seen = [0; 5];
/// region.read(8, &mut seen)?;
/// assert_eq!(&seen, b"hello");
/// # Ok::<(), Error>(())
/// ```
///
/// ```compile_fail,E0308
#[doc = loopback!()]
/// let region = endpoint.region(64, Access::REMOTE)?;
/// let view: &[u8] = &region;
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Region {
    registration: Registration, // Declared first, so it closes before its memory retires.
    key: RegionKey,
    _memory: Retiring,
}

#[derive(Debug)]
struct Retiring(Option<Arc<Storage>>, Domain);

impl Drop for Retiring {
    fn drop(&mut self) {
        // If the provider refused to close the region, that still holds the storage, for good.
        if let Some(storage) = self.0.take().and_then(Arc::into_inner) {
            lock(&self.1.0.retired).give_back(storage);
        }
    }
}

impl Region {
    pub(crate) fn open(port: &Port, len: usize, access: Access, counter: Option<&Counter>) -> Result<Self> {
        ensure(access.intersects(Access::REMOTE), "a region needs Access::REMOTE_READ or Access::REMOTE_WRITE")?;
        let storage = Arc::new(lock(&port.domain().0.retired).take(len)?);
        // The addresses may be those of an earlier region, so they retire even if this one is refused.
        let _memory = Retiring(Some(storage.clone()), port.domain().clone());
        let request = Request { start: storage.start(), len, access, counter, storage: Some(storage) };
        // SAFETY: the storage stays mapped until the domain has closed, and is never lent as plain bytes.
        let registration = unsafe { port.register(request) }?;
        let key = *registration.key().expect("memory for remote access has a key");
        Ok(Self { registration, key, _memory })
    }

    /// What a peer needs to reach the region.
    pub fn key(&self) -> &RegionKey {
        &self.key
    }

    /// Copies bytes out. Where a peer writes at the same time, each byte is the old one or the new one.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        let part = self.part(offset, into.len())?;
        into.iter_mut().zip(part).for_each(|(to, from)| *to = from.load(Ordering::Relaxed));
        fence(Ordering::Acquire);
        Ok(())
    }

    /// Copies bytes in.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        fence(Ordering::Release);
        self.part(offset, bytes.len())?.iter().zip(bytes).for_each(|(to, &from)| to.store(from, Ordering::Relaxed));
        Ok(())
    }

    /// The first byte, on a page boundary, for callers that know when peers leave the memory alone.
    pub fn as_ptr(&self) -> *mut u8 {
        self.registration.start.as_ptr()
    }

    /// The native object, as for [`Registration::as_raw`].
    pub fn as_raw(&self) -> *mut sys::fid_mr {
        self.registration.as_raw()
    }

    fn part(&self, offset: usize, len: usize) -> Result<&[AtomicU8]> {
        at_most("the end of the range in the region", offset.saturating_add(len), self.registration.len)?;
        // SAFETY: the range is within the mapping, and Rust code reaches it only as atomic bytes.
        Ok(unsafe { slice::from_raw_parts(self.as_ptr().add(offset).cast(), len) })
    }
}
