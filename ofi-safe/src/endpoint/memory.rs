//! The memory that an endpoint gives out: buffers, registrations, regions, and the regions of peers.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use super::{Endpoint, role};
use crate::memory::buffer::Reach;
use crate::memory::registration::{Block, Request};
use crate::storage::{ALIGN, Storage};
use crate::{
    Access, Buffer, Counter, Device, Error, MrMode, Peer, Region, RegionKey, Registration, RemoteRegion, Result,
};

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
        let stride = len.max(1).checked_next_multiple_of(ALIGN).unwrap_or(usize::MAX).saturating_add(front);
        let total = stride.saturating_mul(count.max(1));
        let storage = Storage::heap(total)?;
        let start = storage.start();
        let block = Block::local(&self.port, storage, Access::LOCAL, None)?;
        // SAFETY: the parts are within the storage and apart from each other, and each keeps it.
        Ok((0..count)
            .map(|i| unsafe { Buffer::new(start.add(i * stride + front), len, Some(block.clone())) })
            .collect())
    }

    /// The bytes of a vector, with no copy. Its length is the buffer's capacity. [`Buffer::into_vec`] gives it back.
    ///
    /// The buffer owns the vector, so forgetting it, its endpoint or a future only leaks. It is registered if the
    /// provider needs that. Under [`crate::Mode::MSG_PREFIX`] it cannot be the first part of a message.
    ///
    /// ```
    #[doc = loopback!()]
    /// endpoint.recv(Filter::any(), endpoint.buffer_from_vec(vec![0; 64])?, ())?;
    /// endpoint.inject(me, b"hello")?;
    /// assert_eq!(endpoint.next_completion()?.buffer.into_vec(), b"hello");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn buffer_from_vec(&self, vector: Vec<u8>) -> Result<Buffer> {
        // SAFETY: the bytes were the vector's alone.
        unsafe { self.adopt(Storage::of_vector(vector), Reach::Exclusive, None) }
    }

    /// Bytes that others may read too, such as a `Bytes`, an `Arc<[u8]>` or a `&'static str`, for sends and writes with
    /// no copy. Otherwise as [`Endpoint::buffer_from_vec`]; [`Buffer::into_owner`] gives the value back.
    ///
    /// Writing to the buffer makes it a copy, which a provider that demands [`MrMode::LOCAL`] cannot be given.
    ///
    /// ```
    #[doc = loopback!()]
    /// let value = bytes::Bytes::from(vec![7; 100_000]);
    /// let buffer = endpoint.buffer_from_shared(value.clone())?;
    /// assert_eq!(buffer.as_ptr(), value.as_ptr());
    /// endpoint.send(me, buffer, ())?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// A borrow would end if the endpoint were forgotten, while the provider reads on. So it is refused:
    ///
    /// ```compile_fail,E0597
    #[doc = loopback!()]
    /// let local = vec![7; 100_000];
    /// endpoint.send(me, endpoint.buffer_from_shared(&local[..])?, ())?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn buffer_from_shared(&self, owner: impl AsRef<[u8]> + Any + Send + Sync) -> Result<Buffer> {
        let owner = Arc::new(owner);
        let bytes = NonNull::from((*owner).as_ref());
        // SAFETY: the slice borrows from a value that does not move, and is not touched again while the storage lives.
        unsafe { self.adopt(Storage::owned_by(owner, bytes.cast(), bytes.len()), Reach::Shared, None) }
    }

    /// A device's memory, for sends, receives, reads and writes. It is registered as by [`Endpoint::register_device`].
    /// The buffer keeps `owner` as long as the provider may use the memory; [`Buffer::into_owner`] gives it back.
    ///
    /// # Safety
    /// The range is `device`'s, and is valid while `owner` lives, wherever that moves. Nothing else uses it while an
    /// operation has the buffer; that includes work which is still queued on the device.
    pub unsafe fn device_buffer(
        &self,
        owner: impl Any + Send + Sync,
        start: NonNull<u8>,
        len: usize,
        device: Device,
    ) -> Result<Buffer> {
        // SAFETY: by the caller's promise.
        unsafe { self.adopt(Storage::owned_by(Arc::new(owner), start, len), Reach::Device, Some(device)) }
    }

    /// [`Endpoint::device_buffer`] for the memory of a GPU that `driver` runs.
    #[cfg(feature = "gpu-safe")]
    pub fn gpu_buffer(&self, driver: &gpu_safe::Driver, memory: gpu_safe::DeviceMemory) -> Result<Buffer> {
        use gpu_safe::{Memory, Vendor};

        let found = driver.allocation_at(memory.address().addr()).map_err(crate::error::cannot("find the GPU"))?;
        let Some((allocation, start)) = found.zip(NonNull::new(memory.address())) else {
            return Err(Error::Invalid("the memory is not from this GPU driver"));
        };
        let device = match driver.vendor() {
            Vendor::Cuda => Device::Cuda(allocation.device.cast_signed()),
            Vendor::Hip => Device::Rocr,
        };
        let len = memory.size();
        // SAFETY: the value owns the range. A copy on the GPU owns its memory until it has ended, so none is queued.
        unsafe { self.device_buffer(memory, start, len, device) }
    }

    /// # Safety
    /// The storage's bytes can be used as `reach` says, for as long as it lives.
    unsafe fn adopt(&self, storage: Storage, reach: Reach, device: Option<Device>) -> Result<Buffer> {
        let (start, len) = (storage.start(), storage.size());
        let access = if reach == Reach::Shared { Access::SEND | Access::WRITE } else { Access::LOCAL };
        let block = Block::local(&self.port, storage, access, device)?;
        // SAFETY: by the caller's promise, and the block keeps the storage.
        Ok(unsafe { Buffer::new(start, len, Some(block)) }.reached(reach))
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
        unsafe { self.port.register(Request { start, len, access, counter: None, device: None, storage: None }) }
    }

    /// As [`Endpoint::register`], for the memory of a device. It needs [`crate::Caps::HMEM`], and a libfabric that was
    /// built for the device's driver: any other gives [`crate::Code::NOT_IMPLEMENTED`].
    ///
    /// # Safety
    /// As for [`Endpoint::register`], and the range is `device`'s.
    #[doc(alias = "fi_mr_regattr")]
    pub unsafe fn register_device(
        &self,
        start: NonNull<u8>,
        len: usize,
        access: Access,
        device: Device,
    ) -> Result<Registration> {
        let request = Request { start, len, access, counter: None, device: Some(device), storage: None };
        // SAFETY: by the caller's promise.
        unsafe { self.port.register(request) }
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
