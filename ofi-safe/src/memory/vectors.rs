//! The arrays that describe a buffer to the calls that take I/O vectors and flags.

use std::ffi::c_void;
use std::ptr;

use super::buffer::Reach;
use crate::discovery::info::MOST_PARTS;
use crate::error::{at_most, ensure};
use crate::port::Port;
use crate::{Access, Buffer, Result, sys};

/// All zeros is a valid value. Under `FI_ASYNC_IOV` the provider reads it until the operation ends.
pub(crate) struct Vectors {
    pub(crate) ranges: [sys::iovec; MOST_PARTS],
    pub(crate) descriptors: [*mut c_void; MOST_PARTS],
    pub(crate) count: usize,
    pub(crate) remote: sys::fi_rma_iov,
    /// The operands, results and comparands of an atomic operation, and its target.
    pub(crate) elements: ([sys::fi_ioc; 3], sys::fi_rma_ioc),
}

impl Vectors {
    /// Describes the parts of `buffer` for the one kind of operation in `access`, and gives their total length.
    pub(crate) fn describe(&mut self, port: &Port, buffer: &Buffer, access: Access) -> Result<usize> {
        let domain = &port.domain().0;
        let (most, mut prefix) = match access {
            Access::SEND => (domain.limits.tx_parts, domain.tx_prefix),
            Access::RECV => (domain.limits.rx_parts, domain.rx_prefix),
            _ => (domain.limits.tx_parts, 0),
        };
        at_most("the number of parts of the buffer", buffer.links().count(), most)?;
        // Up to 1.17, `shm` and `ofi_rxm` take the first part's kind of memory for that of all.
        let on_device = buffer.links().any(|part| part.reach() == Reach::Device);
        ensure(!on_device || !buffer.is_chain(), "a buffer in a device's memory cannot be part of a chain")?;
        let mut total = 0usize;
        self.count = 0;
        for part in buffer.links() {
            let (start, descriptor) = part.for_provider(port, access, prefix)?;
            let room = domain.limits.max_message_size.saturating_sub(total);
            let len = if access == Access::RECV { part.capacity().min(room) } else { part.length() };
            if prefix + len > 0 {
                self.push(start, prefix + len, descriptor);
            }
            (total, prefix) = (total.saturating_add(len), 0);
        }
        if access == Access::RECV && !on_device {
            self.spill(port);
        }
        if self.count == 0 {
            // Providers read the first range whatever the count.
            let (start, descriptor) = buffer.for_provider(port, access, 0)?;
            self.push(start, 0, descriptor);
        }
        Ok(total)
    }

    pub(crate) fn push(&mut self, iov_base: *mut c_void, iov_len: usize, descriptor: *mut c_void) {
        (self.ranges[self.count], self.descriptors[self.count]) = (sys::iovec { iov_base, iov_len }, descriptor);
        self.count += 1;
    }

    /// Ends the ranges of a receive.
    pub(crate) fn spill(&mut self, port: &Port) {
        if let Some(spill) = port.domain().0.spill {
            self.push(spill.start().as_ptr().cast(), spill.size(), ptr::null_mut());
        }
    }
}
