//! The `shm` endpoints of this process, which stay open while another may point into them.
//!
//! Within one process that provider uses its peer's own mapping, which the peer unmaps when it closes. The pointers
//! live in address vectors, and get there on first contact from either side.

use std::any::Any;
use std::sync::{Arc, Mutex};

use super::Address;
use crate::fid::lock;

type Port = Arc<dyn Any + Send + Sync>;

/// How many [`Linger`]s there are, and the endpoints that wait for them.
static SHM: Mutex<(usize, Vec<(Address, Port)>)> = Mutex::new((0, Vec::new()));

/// Held by each `shm` address vector that the program can still reach, by itself or through an endpoint.
#[derive(Debug)]
pub(crate) struct Linger(());

impl Linger {
    pub(crate) fn new() -> Self {
        lock(&SHM).0 += 1;
        Self(())
    }

    pub(crate) fn keep(&self, address: Address, endpoint: Port) {
        lock(&SHM).1.push((address, endpoint));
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

/// Another spelling of `address`, if that is of an endpoint in this process and needs one. `shm_open` ignores the
/// slash.
///
/// From libfabric 2.5 on, the side that makes the first contact does not note where such a peer lies
/// (`smr_map_to_region` returns early), and crashes on the first long operation that comes back. Sending through a
/// second entry, which `shm` maps as a stranger's, makes each direction a first contact. The true entry still names the
/// source of messages.
pub(super) fn detour(address: &Address) -> Option<Address> {
    let is_new = crate::version().is_ok_and(|version| version >= crate::Version { major: 2, minor: 5 });
    if !is_new || lock(&SHM).1.iter().all(|(ours, _)| ours != address) {
        return None;
    }
    let name = address.0.windows(3).position(|three| three == b"://").map_or(0, |at| at + 3);
    Some(Address([&address.0[..name], b"/", &address.0[name..]].concat().into()))
}
