//! The calls that take I/O vectors and flags. An operation with one part and no flag goes through a shorter call.

use std::ffi::c_void;

use crate::error::posted;
use crate::memory::vectors::Vectors;
use crate::port::Port;
use crate::{Caps, Flags, Result, sys};

const LEVELS: Flags = Flags::INJECT_COMPLETE.union(Flags::TRANSMIT_COMPLETE).union(Flags::DELIVERY_COMPLETE);

/// These calls ignore the endpoint's own flags, so its completion level is added unless the operation has one.
pub(super) fn transmit_flags(port: &Port, flags: Flags) -> Result<u64> {
    if flags.contains(Flags::FENCE) {
        port.require(Caps::FENCE)?;
    }
    let level = if flags.intersects(LEVELS) { 0 } else { port.domain().info().tx().op_flags & LEVELS.bits() };
    Ok(flags.bits() | level | sys::FI_COMPLETION)
}

/// A send or a receive, but for its memory.
pub(super) struct Message {
    pub(super) peer: sys::fi_addr_t,
    /// The tag, and the bits of it that a receive ignores.
    pub(super) tag: Option<(u64, u64)>,
    pub(super) data: Option<u64>,
    pub(super) flags: u64,
    pub(super) context: *mut c_void,
}

type Call<M> = (&'static str, unsafe fn(*mut sys::fid_ep, *const M, u64) -> isize);

/// The call without a tag, and the one with.
pub(super) struct Direction(Call<sys::fi_msg>, Call<sys::fi_msg_tagged>);

pub(super) const SEND: Direction = Direction(("fi_sendmsg", sys::fi_sendmsg), ("fi_tsendmsg", sys::fi_tsendmsg));
pub(super) const RECEIVE: Direction = Direction(("fi_recvmsg", sys::fi_recvmsg), ("fi_trecvmsg", sys::fi_trecvmsg));

impl Message {
    /// # Safety
    /// The operation is checked, as the module above says.
    pub(super) unsafe fn post(self, direction: Direction, ep: *mut sys::fid_ep, vectors: &mut Vectors) -> Result<()> {
        let Direction((plain_name, plain), (tagged_name, tagged)) = direction;
        let (msg_iov, desc, iov_count) = (vectors.ranges.as_ptr(), vectors.descriptors.as_mut_ptr(), vectors.count);
        let (addr, context, data) = (self.peer, self.context, self.data.unwrap_or(0));
        let flags = self.flags | if self.data.is_some() { sys::FI_REMOTE_CQ_DATA } else { 0 };
        // SAFETY: by the caller's promise.
        unsafe {
            match self.tag {
                None => {
                    posted(plain_name, plain(ep, &sys::fi_msg { msg_iov, desc, iov_count, addr, context, data }, flags))
                }
                Some((tag, ignore)) => {
                    let message = sys::fi_msg_tagged { msg_iov, desc, iov_count, addr, tag, ignore, context, data };
                    posted(tagged_name, tagged(ep, &message, flags))
                }
            }
        }
    }
}
