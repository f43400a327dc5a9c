//! Sleeping until the network, or a neighbour, has something.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::time::Duration;

use super::Network;
use crate::transport::shm::bell::Announcement;
use crate::transport::shm::host::Host;

/// For a wire that cannot tell when it has work or room.
const NAP: Duration = Duration::from_micros(500);
/// For one that can. Some providers need a call now and then for their timers.
const REST: Duration = Duration::from_millis(20);

/// How one thread is to sleep.
pub(crate) struct Rest {
    descriptors: &'static [OwnedFd],
    time: Duration,
}

impl Network {
    /// Arms the wire. `None` if it has work.
    pub fn prepare_sleep(&mut self) -> Option<Rest> {
        static DESCRIPTORS: std::sync::OnceLock<Vec<OwnedFd>> = std::sync::OnceLock::new();
        let descriptors = DESCRIPTORS.get_or_init(|| self.wire.descriptors());
        let time = if descriptors.is_empty() || self.refused || self.has_backlog() { NAP } else { REST };
        (descriptors.is_empty() || self.wire.may_sleep()).then_some(Rest { descriptors, time })
    }
}

impl Rest {
    /// One thread watches the descriptors, and the others sleep on the bell: a descriptor that one thread has drained
    /// would not wake the rest.
    pub fn take(self, host: &Host, announcement: Announcement) {
        static WATCHED: AtomicBool = AtomicBool::new(false);
        if WATCHED.swap(true, Acquire) {
            return host.own_bell().sleep(announcement);
        }
        host.own_bell()
            .sleep_by(announcement, || host.await_knock(self.descriptors.iter().map(AsFd::as_fd), self.time));
        WATCHED.store(false, Release);
        // This thread may not be back, so another must take over.
        host.own_bell().ring();
    }
}
