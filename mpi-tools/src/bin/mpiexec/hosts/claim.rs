//! Lets the jobs that one script starts at once take different slots of its allocation.
//!
//! A job's claim is the name of an abstract Unix socket, so it ends with its `mpiexec`, however that ends.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

/// Some consecutive slots, counted through all hosts.
pub struct Claim {
    pub first: u64,
    _socket: UnixDatagram,
}

fn hold(name: &str) -> Option<UnixDatagram> {
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name).ok()?).ok()
}

impl Claim {
    /// The first `count` slots that no other job has. With `None` there are none, and the job shares.
    pub fn take(allocation: &str, slots: u64, count: u64) -> Option<Self> {
        let stem = format!("keel-slots-{}-{allocation:.40}/", rustix::process::geteuid().as_raw());
        let try_turn = |attempt| {
            std::thread::sleep(Duration::from_micros(20) * attempt);
            hold(&stem)
        };
        let _turn = (0..400).find_map(try_turn)?;
        let range = |line: &str| {
            let (first, end) = line.split_once(&stem)?.1.split_once('-')?;
            first.parse::<u64>().ok().zip(end.parse::<u64>().ok())
        };
        let sockets = fs::read("/proc/net/unix").ok()?;
        let mut taken: Vec<_> = String::from_utf8_lossy(&sockets).lines().filter_map(range).collect();
        taken.sort_unstable();
        let past = |first: u64, &(start, end): &(u64, u64)| {
            if start < first + count { first.max(end.min(slots)) } else { first }
        };
        let first = Some(taken.iter().fold(0, past)).filter(|first| first + count <= slots)?;
        Some(Self { first, _socket: hold(&format!("{stem}{first}-{}", first + count))? })
    }
}

#[cfg(test)]
mod tests {
    use super::Claim;

    #[test]
    fn jobs_take_the_first_gap_that_fits_and_give_it_back() {
        let take = |count| Claim::take(&format!("test{}", std::process::id()), 8, count);
        let [first, second] = [2, 3].map(|count| take(count).unwrap());
        assert_eq!([first.first, second.first], [0, 2]);
        drop(first);
        assert_eq!([4, 3, 2].map(|count| take(count).map(|claim| claim.first)), [None, Some(5), Some(0)]);
    }
}
