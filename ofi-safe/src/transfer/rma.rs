//! Reads and writes of a peer's memory.

use super::message::fits_cq_data;
use crate::endpoint::in_flight::Operation;
use crate::error::{at_most, posted};
use crate::port::Port;
use crate::{Access, Buffer, Caps, Endpoint, Failed, Kind, RemoteRegion, Result, role, sys};

impl RemoteRegion {
    /// Checks an operation on `len` bytes at `offset`, and gives the peer and the address for it.
    #[inline]
    pub(super) fn target(&self, port: &Port, caps: Caps, offset: usize, len: usize) -> Result<(sys::fi_addr_t, u64)> {
        port.require(caps)?;
        at_most("the length of the transfer", len, port.domain().0.limits.max_message_size)?;
        Ok((port.peers.resolve(self.peer)?, self.address(offset, len)?))
    }

    /// An operation that keeps the region's key mapped.
    #[inline]
    pub(super) fn operation<T>(&self, kind: Kind, buffer: Buffer, token: T) -> Operation<T> {
        Operation { mapping: self.mapping.clone(), ..Operation::new(kind, buffer, token) }
    }
}

impl<T, R: role::Transmits> Endpoint<T, R> {
    /// Fills the buffer's length from the region, starting at `offset`.
    #[inline]
    #[doc(alias = "fi_read")]
    pub fn read(&mut self, from: &RemoteRegion, offset: usize, buffer: Buffer, token: T) -> Result<(), Failed<T>> {
        self.post(from.operation(Kind::Read, buffer, token), |port, ep, buffer, context| {
            let (peer, address) = from.target(port, Caps::RMA | Caps::READ, offset, buffer.length())?;
            let (start, desc) = buffer.for_provider(port, Access::READ, 0)?;
            // SAFETY: checked.
            posted("fi_read", unsafe {
                sys::fi_read(ep, start, buffer.length(), desc, peer, address, from.key, context)
            })
        })
        .map(drop)
    }

    /// Writes the buffer to the region, starting at `offset`. [`crate::SendLevel`] says what its completion means.
    #[inline]
    #[doc(alias = "fi_write")]
    pub fn write(&mut self, to: &RemoteRegion, offset: usize, buffer: Buffer, token: T) -> Result<(), Failed<T>> {
        self.post_write(to, offset, buffer, None, token)
    }

    /// As [`Endpoint::write`], and the peer gets `data` in an [`crate::Event::RemoteWrite`] once the bytes are there.
    #[inline]
    #[doc(alias = "fi_writedata")]
    pub fn write_with_data(
        &mut self,
        to: &RemoteRegion,
        offset: usize,
        buffer: Buffer,
        data: u64,
        token: T,
    ) -> Result<(), Failed<T>> {
        self.post_write(to, offset, buffer, Some(data), token)
    }

    /// Writes up to [`crate::Limits::inject_size`] bytes, which are copied at once. No completion follows.
    #[inline]
    #[doc(alias = "fi_inject_write")]
    pub fn inject_write(&mut self, to: &RemoteRegion, offset: usize, bytes: &[u8]) -> Result<()> {
        let (peer, address) = to.target(&self.port, Caps::RMA | Caps::WRITE, offset, bytes.len())?;
        at_most("the length of the injected write", bytes.len(), self.domain().0.limits.inject_size)?;
        let _lock = self.domain().transfer_lock();
        // SAFETY: checked; the provider is done with the bytes when it returns.
        let status =
            unsafe { sys::fi_inject_write(self.as_raw(), bytes.as_ptr().cast(), bytes.len(), peer, address, to.key) };
        posted("fi_inject_write", status)
    }

    #[inline]
    fn post_write(
        &mut self,
        to: &RemoteRegion,
        offset: usize,
        buffer: Buffer,
        data: Option<u64>,
        token: T,
    ) -> Result<(), Failed<T>> {
        self.post(to.operation(Kind::Write, buffer, token), |port, ep, buffer, context| {
            let len = buffer.length();
            let (peer, address) = to.target(port, Caps::RMA | Caps::WRITE, offset, len)?;
            let (start, desc) = buffer.for_provider(port, Access::WRITE, 0)?;
            let Some(data) = data else {
                // SAFETY: checked.
                return posted("fi_write", unsafe {
                    sys::fi_write(ep, start, len, desc, peer, address, to.key, context)
                });
            };
            fits_cq_data(port, data)?;
            // SAFETY: checked.
            posted("fi_writedata", unsafe {
                sys::fi_writedata(ep, start, len, desc, data, peer, address, to.key, context)
            })
        })
        .map(drop)
    }
}
