//! The memory that an endpoint gives out: buffers, registrations, regions, and the regions of peers.

use std::ptr::NonNull;
use std::sync::Arc;

use super::{Endpoint, role};
use crate::memory::registration::{Block, Request};
use crate::storage::{ALIGN, Storage};
use crate::{Access, Buffer, Counter, Error, MrMode, Peer, Region, RegionKey, Registration, RemoteRegion, Result};

impl<T, R: role::Role> Endpoint<T, R> {
    /// A buffer of `len` zeros. It serves any endpoint of the domain; under [`MrMode::ENDPOINT`], only this one and the
    /// other contexts of its scalable endpoint.
    pub fn buffer(&self, len: usize) -> Result<Buffer> {
        self.buffers(1, len)?.pop().ok_or(Error::OutOfMemory(len))
    }

    /// A buffer that holds a copy of `bytes`.
    pub fn buffer_from(&self, bytes: &[u8]) -> Result<Buffer> {
        let mut buffer = self.buffer(bytes.len())?;
        buffer.copy_from_slice(bytes);
        Ok(buffer)
    }

    /// Many buffers that share one allocation and one registration, which last until all have dropped.
    pub fn buffers(&self, count: usize, len: usize) -> Result<Vec<Buffer>> {
        let domain = &self.port.domain().0;
        let front = domain.tx_prefix.max(domain.rx_prefix).next_multiple_of(ALIGN);
        let room = len.saturating_add(domain.hides_truncation.into()).max(1);
        let stride = room.checked_next_multiple_of(ALIGN).unwrap_or(usize::MAX).saturating_add(front);
        let total = stride.saturating_mul(count.max(1));
        let storage = Arc::new(Storage::heap(total)?);
        let start = storage.start();
        let block = if domain.mr_mode.contains(MrMode::LOCAL) {
            let request = Request { start, len: total, access: Access::LOCAL, counter: None, storage: Some(storage) };
            // SAFETY: the registration keeps the storage.
            unsafe { self.port.register(request) }?.block
        } else {
            Arc::new(Block::unregistered(&self.port, storage))
        };
        // SAFETY: the parts are within the storage and apart from each other, and each keeps it.
        Ok((0..count)
            .map(|i| unsafe { Buffer::new(start.add(i * stride + front), len, Some(block.clone())) })
            .collect())
    }

    /// The caller's own memory, as a buffer for the operations in `access`. Nothing is copied, and nothing is allocated
    /// unless the provider demands [`MrMode::LOCAL`]. Under [`crate::Mode::MSG_PREFIX`] it serves for RMA only.
    ///
    /// # Safety
    /// The range stays valid for each operation that it is posted for, and nothing else writes it (or reads what the
    /// operation writes), until the buffer comes back. If the endpoint drops first, see its notes on that. The buffer
    /// is dereferenced only while the range is valid and initialised, and mutably only if it is writable.
    #[inline]
    pub unsafe fn borrow_memory(&self, start: NonNull<u8>, len: usize, access: Access) -> Result<Buffer> {
        let register = len > 0 && self.port.domain().0.mr_mode.contains(MrMode::LOCAL);
        // SAFETY: by the caller's promise.
        unsafe {
            let block = if register { Some(self.register(start, len, access & Access::LOCAL)?.block) } else { None };
            Ok(Buffer::new(start, len, block))
        }
    }

    /// Registers `len` bytes of the caller's memory.
    ///
    /// # Safety
    /// The range is valid for `access` until the registration and its buffers have dropped, and beyond that until each
    /// access that a peer has begun is over. While peers may write it, no reference to it is used; while they may read
    /// it, no mutable one.
    #[doc(alias = "fi_mr_reg")]
    pub unsafe fn register(&self, start: NonNull<u8>, len: usize, access: Access) -> Result<Registration> {
        // SAFETY: by the caller's promise.
        unsafe { self.port.register(Request { start, len, access, counter: None, storage: None }) }
    }

    /// Opens `len` bytes to peers that have the key. Under [`crate::MrMode::ENDPOINT`] they are open only through this
    /// endpoint, and only while it lives.
    pub fn region(&self, len: usize, access: Access) -> Result<Region> {
        Region::open(&self.port, len, access, None)
    }

    /// As [`Endpoint::region`], and `counter` counts the writes of peers. It needs [`crate::Caps::RMA_EVENT`].
    pub fn counted_region(&self, len: usize, access: Access, counter: &Counter) -> Result<Region> {
        self.port.require(crate::Caps::RMA_EVENT)?;
        Region::open(&self.port, len, access, Some(counter))
    }

    /// Prepares to reach the region of `peer` that `key` names. It allocates only under [`MrMode::RAW`].
    #[doc(alias = "fi_mr_map_raw")]
    pub fn remote(&self, peer: Peer, key: &RegionKey) -> Result<RemoteRegion> {
        RemoteRegion::new(&self.port, peer, key)
    }
}
