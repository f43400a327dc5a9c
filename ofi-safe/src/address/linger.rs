//! Keeps `shm` endpoints open while another in this process may point into them.
//!
//! Within one process that provider uses its peer's own mapping, which the peer unmaps when it closes. The pointers
//! live in address vectors, and get there on first contact from either side.

use std::any::Any;
use std::sync::{Arc, Mutex};

use crate::fid::lock;

/// How many [`Linger`]s there are, and the endpoints that wait for them.
static SHM: Mutex<(usize, Vec<Arc<dyn Any + Send + Sync>>)> = Mutex::new((0, Vec::new()));

/// Held by each `shm` address vector that the program can still reach, by itself or through an endpoint.
#[derive(Debug)]
pub(crate) struct Linger(());

impl Linger {
    pub(crate) fn new() -> Self {
        lock(&SHM).0 += 1;
        Self(())
    }

    pub(crate) fn keep(&self, endpoint: Arc<impl Any + Send + Sync>) {
        lock(&SHM).1.push(endpoint);
    }
}

impl Drop for Linger {
    fn drop(&mut self) {
        // They close under the lock, so that a new address vector cannot find one half closed.
        let mut shm = lock(&SHM);
        shm.0 -= 1;
        if shm.0 == 0 {
            shm.1.clear();
        }
    }
}
