//! The local memory of an operation.

use std::ffi::c_void;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::{fmt, slice};

use super::registration::{Block, Registration};
use crate::error::{at_most, ensure};
use crate::port::Port;
use crate::storage::Storage;
use crate::{Access, MrMode, Result};

/// Bytes that an operation owns from its posting until its completion hands them back.
///
/// It is registered if the provider needs that, and has room for the provider's prefix. Sends and writes take its
/// length; reads fill its length; receives fill up to its capacity and set its length.
///
/// ```
#[doc = loopback!()]
/// let mut buffer = endpoint.buffer(64)?;
/// buffer.fill_from(b"hello")?;
/// assert_eq!((buffer.len(), buffer.capacity()), (5, 64));
/// endpoint.send(me, buffer, ())?;
/// # Ok::<(), Error>(())
/// ```
///
/// A buffer in flight cannot be touched:
///
/// ```compile_fail,E0382
#[doc = loopback!()]
/// let mut buffer = endpoint.buffer(64)?;
/// endpoint.send(me, buffer, ())?;
/// buffer[0] = 1;
/// # Ok::<(), Error>(())
/// ```
///
/// Nor can a view that was taken before:
///
/// ```compile_fail,E0505
#[doc = loopback!()]
/// let buffer = endpoint.buffer(64)?;
/// let view: &[u8] = &buffer;
/// endpoint.recv(Filter::any(), buffer, ())?;
/// println!("{}", view[0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Buffer {
    // `len <= capacity`, and no other buffer covers these bytes. If the block owns its storage, the bytes are
    // initialised and aligned, with room in front for either prefix of the block's domain. Where the domain
    // hides truncation, one spare byte follows them.
    start: NonNull<u8>,
    len: usize,
    capacity: usize,
    block: Option<Arc<Block>>,
}

// SAFETY: it is the only way to its bytes, as a `Box<[u8]>` is.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Registration {
    /// A part of the memory, as a buffer to post. The buffer keeps the registration open.
    ///
    /// # Safety
    /// As for [`crate::Endpoint::borrow_memory`].
    pub unsafe fn buffer(&self, offset: usize, len: usize) -> Result<Buffer> {
        at_most("the end of the buffer", offset.saturating_add(len), self.len)?;
        // SAFETY: the part is within the range, and the caller answers for its use.
        Ok(unsafe { Buffer::new(self.start.add(offset), len, Some(self.block.clone())) })
    }
}

impl Buffer {
    /// # Safety
    /// The arguments meet the type's invariant.
    #[inline]
    pub(crate) unsafe fn new(start: NonNull<u8>, len: usize, block: Option<Arc<Block>>) -> Self {
        Self { start, len, capacity: len, block }
    }

    /// The most bytes that it can hold.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Changes the length, within the capacity. No byte changes.
    #[inline]
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        at_most("the length of the buffer", len, self.capacity)?;
        self.len = len;
        Ok(())
    }

    /// Makes `bytes` the contents.
    #[inline]
    pub fn fill_from(&mut self, bytes: &[u8]) -> Result<()> {
        self.set_len(bytes.len())?;
        self.copy_from_slice(bytes);
        Ok(())
    }

    /// The length, without a reference to bytes that may be the caller's and not initialised.
    #[inline]
    pub(crate) fn length(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn set_received(&mut self, len: usize) {
        self.len = len.min(self.capacity);
    }

    /// Checks that the buffer suits `port`. Gives the address `prefix` bytes before it, and its descriptor.
    #[inline]
    pub(crate) fn for_provider(
        &self,
        port: &Port,
        access: Access,
        prefix: usize,
    ) -> Result<(*mut c_void, *mut c_void)> {
        let descriptor = match &self.block {
            Some(block) => {
                ensure(block.scope == port.scope, "the buffer was made for another domain or endpoint")?;
                ensure(block.access.contains(access), "the memory is not registered for this kind of operation")?;
                block.descriptor
            }
            None => {
                let needed = self.capacity > 0 && port.domain().0.mr_mode.contains(MrMode::LOCAL);
                ensure(!needed, "this provider needs registered memory: borrow it through this endpoint")?;
                ptr::null_mut()
            }
        };
        ensure(prefix == 0 || self.storage().is_some(), "this provider needs room for a prefix: use Endpoint::buffer")?;
        Ok((self.start.as_ptr().wrapping_sub(prefix).cast(), descriptor))
    }

    /// The bytes to post for a receive. Only a message that is too long reaches the spare byte.
    #[inline]
    pub(crate) fn room_to_receive(&self, port: &Port) -> usize {
        self.capacity + usize::from(port.domain().0.hides_truncation && self.storage().is_some())
    }

    /// The memory, unless it is the caller's.
    pub(crate) fn storage(&self) -> Option<&Arc<Storage>> {
        self.block.as_ref()?.storage.as_ref()
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: by the invariant; an operation in flight owns its buffer, so this one is at rest.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len).field("capacity", &self.capacity).finish_non_exhaustive()
    }
}
