//! Buffers of several parts, which are posted as I/O vectors.

use std::{iter, mem};

use crate::Buffer;

impl Buffer {
    /// Appends `next`, with no copy. A send or a write gathers the parts in order, a read fills the length of each, and
    /// a receive fills the capacity of each in turn. [`crate::Limits`] says how many parts a provider takes.
    ///
    /// Methods that do not speak of parts, and the slice, are about the first part.
    ///
    /// ```
    #[doc = loopback!()]
    /// endpoint.recv(Filter::any(), endpoint.buffer(4)?.chain(endpoint.buffer(64)?), ())?;
    /// endpoint.inject(me, b"headand body")?;
    /// let message = endpoint.next_completion()?.buffer;
    /// assert!(message.parts().eq([&b"head"[..], b"and body"]));
    /// # Ok::<(), Error>(())
    /// ```
    #[must_use]
    #[doc(alias = "iovec", alias = "fi_sendv", alias = "fi_recvv", alias = "fi_readv", alias = "fi_writev")]
    pub fn chain(mut self, next: Self) -> Self {
        self.extra.get_or_insert_default().rest.extend(next.into_parts());
        self
    }

    /// The contents of each part.
    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.links().map(|part| &**part)
    }

    /// Takes a chain apart. Any other buffer is its own one part.
    pub fn into_parts(mut self) -> impl Iterator<Item = Self> {
        let rest = self.extra.as_mut().map(|extra| mem::take(&mut extra.rest));
        iter::once(self).chain(rest.into_iter().flatten())
    }

    /// The sum of the lengths of the parts, with those in a device's memory.
    pub fn total_len(&self) -> usize {
        self.links().fold(0, |sum, part| sum.saturating_add(part.len))
    }

    #[inline]
    pub(crate) fn is_chain(&self) -> bool {
        self.extra.as_ref().is_some_and(|extra| !extra.rest.is_empty())
    }

    pub(crate) fn links(&self) -> impl Iterator<Item = &Self> {
        iter::once(self).chain(self.extra.iter().flat_map(|extra| &extra.rest))
    }
}
