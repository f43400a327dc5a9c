//! Pinned memory, and a device's, which processes can share.

use std::ops::{Deref, DerefMut};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::table::{Handle, IpcHandle, Vendor, call};

/// Memory that a stream can copy from and to.
#[allow(private_bounds, reason = "a copy trusts the address and the size, so only this crate's types give them")]
pub trait Memory: Sealed {
    /// That of its first byte.
    fn address(&self) -> *mut u8 {
        self.block().address.0.cast()
    }

    /// Its bytes, of which there is at least one.
    fn size(&self) -> usize {
        self.block().size
    }
}

pub(crate) trait Sealed {
    fn block(&self) -> &Block;
}

#[derive(Clone, Copy)]
enum Origin {
    Pinned,
    Allocated,
    Imported,
}

/// An allocation, which it gives back.
pub(crate) struct Block {
    address: Handle,
    size: usize,
    origin: Origin,
    context: Context,
}

impl Block {
    pub fn vendor(&self) -> Vendor {
        self.context.driver().vendor()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the driver has given it in this way, and a copy that is under way owns its memory. It fails only
        // once the context is lost, and the memory with it.
        _ = self.context.within(|table| unsafe {
            match self.origin {
                Origin::Pinned => call!(table, free_pinned(self.address)),
                Origin::Allocated => call!(table, free(self.address)),
                Origin::Imported => call!(table, close_import(self.address)),
            }
        });
    }
}

/// The host's memory, which a device can copy from and to while the CPU goes on.
pub struct PinnedMemory(Block);

/// A device's memory. The CPU reaches it only by copies.
pub struct DeviceMemory(Block);

impl Sealed for PinnedMemory {
    fn block(&self) -> &Block {
        &self.0
    }
}

impl Sealed for DeviceMemory {
    fn block(&self) -> &Block {
        &self.0
    }
}

impl Memory for PinnedMemory {}
impl Memory for DeviceMemory {}

impl Deref for PinnedMemory {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are its own and are initialised, and a copy that is under way owns its memory.
        unsafe { std::slice::from_raw_parts(self.address(), self.size()) }
    }
}

impl DerefMut for PinnedMemory {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.address(), self.size()) }
    }
}

/// What another process of this host opens a [`DeviceMemory`] by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SharedHandle {
    native: IpcHandle,
    size: usize,
}

impl SharedHandle {
    /// Its form for a pipe or a message.
    pub fn to_bytes(self) -> [u8; 72] {
        let mut bytes = [0; 72];
        bytes[..64].copy_from_slice(&self.native.0);
        bytes[64..].copy_from_slice(&(self.size as u64).to_le_bytes());
        bytes
    }

    /// The reverse of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: [u8; 72]) -> Self {
        let size = u64::from_le_bytes(std::array::from_fn(|index| bytes[64 + index])) as usize;
        Self { native: IpcHandle(std::array::from_fn(|index| bytes[index])), size }
    }
}

impl DeviceMemory {
    /// The handle for other processes.
    #[doc(alias = "cuIpcGetMemHandle", alias = "hipIpcGetMemHandle")]
    pub fn share(&self) -> Result<SharedHandle> {
        let mut native = IpcHandle([0; 64]);
        // SAFETY: it writes one handle, for an allocation that lives.
        self.0.context.within(|table| unsafe { call!(table, export(&mut native, self.0.address)) })?;
        Ok(SharedHandle { native, size: self.0.size })
    }
}

fn require_bytes(size: usize) -> Result<()> {
    let fits = (1..=isize::MAX as usize).contains(&size);
    if fits { Ok(()) } else { Err(Error::InvalidArgument("an allocation has from 1 to isize::MAX bytes")) }
}

impl Context {
    /// New pinned memory, which is all zeros. Every device can reach it.
    #[doc(alias = "cuMemHostAlloc", alias = "hipHostMalloc")]
    pub fn pinned(&self, size: usize) -> Result<PinnedMemory> {
        const PORTABLE: u32 = 1;
        require_bytes(size)?;
        let mut address = Handle::NULL;
        // SAFETY: the call writes one address, of `size` bytes that the CPU may write.
        unsafe {
            self.within(|table| call!(table, allocate_pinned(&mut address, size, PORTABLE)))?;
            address.0.cast::<u8>().write_bytes(0, size);
        }
        Ok(PinnedMemory(Block { address, size, origin: Origin::Pinned, context: self.clone() }))
    }

    /// New memory on the device, of unspecified content.
    #[doc(alias = "cuMemAlloc", alias = "hipMalloc")]
    pub fn allocate(&self, size: usize) -> Result<DeviceMemory> {
        require_bytes(size)?;
        let mut address = Handle::NULL;
        // SAFETY: it writes one address.
        self.within(|table| unsafe { call!(table, allocate(&mut address, size)) })?;
        Ok(DeviceMemory(Block { address, size, origin: Origin::Allocated, context: self.clone() }))
    }

    /// Maps the memory of another process.
    ///
    /// # Safety
    /// The handle comes from [`DeviceMemory::share`] in another process, which keeps that memory until the result is
    /// dropped.
    #[doc(alias = "cuIpcOpenMemHandle", alias = "hipIpcOpenMemHandle")]
    pub unsafe fn open_shared(&self, handle: SharedHandle) -> Result<DeviceMemory> {
        // `CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS`. The header of HIP 5 gives its own the value 0.
        let is_old_hip = self.driver().vendor() == Vendor::Hip && !self.driver().is_hip_6()?;
        let mut address = Handle::NULL;
        // SAFETY: it writes one address, and the caller vouches for the handle.
        self.within(|table| unsafe { call!(table, import(&mut address, handle.native, u32::from(!is_old_hip))) })?;
        Ok(DeviceMemory(Block { address, size: handle.size, origin: Origin::Imported, context: self.clone() }))
    }
}
