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
/// | Made by | Its memory | As a slice |
/// |---|---|---|
/// | [`buffer`](crate::Endpoint::buffer) | Its own | All of its length |
/// | [`buffer_from_vec`](crate::Endpoint::buffer_from_vec) | A vector's | All of its length |
/// | [`buffer_from_shared`](crate::Endpoint::buffer_from_shared) | That of a `Bytes` or the like | All, and a copy once it is written |
/// | [`device_buffer`](crate::Endpoint::device_buffer) | A device's | Empty |
/// | [`chain`](Buffer::chain) | That of several buffers | The first of them |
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
    // `len <= capacity`. Unless they are a device's or borrowed, the bytes are initialised. No other buffer covers them
    // unless both are `Reach::Shared`. Storage that has no owner is aligned, with room in front for either prefix of
    // the block's domain.
    pub(super) start: NonNull<u8>,
    pub(super) len: usize,
    pub(super) capacity: usize,
    pub(super) block: Option<Arc<Block>>,
    /// Absent from a plain buffer, so that one test clears it for the fast path.
    pub(super) extra: Option<Box<Extra>>,
}

#[derive(Default)]
pub(super) struct Extra {
    pub(super) reach: Reach,
    /// The parts that follow this one. None has a `rest` of its own.
    pub(super) rest: Vec<Buffer>,
}

/// What the CPU may do with the bytes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Reach {
    #[default]
    Exclusive,
    Shared,
    Device,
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
        let buffer = unsafe { Buffer::new(self.start.add(offset), len, Some(self.block.clone())) };
        Ok(buffer.reached(if self.on_device { Reach::Device } else { Reach::Exclusive }))
    }
}

impl Buffer {
    /// # Safety
    /// The arguments meet the type's invariant.
    #[inline]
    pub(crate) unsafe fn new(start: NonNull<u8>, len: usize, block: Option<Arc<Block>>) -> Self {
        Self { start, len, capacity: len, block, extra: None }
    }

    pub(crate) fn empty() -> Self {
        // SAFETY: it covers no bytes.
        unsafe { Self::new(NonNull::dangling(), 0, None) }
    }

    /// Narrows what the CPU may do with a new buffer.
    pub(crate) fn reached(self, reach: Reach) -> Self {
        Self { extra: (reach != Reach::Exclusive).then(|| Box::new(Extra { reach, rest: Vec::new() })), ..self }
    }

    #[inline]
    pub(crate) fn reach(&self) -> Reach {
        self.extra.as_ref().map_or(Reach::Exclusive, |extra| extra.reach)
    }

    /// Whether it is one range that the CPU may write.
    pub(crate) fn is_plain(&self) -> bool {
        self.reach() == Reach::Exclusive && !self.is_chain()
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
        ensure(self.reach() != Reach::Device, "the buffer is in a device's memory: fill it through the driver")?;
        self.set_len(bytes.len())?;
        self.copy_from_slice(bytes);
        Ok(())
    }

    /// The length, without a reference to bytes that may be the caller's and not initialised.
    #[inline]
    pub(crate) fn length(&self) -> usize {
        self.len
    }

    /// Sets the length of each part after a message of `len` bytes. Gives the number of bytes that did not fit.
    #[inline]
    pub(crate) fn set_received(&mut self, len: usize) -> usize {
        self.len = len.min(self.capacity);
        let mut left = len - self.len;
        if let Some(extra) = &mut self.extra {
            for part in &mut extra.rest {
                part.len = left.min(part.capacity);
                left -= part.len;
            }
        }
        left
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
                ensure(
                    block.access.contains(access),
                    "the memory is read-only, or is not registered for this kind of operation",
                )?;
                block.descriptor
            }
            None => {
                let needed = self.capacity > 0 && port.domain().0.mr_mode.contains(MrMode::LOCAL);
                ensure(!needed, "this provider needs registered memory: borrow it through this endpoint")?;
                ptr::null_mut()
            }
        };
        let has_room = || self.storage().is_some_and(|storage| storage.owner().is_none());
        ensure(prefix == 0 || has_room(), "this provider needs room for a prefix: use Endpoint::buffer")?;
        Ok((self.start.as_ptr().wrapping_sub(prefix).cast(), descriptor))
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
        if self.reach() == Reach::Device {
            return &[];
        }
        // SAFETY: by the invariant; an operation in flight owns its buffer, so this one is at rest.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self.reach() {
            Reach::Exclusive => {}
            Reach::Shared => self.unshare(),
            Reach::Device => return &mut [],
        }
        // SAFETY: as for `deref`, and nothing else covers the bytes.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Buffer");
        fields.field("len", &self.len).field("capacity", &self.capacity);
        if let Some(extra) = &self.extra {
            fields.field("on_device", &(extra.reach == Reach::Device)).field("rest", &extra.rest);
        }
        fields.finish_non_exhaustive()
    }
}
