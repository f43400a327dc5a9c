//! Sleeping until a neighbour, the network or another job has something.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::time::Duration;

use crate::host::Host;
use crate::host::bell::Announcement;

/// How one thread is to sleep.
pub struct Rest {
    /// What to watch beside the bell, unless the bell alone tells of all work.
    pub descriptors: Option<Vec<Arc<OwnedFd>>>,
    pub time: Duration,
}

impl Rest {
    /// One thread watches the descriptors, and the others sleep on the bell: a descriptor that one thread has drained
    /// would not wake the rest.
    pub fn take(self, host: &Host, announcement: Announcement) {
        static WATCHED: AtomicBool = AtomicBool::new(false);
        let Some(descriptors) = self.descriptors.filter(|_| !WATCHED.swap(true, Acquire)) else {
            return host.own_bell().sleep(announcement, host.longest_sleep());
        };
        host.own_bell().sleep_by(announcement, || host.await_knock(descriptors.iter().map(AsFd::as_fd), self.time));
        WATCHED.store(false, Release);
        // This thread may not be back, so another must take over.
        host.own_bell().ring();
    }
}
