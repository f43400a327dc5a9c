//! The limit on open files. The soft one is raised only once it is in the way, since `select` fails above 1,023.

use std::os::fd::AsRawFd;

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::standard_streams::{self, Reservation};

/// Enough for a network library to open.
const HEADROOM: u64 = 32;

/// Raises the soft limit, as far as the hard one allows, until some descriptors are free. Gives at most how many are.
fn raise() -> u64 {
    // Beside a network, which has a reservation of its own, this also covers the streams that were closed since.
    let _reservation = standard_streams::reserve();
    loop {
        let limit = getrlimit(Resource::Nofile);
        let (soft, hard) = (limit.current.unwrap_or(u64::MAX), limit.maximum.unwrap_or(u64::MAX));
        // A new descriptor has the lowest free number.
        let free = match eventfd(0, EventfdFlags::CLOEXEC) {
            Ok(probe) => soft.saturating_sub(probe.as_raw_fd() as u64),
            Err(Errno::MFILE) => 0,
            Err(_) => HEADROOM,
        };
        let raised = Rlimit { current: Some(soft.saturating_mul(2).max(2 * HEADROOM).min(hard)), ..limit };
        if free >= HEADROOM || soft >= hard || setrlimit(Resource::Nofile, raised).is_err() {
            return free;
        }
    }
}

/// To be held while descriptors are opened: there is room for them, and none becomes a standard stream.
pub fn prepare() -> Reservation {
    let reservation = standard_streams::reserve();
    raise();
    reservation
}

/// For a library that is about to open a descriptor. False if none can be.
pub fn make_room() -> bool {
    raise() > 0
}

/// Whether the hard limit may be why a library has failed, which has closed its descriptors again since.
pub fn is_tight() -> bool {
    raise() < HEADROOM
}

/// What to tell the user when the hard limit is in the way.
pub fn advice() -> String {
    let hard = getrlimit(Resource::Nofile).maximum.map_or("unlimited".into(), |hard| hard.to_string());
    format!("`ulimit -n` is at its hard limit of {hard}, so raise `ulimit -Hn`")
}

/// The cause of a failure to open a descriptor, with the advice if that applies.
pub fn explain(cause: &std::io::Error) -> String {
    if make_room() { cause.to_string() } else { format!("{cause}; {}", advice()) }
}
