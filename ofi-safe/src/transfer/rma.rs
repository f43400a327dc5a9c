//! Reads and writes of a peer's memory.

use super::message::fits_cq_data;
use super::vectored::transmit_flags;
use crate::endpoint::in_flight::Operation;
use crate::error::{at_most, ensure, posted};
use crate::port::Port;
use crate::{Access, Buffer, Caps, Endpoint, Failed, Flags, Kind, RemoteRegion, Result, role, sys};

impl RemoteRegion {
    /// Checks an operation on `len` bytes at `offset`, and gives the peer and the address for it.
    #[inline]
    pub(super) fn target(&self, port: &Port, caps: Caps, offset: usize, len: usize) -> Result<(sys::fi_addr_t, u64)> {
        port.require(caps)?;
        at_most("the length of the transfer", len, port.domain().0.limits.max_message_size)?;
        Ok((port.peers.destination(self.peer)?, self.address(offset, len)?))
    }

    /// An operation that keeps the region's key mapped.
    #[inline]
    pub(super) fn operation<T>(&self, kind: Kind, buffer: Buffer, token: T) -> Operation<T> {
        Operation { mapping: self.mapping.clone(), ..Operation::new(kind, self.peer.raw, buffer, token) }
    }
}

impl<T, R: role::Transmits> Endpoint<T, R> {
    /// Fills the buffer's length from the region, starting at `offset`.
    #[inline]
    #[doc(alias = "fi_read", alias = "fi_readmsg")]
    pub fn read(&mut self, from: &RemoteRegion, offset: usize, buffer: Buffer, token: T) -> Result<(), Failed<T>> {
        if buffer.is_chain() || !from.flags.is_empty() {
            return self.post_rma_vectors(from, offset, None, from.operation(Kind::Read, buffer, token));
        }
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
    #[doc(alias = "fi_write", alias = "fi_writemsg")]
    pub fn write(&mut self, to: &RemoteRegion, offset: usize, buffer: Buffer, token: T) -> Result<(), Failed<T>> {
        self.post_write(to, offset, buffer, None, token)
    }

    /// [`Endpoint::write`] with [`Flags::DELIVERY_COMPLETE`]: it completes only once the peer can see the bytes.
    ///
    /// ```
    #[doc = loopback!()]
    /// let region = endpoint.region(5, Access::REMOTE_WRITE)?;
    /// endpoint.write_delivered(&endpoint.remote(me, region.key())?, 0, endpoint.buffer_from(b"hello")?, ())?;
    /// endpoint.next_completion()?;
    ///
    /// let mut seen = [0; 5];
    /// region.read(0, &mut seen)?;
    /// assert_eq!(&seen, b"hello");
    /// # Ok::<(), Error>(())
    /// ```
    #[inline]
    pub fn write_delivered(
        &mut self,
        to: &RemoteRegion,
        offset: usize,
        buffer: Buffer,
        token: T,
    ) -> Result<(), Failed<T>> {
        self.write(&to.flags(to.flags | Flags::DELIVERY_COMPLETE), offset, buffer, token)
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
        ensure(to.flags.is_empty(), "an injection takes no flags: use write")?;
        let (peer, address) = to.target(&self.port, Caps::RMA | Caps::WRITE, offset, bytes.len())?;
        at_most("the length of the injected write", bytes.len(), self.domain().0.limits.inject_size)?;
        let lock = self.domain().transfer_lock();
        // SAFETY: checked; the provider is done with the bytes when it returns.
        let status =
            unsafe { sys::fi_inject_write(self.as_raw(), bytes.as_ptr().cast(), bytes.len(), peer, address, to.key) };
        drop(lock);
        self.answered(to.peer.raw, posted("fi_inject_write", status))
    }

    #[inline(never)]
    fn post_rma_vectors(
        &mut self,
        region: &RemoteRegion,
        offset: usize,
        data: Option<u64>,
        operation: Operation<T>,
    ) -> Result<(), Failed<T>> {
        let reads = operation.kind == Kind::Read;
        let (access, caps) = if reads { (Access::READ, Caps::READ) } else { (Access::WRITE, Caps::WRITE) };
        self.post_vectors(operation, |port, ep, buffer, vectors, context| {
            let len = vectors.describe(port, buffer, access)?;
            let (peer, address) = region.target(port, Caps::RMA | caps, offset, len)?;
            let mut flags = transmit_flags(port, region.flags)?;
            if let Some(data) = data {
                fits_cq_data(port, data)?;
                flags |= sys::FI_REMOTE_CQ_DATA;
            }
            vectors.remote = sys::fi_rma_iov { addr: address, len, key: region.key };
            let message = sys::fi_msg_rma {
                msg_iov: vectors.ranges.as_ptr(),
                desc: vectors.descriptors.as_mut_ptr(),
                iov_count: vectors.count,
                addr: peer,
                rma_iov: &vectors.remote,
                rma_iov_count: 1,
                context,
                data: data.unwrap_or(0),
            };
            // SAFETY: checked.
            unsafe {
                if reads {
                    posted("fi_readmsg", sys::fi_readmsg(ep, &message, flags))
                } else {
                    posted("fi_writemsg", sys::fi_writemsg(ep, &message, flags))
                }
            }
        })
        .map(drop)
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
        if buffer.is_chain() || !to.flags.is_empty() {
            return self.post_rma_vectors(to, offset, data, to.operation(Kind::Write, buffer, token));
        }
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
