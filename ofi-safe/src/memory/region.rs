//! Memory that this crate owns and peers may reach.

use std::ffi::c_void;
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
        let request = Request { start: storage.start(), len, access, counter, device: None, storage: Some(storage) };
        // SAFETY: the storage stays mapped until the domain has closed, and is never lent as plain bytes.
        let registration = unsafe { port.register(request) }?;
        let key = *registration.key().expect("memory for remote access has a key");
        Ok(Self { registration, key, _memory })
    }

    /// What a peer needs to reach the region.
    pub fn key(&self) -> &RegionKey {
        &self.key
    }

    /// Copies bytes out, as fast as `memcpy`. Where a peer writes at the same time, each byte is the old one or the new
    /// one.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        // SAFETY: the part is as long as the slice, and Rust code reaches the region only through such copies.
        unsafe { copy_racing(self.part(offset, into.len())?, into.as_mut_ptr(), into.len()) };
        fence(Ordering::Acquire);
        Ok(())
    }

    /// Copies bytes in.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        fence(Ordering::Release);
        // SAFETY: as for `read`.
        unsafe { copy_racing(bytes.as_ptr(), self.part(offset, bytes.len())?, bytes.len()) };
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

    fn part(&self, offset: usize, len: usize) -> Result<*mut u8> {
        at_most("the end of the range in the region", offset.saturating_add(len), self.registration.len)?;
        Ok(self.as_ptr().wrapping_add(offset))
    }
}

/// Copies as relaxed atomic accesses to each byte would.
///
/// A race in `ptr::copy` is undefined, since the compiler knows that function and may read the source again in place of
/// the copy. On these processors glibc's `memcpy` is assembly that only loads and stores, and fences its streaming
/// stores. Called through a pointer that the compiler cannot know, it is no more to Rust than such accesses.
///
/// # Safety
/// The ranges are valid and apart, and other threads reach them only in this way.
unsafe fn copy_racing(from: *const u8, to: *mut u8, len: usize) {
    static MEMCPY: unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void = libc::memcpy;
    // SAFETY: by the caller's promise.
    unsafe {
        if cfg!(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64"))) {
            (&raw const MEMCPY).read_volatile()(to.cast(), from.cast(), len);
        } else {
            for index in 0..len {
                let byte = AtomicU8::from_ptr(from.add(index).cast_mut()).load(Ordering::Relaxed);
                AtomicU8::from_ptr(to.add(index)).store(byte, Ordering::Relaxed);
            }
        }
    }
}
