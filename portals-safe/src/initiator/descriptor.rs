//! Memory descriptors.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::slice;

use crate::error::call;
use crate::handle::Raw;
use crate::nic::Owned;
use crate::queue::Binding;
use crate::{Counter, Error, EventQueue, Region, sys};

/// A buffer that operations start from. It is a `[u8]` between operations, and can be used for any number of them.
///
/// ```
/// # use portals_safe::*;
/// # let (interface, queue, portal) = include!("../../double/alone.rs");
/// let _entry = portal.append(&Region::from(&b"data"[..]), Match::any(), EntryOptions::new(Access::Get))?;
/// let mut buffer = queue.bind(vec![0; 6])?;
/// buffer.fill(b'.');
/// let buffer = buffer.get(1..5, Target::new(0, portal.index()))?.wait()?.descriptor;
/// assert_eq!(buffer.into_vec(), b".data.");
/// # Ok::<(), Error>(())
/// ```
///
/// An operation takes the descriptor and gives it back when it is done, so a buffer in flight cannot be touched ...
///
/// ```compile_fail,E0382
/// # use portals_safe::*;
/// fn touch(mut buffer: MemoryDescriptor, target: Target) {
///     let transfer = buffer.put(.., target);
///     buffer[0] = 1;
/// }
/// ```
///
/// ... not even through a slice that was taken before.
///
/// ```compile_fail,E0505
/// # use portals_safe::*;
/// fn peek(buffer: MemoryDescriptor, target: Target) -> u8 {
///     let bytes = &buffer[..];
///     let transfer = buffer.get(.., target);
///     bytes[0]
/// }
/// ```
#[derive(Debug)]
#[doc(alias("ptl_handle_md_t", "PtlMDRelease"))]
pub struct MemoryDescriptor {
    // Declared first, so that it is released before its queue.
    pub(super) binding: Box<Binding>,
    pub(super) queue: EventQueue,
}

impl EventQueue {
    /// Makes a descriptor of `buffer`, whose operations report to this queue.
    #[doc(alias = "PtlMDBind")]
    pub fn bind(&self, buffer: impl Into<Vec<u8>>) -> Result<MemoryDescriptor, Error> {
        self.bind_memory(Region::from_vec(buffer.into()), None)
    }

    /// Like [`bind`](Self::bind), and each acknowledgement or reply also adds 1 to `counter`.
    pub fn bind_counted(&self, buffer: impl Into<Vec<u8>>, counter: &Counter) -> Result<MemoryDescriptor, Error> {
        self.bind_memory(Region::from_vec(buffer.into()), Some(counter))
    }

    /// Makes a descriptor of memory that stays the caller's.
    ///
    /// # Safety
    /// The `length` bytes at `start` must be initialised, and be the descriptor's alone until it is dropped. If a
    /// [`Transfer`](crate::Transfer) does not give it back, that lasts until the interface has closed.
    pub unsafe fn bind_raw(&self, start: NonNull<u8>, length: usize) -> Result<MemoryDescriptor, Error> {
        // SAFETY: The caller keeps the memory for as long as this region can live.
        self.bind_memory(unsafe { Region::from_raw_parts(start, length) }, None)
    }

    fn bind_memory(&self, memory: Region, counter: Option<&Counter>) -> Result<MemoryDescriptor, Error> {
        let nic = self.nic();
        #[allow(clippy::needless_update, reason = "a site's header may have more fields")]
        let description = sys::ptl_md_t {
            start: memory.as_ptr().cast(),
            length: memory.len() as _,
            options: counter.map_or(0, |_| sys::PTL_MD_EVENT_CT_ACK | sys::PTL_MD_EVENT_CT_REPLY),
            eq_handle: self.as_raw(),
            ct_handle: Counter::handle_for(counter, nic)?,
            ..Default::default()
        };
        // SAFETY: The descriptor keeps the memory, the queue and the counter, which are of this open interface.
        let handle = unsafe {
            let raw = Raw::acquire(|md| call!(nic.functions(), PtlMDBind(nic.raw.0, &description, md)))?;
            Owned::new(raw, sys::Functions::PtlMDRelease, nic)
        };
        Ok(MemoryDescriptor {
            binding: Box::new(Binding { handle, memory, counter: counter.cloned() }),
            queue: self.clone(),
        })
    }
}

impl MemoryDescriptor {
    /// Releases the descriptor and gives the buffer back.
    pub fn into_vec(self) -> Vec<u8> {
        let memory = self.binding.memory.clone();
        drop(self);
        memory.into_vec()
    }

    /// The native handle, which stays this value's. Pass a null `user_ptr` with it, so that the queue ignores the events.
    pub fn as_raw(&self) -> sys::ptl_handle_md_t {
        self.binding.handle.raw()
    }

    /// The length, without making a reference to bytes that Portals may be using.
    pub(super) fn size(&self) -> usize {
        self.binding.memory.len()
    }
}

impl Deref for MemoryDescriptor {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        // SAFETY: Portals touches the bytes only during an operation, and that owns the descriptor.
        unsafe { slice::from_raw_parts(self.binding.memory.as_ptr(), self.size()) }
    }
}

impl DerefMut for MemoryDescriptor {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: As in `deref`, and nothing else leads to the bytes.
        unsafe { slice::from_raw_parts_mut(self.binding.memory.as_ptr(), self.size()) }
    }
}
