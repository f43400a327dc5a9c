//! What an endpoint remembers of its receives for many messages.

use std::collections::HashMap;
use std::ffi::c_void;

use crate::Ticket;

#[derive(Default)]
pub(crate) struct Pools {
    /// By the serial number of the receive.
    pub(crate) open: HashMap<u64, Pool>,
    /// The provider's `FI_OPT_MIN_MULTI_RECV`, which holds for all of them and so only grows.
    pub(crate) threshold: usize,
}

/// One such receive. Its operation holds the memory.
pub(crate) struct Pool {
    pub(crate) ticket: Ticket,
    pub(crate) start: *mut c_void,
    pub(crate) descriptor: *mut c_void,
    pub(crate) capacity: usize,
    pub(crate) longest: usize,
    pub(crate) tag: Option<(u64, u64)>,
    /// Where the next message goes, unless the provider packs them.
    pub(crate) next: Option<usize>,
    pub(crate) is_cancelled: bool,
}
