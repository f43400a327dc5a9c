//! A write that completes only once the peer can see it, on an endpoint whose other operations do not wait that long.

use crate::error::{ensure, posted};
use crate::{Access, Buffer, Caps, Endpoint, Error, Failed, Kind, Mode, RemoteRegion, Result, role, sys};

impl<T, R: role::Transmits> Endpoint<T, R> {
    /// As [`Endpoint::write`], at [`crate::SendLevel::Delivered`] whatever the level of the endpoint is. It is refused
    /// under [`Mode::ASYNC_IOV`].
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
    #[doc(alias = "fi_writemsg", alias = "FI_DELIVERY_COMPLETE")]
    pub fn write_delivered(
        &mut self,
        to: &RemoteRegion,
        offset: usize,
        buffer: Buffer,
        token: T,
    ) -> Result<(), Failed<T>> {
        self.post(to.operation(Kind::Write, buffer, token), |port, ep, buffer, context| {
            let (len, keeps_lists) = (buffer.length(), port.domain().0.mode.contains(Mode::ASYNC_IOV));
            ensure(!keeps_lists, "a delivered write cannot meet Mode::ASYNC_IOV: leave that out of the hints")?;
            let (peer, address) = to.target(port, Caps::RMA | Caps::WRITE, offset, len)?;
            let (start, mut desc) = buffer.for_provider(port, Access::WRITE, 0)?;
            let local = sys::iovec { iov_base: start, iov_len: len };
            let remote = sys::fi_rma_iov { addr: address, len, key: to.key };
            let message = sys::fi_msg_rma {
                msg_iov: &local,
                desc: &mut desc,
                iov_count: 1,
                addr: peer,
                rma_iov: &remote,
                rma_iov_count: 1,
                context,
                data: 0,
            };
            // SAFETY: an open endpoint with `Caps::RMA` has this table.
            let write = unsafe { (*(*ep).rma).writemsg }.ok_or(Error::Invalid("the provider has no fi_writemsg"))?;
            // SAFETY: checked; without `FI_ASYNC_IOV` the provider is done with the lists when it returns.
            posted("fi_writemsg", unsafe { write(ep, &message, sys::FI_COMPLETION | sys::FI_DELIVERY_COMPLETE) })
        })
        .map(drop)
    }
}
