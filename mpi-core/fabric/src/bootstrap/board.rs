//! The store of a job on one host, in that host's segment.

use std::sync::atomic::{AtomicU64, Ordering::*};

use mpi_base::{Peer, Result};

use super::{Exchange, FENCE_NAP, Topic};
use crate::host::{Host, words};

fn notice(host: &Host, rank: usize, topic: Topic) -> &[AtomicU64] {
    &host.layout.notices[rank][topic.notice()]
}

impl Exchange for Host {
    fn put(&self, topic: Topic, value: &[u8]) -> Result<()> {
        words::store(notice(self, self.index, topic), value);
        Ok(())
    }

    fn get(&self, rank: Peer, topic: Topic) -> Result<Vec<u8>> {
        Ok(words::load(notice(self, rank as usize, topic)))
    }

    fn fence(&self, meanwhile: Option<&dyn Fn()>) -> Result<()> {
        let all = (self.fence_arrivals().fetch_add(1, AcqRel) + 1).next_multiple_of(self.ranks() as u32);
        while self.fence_arrivals().load(Acquire) < all {
            meanwhile.inspect(|work| work());
            std::thread::sleep(FENCE_NAP);
        }
        Ok(())
    }
}
