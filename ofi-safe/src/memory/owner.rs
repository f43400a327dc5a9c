//! Buffers over memory that another value owns, and getting that value back.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use super::buffer::Reach;
use crate::storage::Storage;
use crate::{Buffer, Error, Result};

impl Buffer {
    /// The value that the buffer was made from, such as a `Vec<u8>` or a `Bytes`, whole. The buffer comes back if that
    /// is of another type, if it is a chain, or if other buffers still lie in the same memory.
    ///
    /// ```
    #[doc = loopback!()]
    /// let buffer = endpoint.buffer_from_shared(String::from("hello"))?;
    /// let buffer = buffer.into_owner::<Vec<u8>>().unwrap_err();
    /// assert_eq!(buffer.into_owner::<String>().unwrap(), "hello");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn into_owner<O: Any + Send + Sync>(mut self) -> Result<O, Self> {
        let is_last = self.block.as_mut().is_some_and(|block| Arc::get_mut(block).is_some()) && !self.is_chain();
        let owner = self.storage().and_then(|storage| storage.owner()).filter(|_| is_last);
        let Some(Ok(owner)) = owner.map(|owner| owner.clone().downcast::<O>()) else { return Err(self) };
        drop(self);
        // The storage has gone with the buffer, unless the provider has refused to close its registration.
        Arc::into_inner(owner).ok_or_else(Self::empty)
    }

    /// The contents of all parts. They are not copied if the buffer was made from a vector.
    pub fn into_vec(self) -> Vec<u8> {
        let (len, is_vector) = (self.len, self.reach() == Reach::Exclusive);
        match if is_vector { self.into_owner::<Vec<u8>>() } else { Err(self) } {
            Ok(mut vector) => {
                vector.truncate(len);
                vector
            }
            Err(buffer) => buffer.parts().collect::<Vec<_>>().concat(),
        }
    }

    /// Replaces shared bytes with a copy that can be written.
    #[cold]
    pub(super) fn unshare(&mut self) {
        // SAFETY: shared bytes are initialised, and nobody writes them.
        let copy = unsafe { NonNull::slice_from_raw_parts(self.start, self.capacity).as_ref() }.to_vec();
        let storage = Storage::of_vector(copy);
        self.start = storage.start();
        self.block = Some(self.block.as_ref().expect("shared bytes have a block").for_copy(storage));
        self.extra.get_or_insert_default().reach = Reach::Exclusive;
    }

    /// Makes this buffer the owner of a new one, which has no bytes and from which [`Buffer::piece`] cuts others.
    pub(crate) fn into_pool(self) -> Result<Self, (Error, Self)> {
        let Some(block) = self.block.clone().filter(|block| block.storage.is_some() && self.is_plain()) else {
            return Err((Error::Invalid("many messages need one buffer of host memory that it owns alone"), self));
        };
        let (start, capacity) = (self.start, self.capacity);
        let block = block.alias(Storage::owned_by(Arc::new(self), start, capacity), block.access);
        // SAFETY: it covers no bytes.
        Ok(unsafe { Self::new(start, 0, Some(block)) })
    }

    /// # Safety
    /// This came from [`Buffer::into_pool`]. The range is within its owner, is at rest, and is in no other piece.
    pub(crate) unsafe fn piece(&self, offset: usize, len: usize) -> Self {
        // SAFETY: by the caller's promise.
        unsafe { Self::new(self.start.add(offset), len, self.block.clone()) }
    }
}
